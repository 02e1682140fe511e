"""`chatapp heal`: the healing decision, and what each strategy makes of a text."""

from typing import Any

import click
from rich.text import Text

from chatapp.chat.settings import STRATEGIES
from chatapp.chat.tree import Message
from chatapp.cli import options
from chatapp.cli.options import Options
from chatapp.cli.output import print_json
from chatapp.cli.pieces import chosen_tokenizer
from chatapp.cli.results import healing_json
from chatapp.cli.sessions import engine_options, loaded_session
from chatapp.cli.styled import PALETTE, panel_width, print_lines
from chatapp.engine.pipeline.cuts import one_for_each_remainder, vocabulary_healing
from chatapp.safetext import visible
from chatapp.session import probing
from chatapp.session.manager import Session
from chatapp.tokens import label, text_healing_cuts
from chatapp.views.healing import healing_lines

# Strategies are compared greedily and briefly, unless the options say otherwise.
COMPARISON_SETTINGS = {"temperature": 0, "max_tokens": 12}
_LISTED_CANDIDATES = 12
_SHOWN_CHARACTERS = 40


@click.command("heal")
@options.text
@options.settings(*options.SAMPLING)
@engine_options
@options.as_json
def heal_command(**given: Any) -> None:
    """Show how a text is healed, and each strategy's continuation.

    With -t and no model, shows the cuts and their candidates from the vocabulary alone.

    \b
    Examples:
      chatapp heal "The capital of Fran"
      chatapp heal "The link is http:" --max-tokens 20 --json
      chatapp heal "The capital of Fran" -t cl100k_base
    """
    text = options.exact_text(given)
    strategy = options.given_settings(given).get("heal", "weighted")
    if given["tokenizer"] and not (given["model"] or given["server"]):
        _from_vocabulary(given, text, strategy)
        return
    with loaded_session(with_comparison_settings(given)) as session:
        results = compare(session, text)
    if given["as_json"]:
        replies = {name: message.reply for name, message in results.items() if message.reply}
        healings = {name: reply.healing and healing_json(reply.healing) for name, reply in replies.items()}
        each = {name: {"text": message.content, "healing": healings[name]} for name, message in results.items()}
        print_json({"healing": healings[strategy], "strategies": each})
    else:
        print_lines(comparison_lines(text, results, strategy))


def with_comparison_settings(given: Options) -> Options:
    return given | {name: value for name, value in COMPARISON_SETTINGS.items() if given.get(name) is None}


def compare(session: Session, text: str) -> dict[str, Message]:
    return {strategy: probing.completion(session, text, strategy) for strategy in reversed(STRATEGIES)}


def comparison_lines(text: str, results: dict[str, Message], strategy: str = "weighted") -> list[Text]:
    reply = results[strategy].reply
    lines = healing_lines(reply.healing, text, PALETTE, panel_width()) if reply and reply.healing else []
    typed = ("…" if len(text) > _SHOWN_CHARACTERS else "") + text[-_SHOWN_CHARACTERS:]
    lines.append(Text())
    for name, message in results.items():
        written = _flat(message.content[len(text) :])
        lines.append(Text.assemble((f"{name:<11}", PALETTE.muted), _flat(typed), (written, PALETTE.accent)))
    return lines


def _flat(text: str) -> str:
    return visible(text).replace("\n", "↵")


def _from_vocabulary(given: Options, text: str, strategy: str) -> None:
    tokenizer = chosen_tokenizer(given["tokenizer"], None)
    ids, cuts = text_healing_cuts(tokenizer, text, "suffix" if strategy == "suffix" else "weighted")
    cuts = [] if strategy == "off" else cuts
    healing = vocabulary_healing(tokenizer, strategy, text, ids, cuts, "Shares need a model: give one with -m.")
    cuts = one_for_each_remainder(cuts)
    if given["as_json"]:
        result = healing_json(healing)
        for entry, cut in zip(result["cuts"], cuts, strict=True):
            entry["ids"] = list(cut.candidates)
        print_json({"healing": result})
        return
    lines = [*healing_lines(healing, text, PALETTE, panel_width()), Text()]
    for cut in cuts:
        listed = " ".join(map(tokenizer.label, cut.candidates[:_LISTED_CANDIDATES]))
        more = " …" if len(cut.candidates) > _LISTED_CANDIDATES else ""
        lines.append(Text.assemble((f"{label(cut.remainder):<10} ", PALETTE.accent), listed + more))
    print_lines(lines)
