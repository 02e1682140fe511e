"""Seeded walks over everything that changes a chat."""

import itertools
import random
from contextlib import closing

import pytest
from msgspec.structs import replace

from chatapp.chat.prompt_record import whole_prompt
from chatapp.engine.events import Finished, Generated, Started
from chatapp.session import steering
from chatapp.session.turn import State
from chatapp.store.chats import Store
from tests.support.sessions import until

TEXTS = ("Hi", "Fra", "é🦊", "a<|im_end|>b", "two\nlines", "see [/")


def stop_after(connection, count):
    """Cuts the next reply at `count` tokens. Where a real Stop lands is a race, which would change the whole walk."""
    poll, tokens = connection.poll, itertools.count()

    def cut_short(timeout):
        for event in poll(timeout):
            if isinstance(event, Finished):
                del connection.poll
                yield replace(event, finish="cancelled", text="")
            elif not isinstance(event, Generated) or next(tokens) < count:
                yield event

    connection.poll = cut_short


class Walk:
    def __init__(self, start, models, seed):
        self.random, self.start, self.models = random.Random(seed), start, models
        self.session = start(models[0], max_tokens=6, seed=seed)
        self.kept = {}  # every message there has been
        self.prompts = {}  # what the engine said that it was given
        self.send()

    def message(self, *roles):
        return self.random.choice([each for each in self.session.messages() if each.role in roles])

    def send(self):
        self.session.send(self.random.choice(TEXTS), self.random.choice(("", "", "Fra", "é")))

    def stop(self):
        self.send()
        if self.session.turn.state is State.REQUESTED:
            stop_after(self.session._connection, self.random.randrange(4))
            return
        self.session.stop()
        until(lambda: self.session.model.loaded, self.session)

    def stop_while_loading(self):
        self.switch_model()
        self.stop()

    def edit(self):
        message = self.message("user", "assistant")
        cut = message.content[: self.random.randint(0, len(message.content))]
        self.session.run(steering.edited(message, cut if message.reply else cut + "?"))

    def regenerate(self):
        self.session.run(steering.regenerated(self.message("user", "assistant")))

    def go_on(self):
        self.session.run(steering.continued(self.message("assistant"), self.session.model.vocabulary))

    def pick(self):
        message = self.message("assistant")
        tokens = steering.pickable(message.reply)
        if tokens and message.reply.vocabulary == self.session.model.vocabulary:
            index, token = self.random.choice(tokens)
            alternative = self.random.choice(token.top)
            self.session.run(steering.picked(message, index, alternative, self.session.model.vocabulary))

    def switch_branch(self):
        self.session.switch_branch(self.message("user", "assistant"), self.random.choice((-1, 1)))

    def set_system(self):
        self.session.change("system", self.random.choice(TEXTS))

    def switch_model(self):
        self.session.switch_model(str(self.random.choice(self.models)))

    def restart(self):
        chat = self.session.chat
        self.session.close()
        self.session = self.start(self.random.choice(self.models), max_tokens=6, seed=1)
        self.session.open_saved(chat.id)
        assert (self.session.chat.leaf, self.session.chat.settings) == (chat.leaf, chat.settings)

    def check(self):
        session, turn = self.session, self.session.turn
        for event in session.events():
            if isinstance(event, Started):
                assert session.last() is turn.answer
                assert event.prompt.text == self.prompt_on_screen()
                self.prompts[turn.answer.id] = event.prompt.text, event.prompt.controls
        assert not turn or (turn.reply.error is None and turn.answer.content.startswith(turn.reply.start))
        with closing(Store()) as store:
            stored = store.load(session.chat.id)
        for chat in (session.chat, stored):
            now = {each.id: _record(each) for each in chat.messages.values()}
            assert self.kept.items() <= now.items()
            self.kept = now
            for message_id, given in self.prompts.items():
                prompt = whole_prompt(chat, chat.messages[message_id])
                assert (prompt.text, prompt.controls) == given

    def prompt_on_screen(self):
        turns = [["system", self.session.settings.system or "You are a helpful assistant."]]
        turns += [[message.role, message.content] for message in self.session.messages()[:-1] if message.content]
        return "".join(f"<|im_start|>{role}\n{text}<|im_end|>\n" for role, text in turns) + "<|im_start|>assistant\n"


def _record(message):
    return message.parent, message.role, message.content, message.reply and [token.id for token in message.reply.tokens]


@pytest.mark.parametrize("seed", range(3))
def test_the_tree_loses_nothing_and_the_prompt_is_the_branch_on_screen(start, model, other_model, seed):
    walk = Walk(start, [model, other_model], seed)
    often = [walk.send, walk.send, walk.stop, walk.edit, walk.regenerate, walk.go_on, walk.pick, walk.switch_branch]
    steps = [*often * 8, *[walk.set_system, walk.switch_model, walk.restart] * 2, walk.stop_while_loading]
    walk.random.shuffle(steps)
    for step in steps:
        walk.check()
        step()
    walk.check()
    assert len(walk.prompts) > 35
