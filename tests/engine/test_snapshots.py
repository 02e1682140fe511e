import os
import shutil
import stat
import sys

import pytest

from chatapp.engine.local.snapshots import forget_chat
from chatapp.folders import cache_folder
from tests.engine.driving import assert_same_reply, local, read_ahead, run
from tests.engine.random_models import random_model

TEXT = "A chat that is long enough to be worth keeping. " * 10


@pytest.fixture
def path(random_models):
    return random_models["llama"]


def files():
    return sorted((cache_folder() / "kv").glob("*/*"))


def saved(path, text=TEXT, chat="chat", **options):
    backend = local(path)
    outcome = run(backend, text, chat=chat, max_tokens=5, **options)
    backend.save_snapshot(leaving=True)
    return outcome


def reopened(path, text=TEXT, chat="chat", **spec):
    return run(local(path, **spec), text, chat=chat, max_tokens=5)


def test_a_restart_reuses_the_chats_own_snapshot_alone(path):
    first = saved(path)
    again = reopened(path)
    assert again.usage.cached == first.usage.prompt - 1
    assert_same_reply(again, first)
    assert [reopened(path, chat=chat).usage.cached for chat in (None, "other")] == [0, 0]


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:7],
        lambda data: data[: len(data) // 2],
        lambda data: data[:-1],
        lambda data: data + b"\0",
        lambda data: data[:9000] + bytes(64) + data[9064:],
        lambda data: data[:5000] + data[6000:],
        lambda data: data[:-12] + b"\xff" * 4 + data[-8:],
        lambda data: b"<html>" * 1000,
    ],
)
def test_a_damaged_snapshot_is_ignored_and_then_replaced(path, damage):
    first = saved(path)
    (file,) = files()
    file.write_bytes(damage(file.read_bytes()))
    again = saved(path)
    assert again.usage.cached == 0
    assert_same_reply(again, first)
    assert reopened(path).usage.cached > 0


def test_a_snapshot_of_other_weights_is_ignored_whatever_its_name(tmp_path):
    path = random_model(tmp_path / "model.gguf", "llama", seed=1)
    saved(path)
    (stale,) = files()
    before = path.stat()
    random_model(path, "llama", seed=2)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert saved(path).usage.cached == 0
    (own,) = set(files()) - {stale}
    shutil.copy(stale, own)
    assert reopened(path).usage.cached == 0


def test_a_snapshot_longer_than_the_context_is_ignored(path):
    saved(path)
    assert_same_reply(reopened(path, TEXT[:100], context=256), reopened(path, TEXT[:100], chat=None))


def test_each_branch_keeps_its_snapshot_and_a_longer_one_replaces_a_shorter(path):
    for text in (TEXT[:200], TEXT, TEXT.upper()):
        saved(path, text)
    assert len(files()) == 2
    assert all(reopened(path, text).usage.cached > len(TEXT) for text in (TEXT, TEXT.upper()))


def test_the_budget_holds_and_the_least_recently_used_go_first(path):
    for age, chat in enumerate("abcdefgh"):
        before = files()
        saved(path, chat=chat, cache_mb=1)
        (new,) = set(files()) - set(before)
        os.utime(new, (age, age))
        assert reopened(path, chat="a").usage.cached > 0
        assert sum(file.stat().st_size for file in files()) <= 1_000_000
    assert [reopened(path, chat=chat).usage.cached > 0 for chat in "bh"] == [False, True]


def test_nothing_is_written_for_an_unsaved_chat_or_with_no_budget(path):
    saved(path, chat=None)
    saved(path, cache_mb=0)
    assert not cache_folder().exists()


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such modes")
def test_files_and_folders_are_private(path):
    saved(path)
    forget_chat("other")
    for entry in (cache_folder(), *cache_folder().rglob("*")):
        assert stat.S_IMODE(entry.stat().st_mode) == (0o700 if entry.is_dir() else 0o600)


def test_a_cache_folder_that_cannot_be_made_is_no_error(path):
    cache_folder().parent.mkdir()
    cache_folder().write_text("A file is in the way.")
    assert saved(path).finish == reopened(path).finish == "length"
    forget_chat("chat")


def test_a_failed_write_leaves_nothing(path):
    backend = local(path)
    run(backend, TEXT, chat="chat", max_tokens=1)
    backend.cache.context.save = lambda partial: partial.write_bytes(b"half") and False
    backend.save_snapshot(leaving=True)
    assert files() == []


@pytest.mark.parametrize("moment", ["by this program", "by another", "during the write"])
def test_a_deleted_chat_is_never_saved_again(path, moment):
    saved(path)
    backend = local(path)
    run(backend, TEXT * 2, chat="chat", max_tokens=1)
    if moment == "during the write":
        size = backend.cache.context.state_bytes()
        backend.cache.context.state_bytes = lambda: forget_chat("chat") or size
    else:
        (backend.forget if moment == "by this program" else forget_chat)("chat")
    backend.save_snapshot(leaving=True)
    read_ahead(backend, TEXT * 3, chat="chat")
    backend.save_snapshot(leaving=True)
    assert files() == []


def test_one_chats_text_is_never_saved_under_another(path):
    backend = local(path)
    run(backend, TEXT, chat="secret", max_tokens=1)
    read_ahead(backend, "Hi", chat="other", read_ahead=False)
    backend.save_snapshot(leaving=True)
    forget_chat("secret")
    assert files() == []
