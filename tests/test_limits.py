"""Input past a limit is refused at once, by a process with little memory and CPU time."""

import subprocess

import pytest

from tests.support.sessions import capped, model, write_config  # noqa: F401

CAPPED = capped(("DATA", 600_000_000), ("CPU", 10))


def refused(*arguments, stdin=b""):
    result = subprocess.run([*CAPPED, *map(str, arguments)], input=stdin, capture_output=True, timeout=120)
    assert result.returncode == 1 and len(result.stderr.splitlines()) == 1, result.stderr
    return result.stderr.decode()


@pytest.mark.parametrize("command", ["ask", "complete", "score"])
def test_a_message(model, command):  # noqa: F811
    assert "the limit is 4,000,000" in refused(command, "-m", model, stdin=b"a" * 40_000_000)


def test_a_message_below_the_limit_that_cannot_fit(model):  # noqa: F811
    assert "the limit is 6,144" in refused("ask", "-m", model, stdin=b"word " * 799_000)


@pytest.mark.parametrize("option", ["--messages", "--batch"])
def test_an_endless_file(model, option):  # noqa: F811
    assert "limit of 64 MB" in refused("ask", "-m", model, option, "/dev/zero")


@pytest.mark.parametrize("depth", [101, 5_000_000])
def test_nested_json(model, tmp_path, depth):  # noqa: F811
    (tmp_path / "deep.json").write_text("[" * depth + "]" * depth)
    assert "limit of 100 levels" in refused("ask", "-m", model, "--messages", tmp_path / "deep.json")


@pytest.mark.parametrize("text", ["a." * 400_000 + "a = 1", "a = " + "[" * 400_000], ids=["keys", "lists"])
def test_nested_toml(model, text):  # noqa: F811
    write_config(text)
    assert "limit of 100 levels" in refused("ask", "Hi", "-m", model)
