"""config.toml, and which of a setting's sources wins."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from chatapp.chat.settings import SPECS, Settings, parse_settings
from chatapp.errors import ChatappError, UsageError
from chatapp.folders import config_folder
from chatapp.inputs import key_name, read_toml
lazy from chatapp.models.catalog.known import model_name
lazy from chatapp.models.locate import present_model

type Values = dict[str, Any]


@dataclass(frozen=True)
class Config:
    """The names of presets and models are in lower case."""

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
    """Remove a key, in each of its spellings, and give the values."""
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


@dataclass
class Sources:
    """Everything that can give a setting, apart from the chat itself."""

    config: Config
    options: Values = field(default_factory=dict)
    preset: Values = field(default_factory=dict)
    model_name: str = ""
    model_file: Values = field(default_factory=dict)

    def resolve(self, chat: Values) -> dict[str, tuple[Any, str]]:
        """Each setting's value and where it comes from."""
        layers = {
            "option": self.options,
            "preset": self.preset,
            "this chat": chat,
            "config.toml, for this model": self.config.models.get(self.model_name.lower(), {}),
            "config.toml": self.config.settings,
            "the model's file": self.model_file,
            "default": vars(Settings()),
        }
        found: dict[str, tuple[Any, str]] = {}
        for source, layer in layers.items():
            # A template replaces the format, so one from a later source must not hide a format from this one.
            values = {"template": None} | layer if "format" in layer else layer
            found = {name: (value, source) for name, value in values.items()} | found
        return {name: found[name] for name in SPECS}

    def settings(self, chat: Values) -> Settings:
        return Settings(**{name: value for name, (value, _) in self.resolve(chat).items()})


def command_settings(given: Values, preset: str | None, model: str | None, chat: Values) -> Settings:
    """The settings of a command that loads no weights."""
    config = load_config()
    sources = Sources(config, given, config.preset(preset))
    if config.models:
        path = present_model(model)
        sources.model_name = model_name(path) if path else ""
    return sources.settings(chat)
