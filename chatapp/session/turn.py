"""A reply that has been asked for, and its record as the engine's events arrive."""

from dataclasses import dataclass, field, replace

from chatapp.chat.prompt_record import shortened
from chatapp.chat.reply import Reply, Token
from chatapp.chat.tree import RAW, Chat, Message, title_from
from chatapp.engine.events import Event, Finished, Generated, Healed, Reading, Started
from chatapp.engine.requests import Resume
from chatapp.safetext import well_formed
from chatapp.store.packing import PackedTokens, frames


@dataclass(eq=False)
class Turn:
    """Its messages join the chat once the engine has accepted them, so a refused one goes back to the draft."""

    parent: int | None
    question: Message | None = None  # a new message of the user's, to go between `parent` and the answer
    start: str = ""
    resume: Resume | None = None
    role: str = "assistant"
    is_requested: bool = False
    is_in_chat: bool = False
    is_refused: bool = False
    reading: Reading | None = None
    reply: Reply = field(default_factory=Reply)
    answer: Message = field(init=False)
    _tokens: list[Token] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.start = well_formed(self.start)
        if self.question:
            self.question.content = well_formed(self.question.content)
        self.reply.tokens = self._tokens
        self.reply.healing = self.resume.healing if self.resume else None
        self.answer = Message(self.role, "", self.question.id if self.question else self.parent, self.reply)

    @property
    def typed(self) -> str:
        """All that the user wrote for it."""
        return (self.question.content if self.question else "") + self.start

    @property
    def messages(self) -> list[Message]:
        return [self.question, self.answer] if self.question else [self.answer]

    def unsent(self, chat: Chat) -> tuple[str, str]:
        """The message and the reply start that the user typed for it, unless the chat holds them already."""
        if self.question and not self.is_in_chat:
            return self.question.content, self.start
        is_kept = self.role == RAW or any(each.content.startswith(self.start) for each in chat.children(self.parent))
        return "", "" if is_kept or self.is_in_chat else self.start

    def pack(self) -> None:
        """Once it has finished. As objects, tokens and their alternatives would be most of a long chat's memory."""
        self.reply.tokens = PackedTokens(frames(self._tokens), len(self._tokens))

    def record(self, chat: Chat, event: Event) -> None:
        reply = self.reply
        match event:
            case Generated(token, text):
                self._tokens.append(token)
                self.answer.content += text
            case Started():
                self._join(chat, event.text)
                self._tokens += event.kept
                reply.start, reply.typed, reply.seed, reply.usage = event.start, event.typed, event.seed, event.usage
                reply.prompt = shortened(chat, self.answer.parent, event.prompt)
            case Reading():
                self.reading = event
                reply.prompt = replace(reply.prompt, cached=event.cached_characters)
            case Healed():
                reply.healing, reply.typed = event.healing, event.typed
            case Finished():
                self.is_refused = event.finish == "error" and not self.is_in_chat
                if not self.is_in_chat and not self.is_refused:
                    reply.start = self.start
                    self._join(chat, self.start)
                self.answer.content += event.text
                reply.finish, reply.error, reply.seconds = event.finish, event.error, event.seconds
                reply.usage = event.usage if event.usage.prompt else replace(reply.usage, generated=len(self._tokens))

    def _join(self, chat: Chat, text: str) -> None:
        self.answer.content = text
        for message in self.messages:
            chat.add(message)
        if not chat.title:
            chat.title = title_from(next((m.content for m in chat.branch() if m.role in ("user", RAW)), ""))
        self.is_in_chat = True
