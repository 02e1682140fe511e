"""Which value each setting has for a chat, where that value comes from, and changing it."""

from pathlib import Path
from typing import Any

from chatapp.chat.settings import DEFAULTS, SPECS, Settings, displaced, parse_settings, setting_name
from chatapp.chat.tree import Chat
from chatapp.prompts import read_template
from chatapp.session.config import Values, load_config


class SettingSources:
    def __init__(self, options: Values, preset: str | None) -> None:
        self.config = load_config()
        self._options, self._preset = dict(options), dict(self.config.preset(preset))

    def resolve(self, chat: Chat, model_name: str = "", model_file: Values | None = None) -> dict[str, tuple[Any, str]]:
        """Each setting's value, and the name of the first source that has it."""
        sources = {
            "option": self._options,
            "preset": self._preset,
            "this chat": chat.settings,
            "config.toml, for this model": self.config.models.get(model_name.lower(), {}),
            "config.toml": self.config.settings,
            "the model's file": model_file or {},
        }
        found: dict[str, tuple[Any, str]] = {}
        for source, values in sources.items():
            for name in displaced(values):
                found.setdefault(name, (values[name], source) if name in values else (DEFAULTS[name], "default"))
        return {name: found.get(name, (DEFAULTS[name], "default")) for name in SPECS}

    def settings(self, chat: Chat, model_name: str = "", model_file: Values | None = None) -> Settings:
        return Settings(**{name: value for name, (value, _) in self.resolve(chat, model_name, model_file).items()})

    def change(self, chat: Chat, name: str, value: Any) -> None:
        """Override a setting for this chat. None removes the override."""
        name = setting_name(name)
        self._override(chat, displaced([name]), {} if value is None else parse_settings({name: value}))

    def use_preset(self, chat: Chat, name: str) -> None:
        """Override this chat's settings with the preset's."""
        values = self.config.preset(name)
        self._override(chat, displaced(values), values)
        self._preset = {}

    def keep_system_text(self, chat: Chat) -> None:
        """A system text from an option or a preset is part of the conversation, so it is saved with the chat."""
        value, source = self.resolve(chat)["system"]
        if source in ("option", "preset"):
            chat.settings["system"] = value

    def _override(self, chat: Chat, names: set[str], values: Values) -> None:
        if "template" in values:
            path = Path(values["template"]).absolute()
            read_template(path)  # A file that cannot be used changes nothing.
            values = values | {"template": str(path)}
        # The options and the preset come before the chat, so they would hide what the user says now.
        for source in (self._options, self._preset, chat.settings):
            for name in names:
                source.pop(name, None)
        chat.settings |= values
