"""The built-in themes: one TOML file each."""
