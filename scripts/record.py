"""What .venv holds, saved after each step, so that the next run does only what is missing."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from scripts.backends import Build


@dataclass
class Record:
    # The user's last choice. It stands even if installing it failed, so that no later run falls back to the CPU.
    asked: Build | None = None
    installed: Build | None = None
    binding_version: str = ""
    pyproject_digest: str = ""
    has_dev_tools: bool = False
    loads: bool = False

    def save(self, path: Path) -> None:
        partial = path.with_suffix(".partial")
        partial.write_text(json.dumps(asdict(self), indent=2), "utf-8")
        partial.replace(path)


def read_record(path: Path) -> Record:
    """A record that is missing or unreadable means that everything is installed again."""
    try:
        fields = json.loads(path.read_text("utf-8"))
        builds = {name: Build(**fields[name]) for name in ("asked", "installed") if fields[name]}
        return Record(**fields | builds)
    except FileNotFoundError, ValueError, TypeError, KeyError:
        return Record()
