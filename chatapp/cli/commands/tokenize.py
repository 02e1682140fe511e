"""`chatapp tokenize`: a text's pieces and ids, in one tokenizer or several."""

from collections.abc import Sequence
from typing import Any

import click

from chatapp.cli import options
from chatapp.cli.batch import run_batch
from chatapp.cli.options import Options
from chatapp.cli.output import print_json
from chatapp.cli.pieces import chosen_tokenizer, coloured_pieces, merges_listing, table, tokens_json
from chatapp.errors import UsageError
from chatapp.safetext import one_line, well_formed
from chatapp.tokens import Tokenizer, Word, differences, explain_merges
from chatapp.views.wording import counted

type Tokenization = tuple[Tokenizer, list[int]]


@click.command("tokenize")
@options.text
@click.option(
    "-t",
    "--tokenizer",
    type=click.Path(),
    metavar="NAME",
    multiple=True,
    help=f"{options.TOKENIZER_HELP} Repeat it to compare.",
)
@options.model
@options.special
@options.bos
@options.eos
@click.option("--merges", is_flag=True, help="Show the pre-split and each byte-pair merge with its rank.")
@click.option("--vocab", is_flag=True, help="List the pieces that start with TEXT, or all of them.")
@click.option("--save", type=click.Path(), metavar="DIR", help="Save a tiktoken vocabulary to this folder.")
@click.option("--prefix", metavar="NAME", help="With --save: begin each file's name with this.")
@options.as_json
@options.batch
def tokenize_command(**given: Any) -> None:
    """Show the pieces, ids and count of a text's tokens.

    TEXT, or else standard input, is taken exactly as it is. No BOS is added and control spellings are text, unless
    asked otherwise.

    \b
    Examples:
      chatapp tokenize "Hello, world"
      chatapp tokenize "1234567 naïve" -t model.gguf -t cl100k_base
      chatapp tokenize " unbelievable" --merges
      chatapp tokenize " Fran" --vocab
      chatapp tokenize -t cl100k_base --save saved
      chatapp tokenize --json < notes.txt
    """
    if given["batch"]:
        run_batch(given, _answer)
    elif given["as_json"]:
        print_json(_answer(given))
    elif given["save"]:
        print("\n".join(map(one_line, _save(given))))
    else:
        print(_listing(given))


def _tokenizers(given: Options) -> list[Tokenizer]:
    if sum(bool(given[mode]) for mode in ("merges", "vocab", "save")) > 1:
        raise UsageError("Choose one of --merges, --vocab and --save.")
    if given["prefix"] and not given["save"]:
        raise UsageError("--prefix goes with --save. To list the pieces that start with a text, use --vocab.")
    return [chosen_tokenizer(name, given["model"]) for name in given["tokenizer"] or [None]]


def _save(given: Options) -> list[str]:
    if len(given["tokenizer"]) > 1 or given["text"] is not None:
        raise UsageError("--save takes one tokenizer and no TEXT.")
    return [str(path) for path in _tokenizers(given)[0].save(given["save"], given["prefix"])]


def _tokenize(given: Options) -> tuple[str, list[Tokenization]]:
    if given["vocab"]:
        text = well_formed(given["text"] or "")
        return text, [(tokenizer, _starting_with(tokenizer, text.encode())) for tokenizer in _tokenizers(given)]
    text = options.exact_text(given)
    flags = {name: bool(given[name]) for name in ("special", "bos", "eos")}
    return text, [(tokenizer, tokenizer.encode(text, **flags)) for tokenizer in _tokenizers(given)]


def _starting_with(tokenizer: Tokenizer, prefix: bytes) -> list[int]:
    """The ids whose piece starts with `prefix`. Unlike `prefix_matches`, this includes control tokens."""
    return [token_id for token_id, piece in enumerate(tokenizer.pieces) if piece and piece.startswith(prefix)]


def _answer(given: Options) -> dict[str, Any]:
    if given["save"]:
        return {"files": _save(given)}
    text, results = _tokenize(given)
    answers: list[dict[str, Any]] = []
    for tokenizer, ids in results:
        answers.append({"tokenizer": tokenizer.name, "count": len(ids), "tokens": tokens_json(tokenizer, ids)})
        if given["merges"]:
            words = explain_merges(tokenizer, text, special=bool(given["special"]))
            answers[-1]["words"] = [_word_json(word) for word in words]
    if len(answers) == 1:
        return answers[0]
    spans = [] if given["vocab"] else differences(text, results)
    differing = [{"start": span.start, "end": span.end, "text": text[span.start : span.end]} for span in spans]
    return answers[0] | {"tokenizers": answers, "differences": differing}


def _word_json(word: Word) -> dict[str, Any]:
    merges = [{"left": merge.left.hex(), "right": merge.right.hex(), "rank": merge.rank} for merge in word.merges]
    return {"text": word.text, "merges": merges, "ids": word.ids}


def _listing(given: Options) -> str:
    text, results = _tokenize(given)
    blocks = []
    for tokenizer, ids in results:
        lines = [one_line(tokenizer.name)] if len(results) > 1 else []
        if given["vocab"]:
            lines += [f"{token_id:>7}  {tokenizer.label(token_id)}" for token_id in ids]
            lines.append(f"{len(ids):,} of {counted(tokenizer.size, 'piece')}")
        else:
            if given["merges"]:
                lines += [
                    merges_listing(tokenizer, explain_merges(tokenizer, text, special=bool(given["special"]))),
                    "",
                ]
            if ids:
                lines += [coloured_pieces(tokenizer, ids), " ".join(map(str, ids))]
            size = f"{counted(len(text), 'character')}, {counted(len(well_formed(text).encode()), 'byte')}"
            lines.append(f"{counted(len(ids), 'token')}, {size}")
        blocks.append("\n".join(lines))
    if len(results) > 1 and not given["vocab"]:
        blocks.append(_comparison(text, results))
    return "\n\n".join(blocks)


def _comparison(text: str, results: Sequence[Tokenization]) -> str:
    spans = differences(text, results)
    if not spans:
        return "They split the text in the same places."
    rows = [["at", *(one_line(tokenizer.name) for tokenizer, _ in results)]]
    for span in spans:
        sides = zip(results, span.tokens, strict=True)
        shown = (
            coloured_pieces(tokenizer, ids[at.start : at.stop], break_lines=False) for (tokenizer, ids), at in sides
        )
        rows.append([str(span.start), *shown])
    return f"They differ in {counted(len(spans), 'place')}:\n{table(rows)}"
