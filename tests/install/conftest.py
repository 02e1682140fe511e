import os
import shutil
import subprocess
import sys
import venv
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.install.stand_ins import fill_indexes, serving, write_project
from tests.support.places import ROOT


class Clone:
    """The real Makefile and installer around a stand-in project, with nothing of this machine on PATH but make."""

    def __init__(self, folder, indexes, url):
        self.root = folder / "Zoë's new clone"
        self.programs = folder / "bin"
        write_project(self.root)
        shutil.copy(ROOT / "Makefile", self.root)
        shutil.copytree(ROOT / "scripts", self.root / "scripts")
        self.programs.mkdir()
        (self.programs / "make").symlink_to(shutil.which("make"))
        (self.programs / "python3").symlink_to(Path(sys.executable).resolve())
        self.environment = {
            "PATH": str(self.programs),
            "HOME": str(folder),
            "WHEEL_INDEX": f"{url}/makers",
            "PIP_CONFIG_FILE": os.devnull,
            "PIP_INDEX_URL": f"{url}/usual",
        } | {name: os.environ[name] for name in ("LD_LIBRARY_PATH", "TMPDIR") if name in os.environ}
        self.links = indexes / "links"

    def add_program(self, name, script=""):
        (self.programs / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.programs / name).chmod(0o755)

    def add_compilers(self):
        self.add_program("cc")
        self.add_program("c++")

    def add_venv(self):
        """Borrowing this environment's pip saves several seconds."""
        venv.create(self.root / ".venv", symlinks=True)
        (packages,) = self.root.glob(".venv/lib/*/site-packages")
        (packages / "pip").symlink_to(Path(find_spec("pip").origin).parent)

    def make(self, *arguments, **variables):
        environment = self.environment | variables
        return subprocess.run(["make", *arguments], cwd=self.root, env=environment, capture_output=True, text=True)

    def run(self, *arguments, **variables):
        """Which binding `make run` starts with, and what the installer said."""
        result = self.make("run", *arguments, **variables)
        assert result.returncode == 0, result.stderr
        build, origin = result.stdout.splitlines()
        assert origin == "usual"
        return build, result.stderr

    def refusal(self, *arguments, **variables):
        result = self.make(*arguments, **variables)
        assert result.returncode and not result.stdout and "Traceback" not in result.stderr, result
        return result.stderr


@pytest.fixture(scope="session")
def indexes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("indexes")
    fill_indexes(folder)
    with serving(folder) as url:
        yield folder, url


@pytest.fixture
def bare_clone(tmp_path, indexes):
    if os.name == "nt":
        pytest.skip("needs make and a POSIX shell")
    return Clone(tmp_path, *indexes)


@pytest.fixture
def clone(bare_clone):
    bare_clone.add_venv()
    return bare_clone
