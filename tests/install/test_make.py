"""`make run` with the real pip, against indexes on loopback."""

import re
import subprocess

from tests.install.stand_ins import write_project

SOURCE = "source set(LLAMA_BUILD_COMMON OFF)"
NVIDIA_SMI = """
if [ $# = 0 ]; then echo "| NVIDIA-SMI 550.54.15   Driver Version: 550.54.15   CUDA Version: 12.4   |"
else echo 8.9; fi
"""


def test_a_clone_with_an_old_venv_compiles_once_and_shows_progress(bare_clone):
    bare_clone.add_compilers()
    old = bare_clone.root / ".venv" / "bin" / "python"
    old.parent.mkdir(parents=True)
    old.write_text("#!/bin/sh\nexit 1\n")
    old.chmod(0o755)
    build, said = bare_clone.run()
    assert build == SOURCE
    assert "Replacing .venv" in said
    assert re.findall(r"Compiling llama.cpp (\d+)%", said) == [str(percent) for percent in range(10, 101, 10)]
    assert bare_clone.run() == (SOURCE, "")


def test_the_users_cmake_args_are_built_despite_pips_cache_and_then_kept(clone):
    clone.add_compilers()
    clone.run()
    assert clone.run(CMAKE_ARGS="-DA=1 '-DB=x y'")[0] == f"{SOURCE} -DA=1 -DB=x y"
    assert clone.run() == (f"{SOURCE} -DA=1 -DB=x y", "")
    assert clone.run("BACKEND=source")[0] == SOURCE


def test_a_failed_build_shows_its_cause_and_its_log(clone):
    clone.add_compilers()
    said = clone.refusal("run", CMAKE_ARGS="-DBROKEN=on")
    assert "Compiling llama.cpp failed:\n  50.cpp:1:10: fatal error: cuda.h" in said
    log = clone.root / ".venv" / "install.log"
    assert str(log) in said and "[49/100]" in log.read_text()


def test_with_no_compiler_the_cpu_wheel_is_installed_and_the_test_tools_only_when_asked(clone):
    build, said = clone.run()
    assert build == "cpu 1.0" and "no C and C++ compiler" in said
    import_tool = [clone.root / ".venv" / "bin" / "python", "-c", "import tool"]
    assert subprocess.run(import_tool, capture_output=True).returncode == 1
    assert "llama.cpp" not in clone.make("install-dev").stderr
    assert subprocess.run(import_tool).returncode == 0


def test_a_back_end_is_kept_until_another_is_named(clone):
    clone.add_compilers()
    clone.add_program("nvidia-smi", NVIDIA_SMI)
    assert clone.run("BACKEND=vulkan")[0] == "vulkan 1.0"
    assert clone.run("BACKEND=cuda")[0] == "cu124 1.0"
    assert clone.run() == clone.run("BACKEND=cu124") == clone.run(CMAKE_ARGS="-DCONDA=1") == ("cu124 1.0", "")
    write_project(clone.root, pin="2.0")
    assert clone.run()[0] == "cu124 2.0"


def test_a_missing_gpu_wheel_is_replaced_by_nothing_else(clone):
    """The page for ROCm has only a source package, and the user's links have a wheel of the right version."""
    clone.add_compilers()
    clone.run("BACKEND=cpu")
    for arguments in (["BACKEND=rocm"], []):
        said = clone.refusal("run", *arguments, PIP_FIND_LINKS=str(clone.links))
        assert "prebuilt for rocm failed" in said and "/makers/rocm72/llama-cpp-python/" in said
    assert clone.run("BACKEND=cpu") == ("cpu 1.0", "")


def test_a_gpu_wheel_that_finds_no_gpu_does_not_start_on_the_cpu(clone):
    assert "finds no GPU" in clone.refusal("run", "BACKEND=vulkan", NO_GPU="1")
    assert "finds no GPU" in clone.refusal("run", NO_GPU="1")
    assert clone.run() == ("vulkan 1.0", "Loading llama.cpp\n")


def test_what_is_missing_or_wrong_is_named(clone):
    clone.add_program("python3.12", "exit 1")
    assert "needs Python 3.15" in clone.refusal("run", "PYTHON=python3.12")
    assert "install tmux" in clone.refusal("test")
    assert "one of: source, cpu, cuda" in clone.refusal("run", "BACKEND=gpu")
    assert "NVIDIA's driver" in clone.refusal("run", "BACKEND=cuda")
    assert "needs a C and a C++ compiler" in clone.refusal("run", CMAKE_ARGS="-DGGML_CUDA=on")
