"""`chatapp score`: how likely a model finds each token of a text."""

import math
from statistics import fmean
from typing import Any

import click
from rich.text import Text

from chatapp.cli import options
from chatapp.cli.output import print_json
from chatapp.cli.results import generated_token_json
from chatapp.cli.sessions import engine_options, loaded_session
from chatapp.cli.styled import PALETTE, print_lines
from chatapp.engine.events import Scored
from chatapp.session import probing
from chatapp.tokens import label
from chatapp.views.figures import fitted, probability, share_row
from chatapp.views.wording import counted


@click.command("score")
@options.text
@options.special
@options.bos
@options.eos
@engine_options
@options.as_json
def score_command(**given: Any) -> None:
    """Show each token's probability and rank, and the perplexity.

    The first token has no probability unless a BOS comes before it.

    \b
    Examples:
      chatapp score "The capital of France is Paris."
      chatapp score --bos --json < essay.txt
    """
    text = options.exact_text(given)
    with loaded_session(given) as session:
        scored = [
            event for event in probing.score(session, text, given["bos"], given["eos"]) if isinstance(event, Scored)
        ]
    logprobs = [each.token.logprob for each in scored if each.token.logprob is not None]
    # Only the first token may lack a probability. A server leaves out the rarest, which would lower the perplexity.
    is_complete = all(each.token.logprob is not None for each in scored[1:])
    perplexity = math.exp(-fmean(logprobs)) if logprobs and is_complete else None
    if given["as_json"]:
        tokens = [generated_token_json(each.token) | {"rank": each.rank} for each in scored]
        print_json({"tokens": tokens, "perplexity": perplexity})
        return
    heading = Text(f"{'token':<20}{'id':>8}{'rank':>8}      p", PALETTE.muted)
    verdict = "unknown: the server gave no figure for some tokens" if perplexity is None else f"{perplexity:.2f}"
    print_lines([heading, *map(_row, scored), Text(), Text(f"{counted(len(scored), 'token')}, perplexity {verdict}")])


def _row(scored: Scored) -> Text:
    token, rank = scored.token, "–" if scored.rank is None else f"{scored.rank:,}"
    row = share_row(f"{fitted(label(token.piece), 20)}{token.id:>8}{rank:>8}", probability(token), PALETTE, 10)
    if token.top and token.top[0].id != token.id:
        row.align("left", 56)
        row.append(f"expected {label(token.top[0].piece)}", PALETTE.muted)
    return row
