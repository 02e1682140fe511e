"""The checkout, its virtual environment, and the version of llama.cpp's binding that it asks for."""

import os
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PYPROJECT = ROOT / "pyproject.toml"
VENV = ROOT / ".venv"
PYTHON = str(VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python"))
PIP = (PYTHON, "-m", "pip", "--disable-pip-version-check", "--no-input")
BINDING = "llama-cpp-python"


def binding_version() -> str:
    """The version that pyproject.toml pins, which is written nowhere else."""
    dependencies: list[str] = tomllib.loads(PYPROJECT.read_text("utf-8"))["project"]["dependencies"]
    (pin,) = (each for each in dependencies if each.startswith(f"{BINDING}=="))
    return pin.removeprefix(f"{BINDING}==")
