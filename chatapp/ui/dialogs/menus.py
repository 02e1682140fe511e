"""The lists that open over the chat: saved chats, models, themes and the palette."""

import time
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from datetime import date, datetime
from pathlib import Path
from typing import ClassVar

from textual.binding import Binding, BindingType

from chatapp.models.catalog.known import list_models
from chatapp.models.progress import size_text
from chatapp.session.commands import COMMANDS, SlashCommand
from chatapp.session.connection import ModelState
from chatapp.session.manager import Session
from chatapp.store.chats import ChatSummary
from chatapp.ui.canvas import key
from chatapp.ui.dialogs.basic import Choice, Confirmation, Picker, Question, narrowed
from chatapp.ui.dialogs.help import key_name
from chatapp.ui.themes import theme_files

type Acting = Callable[[], AbstractContextManager[None]]


class ChatsMenu(Picker):
    BINDINGS: ClassVar[list[BindingType]] = [key("f2,ctrl+e", "rename"), key("ctrl+d", "delete")]

    def __init__(
        self,
        session: Session,
        acting: Acting,
        query: str,
        on_open: Callable[[ChatSummary, str], None],
        deletion: Callable[[str, str], Confirmation],
    ) -> None:
        hint = "enter open · f2 rename · ^d delete · esc close"
        super().__init__(
            "Chats", self._chats, lambda choice: on_open(choice.value, self.field.value), query=query, hint=hint
        )
        self._session, self._acting, self._deletion = session, acting, deletion

    def _chats(self, query: str) -> list[Choice]:
        found = self._session.chats.search(query)
        return [Choice(each.title or f"Draft: {each.draft}", each, _when(each.updated), each.snippet) for each in found]

    def action_rename(self) -> None:
        if not (choice := self.current):
            return

        def rename(title: str) -> None:
            with self._acting():
                self._session.rename(choice.value.id, title)

        self.app.push_screen(Question("Rename", choice.value.title, rename))

    def action_delete(self) -> None:
        if choice := self.current:
            self.app.push_screen(self._deletion(choice.value.id, choice.title))


def _when(timestamp: float) -> str:
    moment = datetime.fromtimestamp(max(0, min(timestamp, time.time())))
    return f"{moment:%H:%M}" if moment.date() == date.today() else f"{moment:%Y-%m-%d}"


def models_menu(model: ModelState, on_choose: Callable[[str], None]) -> Picker:
    known = [Choice(each.name, str(each.path), f"{each.source} · {size_text(each.size)}") for each in list_models()]
    if model.spec.model:
        path = str(Path(model.spec.model).absolute())
        known = [Choice(model.name, path, "in use"), *(each for each in known if each.value != path)]

    def choices(query: str) -> list[Choice]:
        typed = [Choice(query.strip(), query.strip(), "open this file, or download user/repo[:quant]")]
        return narrowed(known, query) + (typed if query.strip() else [])

    return Picker(
        "Models", choices, lambda choice: on_choose(choice.value), hint="a name, a path or user/repo · esc close"
    )


def themes_menu(on_choose: Callable[[str], None]) -> Picker:
    themes = [Choice(name, name) for name in theme_files()]
    return Picker("Themes", lambda query: narrowed(themes, query), lambda choice: on_choose(choice.value))


def arguments_question(command: SlashCommand, run: Callable[[str], None]) -> Question:
    """Ask for the arguments in a dialog, because the draft's text must not become one."""
    title = f"/{command.name} {command.arguments}"
    return Question(title, "", lambda answer: run(f"/{command.name} {answer}"), placeholder=command.help)


def palette_menu(bindings: Iterable[Binding], on_choose: Callable[[Binding | SlashCommand], None]) -> Picker:
    choices = [Choice(f"/{name} {command.arguments}", command, command.help) for name, command in COMMANDS.items()]
    choices += [Choice(binding.description, binding, key_name(binding)) for binding in bindings if binding.description]
    return Picker("Commands", lambda query: narrowed(choices, query), lambda choice: on_choose(choice.value))
