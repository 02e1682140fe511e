"""The manual's examples work, and its tables agree with the code."""

import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from chatapp import limits
from chatapp.chat.settings import SPECS
from chatapp.cli.main import NAMES, chatapp
from chatapp.models.locate import remember_model
from chatapp.session.config import load_config
from tests.support.places import ROOT
from tests.support.sessions import without_network, write_config

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
INTERACTIVE = r"^chatapp\s*($|#|-|(chat|repl)\b|demo(?!.*--plain))"
# `model.gguf` is the test model. Any other name is a download, or a file that only the reader has.
NOT_HERE = r"--server|models (pull|rm)|\s-[mt] (?!model\.gguf)"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    return [line for line in lines if line.startswith("chatapp ") and not re.search(f"{INTERACTIVE}|{NOT_HERE}", line)]


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda page: page.name)
def test_the_commands_run(page, smollm, tmp_path):
    write_config("threads = 1\nmax_tokens = 4")
    remember_model(smollm)
    (tmp_path / "model.gguf").symlink_to(smollm)
    environment = without_network(tmp_path) | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for line in commands(page):
        command = ["bash", "-e", "-o", "pipefail", "-c", line]
        result = subprocess.run(command, input=b"", capture_output=True, cwd=tmp_path, env=environment)
        assert result.returncode == 0, (line, result.stderr)


def test_the_config_examples_load():
    """Any other TOML example is a theme, which has none of these keys."""
    keys = {*SPECS, "theme", "presets", "models"}
    examples = [text for page in PAGES for text in blocks(page, "toml") if keys & set(tomllib.loads(text))]
    assert examples
    for text in examples:
        write_config(text)
        config = load_config()
        assert config.settings or config.presets or config.models or config.theme


def test_every_option_and_setting_is_in_the_manual():
    manual = "".join((ROOT / "docs" / name).read_text(encoding="utf-8") for name in ("commands.md", "settings.md"))
    for name in NAMES:
        command = chatapp.get_command(None, name)
        for each in (command, *getattr(command, "commands", {}).values()):
            for parameter in each.params:
                if parameter.name in SPECS or parameter.param_type_name == "option":
                    assert f"`{parameter.name}`" in manual if parameter.name in SPECS else parameter.opts[-1] in manual


def test_the_table_of_limits_has_every_limit():
    table = (ROOT / "docs" / "commands.md").read_text(encoding="utf-8").partition("## Limits")[2]
    for name, limit in vars(limits).items():
        if name.isupper() and name != "MB":
            in_megabytes = name.endswith("_BYTES") and limit >= limits.MB
            assert re.search(rf" {limit // limits.MB} MB" if in_megabytes else rf" {limit:,} ", table), name
