"""`--batch`: a line of JSON in, a line of JSON out."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from chatapp.chat.settings import SPECS, displaced
from chatapp.cli.options import JsonFile, Options
from chatapp.cli.output import print_json
from chatapp.errors import ChatappError, explain
from chatapp.inputs import key_name, parse_json, read_stream, read_text, user_path


def run_batch(options: Options, answer: Callable[[Options], Any]) -> None:
    """Print `answer` for each line, whose keys override `options`. A failed line does not stop the rest."""
    context = click.get_current_context()
    source = options["batch"]
    text = read_stream(sys.stdin.buffer, "Standard input") if source == "-" else read_text(Path(source))
    failed = False
    # Not splitlines(): JSON strings may hold U+2028 and its kin.
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        try:
            result = answer(options | _overrides(parse_json(line, "It"), context))
        except (ChatappError, click.ClickException, OSError) as error:
            cause = error.format_message() if isinstance(error, click.ClickException) else explain(error)
            result = {"error": f"Line {number}: {cause}"}
        failed = failed or result.get("error") is not None
        print_json(result)
    if failed:
        context.exit(1)


def _overrides(line: Any, context: click.Context) -> Options:
    if not isinstance(line, dict):
        raise ChatappError('It must be a JSON object, such as {"text": "Hello"}.')
    parameters = {parameter.name: parameter for parameter in context.command.params}
    overrides = {}
    for key, value in line.items():
        name = key_name(key)
        if name not in parameters or name in ("batch", "as_json"):
            raise ChatappError(f"{key!r} is not an option of {context.command.name}.")
        if name in overrides:
            raise ChatappError(f"{name} is set twice.")
        if value is not None:
            overrides[name] = _converted(name, value, parameters[name], context)
    return dict.fromkeys(displaced(overrides)) | overrides


def _converted(name: str, value: Any, parameter: click.Parameter, context: click.Context) -> Any:
    if name in SPECS:
        return value
    if parameter.multiple or parameter.nargs == -1:
        items = value if isinstance(value, list) else [value]
        return parameter.type_cast_value(context, [_as_typed(item, parameter) for item in items])
    if isinstance(parameter.type, JsonFile):
        return parameter.type_cast_value(context, value)
    if name in ("text", "prefill") and not isinstance(value, str):
        raise ChatappError(f"{name} must be a string.")
    return parameter.type_cast_value(context, _as_typed(value, parameter))


def _as_typed(value: Any, parameter: click.Parameter) -> str:
    """Turn a JSON value into text, so that it gets the same checks as on the command line."""
    if isinstance(parameter.type, click.Path):
        user_path(str(value))  # JSON can spell names that a command line cannot
    return str(value)
