import pytest

from chatapp.chat.tree import Draft
from chatapp.session.commands import as_message, split_command
from chatapp.session.draft import LiveDraft

FILE = "a.txt:\n```txt\na\n```\n\n"


def test_a_recalled_line_is_saved_only_while_it_is_shown_and_changed_and_never_in_place_of_the_draft():
    draft = LiveDraft(Draft("mine"))
    draft.recall("old")
    assert (draft.text, draft.to_save().text) == ("old", "mine")
    draft.type("older")
    assert draft.to_save().text == "mine\n\nolder"
    draft.recall("oldest")
    assert draft.to_save().text == "mine"
    draft.recall("old")
    assert draft.text == "older"
    draft.clear()
    assert (draft.text, draft.to_save().text) == ("mine", "mine")


def test_a_refused_message_goes_before_the_draft_even_while_a_line_is_recalled():
    draft = LiveDraft(Draft("mine"))
    draft.recall("old")
    draft.take_back(("refused", "Well"))
    assert draft.to_save() == Draft(draft.text, draft.reply_start) == Draft("refused\n\nmine", "Well")


@pytest.mark.parametrize(
    ("kept", "command"),
    [
        ("", "/nonsense"),
        ("", "/system two\nlines"),
        (FILE, "/read b.txt"),
        (FILE, "/SET seed 1"),
        (FILE + "Compare with\n", "/read b.txt"),
        (FILE + "/usr/bin/env fails", ""),
        (FILE + "/tmp", ""),
        ("The commands are:\n/help", ""),
        ("/usr/bin/env", ""),
    ],
)
def test_which_part_of_a_draft_is_a_command(kept, command):
    assert split_command(kept + command) == (kept, command)
    escaped = f"{kept}/{command}" if command else kept
    assert (split_command(escaped)[1], as_message(escaped)) == ("", kept + command)
