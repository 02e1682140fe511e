"""Whatever the cache held before, a reply is the one that a fresh context gives."""

import random

import pytest

from chatapp.engine.events import Reading
from tests.engine.driving import assert_same_reply, batches_of, local, read_ahead, run, stopped_at, turns
from tests.engine.random_models import ARCHITECTURES

LONG = "A long first message, far longer than the sliding window. " * 4
CHAT = turns(LONG, "An answer.", "A second question, also of some length")
SHORT = {"max_tokens": 8}


@pytest.fixture(params=ARCHITECTURES)
def path(request, random_models):
    return random_models[request.param]


def checked(backend, path, messages, **options):
    outcome = run(backend, messages, **SHORT, **options)
    assert_same_reply(outcome, run(local(path), messages, drafting=False, **SHORT, **options | {"chat": None}))
    return outcome


def test_the_models_are_of_the_kinds_meant_and_remember_their_input(path):
    backend = local(path)
    assert backend.cache.rewinds == (path.stem in ("llama", "gemma2"))
    first, second = (run(backend, letter * 60 + "?" * 40, **SHORT) for letter in "ab")
    with pytest.raises(AssertionError):
        assert_same_reply(first, second)


def test_a_regenerate_and_an_edit_read_little_again(path):
    backend = local(path)
    first = checked(backend, path, CHAT[:1])
    second = checked(backend, path, CHAT)
    assert second.usage.cached >= first.usage.prompt - 1
    assert checked(backend, path, CHAT).usage.cached == second.usage.prompt - 1
    edited = checked(backend, path, turns(LONG, "An answer.", "Another question"))
    assert edited.usage.cached >= first.usage.prompt - 1
    assert checked(backend, path, turns("The first message, edited")).usage.cached < 60


def test_healing_reads_the_trunk_once(path):
    backend = local(path)
    batches = batches_of(backend)
    outcome = checked(backend, path, CHAT, start="by the gard")
    assert sum(batches) < outcome.usage.prompt + 100
    assert checked(backend, path, CHAT, start="by the garde").usage.cached > len(LONG)


def test_a_restored_snapshot_goes_on_and_can_be_edited(path):
    backend = local(path)
    read_ahead(backend, None, start=LONG, heal="off", chat="chat")
    backend.save_snapshot(leaving=True)
    assert checked(local(path), path, None, start=LONG, heal="off", chat="chat").usage.cached > len(LONG) - 20
    for start in (
        LONG + "and the gard",
        LONG[:-1] + "!",
        LONG[:-17] + "!?",
        LONG[:-18] + "!",
        LONG[:-19] + "!",
        LONG[:100] + "!",
    ):
        checked(local(path), path, None, start=start, chat="chat")
    backend = local(path)
    for start in (LONG + "more", LONG + "other", LONG[:-20] + "!"):
        checked(backend, path, None, start=start, chat="chat")


def test_a_chat_that_was_left_open_is_not_read_again_after_a_restart(path):
    backend, template = local(path), "{% for m in messages %}<|im_start|>{{ m.content }}<|im_end|>{% endfor %}\n>"
    read_ahead(backend, turns(LONG, "An answer.", ""), template=template, chat="chat")
    backend.save_snapshot(leaving=True)
    assert checked(local(path), path, CHAT, template=template, chat="chat").usage.cached > len(LONG) - 20


def test_an_interrupted_evaluation_costs_only_its_own_batch(path):
    backend = local(path)
    first = run(backend, CHAT[:1], **SHORT)
    assert stopped_at(backend, lambda so_far: so_far.all(Reading), CHAT).finish == "cancelled"
    assert checked(backend, path, CHAT).usage.cached >= first.usage.prompt - 1


def test_reading_ahead_changes_nothing_but_the_wait(path):
    backend, draft = local(path), "What a draft goes through as it is typed"
    for typed in (draft[:10], draft + " and deleted again", draft[:30] + "typo", draft):
        read_ahead(backend, turns(LONG, "An answer.", typed), settled=typed == draft)
    outcome = checked(backend, path, turns(LONG, "An answer.", draft))
    assert outcome.usage.cached == outcome.usage.prompt - 1


def test_nothing_is_read_ahead_when_that_is_off(random_models):
    backend = local(random_models["llama"])
    assert read_ahead(backend, CHAT, read_ahead=False).usage.prompt > len(LONG)
    assert backend.cache.ids == []


def test_any_order_of_uses(path):
    backend, chance = local(path, context=256), random.Random(0)
    text = ""
    for _ in range(40):
        text = text[: chance.choice([999, 999, -1, -5, -40, 60])][:150] + "".join(chance.choices("the gard", k=20))
        options = {"start": text, "heal": chance.choice(["weighted", "off"]), "chat": chance.choice("ab")}
        if chance.random() < 0.3:
            read_ahead(backend, None, chance.random() < 0.5, **options)
        else:
            checked(backend, path, None, **options)
        backend.save_snapshot(leaving=True)


def test_the_real_model_says_the_same_with_each_lever(smollm, real):
    chat = turns("Paris is on the Seine, and London is on the Thames. " * 3, "I see.", "Which river is Paris on?")
    real.cache.clear()
    plain = run(real, chat, drafting=False, **SHORT)
    real.cache.clear()
    read_ahead(real, chat, chat="chat")
    real.save_snapshot(leaving=True)
    ahead = run(real, chat, **SHORT)
    restored = run(local(smollm, context=512), chat, chat="chat", **SHORT)
    for outcome in (ahead, restored):
        assert outcome.usage.cached == outcome.usage.prompt - 1
        assert_same_reply(outcome, plain, tolerance=0.15)
