"""Runs slash commands, and opens the dialogs and screens that they ask for."""

import asyncio
from copy import copy

from textual.binding import Binding

from chatapp.errors import explain
from chatapp.exchange.files import export_to
from chatapp.session.commands import Show, SlashCommand, run_command
from chatapp.store.chats import ChatSummary
from chatapp.ui.chat.composer import Editor
from chatapp.ui.chat.draft import DraftField
from chatapp.ui.chat.steering import Steering
from chatapp.ui.chat.transcript import Transcript
from chatapp.ui.chat.view import ChatView
from chatapp.ui.dialogs import menus
from chatapp.ui.dialogs.basic import Confirmation, Reader
from chatapp.ui.dialogs.help import help_lines
from chatapp.ui.host import host
from chatapp.ui.inspector.panel import Inspector, PromptPage
from chatapp.ui.inspector.tokens_pane import TokensPane
from chatapp.views.reference import setting_lines
lazy from chatapp.ui.workbench.screen import Bench, Workbench

# With no argument these open something, so the palette does not ask for one.
_OPEN_A_VIEW = ("set", "edit", "heal", "model", "theme", "workbench", "chats")


class Commands:
    def __init__(self, view: ChatView, steering: Steering) -> None:
        self._view, self._session, self._steering = view, view.session, steering
        self._bench: Bench | None = None

    def run(self, text: str) -> None:
        turn = self._session.turn
        outcome = run_command(self._session, text)
        if isinstance(outcome, Show):
            self._show(outcome)
        elif outcome:
            self._view.notice.say(outcome)
        if self._session.turn not in (turn, None):
            self._view.follow_reply()

    def act(self, text: str) -> None:
        """`run`, for a key or a dialog: a failure becomes a notice."""
        with self._view.acting():
            self.run(text)

    def open_palette(self) -> None:
        screen = self._view.screen

        def chosen(entry: Binding | SlashCommand) -> None:
            if isinstance(entry, Binding):
                screen.call_later(screen.run_action, entry.action)
            elif not entry.arguments or entry.name in _OPEN_A_VIEW:
                self.act(f"/{entry.name}")
            else:
                screen.app.push_screen(menus.arguments_question(entry, self.act))

        screen.app.push_screen(menus.palette_menu(Binding.make_bindings(screen.BINDINGS), chosen))

    def _show(self, request: Show) -> None:
        session, app = self._session, self._view.screen.app
        match request.view:
            case "tokens" | "healing" | "prompt":
                self._view.show_inspector(request.view)
            case "help":
                sections = {
                    "In the draft": DraftField.BINDINGS,
                    "Anywhere": self._view.screen.BINDINGS,
                    "On a message": Transcript.BINDINGS,
                    "In the editor": Editor.BINDINGS,
                    "In the inspector": [*TokensPane.BINDINGS, *Inspector.BINDINGS, *PromptPage.BINDINGS],
                }
                app.push_screen(Reader("Help", lambda palette: help_lines(sections, palette)))
            case "settings":
                title, settings = "Settings: /set NAME VALUE changes one", session.settings_with_sources()
                app.push_screen(Reader(title, lambda palette: setting_lines(settings, palette)))
            case "edit":
                self._steering.edit(next(each for each in session.messages() if str(each.id) == request.argument))
            case "chats":
                menu = menus.ChatsMenu(session, self._view.acting, request.argument, self._open, self._deletion)
                app.push_screen(menu)
            case "models":
                app.push_screen(menus.models_menu(session.model, lambda name: self.act(f"/model {name}")))
            case "theme" if request.argument:
                host(app).use_theme(request.argument)
            case "theme":
                app.push_screen(menus.themes_menu(lambda name: self.act(f"/theme {name}")))
            case "workbench":
                self._bench = self._bench or Bench([session.model.choice.tokenizer or "", ""])
                app.push_screen(Workbench(session, self._bench, request.argument))
            case "delete":
                app.push_screen(self._deletion(session.chat.id, session.chat.title))
            case "export":
                self._export(request.argument)
            case "exit":
                app.exit()

    def _open(self, found: ChatSummary, query: str) -> None:
        view = self._view
        with view.acting():
            self._session.open_saved(found.id, found.message_id)
        message = self._session.chat.messages.get(-1 if found.message_id is None else found.message_id)
        if message and view.transcript.display:
            view.finder.open(query, message)

    def _deletion(self, chat_id: str, title: str) -> Confirmation:
        def delete() -> None:
            with self._view.acting():
                self._session.delete(chat_id)
            # Undo, Find and the workbench could each bring some of its text back.
            self._view.composer.reset()
            self._view.finder.load_text("")
            self._bench = None

        return Confirmation(f"Delete “{title or 'this chat'}” with all its branches? This cannot be undone.", delete)

    def _export(self, name: str) -> None:
        """A long chat takes seconds, so a thread writes a copy of it. Quitting waits for that thread."""
        chat, notice = copy(self._session.chat), self._view.notice
        chat.messages = dict(chat.messages)

        async def export() -> None:
            try:
                notice.say(await asyncio.to_thread(export_to, chat, name))
            except Exception as error:
                notice.say(explain(error), is_error=True)

        notice.say("Exporting…", fades=False)
        self._view.screen.run_worker(export())
