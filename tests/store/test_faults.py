import importlib
import os
import random
import sqlite3
import tempfile
from contextlib import closing, suppress
from pathlib import Path

import pytest

from chatapp.chat.tree import Draft, Message
from chatapp.store import database, listing, messages
from chatapp.store.chats import Store, StoreError
from tests.store.processes import no_room, start
from tests.store.samples import FIXTURES, contents, every_field, in_fixtures, saved, text_of

posix = pytest.mark.skipif(os.name == "nt", reason="needs POSIX permissions and limits")


def run_together(script, *arguments):
    """Four processes, which start each step that they announce with `print(); input()` at the same moment."""
    processes = [start(script, number, *arguments) for number in range(4)]
    while all(process.stdout.readline() for process in processes):
        for process in processes:
            print(file=process.stdin, flush=True)
    for process in processes:
        process.communicate()
    assert [process.returncode for process in processes] == [0] * 4


def test_four_processes_open_a_new_store_at_once(tmp_path):
    script = """
for attempt in range(10):
    print(); input()
    saved(Store(Path(sys.argv[2], str(attempt), "chats.sqlite")), sys.argv[1])
"""
    run_together(script, tmp_path)
    for attempt in range(10):
        with closing(Store(tmp_path / str(attempt) / "chats.sqlite")) as store:
            assert sorted(store.sent_texts()) == ["0", "1", "2", "3"]


def test_four_processes_write_one_chat_search_and_delete_without_losing_a_message(store):
    script = """
store = Store()
chat = store.load(sys.argv[2])
print(); input()
for step in range(30):
    message = chat.add(Message.of("assistant", f"<{sys.argv[1]}", chat.leaf))
    store.save(chat, [message])
    grow(message, f" {step}>")
    store.save(chat, [message])
    assert store.search(message.content)[0].message_id == message.id
    if step % 10 == 0:
        store.delete(saved(store, "passing").id)
store.scrub()
"""
    chat = saved(store, "root")
    run_together(script, chat.id)
    expected = {"root", *(f"<{number} {step}>" for number in range(4) for step in range(30))}
    assert {message.content for message in store.load(chat.id).messages.values()} == expected
    assert len(store.recent()) == 1


def test_a_killed_process_leaves_its_reply_so_far_and_search_finds_it():
    script = """
store = Store()
chat = saved(store, "question")
message = chat.add(Message.of("assistant", "", chat.leaf, Reply(tokens=[])))
for step in range(10**6):
    grow(message, f" w{step}")
    message.reply.tokens += tokens(f" w{step}".encode())
    store.save(chat, [message])
    print(step)
"""
    with start(script) as process:
        for _ in range(100):
            process.stdout.readline()
        process.kill()
    with closing(Store()) as store:
        question, answer = store.load(store.search("w98 w99")[0].id).branch()
    assert (question.content, answer.reply.finish) == ("question", None)
    assert b"".join(token.piece for token in answer.reply.tokens).decode() == answer.content


def closed_store(folder, statement=""):
    with closing(Store(folder / "chats.sqlite")) as store:
        store.add([every_field()])
    with closing(sqlite3.connect(store.path)) as db:
        db.executescript(statement)
    return store.path


@pytest.mark.parametrize(
    ("statement", "spoil", "cause"),
    [
        ("PRAGMA user_version = 999", bytes, "from a newer chatapp"),
        ("PRAGMA application_id = 0; PRAGMA journal_mode = DELETE", bytes, "another program's database"),
        ("", lambda data: b"<html>" * 1000, "damaged"),
        ("", lambda data: data[: len(data) // 2], "damaged"),
        ("", lambda data: data[:4096] + b"\xee" * (len(data) - 4096), "damaged"),
        ("UPDATE messages SET content = x'ff'", bytes, "damaged"),
        ("UPDATE messages SET content = CAST(x'ff' AS TEXT)", bytes, "damaged"),
        ("UPDATE replies SET setup = '{'", bytes, "damaged"),
        ("UPDATE messages SET parts = '[7]'", bytes, "damaged"),
        ("UPDATE chats SET leaf = 99", bytes, "damaged"),
        ("UPDATE messages SET parent = id", bytes, "damaged"),
    ],
)
def test_a_newer_or_damaged_store_is_reported_and_untouched(tmp_path, statement, spoil, cause):
    path = closed_store(tmp_path, statement)
    path.write_bytes(before := spoil(path.read_bytes()))
    with pytest.raises(StoreError, match=cause), closing(Store(path)) as store:
        store.load("0123")
    assert path.read_bytes() == before
    assert list(tmp_path.iterdir()) == [path]


def test_random_damage_gives_no_other_error_than_a_store_error(tmp_path):
    sound, chance, refused = closed_store(tmp_path).read_bytes(), random.Random(0), 0
    used = [place for place, byte in enumerate(sound) if byte not in (0, 255)]
    for attempt in range(150):
        data = bytearray(sound)
        for place in chance.sample(used, 2):
            data[place] = chance.randrange(256)
        (path := tmp_path / f"{attempt}.sqlite").write_bytes(data)
        refused += 1
        with suppress(StoreError), closing(Store(path)) as store:
            store.search("a")
            saved(store, "more")
            contents(store.load("0123"))
            store.delete("0123")
            refused -= 1
    assert 0 < refused < 150


def test_a_running_program_stops_writing_once_a_newer_one_has_upgraded_the_store(store):
    with closing(sqlite3.connect(store.path)) as db:
        db.execute("PRAGMA user_version = 999")
    with pytest.raises(StoreError, match="newer chatapp"):
        saved(store, "hello")


@pytest.mark.parametrize("fault", [TypeError, KeyError, ValueError, AttributeError, sqlite3.ProgrammingError])
def test_a_fault_of_ours_is_not_called_damage(store, monkeypatch, fault):
    def broken(*arguments, **keywords):
        raise fault

    chat = saved(store, "hello")
    for owner, name, action in (
        (sqlite3, "connect", Store),
        (listing, "_snippet", lambda: store.search("hello")),
        (messages, "_plain", lambda: store.load(chat.id)),
        (messages, "_outline", lambda: saved(store, "more")),
    ):
        with monkeypatch.context() as patch, pytest.raises(fault):
            patch.setattr(owner, name, broken)
            action()
    assert store.exists(saved(store, "still works").id)


def test_a_lock_that_is_never_released_is_reported(monkeypatch):
    monkeypatch.setattr(database, "LOCK_WAIT_SECONDS", 0.01)
    with closing(Store()) as store, closing(sqlite3.connect(store.path)) as holder:
        holder.execute("BEGIN IMMEDIATE")
        with pytest.raises(StoreError, match="keeps it locked"):
            saved(store, "hello")


@posix
@pytest.mark.parametrize("full_from_the_start", [False, True])
def test_on_a_full_disk_a_save_changes_nothing_and_can_be_repeated(tmp_path, full_from_the_start):
    path = closed_store(tmp_path)
    store = None if full_from_the_start else Store(path)
    with no_room():
        store = store or Store(path)
        chat = store.load("0123")
        chat.title = "Changed"
        message = chat.add(Message.of("user", "more", chat.leaf))
        with pytest.raises(StoreError, match="disk is full"):
            store.save(chat, [message])
        assert contents(store.load(chat.id)) == contents(every_field())
        assert "more" in text_of(chat, "md")
    store.save(chat, [message])
    assert contents(store.load(chat.id)) == contents(chat)
    store.close()


@pytest.fixture
def plain_users_folder():
    """A folder whose permissions hold, even when the tests run as root."""
    # The plain user may not read the source, so load what is imported lazily first.
    for module in ("filelock", "shutil", "chatapp.store.version1"):
        importlib.import_module(module)
    user = os.geteuid()
    os.seteuid(user or 65534)
    try:
        with tempfile.TemporaryDirectory(dir="/tmp") as folder:
            yield Path(folder)
    finally:
        os.seteuid(user)


@posix
@pytest.mark.parametrize("file_mode", [0o600, 0o400])
@pytest.mark.parametrize("folder_mode", [0o500, 0o700])
@pytest.mark.parametrize("version", [1, 2])
def test_a_read_only_store_is_read_and_saving_works_once_it_is_writable(
    plain_users_folder, file_mode, folder_mode, version
):
    (path := plain_users_folder / "chats.sqlite").write_bytes(FIXTURES[version])
    path.chmod(file_mode)
    path.parent.chmod(folder_mode)
    with closing(Store(path)) as store:
        chat = store.load(store.search("paris")[0].id)
        assert contents(chat) == contents(in_fixtures())
        assert store.claim_draft(chat) == every_field().draft
        if (file_mode, folder_mode) != (0o600, 0o700):
            with pytest.raises(StoreError, match="read-only"):
                store.save(chat, draft=Draft("typed"))
        for each in (*path.parent.iterdir(), path.parent):
            each.chmod(0o700)
        store.claim_draft(chat)
        store.save(chat, draft=Draft("typed"))
        assert store.load(chat.id).draft == Draft("typed")


@posix
def test_a_store_that_cannot_be_created_is_empty_and_saving_says_why(plain_users_folder):
    plain_users_folder.chmod(0o500)
    with closing(Store(plain_users_folder / "data" / "chats.sqlite")) as store:
        assert store.recent() == store.search("a") == store.sent_texts() == []
        with pytest.raises(StoreError, match="Permission denied"):
            saved(store, "hello")
