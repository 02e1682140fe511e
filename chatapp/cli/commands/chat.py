"""`chatapp` with no command: the full-screen chat."""

import sys
from contextlib import closing
from typing import Any

import click

from chatapp.cli import options
from chatapp.cli.output import notice
from chatapp.cli.sessions import chosen_chat, engine_options, launch_from, saved_chat_options
from chatapp.errors import UsageError
from chatapp.session.manager import Session
lazy from chatapp.ui.app import run_app


@click.command("chat")
@options.prefill
@options.settings(*options.PROMPT, *options.SAMPLING)
@engine_options
@saved_chat_options
def chat_command(**given: Any) -> int:
    """Open the full-screen chat. This is what `chatapp` alone does.

    \b
    Examples:
      chatapp -m model.gguf --system "Answer briefly."
      chatapp --continue
      chatapp --server http://localhost:8080
    """
    launch = launch_from(given, is_interactive=True)
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise UsageError("The full-screen chat needs a terminal: use `chatapp ask` or `chatapp repl` in a pipe.")
    with closing(Session(launch)) as session:
        if chat := chosen_chat(session, given) or session.chats.unsent_chat():
            session.open(chat)
        session.draft.reply_start = given["prefill"] or session.draft.reply_start
        status = run_app(session)
    if session.chats.problem:
        notice(session.chats.problem)
    return status
