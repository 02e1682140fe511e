"""Themes: validated TOML files, built in or from the config folder."""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files
from pathlib import Path
from typing import Any

from pygments.styles import STYLE_MAP
from rich.style import Style
from textual.color import Color
from textual.theme import Theme as TextualTheme

from chatapp.errors import ChatappError
from chatapp.folders import config_folder, data_folder, written_whole
from chatapp.inputs import key_name, read_text, read_toml
from chatapp.views.palette import Palette

DEFAULT = "dark"
_COLOURS = ("background", "surface", "border", "text", "muted", "accent", "user", "control", "error")


@dataclass(frozen=True, eq=False)
class Theme:
    name: str
    dark: bool
    background: str
    surface: str
    border: str
    text: str
    muted: str
    accent: str
    user: str
    control: str
    error: str
    chances: list[str]
    code: str

    def tint(self, colour: str, strength: float) -> Style:
        """A background between the theme's and `colour`."""
        return Style(bgcolor=Color.parse(self.background).blend(Color.parse(colour), strength).rich_color)

    @cached_property
    def palette(self) -> Palette:
        return Palette(
            muted=Style(color=self.muted),
            accent=Style(color=self.accent, bold=True),
            control=Style(color=self.control, bold=True),
            error=Style(color=self.error),
            chances=tuple(Style(color=colour) for colour in self.chances),
            # The less likely a token, the more it stands out.
            chips=tuple(map(self.tint, self.chances, (0.38, 0.3, 0.22, 0.14), strict=True)),
        )

    @cached_property
    def faint(self) -> Style:
        return Style(color=self.border)

    @cached_property
    def raised(self) -> Style:
        return Style(bgcolor=self.surface)

    @cached_property
    def cursor(self) -> Style:
        return Style(color=self.accent, bgcolor=self.background, reverse=True, bold=True)

    @cached_property
    def selection(self) -> Style:
        return self.tint(self.accent, 0.35)

    @cached_property
    def plain(self) -> Style:
        return Style(color=self.text, bgcolor=self.background)

    @cached_property
    def stripes(self) -> tuple[Style, ...]:
        """Backgrounds that tell neighbouring pieces apart where there are no probabilities."""
        return tuple(self.tint(colour, 0.24) for colour in (self.accent, self.user, self.control))

    def for_textual(self) -> TextualTheme:
        return TextualTheme(
            f"chatapp-{self.name}",
            primary=self.accent,
            accent=self.accent,
            error=self.error,
            foreground=self.text,
            background=self.background,
            surface=self.surface,
            dark=self.dark,
            variables={"line": self.border, "muted": self.muted},
        )


def theme_files() -> dict[str, Path]:
    """Each theme's file, by its name. A user's theme replaces a built-in one of the same name."""
    folders = (Path(str(files("chatapp.themes"))), config_folder() / "themes")
    paths = (path for folder in folders for path in sorted(folder.glob("*")))
    return {path.stem.lower(): path for path in paths if path.suffix.lower() == ".toml"}


def load_theme(name: str) -> Theme:
    known = theme_files()
    if name.lower() not in known:
        raise ChatappError(f"There is no theme {name[:40]!r}; the themes are {', '.join(known)}.")
    path = known[name.lower()]
    values = _checked(path)
    return built_in_theme("dark" if values.get("dark", True) else "light", name=name.lower(), **values)


def built_in_theme(base: str = DEFAULT, /, **changes: Any) -> Theme:
    values = _checked(Path(str(files("chatapp.themes"))) / f"{base}.toml")
    return Theme(**{"name": base, **values, **changes})


def _checked(path: Path) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for typed, value in read_toml(path).items():
        key = key_name(typed)
        if key in _COLOURS:
            is_right, expected = _is_colour(value), 'a colour such as "#7aa9ff"'
        elif key == "chances":
            is_right = isinstance(value, list) and len(value) == 4 and all(map(_is_colour, value))
            expected = "a list of four colours, from unlikely to likely"
        elif key == "dark":
            is_right, expected = isinstance(value, bool), "true or false"
        elif key == "code":
            value = str(value).lower()
            is_right, expected = value in STYLE_MAP, 'a Pygments style such as "monokai"'
        else:
            raise ChatappError(
                f"{path}: there is no key {typed!r}; the keys are dark, {', '.join(_COLOURS)}, chances, code."
            )
        if not is_right:
            raise ChatappError(f"{path}: {key} must be {expected}.")
        if key in values:
            raise ChatappError(f"{path}: {key} is set twice.")
        values[key] = value
    return values


def _is_colour(value: object) -> bool:
    return isinstance(value, str) and re.fullmatch("#[0-9a-fA-F]{6}", value) is not None


def last_theme_name() -> str:
    with suppress(ChatappError):
        return read_text(data_folder() / "last-theme")
    return DEFAULT


def remember_theme(name: str) -> None:
    with suppress(OSError), written_whole(data_folder() / "last-theme") as partial:
        partial.write_text(name, encoding="utf-8")
