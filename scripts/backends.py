"""Chooses which build of llama.cpp to install."""

import os
import platform
import shutil
import sys
from dataclasses import dataclass

from scripts import cuda
from scripts.errors import InstallError

SOURCE = "source"
NAMES = (SOURCE, "cpu", "cuda", "metal", "rocm", "vulkan", *cuda.WHEELS)


@dataclass(frozen=True)
class Build:
    """`backend` is any of NAMES but "cuda", which becomes a version. Only a source build has `cmake_args`."""

    backend: str
    cmake_args: str = ""

    @property
    def needs_gpu(self) -> bool:
        return self.backend not in (SOURCE, "cpu")


def named_build(name: str, cmake_args: str) -> Build:
    """The build that BACKEND=name asks for."""
    if name not in NAMES:
        raise InstallError(f"There is no back end {name!r}. BACKEND is one of: {', '.join(NAMES)}.")
    if name == "metal" and sys.platform != "darwin":
        raise InstallError("Metal exists only on macOS. Try BACKEND=cuda, rocm, vulkan or cpu.")
    if name == SOURCE:
        return Build(SOURCE, cmake_args)
    return Build(cuda.wheel_for_this_machine() if name == "cuda" else name)


def asked_build(name: str | None, cmake_args: str, earlier: Build | None) -> Build | None:
    """What the user asks for now, if anything.

    CMAKE_ARGS alone never replaces a prebuilt wheel, because tools such as conda set it for their own reasons.
    """
    if name:
        return named_build(name, cmake_args)
    if cmake_args and (earlier is None or earlier.backend == SOURCE):
        return Build(SOURCE, cmake_args)
    return None


def default_build() -> Build:
    """Compiling suits the code to this CPU, so a prebuilt wheel is the second choice."""
    if has_compiler():
        return Build(SOURCE)
    return Build("metal" if (sys.platform, platform.machine()) == ("darwin", "arm64") else "cpu")


def has_compiler() -> bool:
    return _found("CC", "cc", "gcc", "clang", "cl") and _found("CXX", "c++", "g++", "clang++", "cl")


def _found(variable: str, *usual: str) -> bool:
    named = os.environ.get(variable, "").split()
    return any(map(shutil.which, named[:1] or usual))
