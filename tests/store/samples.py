"""Chats for the store's tests. `every_field()` is also what the fixture store holds, so it never changes."""

from chatapp.chat.reply import CutShare, GivenPrompt, Healing, Reply, Seconds, Token, Usage
from chatapp.chat.tree import Chat, Message


def tokens(*pieces):
    """Their logprobs are exact in float32."""
    other = Token(7, b" other", -6.5)
    chosen = [Token(1000 + len(piece), piece, -(i % 40) / 8) for i, piece in enumerate(pieces)]
    return [token._replace(top=(token, other)) for token in chosen]


def talk(*texts, title="A talk"):
    chat = Chat(title=title)
    for i, text in enumerate(texts):
        chat.add(Message("assistant" if i % 2 else "user", text, chat.leaf))
    return chat


def saved(store, *texts, title="A talk"):
    chat = talk(*texts, title=title)
    store.save(chat, chat.messages.values())
    return chat


def every_field():
    settings = {"system": "Be brief.", "temperature": 0.5, "stop": ["HALT"], "var": {"a": [1]}}
    chat = Chat("Capitals 首都", "", settings, "unsent\ndraft", "It is", created=1e9, id="0123456789ab")
    france = Token(4649, b" France", -0.25)
    healing = Healing(
        "weighted",
        backed_over=(Token(2631, b" Fran"),),
        cuts=(CutShare(b" Fran", 9, 0.998), CutShare(b"n", 1204, None)),
        top=(france, Token(7, b" Francis", -5.5)),
        chosen=france,
        remainder=b" Fran",
        unhealed=Token(9, b"ci", -0.875),
        reason="a reason",
    )
    healed = Reply(
        "SmolLM2",
        "f00d",
        {"temperature": 0.0, "seed": None},
        4_000_000_000,
        "In Fran",
        typed=[Token(1, b"In")],
        tokens=tokens(b" France", b":", b" Paris", b" \xf0\x9f", b"\xa6\x8a", *[b"!"] * 130),
        healing=healing,
        prompt=GivenPrompt("<|im_start|>user\nCapital?", ((0, 12),), cached=3),
        usage=Usage(20, 3, 135, 1),
        seconds=Seconds(0.25, 1.5),
        finish="length",
    )
    failed = Reply(prompt=GivenPrompt("!", ((0, 12),), shared=5), finish="error", error="It died.")
    call = {"tool_calls": [{"type": "function", "function": {"name": "map", "arguments": {"of": "Île"}}}]}
    for message in (
        Message("user", "Capital? " + "Straße " * 700, None, created=1e9 + 1, id=2**53 - 1),
        Message("assistant", "In France: Paris 🦊" + "!" * 130, 2**53 - 1, healed, created=1e9 + 2, id=0),
        Message("assistant", "cut of", 2**53 - 1, Reply(tokens=tokens(b"cut", b" of")), created=1e9 + 3, id=3),
        Message("user", "nul \0 inside", 0, created=1e9 + 4, id=4),
        Message("assistant", "", 4, failed, created=1e9 + 5, id=5),
        Message("assistant", "", 4, extra=call, created=1e9 + 6, id=6),
        Message("tool", "北京", 6, extra={"name": "map"}, created=1e9 + 7, id=7),
    ):
        chat.add(message)
    chat.leaf = 5
    return chat


def contents(chat):
    """Everything in a chat, in a form that `==` compares."""
    own = {name: value for name, value in vars(chat).items() if name not in ("messages", "_children")}
    return own, [vars(message) | {"reply": _reply(message.reply)} for message in chat.messages.values()]


def _reply(reply):
    return reply and vars(reply) | {"typed": list(reply.typed), "tokens": list(reply.tokens)}
