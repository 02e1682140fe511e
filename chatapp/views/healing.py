"""Explains a healing decision."""

from rich.cells import cell_len
from rich.text import Text

from chatapp.chat.reply import Healing
from chatapp.tokens import label
from chatapp.views.figures import fitted, probability, share_row
from chatapp.views.palette import Palette

_HEADING = 11
_RIVALS = 5
_CUTS = 12


def healing_lines(healing: Healing, typed: str, palette: Palette, width: int) -> list[Text]:
    def heading(text: str) -> Text:
        return Text(text.ljust(_HEADING), palette.muted)

    name_width = max(8, min(18, width - _HEADING - 18))
    bar_width = max(2, min(12, width - _HEADING - name_width - 8))
    lines = []
    if typed:
        shown = label(typed[-width:].encode(errors="replace"))
        while cell_len(shown) > max(width - _HEADING, 8):
            shown = "…" + shown[2:]
        lines.append(Text.assemble(heading("typed"), shown))
    if healing.backed_over:
        backed_over = Text(" ").join(Text(label(token.piece), palette.accent) for token in healing.backed_over)
        lines.append(Text.assemble(heading("backed up"), backed_over))
    if healing.cuts:
        lines += [Text(), Text(f"{'cut':<{_HEADING + name_width - 10}}candidates  share", palette.muted)]
    likeliest = sorted(healing.cuts, key=lambda cut: -(cut.share or 0))[:_CUTS]
    for cut in filter(likeliest.__contains__, healing.cuts):
        style = palette.accent if cut.remainder == healing.remainder else ""
        name = fitted(label(cut.remainder), _HEADING + name_width - 8)
        lines.append(share_row(Text.assemble((name, style), f"{cut.candidates:>8,}"), cut.share, palette, bar_width))
    if len(healing.cuts) > _CUTS:
        lines.append(Text(f"and {len(healing.cuts) - _CUTS} more", palette.muted))
    if healing.chosen:
        lines.append(Text())
        own = next((token for token in healing.top if token.id == healing.chosen.id), None)
        rows = [("chosen", healing.chosen.piece, probability(own) if own else None)]
        rows += [("", token.piece, probability(token)) for token in healing.top if token is not own][:_RIVALS]
        if healing.unhealed:
            rows.append(("unhealed", healing.unhealed.piece, probability(healing.unhealed)))
        for title, piece, share in rows:
            name_text = Text(fitted(label(piece), name_width), palette.accent if title == "chosen" else "")
            lines.append(share_row(Text.assemble(heading(title), name_text), share, palette, bar_width))
    if healing.reason:
        lines += [Text(), Text(healing.reason, palette.muted)] if lines else [Text(healing.reason, palette.muted)]
    return lines
