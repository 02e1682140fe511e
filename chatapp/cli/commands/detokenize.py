"""`chatapp detokenize`: the text of ids, and how it streams."""

import re
from typing import Any

import click

from chatapp.cli import options
from chatapp.cli.batch import run_batch
from chatapp.cli.options import Options
from chatapp.cli.output import print_json, write
from chatapp.cli.pieces import StreamStep, chosen_tokenizer, stream_steps, streaming_table, tokens_json
from chatapp.errors import UsageError
from chatapp.tokens import Tokenizer


@click.command("detokenize")
@click.argument("ids", nargs=-1, metavar="ID...")
@options.tokenizer
@options.model
@click.option("--skip-controls", is_flag=True, help="Leave out control tokens.")
@options.as_json
@options.batch
def detokenize_command(**given: Any) -> None:
    """Show the text of token ids, and what streaming holds and releases at each.

    The ids are arguments or standard input, with spaces or commas between them. A pasted list in brackets works too.

    \b
    Examples:
      chatapp detokenize 19556 28 905
      chatapp detokenize -t cl100k_base "[9468, 239, 102, 378, 235, 9468, 248, 222]"
      echo 19556 28 905 | chatapp detokenize --json
    """
    if given["batch"]:
        run_batch(given | {"ids": given["ids"] or None}, _answer)
    elif given["as_json"]:
        print_json(_answer(given))
    else:
        tokenizer, _, steps = _stream(given)
        write("".join(step.released for step in steps) + "\n\n")
        print(streaming_table(tokenizer, steps))


def _ids(given: Options) -> list[int]:
    typed = " ".join(given["ids"] or ())
    if not typed and not given["batch"]:
        typed = options.piped_text("utf-8-sig")
    # An empty list is an error on the command line, but a line of a batch may give one.
    if given["ids"] is None or not (typed or given["batch"]):
        raise UsageError(
            "There are no ids: give them as arguments, pipe them in, or put `ids` in each line of the batch."
        )
    words = re.findall(r"[^\s,\[\]]+", typed)
    for word in words:
        if not re.fullmatch("-?[0-9]{1,18}", word):
            raise UsageError(f"{word[:40]!r} is not a token id, which is a whole number.")
    return list(map(int, words))


def _stream(given: Options) -> tuple[Tokenizer, list[int], list[StreamStep]]:
    ids = _ids(given)
    tokenizer = chosen_tokenizer(given["tokenizer"], given["model"])
    return tokenizer, ids, stream_steps(tokenizer, ids, skip_controls=given["skip_controls"])


def _answer(given: Options) -> dict[str, Any]:
    tokenizer, ids, steps = _stream(given)
    chunks = [step.released for step in steps if step.released]
    return {"text": "".join(chunks), "chunks": chunks, "tokens": tokens_json(tokenizer, ids)}
