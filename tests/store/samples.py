"""Chats for the store's tests. `every_field()` is also what the fixtures hold, so it never changes."""

import subprocess
import sys
from pathlib import Path

from msgspec.structs import asdict, replace

from chatapp.chat.parts import OtherKey, Text, Thinking, ToolCall, ToolResult, text_parts
from chatapp.chat.reply import CutShare, GivenPrompt, Healing, Reply, Seconds, Token, Usage
from chatapp.chat.tree import Chat, Draft, Message
from chatapp.exchange.export import export_chat

FIXTURES = {version: Path(__file__).with_name(f"version-{version}.sqlite").read_bytes() for version in (1, 2)}


def tokens(*pieces):
    """Their logprobs are exact in float32."""
    other = Token(7, b" other", -6.5)
    chosen = [Token(1000 + len(piece), piece, -(i % 40) / 8) for i, piece in enumerate(pieces)]
    return [token._replace(top=(token, other)) for token in chosen]


def talk(*texts, title="A talk"):
    chat = Chat(title=title)
    for i, text in enumerate(texts):
        chat.add(Message.of("assistant" if i % 2 else "user", text, chat.leaf))
    return chat


def saved(store, *texts, title="A talk"):
    chat = talk(*texts, title=title)
    store.save(chat, chat.messages.values())
    return chat


def every_field():
    settings = {"system": "Be brief.", "temperature": 0.5, "stop": ["HALT"], "var": {"a": [1]}}
    chat = Chat("Capitals 首都", "", settings, Draft("unsent\ndraft", "It is"), created=1e9, id="0123456789ab")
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
    messages = {
        2**53 - 1: Message.of("user", "Capital? " + "Straße " * 700),
        0: Message.of("assistant", "In France: Paris 🦊" + "!" * 130, 2**53 - 1, healed),
        3: Message.of("assistant", "cut of", 2**53 - 1, Reply(tokens=tokens(b"cut", b" of"))),
        4: Message.of("user", "nul \0 inside", 0),
        5: Message.of("assistant", "", 4, failed),
        6: Message("assistant", (ToolCall("map", {"of": "Île"}),), 4),
        7: Message("tool", (ToolResult("北京", name="map"),), 6),
    }
    for number, (message_id, message) in enumerate(messages.items(), 1):
        chat.add(replace(message, id=message_id, created=1e9 + number))
    chat.leaf = 5
    return chat


def in_fixtures():
    chat = every_field()
    chat.model = "tiny.gguf"
    return chat


def new_in_version_2():
    """What format 1 could not hold. The version 2 fixtures have it too, so it never changes either."""
    parts = (
        Thinking("apart"),
        Thinking("Hm, é.", "<think>\n", "\n</think>\n"),
        Text("Yes."),
        ToolCall("map", "{}", "call-1"),
        OtherKey("Weight", {"Top": [1.5, None]}),
    )
    reply = Reply(start="<think>", typed=tokens(b"<", b"think>"), tokens=[Token(None, b"\nHm", -0.5)], finish="end")
    chat = Chat("Parts", draft=Draft(edits={1: "An edit"}), created=2e9, id="222222222222")
    chat.add(Message("assistant", parts, None, reply, 2e9, 1))
    return chat


def grow(message, text):
    message.parts = text_parts(message.role, message.content + text)


def text_of(chat, kind):
    return "".join(export_chat(chat, kind))


def on_disk(store):
    """Another process reads the files, because closing one here would drop SQLite's locks on it."""
    script = "import sys; sys.stdout.buffer.writelines(open(name, 'rb').read() for name in sys.argv[1:])"
    return subprocess.check_output([sys.executable, "-Sc", script, *store.path.parent.iterdir()]).lower()


def contents(chat):
    """Everything in a chat, in a form that `==` compares."""
    own = {name: value for name, value in vars(chat).items() if name not in ("messages", "_children")}
    return own, [asdict(message) | {"reply": _reply(message.reply)} for message in chat.messages.values()]


def _reply(reply):
    return reply and asdict(reply) | {"typed": list(reply.typed), "tokens": list(reply.tokens)}
