"""Times the store on 10,000 chats with 200,000 messages, whose replies have 200 tokens with their top 10.

    python -m benchmarks.store [--store FILE] [--chats N] [--export]

The text is a Markov chain over the prose and code of Python's standard library, with some Chinese. Building takes
minutes and about 2 GB; `--store` keeps the file for the next run. A store of format 1 given there is upgraded first,
and that is timed. `--export` instead measures one chat of 300,000 tokens through `chats export` and `chats import`.
"""

import os
import random
import re
import sqlite3
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from pathlib import Path
from pydoc_data.topics import topics

from benchmarks.arguments import parser_for
from chatapp.chat.parts import Text
from chatapp.chat.reply import GivenPrompt, Healing, Reply, Seconds, Token, Usage
from chatapp.chat.tree import Chat, Draft, Message
from chatapp.exchange.files import KINDS
from chatapp.store.chats import Store
from chatapp.store.packing import FRAME_TOKENS, PackedTokens, pack

REPLY_TOKENS = 200
LONG_CHAT = "10ca00002000"
CHINESE = "我们 模型 问题 回答 中国 语言 学习 时间 可以 因为 所以 数据 程序 今天 天气 朋友".split()  # noqa: SIM905
QUERIES = {
    "everywhere": ["e", "th", "the", "Return the", "模型"],
    "rare": ["c++", "北京", "xylophon", "ZÜRICH"],
    "no hit, short": ["¤", "qj", "鲸鱼", "jqz", "tehn", "thean"],
    "no hit, long": ["pineapple", "how do I sort a pineapple"],
    "common words": ["how do I sort a list", "the of the", "it is in the a", "return self the"],
}
# Runs the command line, and then reports its own peak memory. Linux only.
_MEASURED = """
import atexit, re, sys, time
from chatapp.cli.main import main
peak = lambda: int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) // 1000
atexit.register(lambda: print(f"{time.process_time():.1f} s of CPU, {peak()} MB of memory", file=sys.stderr))
main()
"""


class Writer:
    """Makes varied text, and tokens with alternatives as a model gives them."""

    def __init__(self) -> None:
        self.random = random.Random(0)
        code = [path.read_text("utf-8") for path in sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))[::4]]
        text = "\n".join([*topics.values(), *topics.values(), *code])
        self.pieces = [piece.encode() for piece in re.findall(r" ?[A-Za-z]{1,8}|\d| ?[^\s\w]{1,2}|\s{1,16}|.", text)]
        self.ids = {piece: i for i, piece in enumerate(dict.fromkeys(self.pieces))}
        self.places_after = defaultdict(list)
        for place, piece in enumerate(self.pieces[:-1]):
            self.places_after[piece].append(place + 1)

    def walk(self, count: int) -> list[bytes]:
        pieces = [self.random.choice(self.pieces)]
        while len(pieces) < count:
            place = self.random.choice(self.places_after[pieces[-1]] or [0])
            pieces += self.pieces[place : place + 4]
        return pieces[:count]

    def tokens(self, count: int) -> list[Token]:
        tokens, previous = [], b" the"
        for piece in self.walk(count):
            likely = [self.pieces[place] for place in self.random.choices(self.places_after[previous] or [0], k=10)]
            others = list(dict.fromkeys([piece, *likely, *self.random.choices(self.pieces, k=40)]))[:10]
            logprobs = sorted((-self.random.expovariate(0.2) for _ in others), reverse=True)
            top = tuple(Token(self.ids[other], other, p) for other, p in zip(others, logprobs, strict=True))
            tokens.append(top[0]._replace(top=top))
            previous = piece
        return tokens

    def question(self) -> str:
        text = b"".join(self.walk(self.random.randint(8, 80))).decode()
        if self.random.random() < 0.03:
            text += "".join(self.random.choices(CHINESE, k=20))
        if self.random.random() < 0.0005:
            text += self.random.choice([" in C++", "北京", " xylophone", " Zürich"])
        return text


def build(store: Store, chats: int, long_chat_messages: int = 2000) -> None:
    writer = Writer()

    # Replies are put together from a pool of packed frames, since making 200 million tokens would take an hour.
    def pool(size: int) -> list[tuple[str, tuple[int, bytes]]]:
        runs = (writer.tokens(size) for _ in range(4000))
        return [(b"".join(token.piece for token in run).decode(), (size, pack(run))) for run in runs]

    whole, tails = pool(FRAME_TOKENS), pool(REPLY_TOKENS % FRAME_TOKENS)

    def make(messages: int) -> Chat:
        chat, shared, previous = Chat(model="SmolLM2-360M-Instruct"), 0, ""
        for _ in range(messages // 2):
            question = chat.add(Message.of("user", writer.question(), chat.leaf)).content
            parts = [*writer.random.choices(whole, k=REPLY_TOKENS // FRAME_TOKENS), writer.random.choice(tails)]
            prompt = f"{previous}<|im_end|>\n<|im_start|>user\n{question}<|im_end|>\n<|im_start|>assistant\n"
            controls = tuple((shared + at.start(), shared + at.end()) for at in re.finditer(r"<\|im_\w+\|>", prompt))
            reply = Reply(chat.model, "0123456789abcdef", {"temperature": 0.8}, writer.random.getrandbits(32))
            reply.tokens = PackedTokens([frame for _, frame in parts])
            reply.healing = Healing("weighted", reason="The reply has no start, so there is nothing to heal.")
            reply.prompt, reply.usage = GivenPrompt(prompt, controls, shared, shared), Usage(500, 400, REPLY_TOKENS)
            reply.seconds, reply.finish = Seconds(0.1, 2.7), "length"
            previous, shared = "".join(text for text, _ in parts), shared + len(prompt)
            chat.add(Message.of("assistant", previous, chat.leaf, reply))
            chat.title = chat.title or question[:50]
        return chat

    for done in range(0, chats, 50):
        store.add([make(20) for _ in range(min(50, chats - done))])
    long_chat = make(long_chat_messages)
    long_chat.id = LONG_CHAT
    store.add([long_chat])


def timed(action, repeats: int = 5) -> str:
    walls, cpus = [], []
    for _ in range(repeats):
        wall, cpu = time.perf_counter(), time.process_time()
        action()
        walls.append(time.perf_counter() - wall)
        cpus.append(time.process_time() - cpu)
    return f"{statistics.median(walls) * 1000:7.1f} ms ({statistics.median(cpus) * 1000:.1f} ms of CPU)"


def time_reading(store: Store) -> None:
    print(f"{'list':50}{timed(store.recent)}")
    for kind, queries in QUERIES.items():
        for query in queries:
            took = timed(lambda query=query: store.search(query))
            print(f"{f'search {query!r}, {kind}':50}{took}, {len(store.search(query))} chats")
    print(f"{'load 2,000 messages':50}{timed(lambda: store.load(LONG_CHAT))}")


def time_writing(store: Store) -> None:
    """Streams a new reply and a long one in turns, as a model at 80 tokens a second would: 40 tokens to a save."""
    coming, chat = Writer().tokens(20_000), Chat("Streaming")
    replies = [chat.add(Message("assistant", (), None, Reply(tokens=[]))) for _ in range(2)]

    def save(message: Message, count: int) -> tuple[float, float]:
        more = coming[len(message.reply.tokens) :][:count]
        message.reply.tokens += more
        message.parts = (Text(message.content + b"".join(token.piece for token in more).decode()),)
        wall, cpu = time.perf_counter(), time.process_time()
        store.save(chat, [message])
        return (time.process_time() - cpu) * 1000, (time.perf_counter() - wall) * 1000

    save(message := replies[1], 64 * 280)
    costs = [save(each, 40) for _ in range(48) for each in replies]
    early, late = (statistics.median(cpu for cpu, _ in costs[turn::2]) for turn in range(2))
    print(f"save 40 tokens: {early:.2f} ms of CPU early, {late:.2f} ms near 20,000, ratio {late / early:.2f}")
    print(f"the slowest save, which may wait for the disk: {max(wall for _, wall in costs):.1f} ms")
    message.reply.finish = "end"
    print(f"{'finish that reply':50}{timed(lambda: store.save(chat, [message]), 1)}")
    print(f"{'delete that chat':50}{timed(lambda: store.delete(chat.id), 1)}")


def time_scrubbing(store: Store) -> None:
    """Scrubs undisturbed, and then again while drafts are saved: at once, and after ever longer pauses."""
    began = time.perf_counter()
    store.scrub()
    alone = time.perf_counter() - began
    print(f"scrub {store.path.stat().st_size / 1e6:,.0f} MB: {alone:.1f} s")
    store.add([passing := Chat("Passing")])
    store.delete(passing.id)
    chat, costs = Chat(), []
    with ThreadPoolExecutor() as pool:
        scrub = pool.submit(store.scrub)
        while not wait([scrub], 0.1 + len(costs) * (1 + alone) / 8).done:
            began = time.perf_counter()
            store.save(chat, draft=Draft(f"draft {len(costs)}"))
            costs.append((time.perf_counter() - began) * 1000)
        scrub.result()
    store.save(chat, draft=Draft())
    print(f"saves during a scrub, in ms: {' '.join(f'{cost:.0f}' for cost in costs)}")


def time_exchange(folder: Path) -> None:
    def run(name: str, output: Path, *arguments: str) -> None:
        began, environment = (
            time.perf_counter(),
            os.environ | {"XDG_DATA_HOME": str(folder), "XDG_CACHE_HOME": str(folder)},
        )
        with output.open("wb") as file:
            command = [sys.executable, "-c", _MEASURED, "chats", *arguments]
            peak = subprocess.run(command, stdout=file, stderr=subprocess.PIPE, env=environment, check=True).stderr
        took, size = time.perf_counter() - began, output.stat().st_size / 1e6
        print(f"{name:12}{took:5.1f} s, {peak.decode().strip()}, {size:.0f} MB written")

    with closing(Store(folder / "chatapp" / "chats.sqlite")) as store:
        build(store, 0, 3000)
    print(f"the store has {store.path.stat().st_size / 1e6:.1f} MB")
    for kind in KINDS:
        run(f"export {kind}", folder / kind, "export", LONG_CHAT, "--as", kind)
    run("import", folder / "imported", "import", str(folder / "json"))


def report_size(path: Path) -> None:
    with closing(sqlite3.connect(path)) as db:
        tokens, packed = db.execute("SELECT sum(count), sum(length(frame)) FROM tokens").fetchone()
    size = path.stat().st_size
    print(f"{tokens:,} tokens: {packed / tokens:.0f} bytes each with its top 10, {size / tokens:.0f} of the whole file")


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--store", type=Path, help="build the store here, unless it is here already")
    parser.add_argument("--chats", type=int, default=10_000)
    parser.add_argument("--export", action="store_true", help="measure export and import instead")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if options.export:
            time_exchange(Path(folder))
            return
        path = options.store or Path(folder, "big.sqlite")
        print(f"{'open, with any upgrade':50}{timed(lambda: Store(path).close(), 1)}")
        with closing(Store(path)) as store:
            if not store.recent():
                build(store, options.chats)
            store.scrub()  # an upgrade owes one
            time_reading(store)
            time_writing(store)
            time_scrubbing(store)
        report_size(path)


if __name__ == "__main__":
    main()
