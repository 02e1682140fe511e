"""The one table of slash commands. It feeds the draft, the palette, the help, completion and the REPL."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from copy import deepcopy
from dataclasses import dataclass
from typing import Literal

from chatapp import limits
from chatapp.chat.settings import FORMATS, SPECS, STRATEGIES, parse_settings, setting_name
from chatapp.chat.tree import RAW, Chat, Draft
from chatapp.errors import ChatappError, UsageError
from chatapp.exchange.files import KINDS
from chatapp.inputs import parse_json, read_regular_file, typed_path
from chatapp.models.catalog.known import list_models
from chatapp.session import steering
from chatapp.session.manager import Session
from chatapp.views.origin import origin

type View = Literal[
    "help",
    "settings",
    "tokens",
    "healing",
    "prompt",
    "edit",
    "chats",
    "models",
    "theme",
    "workbench",
    "delete",
    "export",
    "exit",
]
# A command's name has only letters, so `/usr/bin/env fails` is a message.
_COMMAND = re.compile(r"/([A-Za-z]+)(?:\s(.*))?", re.DOTALL)
_LONGEST_COMPLETED = 200
_END_OF_FILE = "```\n\n"


@dataclass(frozen=True)
class Show:
    """Asks the front end to show something. The screen opens a panel or a dialog, and the REPL prints lines."""

    view: View
    argument: str = ""


type Outcome = str | Show | None
type Handler = Callable[[Session, str], Outcome]
type Choices = Callable[[Session], list[str]]


@dataclass(frozen=True)
class SlashCommand:
    name: str
    arguments: str
    help: str
    run: Handler
    choices: Choices | None = None


def split_command(text: str) -> tuple[str, str]:
    """What stays in the draft, and the command that Enter would run, if there is one.

    A command is the whole draft. It may also follow a file that `/read` put there, and `/read` may follow any text.
    """
    if _COMMAND.fullmatch(text):
        return "", text
    start = _command_line(text, "/")
    return (text[:start], text[start:]) if start else (text, "")


def as_message(text: str) -> str:
    """Wherever `/help` would be a command, `//help` sends `/help`."""
    if text.startswith("/") and _COMMAND.fullmatch(text, 1):
        return text[1:]
    start = _command_line(text, "//")
    return text[:start] + text[start + 1 :] if start else text


def _command_line(text: str, slashes: str) -> int:
    """Where the last line starts, if it names a command after `slashes` and may be one there. Otherwise 0."""
    start = text.rfind("\n") + 1
    match = _COMMAND.fullmatch(text, start + len(slashes) - 1) if text.startswith(slashes, start) else None
    name = match[1].lower() if match else ""
    return start if name == "read" or (name in COMMANDS and text.endswith(_END_OF_FILE, 0, start)) else 0


def run_command(session: Session, text: str) -> Outcome:
    match = _COMMAND.fullmatch(text)
    command = COMMANDS.get(match[1].lower()) if match else None
    if not match or not command:
        raise UsageError(f"There is no command {text[:40].split()[0]}: /help lists them, and // sends a slash.")
    return command.run(session, match[2] or "")


@contextmanager
def using_command(session: Session) -> Iterator[str]:
    """Take the command out of the draft, for the caller to run. If it fails, it goes back for the user to correct."""
    draft, before = session.draft, deepcopy(session.draft)
    kept, command = split_command(draft.text)
    draft.clear(keeping=kept)
    try:
        yield command
    except ChatappError:
        session.draft = before
        raise
    session.chats.remember(session.chat, command)


def command_help() -> list[tuple[str, str]]:
    return [(f"/{name} {command.arguments}", command.help) for name, command in COMMANDS.items()]


def completions(session: Session, text: str) -> list[str]:
    """The whole lines that the last line of `text` could become."""
    text = text[-_LONGEST_COMPLETED:].rpartition(_END_OF_FILE)[2]
    name, space, argument = text.removeprefix("/").lower().partition(" ")
    if not text.startswith("/") or len(text) == _LONGEST_COMPLETED:
        return []
    if not space:
        return [f"/{found}" for found in sorted(COMMANDS) if found.startswith(name)]
    choices = COMMANDS[name].choices if name in COMMANDS else None
    return [
        f"/{name} {choice}" for choice in (choices(session) if choices else []) if choice.lower().startswith(argument)
    ]


def _described(session: Session, name: str) -> str:
    value, source = session.settings_with_sources()[name]
    return f"{name} is {'not set' if value is None else json.dumps(value, ensure_ascii=False)} ({source})."


def _setting(name: str) -> Handler:
    def run(session: Session, value: str) -> str:
        if value := value.strip():
            session.change(name, None if value.lower() == "default" else _typed_value(name, value))
        return _described(session, name)

    return run


def _typed_value(name: str, text: str) -> object:
    """A text setting may be given as JSON, which can spell an empty text, a newline or a list."""
    if text[0] in ('"[{' if SPECS[name].repeats else '"'):
        with suppress(ChatappError):
            return parse_json(text, name)
    return text.replace(",", " ").split() if name == "logit_bias" else text


def _set(session: Session, argument: str) -> Outcome:
    if not argument.strip():
        return Show("settings")
    name, value = [*re.split(r"\s*=\s*|\s+", argument.strip(), maxsplit=1), ""][:2]
    return _setting(setting_name(name))(session, value)


def _preset(session: Session, name: str) -> str:
    if not name.strip():
        return f"Presets: {', '.join(session.sources.config.presets) or 'none; add them to config.toml'}."
    session.use_preset(name.strip())
    return f"Using the preset {name.strip()}."


def _var(session: Session, pair: str) -> str:
    key, equals, value = pair.strip().partition("=")
    if key:
        others = {name: old for name, old in session.settings.var.items() if name != key.strip()}
        added = {} if equals and not value else parse_settings({"var": pair.strip()})["var"]
        session.change("var", others | added)
    return _described(session, "var")


def _think(session: Session, argument: str) -> str:
    if session.prepared.format and not session.prepared.can_think:
        raise ChatappError("This format has no switch for thinking.")
    word = argument.strip().lower() or ("off" if session.settings.var.get("enable_thinking", True) else "on")
    if word not in ("on", "off"):
        raise UsageError("Write /think on or /think off.")
    session.change("var", {**session.settings.var, "enable_thinking": word == "on"})
    return f"Thinking is {word}{'' if session.prepared.format else ', if the format has a switch for it'}."


def _prefill(session: Session, text: str) -> str:
    session.draft.reply_start = text
    return (
        f"The next reply starts with {json.dumps(text, ensure_ascii=False)}." if text else "The reply start is cleared."
    )


def _regen(session: Session, _: str) -> None:
    session.run(steering.regenerated(session.last()))


def _continue(session: Session, _: str) -> None:
    session.run(steering.continued(session.last("assistant", RAW), session.model.vocabulary))


def _edit(session: Session, argument: str) -> Outcome:
    number, text = _leading_number(argument)
    messages = session.messages()
    if number is not None and not 1 <= number <= len(messages):
        raise UsageError(f"There is no message {number}: this branch has {len(messages)}.")
    message = session.last("user", RAW) if number is None else messages[number - 1]
    if not text:
        return Show("edit", str(message.id))
    session.run(steering.edited(message, text))
    return None


def _leading_number(argument: str) -> tuple[int | None, str]:
    match = re.fullmatch(r"#([0-9]{1,9})(?: (.*))?", argument, re.DOTALL)
    return (int(match[1]), match[2] or "") if match else (None, argument)


def _pick(session: Session, argument: str) -> None:
    message = session.last("assistant", RAW)
    tokens = steering.pickable(message.reply) if message.reply else []
    match = re.fullmatch(r"\s*([0-9]{1,9}) +([0-9]{1,9})\s*", argument)
    number, rank = (int(match[1]) - 1, int(match[2]) - 1) if match else (-1, -1)
    if not (0 <= number < len(tokens) and 0 <= rank < len(tokens[number][1].top)):
        raise UsageError("Write /pick TOKEN ALTERNATIVE, with the numbers that /tokens shows.")
    index, token = tokens[number]
    session.run(steering.picked(message, index, token.top[rank], session.model.vocabulary))


def _branch(session: Session, argument: str) -> str:
    forks = [message for message in session.messages() if len(session.chat.children(message.parent)) > 1]
    if not forks:
        raise ChatappError("This chat has one branch: regenerating or editing makes another.")
    session.require_idle()
    siblings = session.chat.children(forks[-1].parent)
    steps = {"": 1, "next": 1, "previous": -1} | {
        str(index + 1): index - siblings.index(forks[-1]) for index in range(len(siblings))
    }
    if argument.strip().lower() not in steps:
        raise UsageError(f"Write /branch next, previous, or a number from 1 to {len(siblings)}.")
    shown = session.switch_branch(forks[-1], steps[argument.strip().lower()])
    written_by = f", written by {origin(shown.reply)}" if shown.reply and shown.reply.model else ""
    return f"Branch {siblings.index(shown) + 1} of {len(siblings)}{written_by}."


def _heal(session: Session, strategy: str) -> Outcome:
    return _setting("heal")(session, strategy) if strategy.strip() else Show("healing")


def _format(session: Session, name: str) -> Outcome:
    return _setting("template" if session.settings.template and not name.strip() else "format")(session, name)


def _raw(session: Session, text: str) -> str:
    if session.mode.name == RAW and not text:
        return _new(session, "")
    session.open(Chat(raw=True, draft=Draft(text)))
    return "Raw mode: the text is completed as it stands, with no template. A new chat leaves it."


def _read(session: Session, argument: str) -> str:
    if not argument.strip():
        raise UsageError("Write /read FILE.")
    path = typed_path(argument)
    text = read_regular_file(path, limits.MESSAGE_CHARACTERS).replace("\r\n", "\n")
    if not session.mode.has_transcript:
        session.require_idle()  # The completion that is being written would replace the file.
    block = session.mode.file_block(path, text)
    limits.check_message(session.draft.text + block)
    session.draft.text += block
    session.save()
    session.read_ahead()
    return f"{path.name} is in the draft: add your question and send it."


def _model(session: Session, name: str) -> Outcome:
    if not name.strip():
        return Show("models")
    session.switch_model(name.strip().strip("'\""))
    return None


def _new(session: Session, _: str) -> str:
    session.open(Chat())
    return "New chat."


def _rename(session: Session, title: str) -> str:
    session.rename(session.chat.id, title)
    return f"Renamed to {session.chat.title}."


def _export(session: Session, name: str) -> Show:
    session.save()  # The export holds the saved draft, which may still be this very command.
    return Show("export", name.strip())


def _show(view: View) -> Handler:
    return lambda _, argument: Show(view, argument.strip())


def _fixed(*choices: str) -> Choices:
    return lambda _: list(choices)


def _presets(session: Session) -> list[str]:
    return list(session.sources.config.presets)


def _models(_: Session) -> list[str]:
    return [model.name for model in list_models()]


_TABLE = (
    SlashCommand("system", "[TEXT]", "Show or set the system text", _setting("system")),
    SlashCommand("set", "[NAME [VALUE]]", "Show settings, or change one; `default` undoes it", _set, _fixed(*SPECS)),
    SlashCommand("preset", "[NAME]", "Use a preset from config.toml", _preset, _presets),
    SlashCommand("think", "[on|off]", "Switch thinking, where the template can", _think, _fixed("on", "off")),
    SlashCommand("var", "[KEY=VALUE]", "Set a template variable; KEY= removes it", _var),
    SlashCommand("prefill", "[TEXT]", "Make the next reply start with TEXT", _prefill),
    SlashCommand("continue", "", "Go on with the last reply", _continue),
    SlashCommand("regen", "", "Write the last reply again, as a new branch", _regen),
    SlashCommand("edit", "[#N] [TEXT]", "Edit your last message, or message N", _edit),
    SlashCommand("pick", "TOKEN ALTERNATIVE", "Go on from an alternative in the last reply", _pick),
    SlashCommand("branch", "[next|previous|N]", "Switch at the last fork", _branch, _fixed("next", "previous")),
    SlashCommand("tokens", "", "Show the last reply's tokens", _show("tokens")),
    SlashCommand("heal", "[STRATEGY]", "Show the healing, or choose its strategy", _heal, _fixed(*STRATEGIES)),
    SlashCommand("prompt", "", "Show what the model was given", _show("prompt")),
    SlashCommand("raw", "[TEXT]", "Complete a text with no template", _raw),
    SlashCommand("read", "FILE", "Put a file in the draft", _read),
    SlashCommand("model", "[NAME]", "List the models, or switch to one", _model, _models),
    SlashCommand("format", "[FORMAT]", "Show or set the prompt format", _format, _fixed(*FORMATS)),
    SlashCommand("theme", "[NAME]", "Choose the colours", _show("theme")),
    SlashCommand("workbench", "[TOKENIZER]", "Try a text in one tokenizer or two", _show("workbench")),
    SlashCommand("new", "", "Start a new chat", _new),
    SlashCommand("chats", "[QUERY]", "List, search and open saved chats", _show("chats")),
    SlashCommand("rename", "TITLE", "Rename this chat", _rename),
    SlashCommand("delete", "", "Delete this chat", _show("delete")),
    SlashCommand("export", "[FILE]", f"Write this chat as .{', .'.join(KINDS)}", _export, _fixed(*KINDS)),
    SlashCommand("help", "", "Show the keys and commands", _show("help")),
    SlashCommand("exit", "", "Quit", _show("exit")),
    SlashCommand("clear", "", "The same as /new", _new),
    SlashCommand("bye", "", "The same as /exit", _show("exit")),
)
COMMANDS = frozendict({command.name: command for command in _TABLE})
