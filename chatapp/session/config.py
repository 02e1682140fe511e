"""Reads config.toml."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from chatapp.chat.settings import SPECS, parse_settings
from chatapp.errors import ChatappError, UsageError
from chatapp.folders import config_folder
from chatapp.inputs import key_name, read_toml

type Values = dict[str, Any]


@dataclass(frozen=True)
class Config:
    """The contents of config.toml. The names of presets and models are in lower case."""

    settings: Values = field(default_factory=dict)
    presets: dict[str, Values] = field(default_factory=dict)
    models: dict[str, Values] = field(default_factory=dict)
    theme: str | None = None

    def preset(self, name: str | None) -> Values:
        if name is not None and name.lower() not in self.presets:
            known = f"it has {', '.join(self.presets)}" if self.presets else f"add a [presets.{name}] section"
            raise UsageError(f"There is no preset {name!r} in {config_path()}: {known}.")
        return {} if name is None else self.presets[name.lower()]


def config_path() -> Path:
    return config_folder() / "config.toml"


def load_config() -> Config:
    path = config_path()
    if not path.exists():
        return Config()
    table = read_toml(path)
    themes, presets, models = (_taken(table, name) for name in ("theme", "presets", "models"))
    if len(themes) > 1 or not all(isinstance(theme, str) for theme in themes):
        raise ChatappError(f"{path}: theme must be one name in quotes.")
    sections = _sections(path, "presets", presets), _sections(path, "models", models)
    return Config(_parsed(path, "", table), *sections, *themes)


def _taken(table: Values, name: str) -> list[Any]:
    """Remove a key from the table, in whatever letter cases it has there, and return its values."""
    return [table.pop(key) for key in list(table) if key_name(key) == name]


def _sections(path: Path, kind: str, groups: list[Any]) -> dict[str, Values]:
    sections = {}
    for group in groups:
        if not isinstance(group, dict) or not all(isinstance(section, dict) for section in group.values()):
            raise ChatappError(f'{path}: {kind} must be sections, such as [{kind}."name"].')
        for name, section in group.items():
            if name.lower() in sections:
                raise ChatappError(f"{path} has [{kind}.{name}] twice.")
            if inner := [key for key in section if isinstance(section[key], dict) and key_name(key) not in SPECS]:
                raise ChatappError(f'{path}: a name with a dot needs quotes, as in [{kind}."{name}.{inner[0]}"].')
            sections[name.lower()] = _parsed(path, f", [{kind}.{name}]", section)
    return sections


def _parsed(path: Path, where: str, table: Values) -> Values:
    try:
        values = parse_settings(table)
    except ChatappError as error:
        raise ChatappError(f"{path}{where}: {error}") from None
    if "template" in values:
        values["template"] = str(path.parent / values["template"])
    return values
