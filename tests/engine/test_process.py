"""The real worker process."""

import queue
import random
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest

from chatapp.engine.events import Failed, Finished, Generated, Loaded, Prepared, Scored
from chatapp.engine.requests import EngineSpec, Forget, ReadAhead, Score, Stop
from chatapp.engine.worker.process import EngineProcess
from chatapp.folders import cache_folder
from tests.engine.driving import Outcome, request
from tests.support.places import ROOT

PATIENCE = 60
LONG = "A chat that is long enough to be worth keeping. " * 3
PARENT = """
import queue, sys, time
from pathlib import Path
from chatapp.engine.events import Generated, Prepared
from chatapp.engine.worker.process import EngineProcess
from chatapp.engine.requests import EngineSpec, ReadAhead
from tests.engine.driving import request

events = queue.SimpleQueue()
engine = EngineProcess(EngineSpec(Path(sys.argv[1]), threads=1, context=100_000), events.put)
asked = request(template="{{ messages[0].content }}")
if sys.argv[2] != "loading":
    engine.send(asked if sys.argv[2] == "writing" else ReadAhead(asked, True))
    while not isinstance(events.get(), (Generated, Prepared)):
        pass
print("ready", flush=True)
time.sleep(100)
"""


class Engine(EngineProcess):
    def __init__(self, path):
        self.events = queue.SimpleQueue()
        super().__init__(EngineSpec(path, threads=1, context=100_000), self.events.put)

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
    with pytest.raises(queue.Empty):
        engine.events.get(timeout=0.1)


def test_a_model_that_does_not_load_is_reported(start, tmp_path):
    assert "No such file" in start(tmp_path / "missing.gguf").until(Failed).events[-1].reason


def test_a_stop_is_for_the_requests_before_it_alone(start):
    engine = start()
    # These arrive while the model loads.
    for command in (request(), Stop(), request(max_tokens=2)):
        engine.send(command)
    assert [engine.until(Finished).finish for _ in range(2)] == ["cancelled", "length"]
    for _ in range(30):
        for command in (Stop(), request(max_tokens=2)):
            engine.send(command)
        assert engine.until(Finished).finish == "length"
    for command in (request(), Stop(), request()):
        engine.send(command)
    assert engine.until(Finished).finish == "cancelled"
    engine.until(Generated)
    engine.send(Stop())
    assert engine.until(Finished).finish == "cancelled"


@pytest.mark.parametrize("seed", range(5))
def test_a_worker_killed_at_any_moment_is_reported(start, seed):
    engine, chance = start(), random.Random(seed)
    engine.send(request(LONG, chat="chat"))
    for _ in range(chance.choice([0, 1, 3, 50]) if seed else 0):
        engine.events.get(timeout=PATIENCE)
    time.sleep(chance.random() / 20)
    psutil.Process(engine.pid).kill()
    assert engine.until(Failed).events[-1].reason.startswith("The engine stopped: ")
    engine.send(request())


@pytest.mark.parametrize("state", ["loading", "idle", "writing"])
def test_nothing_outlives_a_killed_parent(chanting, state):
    with subprocess.Popen([sys.executable, "-c", PARENT, chanting, state], stdout=subprocess.PIPE, cwd=ROOT) as parent:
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
