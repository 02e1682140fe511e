"""The help page, made from the widgets' own bindings and the table of commands."""

from collections.abc import Iterable, Mapping

from rich.style import Style
from rich.text import Text
from textual.binding import Binding, BindingType

from chatapp.session.commands import command_help
from chatapp.views.palette import Palette
from chatapp.views.reference import term_lines


def key_name(binding: Binding) -> str:
    return binding.key_display or binding.key.replace("ctrl+", "^").replace(",", ", ")


def help_lines(sections: Mapping[str, Iterable[BindingType]], palette: Palette) -> list[Text]:
    lines = []
    for title, bindings in sections.items():
        described = [each for each in bindings if isinstance(each, Binding) and each.description]
        lines += [Text(title, Style(bold=True))]
        lines += [*term_lines(((f"{key_name(each):<15}", each.description) for each in described), palette), Text()]
    return [*lines, Text("Commands", Style(bold=True)), *term_lines(command_help(), palette)]
