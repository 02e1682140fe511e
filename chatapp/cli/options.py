"""Options that several commands share, so that each means the same everywhere."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import click

from chatapp.chat.settings import SPECS, parse_settings
from chatapp.errors import UsageError
from chatapp.inputs import read_json, read_stream, user_path

type Options = dict[str, Any]

PROMPT = ("system", "format", "template", "var")
SAMPLING = (
    *("heal", "temperature", "top_k", "top_p", "min_p", "repeat_penalty", "presence_penalty"),
    *("logit_bias", "seed", "max_tokens", "stop"),
)
ENGINE = ("context", "threads", "gpu_layers", "read_ahead", "drafting", "cache_mb")


class JsonFile(click.Path):
    """An option that names a JSON file. A line of a batch may give the JSON value itself instead."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return read_json(user_path(value)) if isinstance(value, str) else value


text = click.argument("text", required=False)
model = click.option(
    "-m",
    "--model",
    type=click.Path(),
    metavar="NAME",
    help="A GGUF, a safetensors folder, user/repo[:quant] or a name.",
)
TOKENIZER_HELP = "A GGUF, tokenizer.json, folder, hub name, tiktoken name or rank file. Default: the model's."
tokenizer = click.option("-t", "--tokenizer", type=click.Path(), metavar="NAME", help=TOKENIZER_HELP)
server = click.option("--server", metavar="URL", help="Generate on this llama-server. Its key is LLAMA_API_KEY.")
preset = click.option("--preset", metavar="NAME", help="A named system text and settings from config.toml.")
prefill = click.option("--prefill", metavar="TEXT", help="Make the reply begin with this text.")
messages = click.option("--messages", type=JsonFile(), metavar="FILE", help="Earlier messages, as OpenAI-shaped JSON.")
tools = click.option("--tools", type=JsonFile(), metavar="FILE", help="Tool definitions, as OpenAI-shaped JSON.")
special = click.option("--special", is_flag=True, default=None, help="Read control spellings as control tokens.")
bos = click.option("--bos/--no-bos", default=None, help="Add the beginning-of-sequence token, or do not.")
eos = click.option("--eos", is_flag=True, help="Add the end-of-sequence token.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON value.")
batch = click.option(
    "--batch", type=click.Path(allow_dash=True), metavar="FILE", help="Answer each line of JSON with a line of JSON."
)


def settings[Command: Callable[..., Any]](*names: str) -> Callable[[Command], Command]:
    """A decorator that adds an option for each named setting. `given_settings` parses their values."""

    def add(command: Command) -> Command:
        for name in reversed(names):
            spec = SPECS[name]
            flag = "--" + name.replace("_", "-")
            kind = click.Path() if spec.metavar == "FILE" else click.UNPROCESSED
            complete = partial(_choices, spec.metavar) if "|" in spec.metavar else None
            option = click.option(
                flag, type=kind, metavar=spec.metavar, multiple=spec.repeats, help=spec.help, shell_complete=complete
            )
            command = option(command)
        return command

    return add


def _choices(metavar: str, context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    return [choice for choice in metavar.split("|") if choice.startswith(typed)]


def given_settings(options: Options) -> dict[str, Any]:
    return parse_settings({name: value for name, value in options.items() if name in SPECS and value not in (None, ())})


def piped_text(encoding: str = "utf-8") -> str:
    """All of standard input, unchanged. It is empty when standard input is a terminal."""
    if sys.stdin.isatty():
        return ""
    return read_stream(sys.stdin.buffer, "Standard input", encoding=encoding)


def exact_text(options: Options) -> str:
    """The text to tokenize, score or complete: TEXT, or else standard input."""
    if options["text"] is not None:
        return str(options["text"])
    if options.get("batch") or sys.stdin.isatty():
        raise UsageError("There is no text: give it as TEXT, pipe it in, or put `text` in each line of the batch.")
    return piped_text()
