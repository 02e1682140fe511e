"""A session's settings: what is in force for a chat, and changing it."""

from pathlib import Path
from typing import Any

from chatapp import limits
from chatapp.chat.settings import Settings, parse_settings, setting_name
from chatapp.chat.tree import Chat
from chatapp.inputs import read_regular_file
from chatapp.session.config import Sources, Values, load_config


class Preferences:
    def __init__(self, options: Values, preset: str | None) -> None:
        self.config = load_config()
        self.sources = Sources(self.config)
        self.replace_options(options, preset)

    def replace_options(self, options: Values, preset: str | None) -> None:
        self.sources.options, self.sources.preset = dict(options), dict(self.config.preset(preset))

    def settings(self, chat: Chat) -> Settings:
        return self.sources.settings(chat.settings)

    def change(self, chat: Chat, name: str, value: Any) -> None:
        """Make it the chat's own. None puts the default back."""
        name = setting_name(name)
        parsed = {} if value is None else parse_settings({name: value})
        if "template" in parsed:
            path = Path(parsed["template"]).absolute()
            read_regular_file(path, limits.SETTINGS_FILE_BYTES)
            parsed["template"] = str(path)
        # What the user says now beats the options and the preset, which would otherwise hide it.
        for layer in (self.sources.options, self.sources.preset, chat.settings):
            layer.pop(name, None)
            if name == "format":
                layer.pop("template", None)
            elif name == "template" and parsed:
                layer.pop("format", None)
        chat.settings |= parsed

    def use_preset(self, chat: Chat, name: str) -> None:
        """Make its settings the chat's own."""
        values = self.config.preset(name)
        # The template goes last, as it wins over a format beside it. One that cannot be read changes nothing.
        if "template" in values:
            read_regular_file(Path(values["template"]), limits.SETTINGS_FILE_BYTES)
        self.sources.preset = {}
        for setting in sorted(values, key=lambda setting: setting == "template"):
            self.change(chat, setting, values[setting])

    def keep_system_text(self, chat: Chat) -> None:
        """A system text from an option or a preset is part of the conversation, so it is saved with it."""
        value, source = self.sources.resolve(chat.settings)["system"]
        if source in ("option", "preset"):
            chat.settings["system"] = value
