import os
import random
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import pytest

from chatapp.chat.tree import Message
from chatapp.exchange.export import export_chat
from chatapp.store import database, schema
from chatapp.store.chats import Store, StoreError
from tests.store.samples import contents, every_field, saved
from tests.support.places import ROOT

posix = pytest.mark.skipif(os.name == "nt", reason="needs POSIX permissions and limits")
PREAMBLE = """
import sys
from pathlib import Path
from chatapp.chat.reply import Reply
from chatapp.chat.tree import Chat, Message
from chatapp.store.chats import Store
from tests.store.samples import saved, tokens
"""


def start(script, *arguments):
    command = [sys.executable, "-uc", PREAMBLE + script, *map(str, arguments)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, cwd=ROOT)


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
    message = chat.add(Message("assistant", f"<{sys.argv[1]}", chat.leaf))
    store.save(chat, [message])
    message.content += f" {step}>"
    store.save(chat, [message])
    assert store.search(message.content)[0].message_id == message.id
    if step % 10 == 0:
        store.delete(saved(store, "passing").id)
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
message = chat.add(Message("assistant", "", chat.leaf, Reply(tokens=[])))
for step in range(10**6):
    message.content += f" w{step}"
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
        ("UPDATE cells SET data = x'ff'", bytes, "damaged"),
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


def test_a_migration_runs_once_and_the_older_program_then_stops_writing(tmp_path, monkeypatch):
    with closing(Store(closed_store(tmp_path))) as older:
        with monkeypatch.context() as newer:
            newer.setattr(database, "MIGRATIONS", [*schema.MIGRATIONS, ["CREATE TABLE later (x)"]])
            for _ in range(2):
                with closing(Store(older.path)) as store:
                    assert contents(store.load("0123")) == contents(every_field())
        with pytest.raises(StoreError, match="newer chatapp"):
            saved(older, "hello")


def test_a_lock_that_is_never_released_is_reported(monkeypatch):
    monkeypatch.setattr(database, "LOCK_WAIT_SECONDS", 0.01)
    with closing(Store()) as store, closing(sqlite3.connect(store.path)) as holder:
        holder.execute("BEGIN IMMEDIATE")
        with pytest.raises(StoreError, match="keeps it locked"):
            saved(store, "hello")


@contextmanager
def no_room():
    """The kernel refuses to write past the first byte of any file."""
    import resource

    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@posix
@pytest.mark.parametrize("full_from_the_start", [False, True])
def test_on_a_full_disk_a_save_changes_nothing_and_can_be_repeated(tmp_path, full_from_the_start):
    path = closed_store(tmp_path)
    store = None if full_from_the_start else Store(path)
    with no_room():
        store = store or Store(path)
        chat = store.load("0123")
        chat.title = "Changed"
        message = chat.add(Message("user", "more", chat.leaf))
        with pytest.raises(StoreError, match="disk is full"):
            store.save(chat, [message])
        assert contents(store.load(chat.id)) == contents(every_field())
        assert "more" in export_chat(chat, "md")
    store.save(chat, [message])
    assert contents(store.load(chat.id)) == contents(chat)
    store.close()


@pytest.fixture
def plain_users_folder():
    """A folder whose permissions hold, even when the tests run as root."""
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
def test_a_read_only_store_is_read_and_saving_works_once_it_is_writable(plain_users_folder, file_mode, folder_mode):
    path = closed_store(plain_users_folder)
    path.chmod(file_mode)
    path.parent.chmod(folder_mode)
    with closing(Store(path)) as store:
        chat = store.load(store.search("paris")[0].id)
        assert contents(chat) == contents(every_field())
        chat.draft = "typed"
        if (file_mode, folder_mode) != (0o600, 0o700):
            with pytest.raises(StoreError, match="read-only"):
                store.save(chat)
        for each in (*path.parent.iterdir(), path.parent):
            each.chmod(0o700)
        store.save(chat)
        assert store.load(chat.id).draft == "typed"


@posix
def test_a_store_that_cannot_be_created_is_empty_and_saving_says_why(plain_users_folder):
    plain_users_folder.chmod(0o500)
    with closing(Store(plain_users_folder / "data" / "chats.sqlite")) as store:
        assert store.recent() == store.search("a") == store.sent_texts() == []
        with pytest.raises(StoreError, match="Permission denied"):
            saved(store, "hello")
