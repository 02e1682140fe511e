"""What the screen shows in a panel or a dialog, printed as lines."""

from collections.abc import Sequence

from rich.text import Text

from chatapp.chat.prompt_record import whole_prompt
from chatapp.chat.reply import Reply
from chatapp.chat.tree import RAW, Chat, Message
from chatapp.cli.output import notice, write
from chatapp.cli.repl.lines import Lines
from chatapp.cli.styled import PALETTE, panel_width, print_lines
from chatapp.errors import ChatappError
from chatapp.exchange.files import export_to
from chatapp.models.catalog.known import list_models
from chatapp.safetext import one_line
from chatapp.session import steering
from chatapp.session.commands import Show, command_help
from chatapp.session.manager import Session
from chatapp.tokens import label
from chatapp.views.figures import fitted, percent, probability, share_row
from chatapp.views.healing import healing_lines
from chatapp.views.origin import origin
from chatapp.views.prompt import prompt_lines, prompt_title
from chatapp.views.reference import setting_lines, term_lines

_LISTED_CHATS = 20
_LISTED_ALTERNATIVES = 4


def print_messages(messages: Sequence[Message]) -> None:
    for message in messages:
        write(f"{'you' if message.role == 'user' else message.role}: {message.answer}\n")


def show(session: Session, request: Show, lines: Lines) -> None:
    match request.view:
        case "help":
            print_lines(term_lines(command_help(), PALETTE))
        case "settings":
            print_lines(setting_lines(session.settings_with_sources(), PALETTE))
        case "tokens":
            print_lines(_token_lines(_last_reply(session)[1]))
        case "healing":
            reply = _last_reply(session)[1]
            if reply.healing:
                print_lines(healing_lines(reply.healing, reply.start, PALETTE, panel_width()))
        case "prompt":
            message, reply = _last_reply(session)
            prompt = prompt_lines(whole_prompt(session.chat, message), reply.start, reply.usage, PALETTE)
            print_lines([Text(prompt_title(reply.usage), PALETTE.muted), *prompt])
        case "edit":
            message = session.chat.messages[int(request.argument)]
            if text := lines.answer("edit> ", session.draft.edits.get(message.id, message.content)):
                session.draft.edits.pop(message.id, None)
                session.run(steering.edited(message, text))
        case "chats":
            _chats(session, request.argument)
        case "models":
            models = [(one_line(model.name), model.source) for model in list_models()]
            print_lines(term_lines(models, PALETTE) if models else [Text("There are no models yet.")])
        case "export":
            notice(export_to(session.chat, request.argument))
        case "delete":
            _delete(session, session.chat, lines)
        case _:
            notice(f"/{request.view} belongs to the full-screen app: run `chatapp`.")


def _last_reply(session: Session) -> tuple[Message, Reply]:
    message = session.last("assistant", RAW)
    if message.reply is None:
        raise ChatappError("The last reply was typed or imported, so there is no record of its tokens.")
    return message, message.reply


def _token_lines(reply: Reply) -> list[Text]:
    heading = f"{'#':>4}  {'token':<16}{'id':>7}      p       alternatives, for /pick # N"
    lines = [Text(origin(reply), PALETTE.muted), Text(heading, PALETTE.muted)]
    for number, (_, token) in enumerate(steering.pickable(reply), 1):
        name = f"{number:>4}  {fitted(label(token.piece), 16)}{'–' if token.id is None else token.id:>7}"
        row = share_row(name, probability(token), PALETTE, 4)
        row.align("left", 43)
        for rank, other in enumerate(token.top[:_LISTED_ALTERNATIVES], 1):
            if other.id != token.id:
                row.append(f"{rank}:{label(other.piece)} {percent(probability(other))}  ", PALETTE.muted)
        lines.append(row)
    return lines


def _chats(session: Session, query: str) -> None:
    if query and any(summary.id == query.lower() for summary in session.chats.search(limit=None)):
        session.open_saved(query)
        return
    found = [(each.id, one_line(each.title or each.draft)) for each in session.chats.search(query, _LISTED_CHATS)]
    if found:
        print_lines(term_lines(found, PALETTE))
    notice("/chats ID opens one." if found else "No chat matches.")


def _delete(session: Session, chat: Chat, lines: Lines) -> None:
    if not chat.messages:
        raise ChatappError("This chat is empty.")
    if (lines.answer("Delete this chat for good? [y/N] ") or "").strip().lower() in ("y", "yes"):
        session.delete(chat.id)
        notice("Deleted.")
