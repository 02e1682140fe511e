"""A brief run of the monkey, and checks that it notices a fault. `python -m benchmarks.monkey` is the long run."""

import signal
from contextlib import closing

import pytest

from tests.support.monkey import inputs, terminal
from tests.support.monkey.moves import VIEWS, route
from tests.support.monkey.run import Monkey


@pytest.fixture
def monkey(tmp_path):
    with closing(Monkey(tmp_path / "monkey", seed=1)) as made:
        yield made


def test_random_input_reaches_every_view_and_breaks_nothing(monkey):
    monkey.run(500)
    print(monkey.summary())
    assert not monkey.failures, str(monkey.failures[0])
    assert not monkey.missed, monkey.missed[0]
    assert set(monkey.views) == set(VIEWS)
    assert monkey.views["reply"] >= 3
    assert monkey.quits == monkey.launches


def test_every_bound_key_can_be_sent():
    sent = {inputs.key(name).name for group in inputs.bound_keys() for name in group}
    assert {"ctrl+q", "f6", "escape", "shift+enter", "left_square_bracket"} <= sent


def test_a_logged_error_a_hang_and_a_death_are_failures(monkey, monkeypatch):
    assert monkey.play(["draft"]) is None
    monkey.home.log.parent.mkdir(parents=True, exist_ok=True)
    monkey.home.log.write_text("KeyError\n")
    report = str(monkey.play(route("f2")))
    assert all(part in report for part in ("An error was logged", "seed 1", "input 1.", "  f2\n", "KeyError"))

    monkey.terminal.process.send_signal(signal.SIGSTOP)
    with monkeypatch.context() as patch:
        patch.setattr(terminal, "HANG_SECONDS", 0.5)
        assert monkey.play(route("f2")).what == "The app hung"

    assert monkey.play(["draft"]) is None
    monkey.terminal.process.kill()
    assert monkey.play(route("ctrl+q")).what == "The app ended with status -9"


def test_files_outside_its_folder_are_refused(monkey, tmp_path):
    (tmp_path / "outside.txt").write_text("private")
    assert monkey.play(route("'Hello enter @answered")) is None
    for command in ("/read ../../outside.txt", "/export ../../outside.md"):
        assert monkey.play([[inputs.paste(command), inputs.key("enter")]]) is None
        assert monkey.terminal.wait(lambda: "Outside the monkey's folder" in monkey.text, 20), monkey.text
        assert monkey.play(route("x ctrl+c")) is None
        assert monkey.terminal.wait(lambda: "Outside the monkey's folder" not in monkey.text, 20), monkey.text
    assert not (tmp_path / "outside.md").exists()
