import stat

from chatapp.errorlog import log_path
from chatapp.errors import ChatappError, explain

SECRET = "my private " + "question"


def failure():
    try:
        try:
            {}[SECRET]
        except KeyError as error:
            raise ValueError(SECRET) from error
    except ValueError as error:
        return error


def test_an_unexpected_error_names_a_private_log_that_has_its_traceback_and_no_text():
    sentence = explain(failure())
    log = log_path().read_text()
    assert sentence == f"Unexpected ValueError: this is a fault in chatapp, and the details are in {log_path()}."
    assert "in failure" in log and log.index("KeyError\n") < log.index("ValueError\n")
    assert SECRET not in log
    assert stat.S_IMODE(log_path().stat().st_mode) == 0o600


def test_the_log_is_bounded_and_keeps_its_newest_entry():
    log_path().parent.mkdir(parents=True)
    log_path().write_bytes(b"old\n" * 100_000)
    explain(failure())
    assert log_path().stat().st_size == 200_000
    assert log_path().read_text().endswith("ValueError\n\n")


def test_an_expected_error_is_not_logged():
    assert explain(ChatappError("No.")) == "No."
    assert not log_path().exists()


def test_a_log_that_cannot_be_written_is_said_so():
    log_path().mkdir(parents=True)
    assert explain(failure()).endswith("its log could not be written (Is a directory).")
