"""What must stay out: the screen's library from everything else, and the network from a start with the model here."""

import json
import subprocess
import sys

from chatapp.cli.main import NAMES
from chatapp.models.locate import remember_model
from tests.support.command import chatapp
from tests.support.sessions import without_network


def modules_after(code):
    script = f"{code}\nimport json, sys; print(json.dumps(list(sys.modules)))"
    return set(json.loads(subprocess.check_output([sys.executable, "-c", script])))


def test_neither_the_library_nor_a_command_loads_textual():
    commands = [f"cli.commands.{module}" for module in NAMES]
    loaded = modules_after("\n".join(f"import chatapp.{name}" for name in ("tokens", "prompts", *commands)))
    assert "chatapp.session.manager" in loaded
    assert not loaded & {"textual", "huggingface_hub", "llama_cpp"}


def test_starting_with_the_model_present_opens_no_socket(smollm, tmp_path):
    remember_model(smollm)
    environment = without_network(tmp_path)
    result = chatapp("repl", "--threads", 1, "--max-tokens", 2, stdin="Hi\n", env=environment)
    assert result.returncode == 0 and result.stdout.strip(), result.stderr
    lines = (tmp_path / "log").read_text().split()
    assert len(lines) >= 2 and set(lines) == {"process"}
