"""All that differs between a conversation and raw mode, where the draft itself is the text that the model completes."""

from pathlib import Path

from msgspec.structs import replace

from chatapp.chat.tree import RAW, Chat, Draft, Message
from chatapp.errors import ChatappError
from chatapp.safetext import fenced
from chatapp.session.draft import LiveDraft
from chatapp.session.turn import Turn


class ConversationMode:
    name = "conversation"
    has_transcript = True  # With none, there is also no reply start, no history to recall and no queue.

    def turn_for(self, chat: Chat, text: str, start: str) -> Turn:
        if not text.strip():
            raise ChatappError("The message is empty.")
        return Turn(chat.leaf, Message.of("user", text, chat.leaf), start)

    def likely_turn(self, chat: Chat, draft: LiveDraft) -> Turn:
        """The turn to read ahead. With no draft yet, everything before the message's own text can still be read."""
        return self.turn_for(chat, draft.text if draft.text.strip() else "?", draft.reply_start)

    def sent(self, draft: LiveDraft) -> None:
        draft.clear()
        draft.reply_start = ""

    def show_leaf(self, chat: Chat, draft: LiveDraft) -> None:
        """The transcript shows the chat, so the draft stays as it is."""

    def unsent(self, chat: Chat, draft: Draft) -> Draft:
        return draft

    def file_block(self, path: Path, text: str) -> str:
        return f"{path.name}:\n{fenced(text.rstrip('\n'), path.suffix[1:])}\n\n"


class RawMode:
    name = "raw"
    has_transcript = False

    def turn_for(self, chat: Chat, text: str, start: str) -> Turn:
        return Turn(None, start=text, role=RAW, cut_from=next((leaf.reply for leaf in chat.branch()), None))

    def likely_turn(self, chat: Chat, draft: LiveDraft) -> Turn:
        return self.turn_for(chat, draft.text, "")

    def sent(self, draft: LiveDraft) -> None:
        """The text stays, and grows as it is completed."""

    def show_leaf(self, chat: Chat, draft: LiveDraft) -> None:
        draft.text = next((leaf.content for leaf in chat.branch()), draft.text)

    def unsent(self, chat: Chat, draft: Draft) -> Draft:
        """A text that is the same as the completion on screen is in the chat already."""
        return replace(draft, text="") if any(leaf.content == draft.text for leaf in chat.branch()) else draft

    def file_block(self, path: Path, text: str) -> str:
        return text


type Mode = ConversationMode | RawMode


def mode_of(chat: Chat) -> Mode:
    return RawMode() if chat.raw else ConversationMode()
