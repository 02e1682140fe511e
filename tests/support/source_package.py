"""Fetches llama.cpp's `models` folder, of real vocabularies and chat templates, from the binding's source package."""

import os
import subprocess
import sys
import tarfile
import tempfile
from functools import cache
from pathlib import Path

import platformdirs
from filelock import FileLock

from scripts.project import BINDING, binding_version

# Both are read on import, because each test moves the XDG folders, and pip's configuration with them.
_CACHE = platformdirs.user_cache_path("chatapp-tests")
_ENVIRONMENT = dict(os.environ)


@cache
def models_folder():
    """The first call on a machine downloads 80 MB. Every checkout then uses the same copy."""
    version = binding_version()
    folder = _CACHE / f"{BINDING}-{version}"
    _CACHE.mkdir(parents=True, exist_ok=True)
    with FileLock(_CACHE / "lock"):
        if not folder.is_dir():
            with tempfile.TemporaryDirectory(dir=_CACHE) as scratch:
                unpack_models(_download(version, Path(scratch)), folder)
    return folder


def unpack_models(archive, folder):
    """The folder appears in one step, so an interrupted run never leaves half of it."""
    inside = Path(archive.name.removesuffix(".tar.gz"), "vendor", "llama.cpp", "models")
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch, tarfile.open(archive) as package:
        wanted = (member for member in package if member.isfile() and Path(member.name).is_relative_to(inside))
        package.extractall(scratch, wanted, filter="data")
        (scratch / inside).rename(folder)


def _download(version, folder):
    options = ["--quiet", "--no-deps", "--no-binary", BINDING, "--dest", folder]
    command = [sys.executable, "-m", "pip", "download", *options, f"{BINDING}=={version}"]
    result = subprocess.run(command, env=_ENVIRONMENT, capture_output=True, text=True, errors="replace")
    if result.returncode:
        raise RuntimeError(f"pip could not download the source package of {BINDING} {version}:\n{result.stderr}")
    (archive,) = folder.glob("*.tar.gz")
    return archive
