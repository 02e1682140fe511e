"""Installs chatapp and a build of llama.cpp into .venv. It does nothing when they are up to date."""

import argparse
import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

from scripts.backends import NAMES, SOURCE, Build, asked_build, default_build
from scripts.errors import InstallError
from scripts.project import PIP, PYPROJECT, PYTHON, ROOT, VENV, binding_version
from scripts.record import Record, read_record
from scripts.steps import Steps
from scripts.wheels import get_wheel

_RECORD = VENV / "installed.json"
_LOAD = "import llama_cpp; llama_cpp.llama_backend_init()"
_FIND_GPU = "if not llama_cpp.llama_supports_gpu_offload(): raise SystemExit('error: llama.cpp finds no GPU')"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", help=f"one of {', '.join(NAMES)}; the default is the last one chosen")
    parser.add_argument("--dev", action="store_true", help="install the tools for tests and linting too")
    arguments = parser.parse_args()
    try:
        install(arguments.backend, arguments.dev)
    except (InstallError, OSError) as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        print("Interrupted. The same command installs what is still missing.", file=sys.stderr)
        sys.exit(130)


def install(backend: str | None, dev: bool) -> None:
    steps = Steps(VENV / "install.log")
    record = read_record(_RECORD)
    earlier = record.asked or record.installed
    asked = asked_build(backend, os.environ.get("CMAKE_ARGS", "").strip(), earlier)
    if not _has_venv():
        record = Record(asked=record.asked)
        _create_venv(record, steps)
    if asked and asked != record.asked:
        record.asked = asked
        record.save(_RECORD)

    build = asked or earlier or default_build()
    if (record.installed, record.binding_version) != (build, binding_version()):
        _install_binding(build, record, steps)
    digest = hashlib.sha256(PYPROJECT.read_bytes()).hexdigest()
    if record.pyproject_digest != digest or (dev and not record.has_dev_tools):
        _install_chatapp(dev, steps)
        record.pyproject_digest, record.has_dev_tools = digest, dev
        record.save(_RECORD)
    if not record.loads:
        _check(build, steps)
        record.loads = True
        record.save(_RECORD)


def _has_venv() -> bool:
    """False too for one that an older Python made, or that was interrupted before it had pip."""
    if Path(sys.prefix).resolve() == VENV.resolve():
        return find_spec("pip") is not None
    check = "import sys, pip; sys.exit(sys.version_info < (3, 15))"
    return Path(PYTHON).exists() and subprocess.run([PYTHON, "-c", check], capture_output=True).returncode == 0


def _create_venv(record: Record, steps: Steps) -> None:
    # This interpreter may be a link inside the folder that is about to be removed.
    python = Path(sys.executable).resolve()
    if VENV.exists():
        print("Replacing .venv, which is incomplete or older than Python 3.15.", file=sys.stderr)
        shutil.rmtree(VENV)
    VENV.mkdir()
    record.save(_RECORD)
    steps.run("Creating .venv", [python, "-m", "venv", VENV], "On Debian and Ubuntu, install python3.15-venv.")


def _install_binding(build: Build, record: Record, steps: Steps) -> None:
    if build.backend == SOURCE:
        print("The first build of llama.cpp takes a few minutes. BACKEND=cpu downloads one instead.", file=sys.stderr)
    elif not (record.asked or record.installed):
        print("There is no C and C++ compiler, so llama.cpp comes prebuilt.", file=sys.stderr)
    # A GPU wheel is large, and the system's temporary folder may be in memory.
    with tempfile.TemporaryDirectory(dir=VENV) as folder:
        wheel = get_wheel(build, binding_version(), Path(folder), steps)
        record.installed, record.loads = None, False
        record.save(_RECORD)
        steps.run("Installing llama.cpp", [*PIP, "install", "--force-reinstall", "--no-deps", wheel])
    record.installed, record.binding_version = build, binding_version()
    record.save(_RECORD)


def _install_chatapp(dev: bool, steps: Steps) -> None:
    """pip finds the binding in place, and takes everything else from its usual index."""
    title, target = ("Installing chatapp and its test tools", f"{ROOT}[dev]") if dev else ("Installing chatapp", ROOT)
    steps.run(title, [*PIP, "install", "--editable", target])
    # This only speeds up the first start, so a failure is no reason to stop.
    subprocess.run([PYTHON, "-m", "compileall", "-qq", ROOT / "chatapp"])


def _check(build: Build, steps: Steps) -> None:
    """A GPU build that finds no GPU would run on the CPU without a word."""
    code, advice = _LOAD, "Try another back end, such as `make run BACKEND=source` or `BACKEND=cpu`."
    if build.needs_gpu:
        code = f"{_LOAD}\n{_FIND_GPU}"
        advice = f"The {build.backend} wheel needs its GPU's driver and runtime libraries: see docs/models.md. {advice}"
    steps.run("Loading llama.cpp", [PYTHON, "-P", "-c", code], advice)


if __name__ == "__main__":
    main()
