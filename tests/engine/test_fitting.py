from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from chatapp.engine.pipeline.fitting import fit, prompt_room
from tests.engine.driving import local, run, turns


def size_of(messages):
    return sum(len(message["content"]) // 4 + 4 for message in messages)


def test_a_prompt_leaves_room_for_the_limit_or_a_quarter():
    assert [prompt_room(128, limit) for limit in (None, 10, 1000)] == [96, 118, 96]


@given(st.lists(st.integers(0, 600), min_size=1, max_size=30), st.integers(0, 900), st.integers(20, 1000))
def test_whole_turns_go_from_the_front_and_only_when_they_must(lengths, system_length, room):
    messages = turns(*("x" * length for length in lengths), system="s" * system_length)
    system = list(messages[:1]) if system_length else []
    kept, dropped = fit(messages, room, size_of)
    assert list(kept) == [*system, *messages[len(system) + 2 * dropped :]]
    last_turn = (len(lengths) - 1) // 2
    assert dropped <= last_turn
    assert size_of(kept) <= room or dropped == last_turn
    assert dropped == 0 or size_of(messages) > room


def test_the_beginning_stays_put_for_several_turns():
    dropped = [fit(turns(*["x" * 100] * (2 * count + 1)), 2000, size_of)[1] for count in range(100)]
    assert dropped == sorted(dropped) and dropped[-1] > 60
    assert 0 < sum(before != after for before, after in pairwise(dropped)) <= 10


def test_a_long_system_text_does_not_cost_the_turns_that_fit():
    for count in range(3, 30):
        kept, dropped = fit(turns(*["x" * 40] * (2 * count + 1), system="s" * 3600), 1000, size_of)
        assert size_of(kept) <= 1000
        # A turn adds 112 to the distance between marks, so every ninth is one.
        assert len(kept) > 2 or dropped % 9 == 0


def test_ten_turns_in_a_context_of_128(scripted):
    backend, texts = local(scripted(["Fine"]), context=128), []
    for number in range(10):
        texts.append(f"Q{number}")
        outcome = run(backend, turns(*texts, system="Be brief"))
        texts.append(outcome.text)
        assert (outcome.text, outcome.finish) == ("Fine", "end")
    prompt = outcome.started.prompt.text
    assert outcome.usage.prompt <= 96 and "Be brief" in prompt
    assert [f"Q{number}" in prompt for number in range(10)] == [n >= outcome.usage.dropped_turns for n in range(10)]
    assert outcome.started.usage.dropped_turns == outcome.usage.dropped_turns > 0


def test_continuing_a_reply_that_filled_the_context_makes_room(scripted):
    backend = local(scripted(["la"], loop=True), context=256)
    messages = turns("x" * 100, "y" * 20, "Sing", system="S")
    full = run(backend, messages)
    assert (full.finish, full.usage.dropped_turns) == ("context", 0)
    more = run(backend, messages, **full.resumed())
    assert more.usage.dropped_turns == 1 and more.text.startswith(full.text + "la")
    assert "the limit is 192" in run(backend, messages, **more.resumed(before=full)).finished.error
