"""A reply that has been asked for: the request that asks for it, and its record as the engine's events arrive."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum, auto
from itertools import count, takewhile
from pathlib import Path

from msgspec.structs import replace

from chatapp.chat.parts import text_parts
from chatapp.chat.prompt_record import shortened
from chatapp.chat.reply import Reply, Token
from chatapp.chat.settings import Settings
from chatapp.chat.tree import RAW, Chat, Message, title_from
from chatapp.engine.events import Event, Finished, Generated, Healed, Reading, Started
from chatapp.engine.requests import Request, Resume
from chatapp.prefixes import common_length
from chatapp.prompts import read_template
from chatapp.prompts.messages import Tool
from chatapp.safetext import well_formed
from chatapp.store.packing import PackedTokens

_EARLIER_VERSIONS = 3
_request_ids = count(1)


class State(Enum):
    WAITING = auto()  # for the model to load
    REQUESTED = auto()
    IN_CHAT = auto()  # the engine accepted it; `reply.finish` says whether it has ended
    REFUSED = auto()


@dataclass(eq=False)
class Turn:
    """Its messages join the chat only once the engine has accepted them, so a refused one can go back to the draft."""

    parent: int | None
    question: Message | None = None  # a new message of the user's, to go between `parent` and the answer
    start: str = ""
    resume: Resume | None = None
    role: str = "assistant"
    cut_from: Reply | None = None  # the reply whose text `start` comes from; the tokens that stay keep their figures
    tools: Sequence[Tool] = ()
    bos: bool | None = None
    eos: bool = False
    id: int = field(default_factory=lambda: next(_request_ids))
    state: State = State.WAITING
    reading: Reading | None = None
    reply: Reply = field(default_factory=Reply)
    answer: Message = field(init=False)
    _tokens: list[Token] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.start = well_formed(self.start)
        self.reply.tokens = self._tokens
        self.reply.healing = self.resume.healing if self.resume else None
        self.answer = Message(self.role, (), self.question.id if self.question else self.parent, self.reply)

    @property
    def typed(self) -> str:
        """All that the user wrote for this turn."""
        return (self.question.content if self.question else "") + self.start

    @property
    def messages(self) -> list[Message]:
        return [self.question, self.answer] if self.question else [self.answer]

    @property
    def generated(self) -> int:
        """How many tokens are new, leaving out those that a resumed reply began with."""
        return max(0, len(self.reply.tokens) - (len(self.resume.tokens) if self.resume else 0))

    def unsent(self, chat: Chat) -> tuple[str, str]:
        """The message and the reply start that the user typed for this turn, unless the chat holds them already."""
        if self.state is State.IN_CHAT or self.role == RAW:
            return "", ""
        if self.question:
            return self.question.content, self.start
        return "", "" if any(each.content.startswith(self.start) for each in chat.children(self.parent)) else self.start

    def request(self, chat: Chat, settings: Settings, vocabulary: str | None = None) -> Request:
        """Ids from other replies are used only if those replies have this `vocabulary`."""
        request = Request(
            settings,
            start=self.start,
            resume=self.resume,
            cut_from=_known_ids(self._cut_tokens(vocabulary)),
            bos=self.bos,
            eos=self.eos,
            id=self.id,
        )
        if self.role == RAW:
            return request
        history = [replace(each, reply=None) for each in (*chat.path_to(self.parent), *self.messages[:-1])]
        if settings.system is not None:
            has_system = bool(history) and history[0].role == "system"
            history[:has_system] = [Message.of("system", settings.system)]
        template = read_template(Path(settings.template)) if settings.template else None
        now = datetime.fromtimestamp(chat.created)
        return replace(request, messages=tuple(history), tools=tuple(self.tools), template=template, now=now)

    def earlier_versions(self, chat: Chat, vocabulary: str) -> tuple[tuple[int, ...], ...]:
        """The ids of the last few replies to the same question or, if it was edited, to its earlier wordings."""
        siblings = chat.children(self.parent)
        others = [each for sibling in siblings for each in chat.children(sibling.id)] if self.question else siblings
        replies = [each.reply for each in others if each.reply][-_EARLIER_VERSIONS:]
        return tuple(_known_ids(reply.tokens) for reply in replies if reply.vocabulary == vocabulary)

    def record(self, chat: Chat, event: Event) -> None:
        reply = self.reply
        match event:
            case Generated():
                self._tokens.append(event.token)
                self._write(event.text)
            case Started():
                self._join(chat, event.text)
                self._tokens += event.kept
                reply.start, reply.seed, reply.usage = event.start, event.seed, event.usage
                reply.typed = self._with_figures(event.typed)
                reply.prompt = shortened(chat, self.answer.parent, event.prompt)
            case Reading():
                self.reading = event
                reply.prompt = replace(reply.prompt, cached=event.cached_characters)
            case Healed():
                reply.healing, reply.typed = event.healing, self._with_figures(event.typed)
            case Finished():
                if self.state is not State.IN_CHAT and event.finish == "error":
                    self.state = State.REFUSED
                elif self.state is not State.IN_CHAT:
                    reply.start = self.start
                    self._join(chat, self.start)
                self._write(event.text)
                reply.finish, reply.error, reply.seconds = event.finish, event.error, event.seconds
                reply.usage = event.usage if event.usage.prompt else replace(reply.usage, generated=len(self._tokens))

    def pack(self) -> None:
        """Compress a finished reply's tokens. As objects, they would be most of a long chat's memory."""
        self.reply.typed, self.reply.tokens = PackedTokens.of(self.reply.typed), PackedTokens.of(self._tokens)

    def _cut_tokens(self, vocabulary: str | None) -> tuple[Token, ...]:
        source = self.cut_from
        return (*source.typed, *source.tokens) if source and self.start and source.vocabulary == vocabulary else ()

    def _with_figures(self, typed: tuple[Token, ...]) -> tuple[Token, ...]:
        """`typed`, with the probabilities and alternatives that its first tokens had in the reply they come from."""
        earlier = self.resume.typed if self.resume else self._cut_tokens(self.reply.vocabulary)
        same = common_length([token.piece for token in earlier], [token.piece for token in typed])
        return (*earlier[:same], *typed[same:])

    def _write(self, text: str) -> None:
        self.answer.parts = text_parts(self.role, self.answer.content + text)

    def _join(self, chat: Chat, text: str) -> None:
        self._write(text)
        for message in self.messages:
            chat.add(message)
        if not chat.title:
            chat.title = title_from(next((m.content for m in chat.branch() if m.role in ("user", RAW)), ""))
        self.state = State.IN_CHAT


def _known_ids(tokens: Sequence[Token]) -> tuple[int, ...]:
    """The ids up to the first token that has none."""
    return tuple(takewhile(lambda token_id: token_id >= 0, (-1 if each.id is None else each.id for each in tokens)))
