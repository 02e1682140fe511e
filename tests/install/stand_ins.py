"""Tiny stand-ins for the binding and for chatapp, and the two package indexes on loopback that serve them."""

import shutil
import tarfile
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from tests.install.build_backend import write_binding, write_wheel

BUILD_SYSTEM = '[build-system]\nrequires = []\nbuild-backend = "build_backend"\nbackend-path = ["."]\n'


def write_project(folder, pin="1.0"):
    folder.mkdir(exist_ok=True)
    shutil.copy(Path(__file__).with_name("build_backend.py"), folder)
    project = f'[project]\nname = "chatapp"\nversion = "1"\ndependencies = ["llama-cpp-python=={pin}", "helper"]\n'
    (folder / "pyproject.toml").write_text(BUILD_SYSTEM + project)


def fill_indexes(root):
    """`usual` is like PyPI, with the binding's source. `makers` has its wheels, and bait that must never be taken."""

    def page(*parts):
        root.joinpath(*parts).mkdir(parents=True, exist_ok=True)
        return root.joinpath(*parts)

    write_wheel(page("usual", "helper"), "helper", "1", {"helper.py": "ORIGIN = 'usual'"})
    write_wheel(page("usual", "tool"), "tool", "1", {"tool.py": ""})
    source = page("llama_cpp_python-1.0")
    shutil.copy(Path(__file__).with_name("build_backend.py"), source)
    (source / "pyproject.toml").write_text(BUILD_SYSTEM)
    with tarfile.open(page("usual", "llama-cpp-python") / f"{source.name}.tar.gz", "w:gz") as archive:
        archive.add(source, source.name)

    for backend in ("cpu", "cu124", "vulkan"):
        for version in ("1.0", "2.0"):
            write_binding(page("makers", backend, "llama-cpp-python"), version, f"{backend} {version}")
        for name in ("llama-cpp-python", "helper"):
            write_wheel(page("makers", backend, name), "helper", "99", {"helper.py": "ORIGIN = 'makers'"})
    shutil.copytree(page("usual", "llama-cpp-python"), root / "makers" / "rocm72" / "llama-cpp-python")
    write_binding(page("links"), "1.0", "from the user's own links")


class _Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


@contextmanager
def serving(root):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Quiet, directory=root)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()
