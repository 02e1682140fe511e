"""Chooses among the CUDA wheels that the binding's README lists."""

import ctypes
import re
import subprocess
from collections.abc import Collection

from scripts.errors import InstallError

type Version = tuple[int, int]

# Each wheel's CUDA version, oldest first.
WHEELS = {
    "cu118": (11, 8),
    "cu121": (12, 1),
    "cu122": (12, 2),
    "cu123": (12, 3),
    "cu124": (12, 4),
    "cu125": (12, 5),
    "cu130": (13, 0),
    "cu132": (13, 2),
}
# The lowest and the highest compute capability that the wheels of each major version run on.
_CAPABILITIES = {11: ((6, 0), (8, 9)), 12: ((6, 0), (99, 9)), 13: ((7, 5), (99, 9))}
_ADVICE = f"Name a wheel with BACKEND={'|'.join(WHEELS)}, or try BACKEND=vulkan."


def wheel_for_this_machine() -> str:
    driver = re.search(r"CUDA[\w ]* Version *: *(\d+)\.(\d+)", _nvidia_smi())
    if not driver:
        raise InstallError(f"nvidia-smi reports no CUDA version: is NVIDIA's driver installed? {_ADVICE}")
    listed = re.findall(r"(?m)^(\d+)\.(\d+)$", _nvidia_smi("--query-gpu=compute_cap", "--format=csv,noheader"))
    gpus = [(int(major), int(minor)) for major, minor in listed]
    return best_wheel((int(driver[1]), int(driver[2])), gpus, set(filter(_has_runtime, _CAPABILITIES)))


def best_wheel(driver: Version, gpus: Collection[Version], runtimes: Collection[int]) -> str:
    """The newest wheel that the driver and every GPU's compute capability allow.

    The wheels leave out CUDA's runtime libraries, so one whose major version is among `runtimes` is preferred.
    """
    usable = [name for name, version in WHEELS.items() if version <= driver and _runs_on(version[0], gpus)]
    if not usable:
        raise InstallError(f"No wheel suits this GPU and its driver, for CUDA {driver[0]}.{driver[1]}. {_ADVICE}")
    return max(usable, key=lambda name: (WHEELS[name][0] in runtimes, WHEELS[name]))


def _runs_on(major: int, gpus: Collection[Version]) -> bool:
    lowest, highest = _CAPABILITIES[major]
    return all(lowest <= gpu <= highest for gpu in gpus)


def _has_runtime(major: int) -> bool:
    for name in (f"libcublas.so.{major}", f"cublas64_{major}.dll"):
        try:
            ctypes.CDLL(name, winmode=0)
        except OSError:
            continue
        return True
    return False


def _nvidia_smi(*options: str) -> str:
    try:
        command = ["nvidia-smi", *options]
        return subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=60).stdout
    except OSError, subprocess.TimeoutExpired:
        return ""
