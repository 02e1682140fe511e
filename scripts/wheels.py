"""Gets a wheel of the binding, by compiling it or from its makers' index."""

import os
import shlex
import sys
from pathlib import Path

from scripts.backends import SOURCE, Build, has_compiler
from scripts.errors import InstallError
from scripts.project import BINDING, PIP
from scripts.steps import Steps

_MAKERS_INDEX = "https://abetlen.github.io/llama-cpp-python/whl"
_WITHOUT_COMMON = Path(__file__).resolve().with_name("without_common.cmake")


def get_wheel(build: Build, version: str, folder: Path, steps: Steps) -> Path:
    if build.backend == SOURCE:
        _compile(build.cmake_args, version, folder, steps)
    else:
        _download(build.backend, version, folder, steps)
    (wheel,) = folder.glob("*.whl")
    return wheel


def _compile(cmake_args: str, version: str, folder: Path, steps: Steps) -> None:
    prebuilt = "For a prebuilt wheel, run `make run BACKEND=cpu` (or cuda, metal, rocm, vulkan)."
    if not has_compiler():
        raise InstallError(f"Compiling llama.cpp needs a C and a C++ compiler: install g++ or clang. {prebuilt}")
    command = [*PIP, "wheel", "--verbose", "--no-deps", "--no-binary", BINDING, "--wheel-dir", str(folder)]
    advice = prebuilt
    if cmake_args:
        # pip's cache knows nothing of CMAKE_ARGS, and would answer with a wheel that was built without them.
        command.append("--no-cache-dir")
        advice = f"CMAKE_ARGS was `{cmake_args}`: unset it and run `make run BACKEND=source` to do without. {prebuilt}"
    ours = shlex.quote(f"-DCMAKE_PROJECT_llama.cpp_INCLUDE={_WITHOUT_COMMON.as_posix()}")
    variables = {"CMAKE_ARGS": f"{ours} {cmake_args}"}
    steps.run("Compiling llama.cpp", [*command, f"{BINDING}=={version}"], advice, variables)


def _download(backend: str, version: str, folder: Path, steps: Steps) -> None:
    index = os.environ.get("WHEEL_INDEX") or _MAKERS_INDEX
    section = {"rocm": "hip-radeon" if sys.platform == "win32" else "rocm72"}.get(backend, backend)
    page = f"{index.rstrip('/')}/{section}/{BINDING}/"
    # Every back end's wheel has the same name and version, so pip must see this page alone. The variable replaces the
    # links in the user's configuration, to which --find-links would only add.
    command = [*PIP, "download", "--no-index", "--no-deps", "--only-binary", ":all:", "--dest", str(folder)]
    advice = (
        f"Check that {page} can be reached, and has {version} for this system. WHEEL_INDEX names a mirror, "
        "and `make run BACKEND=source` compiles llama.cpp instead, with g++ or clang."
    )
    title = f"Downloading llama.cpp, prebuilt for {backend}"
    steps.run(title, [*command, f"{BINDING}=={version}"], advice, {"PIP_FIND_LINKS": page})
