"""The real worker process."""

import math
import os
import queue
import random
import shutil
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest

from chatapp.engine.events import Failed, Finished, Generated, Loaded, Prepared, Scored, Started
from chatapp.engine.requests import EngineSpec, Forget, ReadAhead, Score, Stop
from chatapp.engine.worker.process import EngineProcess
from chatapp.errorlog import log_path
from chatapp.folders import cache_folder
from tests.engine.driving import Outcome, request, turns
from tests.support.places import ROOT

PATIENCE = 60
LONG = "A chat that is long enough to be worth keeping. " * 3
PARENT = """
import queue, sys
from chatapp.engine.events import Generated, Prepared
from chatapp.engine.worker.process import EngineProcess
from chatapp.engine.requests import EngineSpec, ReadAhead
from tests.engine.driving import request

events = queue.SimpleQueue()
engine = EngineProcess(EngineSpec(sys.argv[1], threads=1, context=100_000), events.put)
asked = request(template="{{ messages[0].content }}")
if sys.argv[2] != "loading":
    engine.send(asked if sys.argv[2] == "writing" else ReadAhead(asked, True))
    while not isinstance(events.get(), (Generated, Prepared)):
        pass
print("ready", flush=True)
sys.stdin.read()
"""


class Engine(EngineProcess):
    def __init__(self, path):
        self.events = queue.SimpleQueue()
        super().__init__(EngineSpec(str(path), threads=1, context=100_000), self.events.put)

    def until(self, kind):
        events = [self.events.get(timeout=PATIENCE)]
        while not isinstance(events[-1], (kind, Failed)):
            events.append(self.events.get(timeout=PATIENCE))
        assert isinstance(events[-1], kind), events[-1]
        return Outcome(events)


@pytest.fixture
def chanting(scripted):
    return scripted(["one", " two"], loop=True)


@pytest.fixture
def start(chanting):
    engines = []
    yield lambda path=chanting: engines.append(Engine(path)) or engines[-1]
    for engine in engines:
        engine.close()


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE or not process.is_running()
    return True


def test_it_loads_prepares_replies_scores_and_closes_quietly(start):
    engine = start()
    assert engine.until(Loaded).events[0].name == "scripted"
    engine.send(ReadAhead(request(), True))
    assert "Hi" in engine.until(Prepared).events[0].prompt.text
    engine.send(request(max_tokens=3))
    assert engine.until(Finished).text == "one twoone"
    engine.send(Score(request(None, start="abc")))
    assert len(engine.until(Finished).all(Scored)) == 3
    [renderer] = psutil.Process(engine.pid).children()
    engine.close()
    assert not psutil.pid_exists(engine.pid) and not renderer.is_running()
    assert engine.events.empty()


def test_a_model_that_does_not_load_is_reported(start, tmp_path):
    assert "No such file" in start(tmp_path / "missing.gguf").until(Failed).events[-1].reason


def test_a_stop_never_reaches_a_later_request_even_with_the_same_id(start):
    engine = start()
    # These arrive while the model loads.
    for command in (request(), Stop(0), request(max_tokens=2)):
        engine.send(command)
    assert [engine.until(Finished).finish for _ in range(2)] == ["cancelled", "length"]
    for _ in range(30):
        for command in (Stop(0), request(max_tokens=2)):
            engine.send(command)
        assert engine.until(Finished).finish == "length"
    for command in (request(), Stop(0), request()):
        engine.send(command)
    assert engine.until(Finished).finish == "cancelled"
    engine.until(Generated)
    engine.send(Stop(0))
    assert engine.until(Finished).finish == "cancelled"


def test_every_event_names_its_request(start):
    engine = start()
    engine.until(Loaded)
    for number, command, last in (
        (1, ReadAhead(request(id=1), True), Prepared),
        (2, request(start="o", max_tokens=2, id=2), Finished),
        (3, Score(request(None, start="abc", id=3)), Finished),
        (4, request(template="{% if %}", id=4), Finished),
    ):
        engine.send(command)
        assert {(event.request, event.reply) for event in engine.until(last).events} == {(number, 0)}


def test_a_stop_ends_only_the_request_that_it_names(start):
    engine = start()
    for command in (request(id=1), request(id=2), request(max_tokens=2, id=3), Stop(2), Stop(99)):
        engine.send(command)
    for _ in range(200):
        assert not engine.until(Generated).all(Finished)
    engine.send(Stop(1))
    outcomes = [engine.until(Finished) for _ in range(3)]
    assert [(one.finished.request, one.finish) for one in outcomes] == [
        (1, "cancelled"),
        (2, "cancelled"),
        (3, "length"),
    ]
    assert outcomes[1].all(Started) and not outcomes[1].tokens


def test_values_that_strict_json_lacks_reach_the_template(start):
    engine, odd = start(), {"text": "a\udcff", "big": 10**30, "nan": math.nan}
    template = "{% for v in (tools[0], v, messages[0].key) %}{{ v.text }} {{ v.big }} {{ v.nan }};{% endfor %}"
    messages = (turns("Hi")[0] | {"key": odd},)
    engine.send(request(messages, tools=(odd,), var={"v": odd}, template=template, start="\ud800", max_tokens=1))
    started = engine.until(Finished).started
    assert (started.prompt.text, started.start) == (f"a\ufffd {10**30} nan;" * 3, "\ufffd")


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems have no such file names")
def test_a_models_file_name_need_not_be_utf_8(start, chanting, tmp_path):
    path = tmp_path / os.fsdecode(b"mod\xe8le.gguf")
    assert "No such file" in start(path).until(Failed).events[-1].reason
    assert start(shutil.copy(chanting, path)).until(Loaded).events[0].name == "mod\ufffdle"


def test_a_command_of_the_wrong_type_is_a_fault_of_ours(start):
    engine = start()
    engine.send(request(start=5))
    assert "a fault in chatapp" in engine.until(Failed).events[-1].reason
    assert "ValidationError" in log_path().read_text()


@pytest.mark.parametrize("seed", range(5))
def test_a_worker_killed_at_any_moment_is_reported(start, seed):
    engine, chance = start(), random.Random(seed)
    engine.send(request(LONG, chat="chat"))
    for _ in range(chance.choice([0, 1, 3, 50]) if seed else 0):
        engine.events.get(timeout=PATIENCE)
    psutil.Process(engine.pid).kill()
    assert engine.until(Failed).events[-1].reason.startswith("The engine stopped: ")
    engine.send(request())


@pytest.mark.parametrize("state", ["loading", "idle", "writing"])
def test_nothing_outlives_a_killed_parent(chanting, state):
    command = [sys.executable, "-c", PARENT, chanting, state]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=ROOT) as parent:
        try:
            assert parent.stdout.readline().strip() == b"ready"
            family = psutil.Process(parent.pid).children(recursive=True)
        finally:
            parent.kill()
    assert len(family) >= (1 if state == "loading" else 2)
    deadline = time.monotonic() + PATIENCE
    while not all(map(is_gone, family)) and time.monotonic() < deadline:
        time.sleep(0.02)
    assert all(map(is_gone, family))


def test_chats_are_saved_on_switching_and_on_leaving_but_not_once_deleted(start):
    engine = start()
    for chat in ("first", "deleted", "last"):
        engine.send(ReadAhead(request(chat + LONG, chat=chat), True))
        engine.until(Prepared)
        engine.send(request(chat + LONG, chat=chat, max_tokens=1))
        engine.until(Finished)
        if chat == "deleted":
            engine.send(Forget(chat))
    engine.close()
    assert len(list((cache_folder() / "kv").glob("*/*"))) == 2
    engine = start()
    for chat in ("first", "last"):
        engine.send(request(chat + LONG, chat=chat, max_tokens=1))
        assert engine.until(Finished).usage.cached > len(LONG)
