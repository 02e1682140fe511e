"""The child process that `sandbox` starts. It answers each line of JSON with another, until its input closes."""

import faulthandler
import json
import signal
import sys
import traceback
from datetime import datetime
from functools import lru_cache
from typing import Any, NoReturn

import jinja2
from jinja2 import nodes
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser

from chatapp import limits
from chatapp.errors import explain
from chatapp.prompts.authorship import AuthorEnvironment, split_marked, unmarked
from chatapp.prompts.messages import ROLES
from chatapp.safetext import one_line

# Tokenizing a prompt takes far longer than rendering it, so the output is limited to this many characters plus ten
# times the request's size.
_BASE_OUTPUT_CHARACTERS = limits.MB
# Ends this process if its parent dies while a template hangs.
_ORPHAN_SECONDS = 15 * limits.TEMPLATE_SECONDS


class _RefusalError(Exception):
    pass


class _TooLongError(Exception):
    pass


class _GenerationTag(Extension):
    """`{% generation %}` marks the assistant's text for training. Here it only scopes its body."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Parser) -> nodes.Node:
        line = next(parser.stream).lineno
        return nodes.Scope(parser.parse_statements(("name:endgeneration",), drop_needle=True), lineno=line)


def _raise_exception(message: Any) -> NoReturn:
    raise _RefusalError(message)


def _tojson(
    value: Any, ensure_ascii: bool = False, indent: Any = None, separators: Any = None, sort_keys: bool = False
) -> str:
    """Unlike Jinja's `tojson` filter, this keeps the order of keys and does not escape HTML."""
    return json.dumps(value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys)


@lru_cache(maxsize=8)
def _compiled(source: str, spellings: str) -> tuple[AuthorEnvironment, jinja2.Template, list[str]]:
    """Compile a template as transformers does. Return the environment, the template and the variables that it reads."""
    environment = AuthorEnvironment(
        spellings, trim_blocks=True, lstrip_blocks=True, extensions=[_GenerationTag, loopcontrols]
    )
    environment.filters["tojson"] = _tojson
    environment.globals["raise_exception"] = _raise_exception
    tree = environment.parse(source)
    names = sorted({name.name for name in tree.find_all(nodes.Name) if name.ctx == "load"})
    return environment, environment.from_tree(tree), names


def answer(request: dict[str, Any], most_characters: int) -> list[str]:
    """Render a request as `split_marked` parts. If it has no messages, return the variables that the template reads."""
    environment, template, names = _compiled(request["source"], request["spellings"])
    if "messages" not in request:
        return names
    for message in request["messages"]:
        # Some templates build a control token from the role: '<|' + role + '|>'.
        if message["role"] in ROLES:
            message["role"] = environment.trust(message["role"])
    values = {
        "strftime_now": datetime.fromisoformat(request["now"]).strftime,
        "documents": None,
        **{name: environment.trust(spelling) for name, spelling in request["tokens"].items()},
        **request["variables"],
        "messages": request["messages"],
        "tools": request["tools"],
    }
    chunks = []
    length = 0
    for chunk in template.generate(values):
        length += len(chunk)
        if length > most_characters:
            raise _TooLongError(f"wrote more than the limit of {most_characters:,} characters for these messages")
        chunks.append(chunk)
    return split_marked("".join(chunks))


def _failure(error: Exception) -> dict[str, Any]:
    cause = one_line(unmarked(str(error)[:300])).rstrip(".") or type(error).__name__
    if isinstance(error, _TooLongError):
        return {"error": cause, "limit": True}
    if isinstance(error, MemoryError):
        return {"error": "took more memory than there is", "limit": True}
    if isinstance(error, _RefusalError):
        return {"error": f"refuses these messages ({cause})"}
    if isinstance(error, jinja2.TemplateSyntaxError):
        return {"error": f"is not valid Jinja on line {error.lineno} ({cause})"}
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == "<template>"]
    # Python's limits on nesting and on numbers can stop a template before its first line runs.
    if lines or isinstance(error, (jinja2.TemplateError, RecursionError, SyntaxError, ValueError)):
        return {"error": f"failed{f' on line {lines[-1]}' if lines else ''} ({cause})"}
    return {"fault": explain(error)}


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    for line in sys.stdin.buffer:
        faulthandler.dump_traceback_later(_ORPHAN_SECONDS, exit=True)
        most_characters = min(limits.TEMPLATE_OUTPUT_CHARACTERS, _BASE_OUTPUT_CHARACTERS + 10 * len(line))
        reply: dict[str, Any]
        try:
            reply = {"result": answer(json.loads(line), most_characters)}
        except Exception as error:
            reply = _failure(error)
        sys.stdout.buffer.write(json.dumps(reply, ensure_ascii=False).encode() + b"\n")
        sys.stdout.buffer.flush()
        faulthandler.cancel_dump_traceback_later()


if __name__ == "__main__":
    main()
