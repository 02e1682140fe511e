"""`chatapp complete`: goes on with a raw text."""

from typing import Any

import click

from chatapp.chat.tree import RAW, Chat
from chatapp.cli import options
from chatapp.cli.one_reply import run_replies
from chatapp.cli.options import Options
from chatapp.cli.sessions import engine_options
from chatapp.session.manager import Session
from chatapp.session.turn import Turn


@click.command("complete")
@options.text
@options.special
@options.bos
@options.eos
@options.settings(*options.SAMPLING)
@engine_options
@options.as_json
@options.batch
def complete_command(**given: Any) -> None:
    """Go on with a text, healed and with no template.

    \b
    Examples:
      chatapp complete "The capital of Fran" --max-tokens 8
      chatapp complete "The link is http:" --heal off --max-tokens 8
      head -c 500 story.txt | chatapp complete --stop .
    """
    run_replies(given, _begin)


def _begin(session: Session, given: Options) -> Turn:
    session.open(Chat(raw=True))
    return Turn(None, start=options.exact_text(given), role=RAW, bos=given["bos"], eos=given["eos"])
