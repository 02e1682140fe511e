"""The header, and the line of hints at the foot."""

from rich.segment import Segment
from rich.style import Style

from chatapp.chat.tree import Message
from chatapp.engine.events import Failed
from chatapp.safetext import one_line
from chatapp.session.commands import COMMANDS, completions, split_command
from chatapp.session.manager import Session
from chatapp.session.turn import State
from chatapp.ui.text.rows import Row, padded, spread, styled, width_of
from chatapp.ui.themes import Theme

_METER_WIDTH = 10
HINTS = {
    "conversation": "enter send|^j new line|⇧tab steer|f2 inspector|f3 begin the reply|f1 help|^o chats",
    "busy": "esc stop|enter send when it ends|f2 inspector|f1 help",
    "start": "enter send, with the reply begun|esc back|f1 help",
    "raw": "enter complete|^j new line|^r again|^p commands|^n new chat|f1 help|f2 inspector",
    "editor": "enter go on|^s keep as it is|esc cancel|^j new line",
    "transcript": "↑↓ move|e edit|c continue|y copy|[] branch|i inspect|r again|esc back",
    "tokens": "arrows move|enter alternatives|tab next tab|esc back",
    "alternatives": "↑↓ choose|enter go on from it|esc close",
    "healing": "tab next tab|esc back",
    "prompt": "↑↓ scroll|r edit in raw mode|tab next tab|esc back",
    "find": "enter earlier match|↓ later match|esc close",
    "workbench": "f2 first tokenizer|f3 second tokenizer|f4 pieces or ids|esc back",
}


def banner(row: Row, width: int, theme: Theme) -> Row:
    return styled(padded(row, width), theme.raised)


def header_row(session: Session, last: Message | None, is_typing: bool, width: int, theme: Theme) -> Row:
    model, muted = session.model, theme.palette.muted
    loaded, name = model.loaded, one_line(model.name)
    if loaded and loaded.quantization.split(" ")[0].lower() not in name.lower():
        name += f" {loaded.quantization}"
    state = session.prepared.format if loaded else "no model" if isinstance(model.status, Failed) else "loading…"
    details = [state, "on a server" if model.choice.server else "", one_line(session.chat.title)]
    left = [Segment(f" {name or 'chatapp'}", Style(bold=True)), *(Segment(f" · {d}", muted) for d in details if d)]
    if not loaded:
        return left
    used = session.prepared.usage.prompt if is_typing and session.prepared.prompt else _tokens_used(session, last)
    filled = min(_METER_WIDTH, -(-used * _METER_WIDTH // loaded.context))
    meter = [
        Segment("━" * filled, theme.palette.chance(1 - used / loaded.context)),
        Segment("━" * (_METER_WIDTH - filled) + " ", theme.faint),
    ]
    figures = Segment(f"  context {used:,} / {loaded.context:,} ", muted)
    return spread(left, [figures, *meter] if width >= 90 else [figures], width)


def _tokens_used(session: Session, last: Message | None) -> int:
    if last is None or last.reply is None:
        return 0
    reply, turn = last.reply, session.turn
    if turn is None or turn.state is not State.IN_CHAT:
        return reply.usage.prompt + reply.usage.generated
    return reply.usage.prompt + turn.generated


def hint_row(place: str, width: int, theme: Theme) -> Row:
    row = [Segment(" ")]
    for hint in HINTS[place].split("|"):
        name, _, meaning = hint.partition(" ")
        part = [Segment(name, theme.palette.accent), Segment(f" {meaning}  ", theme.palette.muted)]
        if width_of(row + part) - 2 <= width:
            row += part
    return row


def completion_row(session: Session, theme: Theme) -> Row | None:
    """The hint while a command is typed: its possible completions, or how to use it."""
    text = session.draft.text
    found, typed, muted = completions(session, text), split_command(text)[1], theme.palette.muted
    name = (found[0] if len(found) == 1 else typed)[1:40].partition(" ")[0].lower()
    if len(found) > 1:
        names = (one_line(line.partition(" ")[2] or line) for line in found)
        return [Segment(" tab ", theme.palette.accent), Segment("  ".join(names), muted)]
    if command := COMMANDS.get(name):
        return [Segment(f" /{name} {command.arguments}  ", theme.palette.accent), Segment(command.help, muted)]
    return None
