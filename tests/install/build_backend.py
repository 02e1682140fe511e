"""The build back end of the stand-ins. It is copied into each of them, so that pip can build them with no download."""

import os
import shlex
import tomllib
from pathlib import Path
from zipfile import ZipFile

BINDING = """
import os
def llama_backend_init(): pass
def llama_supports_gpu_offload(): return "NO_GPU" not in os.environ
"""
APP = """
import helper, llama_cpp
def main(): print(llama_cpp.BUILD, helper.ORIGIN, sep="\\n")
"""


def write_wheel(folder, name, version, files, metadata=(), entry_points=""):
    info = f"{name}-{version}.dist-info"
    files = files | {
        f"{info}/METADATA": "\n".join(["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}", *metadata]),
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": entry_points,
    }
    files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*files, f"{info}/RECORD"])
    path = Path(folder, f"{name}-{version}-py3-none-any.whl")
    with ZipFile(path, "w") as wheel:
        for inside, text in files.items():
            wheel.writestr(inside, text)
    return path.name


def write_binding(folder, version, build):
    return write_wheel(folder, "llama_cpp_python", version, {"llama_cpp.py": f"BUILD = {build!r}{BINDING}"})


def prepare_metadata_for_build_wheel(folder, config_settings=None):
    info = Path(folder, "llama_cpp_python-1.0.dist-info")
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: llama_cpp_python\nVersion: 1.0\n")
    return info.name


def build_wheel(folder, config_settings=None, metadata_directory=None):
    """The binding. It splits CMAKE_ARGS as scikit-build-core does, and prints what Ninja would."""
    include, *others = shlex.split(os.environ["CMAKE_ARGS"])
    included = Path(include.removeprefix("-DCMAKE_PROJECT_llama.cpp_INCLUDE=")).read_text().splitlines()[-1]
    for step in range(1, 101):
        print(f"[{step}/100] c++ -Werror=return-type -c {step}.cpp")
        if step == 50 and "-DBROKEN=on" in others:
            raise SystemExit("50.cpp:1:10: fatal error: cuda.h: No such file or directory")
    return write_binding(folder, "1.0", " ".join(["source", included, *others]))


def build_editable(folder, config_settings=None, metadata_directory=None):
    """chatapp. Its command prints which binding it has, and where its other dependency came from."""
    dependencies = tomllib.loads(Path("pyproject.toml").read_text())["project"]["dependencies"]
    metadata = ["Provides-Extra: dev", *(f"Requires-Dist: {each}" for each in [*dependencies, "tool; extra == 'dev'"])]
    return write_wheel(folder, "chatapp", "1", {"app.py": APP}, metadata, "[console_scripts]\nchatapp = app:main\n")
