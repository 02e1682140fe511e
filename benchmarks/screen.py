"""How the screen responds: launch, keys, idling, streaming, long chats and the workbench.

python -m benchmarks.screen -m MODEL.gguf [--threads 2]
"""

import asyncio
import os
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

from benchmarks.arguments import parser_for
from benchmarks.contestants import Screen, Setup
from benchmarks.script import CODE, Step, prose
from benchmarks.sitting import ask_json, spread
from benchmarks.terminal import Terminal, own_folders
from benchmarks.tokens import corpus
from chatapp.chat.reply import Reply, Token
from chatapp.chat.tree import Chat, Message
from chatapp.engine.events import Generated
from chatapp.llamacpp.context import Context
from chatapp.llamacpp.model import Model
from chatapp.llamacpp.stop import StopFlag
from chatapp.prompts import choose_format
from chatapp.session.connection import ModelChoice
from chatapp.session.manager import Launch, Session
from chatapp.session.turn import State, Turn
from chatapp.store.chats import Store
from chatapp.tokens import open_tokenizer
from chatapp.ui.app import ChatApp
from chatapp.ui.frames import FRAME_SECONDS

QUESTION = Step("question", pasted="Explain in detail how rainbows form", typed=".", reply_tokens=200)


def show(name, values):
    print(f"{name:<58}{spread(values)}", flush=True)


def key_times(terminal, count=25):
    """Milliseconds from a key to its character on the terminal. Each is one that nothing else draws."""
    times = []
    for index in range(count):
        character = chr(0x430 + index)
        began = terminal.press(character)
        times.append(1000 * (terminal.wait_for(character) - began))
        terminal.rest(0.11)
    return times


def launch(setup):
    times = []
    for _ in range(5):
        terminal = Terminal(setup.options(), setup.environment)
        terminal.wait_for(r"\x1b\[\?2004h")
        terminal.press("ж")
        times.append(terminal.wait_for("ж") - terminal.launched)
        terminal.close("\x7f\x11")
    show("launch to a typed key on screen, s", times)


def keys(setup, tokenizer):
    terminal = Terminal(setup.options(600), setup.environment)
    terminal.wait_for("context ")
    terminal.rest(3)
    before = sum(sum(process.cpu_times()[:2]) for process in terminal.processes())
    terminal.rest(10)
    used = sum(sum(process.cpu_times()[:2]) for process in terminal.processes()) - before
    show("idle, % of a core", [100 * used / 10])
    terminal.paste(prose(tokenizer, 2000, "specialnames"))
    show("key to paint while reading ahead, ms", key_times(terminal))
    terminal.press("\r")
    terminal.wait_for(Screen.FIRST_TOKEN)
    show("key to paint while streaming, ms", key_times(terminal))
    terminal.press("\x03")
    terminal.rest(0.5)
    terminal.press("\x03\x1b[17~")
    terminal.wait_for("merges")
    text = corpus(600_000)
    terminal.paste(tokenizer.decode(tokenizer.encode(text)[:100_000]))
    terminal.wait_for(r"\d\d,\d\d\d tokens")
    terminal.rest(1)
    show("key to paint in the workbench with 100,000 tokens, ms", key_times(terminal))
    terminal.close("\x11")


def streaming(setup, tokenizer):
    """Drafting is off, so that only the screen's cost shows."""
    context = Context(Model(Path(setup.model)), 8192, setup.threads, StopFlag())
    prompt = choose_format(tokenizer).render([{"role": "user", "content": QUESTION.message}]).ids
    screen = Screen(setup)
    screen.start()
    screen.terminal.wait_for("context ")
    ratios = []
    for _ in range(5):
        screen.terminal.press("\x0e/set drafting off\r")
        screen.reply_tokens = None
        screen.terminal.rest(2)
        context.rewind(0)
        logits = context.evaluate(prompt, 0, 1)
        began = time.perf_counter()
        for position in range(len(prompt), len(prompt) + QUESTION.reply_tokens - 1):
            logits = context.evaluate([int(logits[0].argmax())], position, 1)
        bare = time.perf_counter() - began
        first, end = screen.take(QUESTION)
        ratios.append(bare / (end - first))
    screen.stop()
    show("tokens/s on screen, inspector open, × a bare decode loop", ratios)


def long_chat(tokenizer, count):
    chat, text = Chat(title="long"), f"{prose(tokenizer, 120)}\n\n```python\n{CODE[:300]}\n```"
    tokens = [
        token._replace(top=(token,) * 10)
        for token in (Token(i, tokenizer.piece(i), -0.5) for i in tokenizer.encode(text))
    ]
    for index in range(count // 2):
        chat.add(Message.of("user", f"Question {index}?", chat.leaf))
        chat.add(Message.of("assistant", text, chat.leaf, Reply(tokens=tokens, finish="end")))
    return chat, tokens


async def drawing(tokenizer):
    """In this process and with no model, so that only drawing is timed: CPU time, with Textual's own painting."""

    async def cost(action, repeats):
        began = time.process_time()
        for _ in range(repeats):
            action()
            await asyncio.sleep(FRAME_SECONDS + 0.005)
        return 1000 * (time.process_time() - began) / repeats

    chats = {count: long_chat(tokenizer, count) for count in (4, 2000)}
    store = Store()
    store.add([chat for chat, _ in chats.values()])
    store.close()
    session = Session(Launch(ModelChoice("none.gguf"), {}))
    app = ChatApp(session)
    async with app.run_test(size=(140, 40)) as pilot:
        frames = {}
        await pilot.pause(0.5)
        for count, (chat, tokens) in chats.items():
            began = time.perf_counter()
            with app.chat.view.acting():
                session.open_saved(chat.id)
            await pilot.pause(0)
            opened = time.perf_counter() - began
            turn = session._runner.turn = Turn(session.chat.leaf, state=State.IN_CHAT)
            session.chat.add(turn.answer)
            app.chat.view.sync()
            stream = cycle([*tokens, Token(0, b"\n", -1.0)])

            def feed(count=4, stream=stream, turn=turn):
                for token in islice(stream, count):
                    session._connection.answer(Generated(token, token.piece.decode(), request=turn.id))

            await cost(feed, 120)  # until the screen is full, and scrolls
            frames[count] = await cost(feed, 120)
            if count == 4:
                feed(10_000)
                await pilot.pause(0.5)
                show("a frame at token 10,000, × one at the first", [await cost(feed, 120) / frames[4]])
            session._runner.turn = None
        show("a frame while streaming, ms of CPU", [frames[4]])
        show("a frame at message 2,000, × one at the first", [frames[2000] / frames[4]])
        show("opening a chat of 2,000 messages, s", [opened])
        show("scrolling it by a page, ms of CPU", [await cost(lambda: app.chat.action_page(-1), 40)])
    session.close()


def main():
    parser = parser_for(__doc__)
    parser.add_argument("-m", "--model", required=True)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--only", default="launch,keys,streaming,drawing")
    given = parser.parse_args()
    tokenizer = open_tokenizer(given.model)
    end_ids = sorted(tokenizer.end_ids | choose_format(tokenizer).end_ids)
    with tempfile.TemporaryDirectory() as folder:
        setup = Setup(given.model, "", given.threads, 0.8, end_ids, own_folders(folder))
        os.environ.update(setup.environment)
        ask_json(setup, "Hello")
        parts = {
            "launch": lambda: launch(setup),
            "keys": lambda: keys(setup, tokenizer),
            "streaming": lambda: streaming(setup, tokenizer),
            "drawing": lambda: asyncio.run(drawing(tokenizer)),
        }
        for name in given.only.split(","):
            parts[name]()


if __name__ == "__main__":
    main()
