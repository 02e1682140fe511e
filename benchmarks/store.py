"""Times the store on 10,000 chats with 200,000 messages, whose replies have 200 tokens with their top 10.

    python -m benchmarks.store [--store FILE] [--chats N]

The text is a Markov chain over the prose and code of Python's standard library, with some Chinese. Building takes
minutes and about 2 GB; `--store` keeps the file for the next run.
"""

import random
import re
import sqlite3
import statistics
import sysconfig
import tempfile
import time
from collections import defaultdict
from contextlib import closing
from pathlib import Path
from pydoc_data.topics import topics

from benchmarks.arguments import parser_for
from chatapp.chat.reply import GivenPrompt, Healing, Reply, Seconds, Token, Usage
from chatapp.chat.tree import Chat, Message
from chatapp.store.chats import Store
from chatapp.store.packing import FRAME_TOKENS, PackedTokens, pack

REPLY_TOKENS = 200
LONG_CHAT = "10ca00002000"
CHINESE = "我们 模型 问题 回答 中国 语言 学习 时间 可以 因为 所以 数据 程序 今天 天气 朋友".split()  # noqa: SIM905
QUERIES = {
    "everywhere": ["e", "th", "the", "Return the", "模型"],
    "rare": ["c++", "北京", "xylophon", "ZÜRICH"],
    "no hit, short": ["¤", "qj", "鲸鱼", "jqz", "tehn", "thean"],
    "no hit, long": ["pineapple", "how do I sort a list", "the of the", "it is in the a", "return self the"],
}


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


def build(store: Store, chats: int) -> None:
    writer = Writer()

    # Replies are put together from a pool of packed frames, since making 200 million tokens would take an hour.
    def pool(size: int) -> list[tuple[str, bytes]]:
        runs = (writer.tokens(size) for _ in range(4000))
        return [(b"".join(token.piece for token in run).decode(), pack(run)) for run in runs]

    whole, tails = pool(FRAME_TOKENS), pool(REPLY_TOKENS % FRAME_TOKENS)

    def make(messages: int) -> Chat:
        chat, shared, previous = Chat(model="SmolLM2-360M-Instruct"), 0, ""
        for _ in range(messages // 2):
            question = chat.add(Message("user", writer.question(), chat.leaf)).content
            parts = [*writer.random.choices(whole, k=REPLY_TOKENS // FRAME_TOKENS), writer.random.choice(tails)]
            prompt = f"{previous}<|im_end|>\n<|im_start|>user\n{question}<|im_end|>\n<|im_start|>assistant\n"
            controls = tuple((shared + at.start(), shared + at.end()) for at in re.finditer(r"<\|im_\w+\|>", prompt))
            reply = Reply(chat.model, "0123456789abcdef", {"temperature": 0.8}, writer.random.getrandbits(32))
            reply.tokens = PackedTokens([frame for _, frame in parts], REPLY_TOKENS)
            reply.healing = Healing("weighted", reason="The reply has no start, so there is nothing to heal.")
            reply.prompt, reply.usage = GivenPrompt(prompt, controls, shared, shared), Usage(500, 400, REPLY_TOKENS)
            reply.seconds, reply.finish = Seconds(0.1, 2.7), "length"
            previous, shared = "".join(text for text, _ in parts), shared + len(prompt)
            chat.add(Message("assistant", previous, chat.leaf, reply))
            chat.title = chat.title or question[:50]
        return chat

    for done in range(0, chats, 50):
        store.add([make(20) for _ in range(min(50, chats - done))])
    long_chat = make(2000)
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
    print(f"{'list':42}{timed(store.recent)}")
    for kind, queries in QUERIES.items():
        for query in queries:
            took = timed(lambda query=query: store.search(query))
            print(f"{f'search {query!r}, {kind}':42}{took}, {len(store.search(query))} chats")
    print(f"{'load 2,000 messages':42}{timed(lambda: store.load(LONG_CHAT))}")


def time_writing(store: Store) -> None:
    """Streams a reply as a model at 80 tokens a second would: 40 tokens to a save."""
    chat, tokens, coming = Chat("Streaming"), [], Writer().tokens(20_000)
    message = chat.add(Message("assistant", "", None, Reply(tokens=tokens)))
    costs = []
    for start in range(0, len(coming), 40):
        tokens += coming[start : start + 40]
        message.content += b"".join(token.piece for token in tokens[start:]).decode()
        began = time.perf_counter()
        store.save(chat, [message])
        costs.append((time.perf_counter() - began) * 1000)
    early, late = statistics.median(costs[:48]), statistics.median(costs[-48:])
    print(f"save 40 tokens: {early:.2f} ms in the first 2,000, {late:.2f} ms near 20,000, ratio {late / early:.2f}")
    print(f"the slowest save, which waits for the disk: {max(costs):.1f} ms")
    print(f"{'delete that chat':42}{timed(lambda: store.delete(chat.id), 1)}")


def report_size(path: Path) -> None:
    with closing(sqlite3.connect(path)) as db:
        (tokens,) = db.execute("SELECT sum(token_count) FROM messages").fetchone()
        (packed,) = db.execute("SELECT sum(size) FROM parts WHERE name = 'tokens'").fetchone()
    size = path.stat().st_size
    print(f"{tokens:,} tokens: {packed / tokens:.0f} bytes each with its top 10, {size / tokens:.0f} of the whole file")


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--store", type=Path, help="build the store here, unless it is here already")
    parser.add_argument("--chats", type=int, default=10_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, closing(Store(options.store or Path(folder, "big.sqlite"))) as store:
        if not store.recent():
            build(store, options.chats)
        time_reading(store)
        time_writing(store)
        report_size(store.path)


if __name__ == "__main__":
    main()
