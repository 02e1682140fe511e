"""`chatapp repl`: the same session as the screen, line by line."""

import sys
from contextlib import closing
from typing import Any

import click

from chatapp.cli import options
from chatapp.cli.repl.loop import converse
from chatapp.cli.repl.views import print_messages
from chatapp.cli.sessions import chosen_chat, engine_options, launch_from, saved_chat_options
from chatapp.session.manager import Session


@click.command("repl")
@options.prefill
@options.settings(*options.PROMPT, *options.SAMPLING)
@engine_options
@saved_chat_options
def repl_command(**given: Any) -> int:
    """Chat line by line, for screen readers and plain terminals.

    Ctrl+J, or text between two sets of three double quotes, makes a message of several lines. Ctrl+C stops a reply
    or clears the line, and Ctrl+D quits. /help lists the commands.

    \b
    Examples:
      chatapp repl --continue
      echo "Name a tree." | chatapp repl
    """
    on_terminal = sys.stdin.isatty() and sys.stdout.isatty()
    with closing(Session(launch_from(given | {"save": True}, is_interactive=on_terminal))) as session:
        if chat := chosen_chat(session, given):
            session.open(chat)
            print_messages(chat.branch())
        session.draft.reply_start = given["prefill"] or session.draft.reply_start
        succeeded = converse(session, on_terminal)
    return 0 if succeeded or on_terminal else 1
