from hypothesis import given, settings
from hypothesis import strategies as st

from chatapp.engine.pipeline.stops import ReplyText

STOPS = st.lists(st.text("abé", min_size=1, max_size=4), max_size=3)


@settings(max_examples=400)
@given(st.text("abé ", max_size=16), st.sets(st.integers(1, 31)), STOPS)
def test_stop_strings_agree_with_searching_the_whole_text_after_each_piece(text, cuts, stops):
    data, reply, shown = text.encode(), ReplyText(stops), ""
    ends = [*sorted(cuts), 32]
    for start, end in zip([0, *ends], ends, strict=False):
        shown += reply.push(data[start:end])
        so_far = data[:end].decode(errors="ignore")
        if found := [so_far.index(stop) for stop in stops if stop in so_far]:
            assert reply.stopped and shown + reply.flush() == so_far[: min(found)]
            return
        may_stop = (at for at in range(len(so_far)) if any(stop.startswith(so_far[at:]) for stop in stops))
        assert not reply.stopped and shown == so_far[: next(may_stop, None)]
    assert shown + reply.flush() == text


def test_an_emoji_that_was_held_can_be_a_stop_string():
    reply = ReplyText(["🦊"])
    assert reply.push("a🦊".encode()) + reply.flush() == "a"
    assert reply.stopped
