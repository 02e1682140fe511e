"""Numbers as people read them."""

import math

from rich.cells import cell_len, set_cell_size
from rich.text import Text

from chatapp.chat.reply import Reply, Token
from chatapp.tokens import label
from chatapp.views.palette import Palette
from chatapp.views.wording import counted, left_out

_ENDINGS = {
    "stop": "reached a stop string",
    "length": "reached max_tokens",
    "context": "the context is full",
    "cancelled": "stopped",
    "error": "failed",
    "edited": "edited by you",
    None: "interrupted",
}


def probability(token: Token) -> float | None:
    return None if token.logprob is None else math.exp(min(token.logprob, 0))


def percent(share: float | None) -> str:
    if share is None:
        return "–"
    return "<0.1%" if share < 0.0005 else f"{share:.1%}"


def bar(share: float | None, width: int) -> str:
    whole, eighths = divmod(max(1, round(min(share or 0, 1) * width * 8)), 8)
    return "" if share is None else "█" * whole + " ▏▎▍▌▋▊▉"[eighths].strip()


def tenths(share: float) -> str:
    """One small digit: the cue that needs no colour."""
    return "₀₁₂₃₄₅₆₇₈₉"[min(int(share * 10), 9)]


def fitted(text: str, width: int) -> str:
    """Exactly `width` cells."""
    return set_cell_size(text, width) if cell_len(text) <= width else set_cell_size(text, width - 1) + "…"


def share_row(start: Text | str, share: float | None, palette: Palette, bar_width: int) -> Text:
    return Text.assemble(start, f"{percent(share):>7} ", (bar(share, bar_width), palette.chance(share)))


def summary(reply: Reply, is_live: bool = False) -> str:
    """`7 tokens · 78 tok/s · healed "Fran" → "France"`"""
    parts = [counted(len(reply.tokens), "token")]
    first, total = reply.seconds.first_token, reply.seconds.total
    if first is not None and reply.usage.generated > 1 and total > first:
        parts.append(f"{(reply.usage.generated - 1) / (total - first):.0f} tok/s")
    healing = reply.healing
    if healing and healing.chosen and healing.chosen.piece != healing.remainder:
        space = b" " if healing.remainder.strip() else b""
        typed, chosen = healing.remainder.removeprefix(space), healing.chosen.piece.removeprefix(space)
        parts.append(f'healed "{label(typed)}" → "{label(chosen)}"')
    if reply.finish != "end" and not is_live:
        parts.append(_ENDINGS[reply.finish])
    if reply.usage.dropped_turns:
        parts.append(left_out(reply.usage.dropped_turns))
    return " · ".join(parts)
