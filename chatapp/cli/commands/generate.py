"""`chatapp ask` and `chatapp complete`: one reply to standard output."""

import sys
from collections.abc import Callable
from contextlib import closing
from typing import Any

import click

from chatapp.chat.tree import RAW, Chat, Message
from chatapp.cli import options
from chatapp.cli.batch import run_batch
from chatapp.cli.options import Options
from chatapp.cli.output import notice, print_json
from chatapp.cli.question import read_question
from chatapp.cli.results import reply_json
from chatapp.cli.sessions import chosen_chat, engine_options, follow, launch_from, saved_chat_options
from chatapp.cli.streaming import ReplyPrinter
from chatapp.errors import ChatappError
from chatapp.safetext import well_formed
from chatapp.session.manager import Session
from chatapp.session.turn import Turn

type Begin = Callable[[Session, Options], Turn]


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
    _run(given, _begin_ask)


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
    _run(given, _begin_complete)


def _begin_ask(session: Session, given: Options) -> Turn:
    asked = read_question(given)
    chat = chosen_chat(session, given) or Chat()
    if chat.raw:
        raise ChatappError(f"Chat {chat.id} is a raw text, not a conversation: open it with `chatapp --chat`.")
    chat.settings |= asked.settings
    session.open(chat)
    for message in asked.earlier:
        chat.add(Message(message.pop("role"), well_formed(message.pop("content")), chat.leaf, extra=message))
    session.request_extras = {"tools": tuple(asked.tools)}
    question = Message("user", asked.text, chat.leaf) if asked.text else None
    return Turn(chat.leaf, question, given["prefill"] or "")


def _begin_complete(session: Session, given: Options) -> Turn:
    session.open(Chat(raw=True))
    session.request_extras = {"bos": given["bos"], "eos": given["eos"]}
    return Turn(None, start=options.exact_text(given), role=RAW)


def _run(given: Options, begin: Begin) -> None:
    with closing(Session(launch_from(given, is_interactive=False))) as session:
        if given["batch"]:
            run_batch(given, lambda line: _answer(session, line, begin, prints=False))
            return
        result = _answer(session, given, begin, prints=not given["as_json"])
        if given["as_json"]:
            print_json(result)
        elif result["chat"] and given["save"] and not (given["chat"] or given["last_chat"]):
            notice(f"Saved as chat {result['chat']}.")
        if error := result.get("error"):
            raise ChatappError(error)
        if result["finish"] == "cancelled":
            raise click.Abort
        if result["finish"] == "context" and not given["as_json"]:
            notice("The reply ends here because the context is full.")


def _answer(session: Session, given: Options, begin: Begin, prints: bool) -> dict[str, Any]:
    if given["batch"]:
        session.relaunch(launch_from(given, is_interactive=False))
    turn = begin(session, given)
    session.run(turn)
    printer = ReplyPrinter(turn.start, verbatim=session.chat.raw)
    follow(session, printer if prints else lambda _: None)
    if sys.stdout.isatty() or not session.chat.raw:
        printer.end_line()
    if turn.is_refused:
        raise ChatappError(turn.reply.error)
    if given["batch"] and turn.reply.finish == "cancelled":
        raise click.Abort
    problem = session.saver.problem if session.saver.enabled else None
    result = reply_json(
        turn.answer.content, turn.reply, session.chat.id if session.saver.enabled and not problem else None
    )
    return {"error": problem} | result if problem else result
