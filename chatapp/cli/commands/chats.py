"""`chatapp chats`: list, read, search, export, import, rename and delete saved chats."""

import sys
from dataclasses import asdict
from datetime import datetime
from pathlib import Path

import click

from chatapp.cli import options
from chatapp.cli.output import notice, print_json, write
from chatapp.exchange.files import KINDS
from chatapp.safetext import one_line
from chatapp.store.chats import ChatSummary, Store
lazy from chatapp.chat.openai import to_openai
lazy from chatapp.engine.local.snapshots import forget_chat, revive_chat
lazy from chatapp.exchange.export import export_chat, transcript
lazy from chatapp.exchange.importing import read_chats

chat_id_argument = click.argument("chat_id", metavar="ID")
limit_option = click.option("--limit", type=click.IntRange(1, 2**31), metavar="N", help="Only the newest N chats.")


@click.group(invoke_without_command=True)
def chats_command() -> None:
    """List, search, export, import and delete saved chats.

    The start of an ID is enough, if no other chat's starts the same way.

    \b
    Examples:
      chatapp chats list
      chatapp chats search "c++"
      chatapp chats export 3fa9 --as html > chat.html
    """
    context = click.get_current_context()
    if context.invoked_subcommand is None:
        context.invoke(list_chats)


def _store() -> Store:
    store = Store()
    click.get_current_context().call_on_close(store.close)
    return store


def _print_summaries(summaries: list[ChatSummary], as_json: bool, if_none: str) -> None:
    if as_json:
        print_json([asdict(summary) for summary in summaries])
        return
    if not summaries:
        notice(if_none)
    for summary in summaries:
        title = summary.title or (f"(draft) {summary.draft}" if summary.draft else "(untitled)")
        line = f"{summary.id}  {datetime.fromtimestamp(summary.updated):%Y-%m-%d %H:%M}  {one_line(title)}\n"
        write(f"{line}    {summary.snippet}\n" if summary.snippet else line)


def _report(chat: ChatSummary, as_json: bool, done: str) -> None:
    if as_json:
        print_json({"id": chat.id, "title": chat.title})
    else:
        notice(f"{done} {chat.id}  {one_line(chat.title)}")


@chats_command.command("list")
@limit_option
@options.as_json
def list_chats(limit: int | None, as_json: bool) -> None:
    """List saved chats, newest first.

    \b
    Examples:
      chatapp chats list --limit 10
      chatapp chats list --json
    """
    _print_summaries(_store().recent(limit), as_json, "There are no saved chats yet.")


@chats_command.command()
@click.argument("query")
@limit_option
@options.as_json
def search(query: str, limit: int | None, as_json: bool) -> None:
    """Find the chats whose title, or one of whose messages, holds every word of QUERY.

    A word may be part of a longer one. Words match in any order and letter case, on any branch.

    \b
    Examples:
      chatapp chats search "c++"
      chatapp chats search -- --force
    """
    _print_summaries(_store().search(query, limit), as_json, "No chat holds that text.")


@chats_command.command()
@chat_id_argument
@options.as_json
def show(chat_id: str, as_json: bool) -> None:
    """Print a chat's current branch.

    \b
    Examples:
      chatapp chats show 3fa9
      chatapp chats show 3fa9 --json > messages.json
    """
    chat = _store().load(chat_id)
    if as_json:
        messages = [to_openai(each) for each in transcript(chat)]
        print_json({"id": chat.id, "title": chat.title, "messages": messages})
    else:
        sections = [f"{message.role}:\n{message.content}" for message in transcript(chat)]
        drafts = [("draft", chat.draft.text), ("reply start", chat.draft.reply_start)]
        drafts += [("edit", text) for text in chat.draft.edits.values()]
        unsent = [f"unsent {kind}:\n{text}" for kind, text in drafts if text]
        write("\n\n".join([one_line(chat.title) or "(untitled)", *sections, *unsent]) + "\n")


@chats_command.command()
@chat_id_argument
@click.option("--as", "kind", type=click.Choice(KINDS, case_sensitive=False), default="md", help="Default: md.")
@click.option("--json", "as_json", is_flag=True, help="The same as `--as json`.")
def export(chat_id: str, kind: str, as_json: bool) -> None:
    """Write a chat to standard output as Markdown, JSON or HTML.

    JSON has every branch and token, and can be imported. HTML is one page with each token's probability.

    \b
    Examples:
      chatapp chats export 3fa9 > chat.md
      chatapp chats export 3fa9 --as html > chat.html
    """
    for piece in export_chat(_store().load(chat_id), "json" if as_json else kind):
        write(piece)


@chats_command.command("import")
@click.argument("file", type=click.Path(path_type=Path))
@options.as_json
def import_chats(file: Path, as_json: bool) -> None:
    """Add chats from a JSON export, or from OpenAI-shaped messages.

    No saved chat is ever overwritten.

    \b
    Examples:
      chatapp chats import chat.json
      chatapp chats import messages.json --json
    """
    chats = read_chats(file)
    _store().add(chats)
    for chat in chats:
        revive_chat(chat.id)
    if as_json:
        print_json([{"id": chat.id, "title": chat.title} for chat in chats])
    else:
        write("".join(f"{chat.id}  {one_line(chat.title)}\n" for chat in chats))


@chats_command.command()
@chat_id_argument
@click.argument("title")
@options.as_json
def rename(chat_id: str, title: str, as_json: bool) -> None:
    """Give a chat another title.

    \b
    Example:
      chatapp chats rename 3fa9 "Sorting in C++"
    """
    store = _store()
    store.rename(chat_id, title)
    _report(store.summary(chat_id), as_json, "Renamed")


@chats_command.command()
@chat_id_argument
@click.option("-y", "--yes", is_flag=True, help="Do not ask first.")
@options.as_json
def delete(chat_id: str, yes: bool, as_json: bool) -> None:
    """Delete a chat for good, with its saved KV caches.

    It asks first when standard input is a terminal.

    \b
    Examples:
      chatapp chats delete 3fa9
      chatapp chats delete 3fa9 --yes
    """
    store = _store()
    summary = store.summary(chat_id)
    question = f"Delete {summary.id} “{one_line(summary.title)}” for good?"
    if not yes and sys.stdin is not None and sys.stdin.isatty() and not click.confirm(question, err=True):
        raise click.ClickException("Nothing was deleted.")
    store.delete(summary.id)
    forget_chat(summary.id)
    store.scrub(patience=60)
    _report(summary, as_json, "Deleted")
