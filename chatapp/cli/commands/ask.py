"""`chatapp ask`: one reply to a question."""

from typing import Any

import click

from chatapp.chat.tree import Chat
from chatapp.cli import options
from chatapp.cli.one_reply import run_replies
from chatapp.cli.options import Options
from chatapp.cli.question import asked_turn
from chatapp.cli.sessions import chosen_chat, engine_options, saved_chat_options
from chatapp.errors import ChatappError
from chatapp.session.manager import Session
from chatapp.session.modes import mode_of
from chatapp.session.turn import Turn


@click.command("ask")
@options.text
@options.prefill
@options.messages
@options.tools
@options.settings(*options.PROMPT, *options.SAMPLING)
@engine_options
@click.option("--save", is_flag=True, help="Save the exchange as a new chat.")
@saved_chat_options
@options.as_json
@options.batch
def ask_command(**given: Any) -> None:
    """Stream one reply to standard output. Piped input goes before TEXT.

    \b
    Examples:
      chatapp ask "What is the capital of France?" --prefill "The capital of Fran"
      git diff | chatapp ask "Write a commit message." --temperature 0
      chatapp ask "Name a tree." --save && chatapp ask "Another?" --continue
      chatapp ask --batch questions.jsonl --max-tokens 50
    """
    run_replies(given, _begin)


def _begin(session: Session, given: Options) -> Turn:
    chat = chosen_chat(session, given) or Chat()
    if not mode_of(chat).has_transcript:
        raise ChatappError(f"Chat {chat.id} is a raw text, not a conversation: open it with `chatapp --chat`.")
    session.open(chat)
    return asked_turn(chat, given)
