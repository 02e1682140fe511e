"""Runs the real command in a process of its own."""

import json
import subprocess
import sys

CHATAPP = [sys.executable, "-m", "chatapp"]


def chatapp(*arguments, stdin="", timeout=120, **keywords):
    result = subprocess.run(
        [*CHATAPP, *map(str, arguments)],
        input=stdin.encode() if isinstance(stdin, str) else stdin,
        capture_output=True,
        timeout=timeout,
        **keywords,
    )
    result.stdout, result.stderr = result.stdout.decode(), result.stderr.decode()
    return result


def chatapp_json(*arguments, **keywords):
    result = chatapp(*arguments, "--json", **keywords)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def refusal(*arguments, status=1, **keywords):
    """The one sentence that a failing command prints."""
    result = chatapp(*arguments, **keywords)
    assert result.returncode == status, result.stderr
    assert len(result.stderr.splitlines()) == 1, result.stderr
    assert "Unexpected" not in result.stderr, result.stderr
    return result.stderr.strip()
