import io

import pytest

from scripts.backends import Build
from scripts.cuda import best_wheel
from scripts.errors import InstallError
from scripts.progress import Progress
from scripts.record import Record, read_record
from scripts.steps import cause_in


@pytest.mark.parametrize(
    ("driver", "gpus", "runtimes", "wheel"),
    [
        ((12, 4), [(8, 9)], [], "cu124"),
        ((12, 9), [(8, 9)], [], "cu125"),
        ((12, 0), [(8, 6)], [], "cu118"),
        ((13, 1), [(9, 0)], [], "cu130"),
        ((14, 0), [], [], "cu132"),
        ((13, 2), [(8, 9), (6, 1)], [13], "cu125"),
        ((13, 2), [(8, 9)], [12], "cu125"),
        ((13, 2), [(8, 9)], [12, 13], "cu132"),
        ((13, 2), [(9, 0)], [11], "cu132"),
    ],
)
def test_the_cuda_wheel_suits_the_driver_the_gpus_and_the_runtime(driver, gpus, runtimes, wheel):
    assert best_wheel(driver, gpus, runtimes) == wheel


@pytest.mark.parametrize(("driver", "gpu"), [((11, 4), (7, 5)), ((12, 4), (5, 2)), ((12, 0), (9, 0))])
def test_no_cuda_wheel_suits(driver, gpu):
    with pytest.raises(InstallError, match="BACKEND=vulkan"):
        best_wheel(driver, [gpu], [])


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_a_terminal_gets_one_line_that_fits_and_never_goes_back(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "21")
    terminal = Terminal()
    progress = Progress("Compiling llama.cpp", terminal)
    for line in ("  [ 42%] Building CXX object", "  [  7%] Built target ggml", "  -- [9/10] is not Ninja's"):
        progress.read(line)
        progress.tick()
    progress.close()
    drawn = terminal.getvalue()
    assert drawn.count("\n") == 1 and drawn.rpartition("\r")[2].startswith("Compiling 42% (0:")


@pytest.mark.parametrize(
    "cause",
    [
        "c++: fatal error: Killed signal terminated program cc1plus",
        "CMake Error at ggml/src/ggml-cuda/CMakeLists.txt:190 (message):",
        "OSError: libcudart.so.12: cannot open shared object file",
        "WARNING: Retrying after connection broken by 'NewConnectionError('refused')'",
    ],
)
def test_the_cause_is_the_first_error(cause):
    output = f"[1/2] c++ -Werror=return-type -c error.cpp\n{cause}\n" + "ERROR: Failed building wheel\n" * 20
    assert cause_in(output).startswith(f"  {cause}\n")


def test_a_network_error_is_shown_once():
    retries = [f"WARNING: Retrying (Retry(total={left})) after NewConnectionError('refused')" for left in (2, 1, 0)]
    assert cause_in("\n".join(retries)).strip() == retries[-1]


def test_with_no_error_the_cause_is_the_last_lines():
    assert cause_in("\n".join("abcdefgh")).split() == list("cdefgh")


@pytest.mark.parametrize("damage", ["", "[]", '{"asked": 1}', '{"asked": null, "installed": null, "new": 1}'])
def test_a_damaged_record_is_an_empty_one(tmp_path, damage):
    path = tmp_path / "installed.json"
    record = Record(asked=Build("source", "-DA=1"), installed=Build("cpu"), loads=True)
    record.save(path)
    assert read_record(path) == record
    path.write_text(damage)
    assert read_record(path) == Record()
