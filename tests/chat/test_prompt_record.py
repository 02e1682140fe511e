from hypothesis import given
from hypothesis import strategies as st

from chatapp.chat.prompt_record import shortened, whole_prompt
from chatapp.chat.reply import GivenPrompt, Reply
from chatapp.chat.tree import Chat, Message
from chatapp.prefixes import common_length

# A marker may be a control token or the same characters typed.
PARTS = st.lists(
    st.sampled_from([("a", False), ("<a>", True), ("<a>", False), ("<b>", True), ("<", False)]), max_size=6
)


def prompt_of(parts):
    text, controls = "", []
    for part, is_control in parts:
        controls += [(len(text), len(text) + len(part))] * is_control
        text += part
    return GivenPrompt(text, tuple(controls))


def add(chat, parent, prompt):
    return chat.add(Message.of("assistant", "", parent, Reply(prompt=shortened(chat, parent, prompt))))


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 20), PARTS), max_size=10))
def test_every_prompt_comes_back_whole(steps):
    chat, made = Chat(), [(None, [])]
    for back, keep, more in steps:
        parent, parts = made[max(0, len(made) - 1 - back)]
        parts = parts[:keep] + more
        made.append((add(chat, parent, prompt_of(parts)).id, parts))
    for message_id, parts in made[1:]:
        assert whole_prompt(chat, chat.messages[message_id]) == prompt_of(parts)


def test_only_what_is_new_is_kept():
    chat = Chat()
    for turn in range(1, 50):
        add(chat, chat.leaf, prompt_of([("<a>", True), ("hello", False)] * turn))
    assert {message.reply.prompt.text for message in chat.branch()} == {"<a>hello"}


@given(st.text("ab"), st.text("ab"))
def test_common_length(first, second):
    length = common_length(first, second)
    assert first[:length] == second[:length]
    assert length == min(len(first), len(second)) or first[length] != second[length]
