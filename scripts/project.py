"""The checkout, and the version of llama.cpp's binding that it asks for."""

import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BINDING = "llama-cpp-python"


def binding_version(root: Path = ROOT) -> str:
    """The version that pyproject.toml pins, which is written nowhere else."""
    dependencies: list[str] = tomllib.loads((root / "pyproject.toml").read_text("utf-8"))["project"]["dependencies"]
    (pin,) = (each for each in dependencies if each.startswith(f"{BINDING}=="))
    return pin.removeprefix(f"{BINDING}==")
