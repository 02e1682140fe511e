"""The `chatapp` command: finds the subcommand, and turns any failure into one sentence."""

import importlib
import io
import os
import sys
from collections import Counter

import click
lazy from click.shell_completion import CompletionItem

from chatapp.cli.output import notice
from chatapp.errors import UsageError, explain

# Each is the function `NAME_command` in `commands/NAME.py`, which is imported only when it is called.
NAMES = (
    "chat",
    "repl",
    "ask",
    "complete",
    "heal",
    "score",
    "prompt",
    "tokenize",
    "detokenize",
    "demo",
    "chats",
    "models",
)


class LazyCommands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(NAMES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in NAMES:
            return None
        module = importlib.import_module(f"chatapp.cli.commands.{cmd_name}")
        command: click.Command = getattr(module, f"{cmd_name}_command")
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        opens_chat = args[0].startswith("-") if args else not ctx.resilient_parsing
        if opens_chat and args[:1] not in (["-h"], ["--help"], ["--version"]):
            args = ["chat", *args]
        return super().parse_args(ctx, args)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, rest = super().resolve_command(ctx, args)
        if command and not ctx.resilient_parsing:
            _refuse_repeated_options(click.Context(command, ctx, name), rest)
        return name, command, rest

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        chat = self.get_command(ctx, "chat") if incomplete.startswith("-") else None
        items = super().shell_complete(ctx, incomplete)
        chat_items = chat.shell_complete(click.Context(chat), incomplete) if chat else []
        return list({item.value: item for item in (*items, *chat_items)}.values())


def _refuse_repeated_options(context: click.Context, args: list[str]) -> None:
    """click keeps the last value of an option that takes one, and says nothing of the others."""
    command = context.command
    _, rest, given = command.make_parser(context).parse_args(list(args))
    for option, count in Counter(given).items():
        if count > 1 and isinstance(option, click.Option) and not (option.multiple or option.is_flag):
            raise UsageError(f"{max(option.opts, key=len)} is given {count} times, and takes one value: keep one.")
    if isinstance(command, click.Group) and rest and (inner := command.get_command(context, rest[0])):
        _refuse_repeated_options(click.Context(inner, context, rest[0]), rest[1:])


@click.group(cls=LazyCommands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="chatapp", message="chatapp %(version)s")
def chatapp() -> None:
    """Chat with a local model, see every token, and steer the reply from any character.

    With no command, opens the full-screen chat; `chatapp chat --help` lists its options.

    \b
    Examples:
      chatapp
      chatapp -m model.gguf --continue
      chatapp ask "What is the capital of France?" --prefill "The capital of Fran"
      chatapp tokenize "Hello, world"
    """


def run() -> int:
    try:
        status = chatapp.main(prog_name="chatapp", standalone_mode=False)
        sys.stdout.flush()
    except click.ClickException as error:
        notice(error.format_message())
        return error.exit_code
    except click.Abort:
        return 130
    except BrokenPipeError:
        return 1
    except Exception as error:
        notice(explain(error))
        return 2 if isinstance(error, UsageError) else 1
    return status or 0


def main() -> None:
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # the caller closed it
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115, PTH123
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace", newline="\n")
    status = run()
    try:
        sys.stdout.flush()
    except OSError:
        # A closed pipe or a full disk has been dealt with, but Python would flush again at exit, and complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    sys.exit(status)
