"""The commands, one a file. `cli.main` imports each only when it is called."""
