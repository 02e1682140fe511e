"""Whether switching flash attention on for long prefills beats leaving it always on or always off.

    python -m benchmarks.attention -m MODEL

The three settings take turns in one process, each with its own context. A cold row reads a text into an empty KV
cache and writes 100 tokens. A chat row then adds 30 tokens at that depth and writes 100 more. Each figure is the
fastest of the runs that fit in the time given. Run it on an idle machine.
"""

import os
import sys
import time
from collections import defaultdict, deque
from pydoc_data.topics import topics

from benchmarks.arguments import model_parser_for
from chatapp.chat.reply import Token
from chatapp.chat.settings import Settings
from chatapp.engine.local.backend import LocalBackend
from chatapp.engine.pipeline.sampling import Sampler
from chatapp.engine.requests import EngineSpec, Request
from chatapp.engine.worker.process import TUNING
from chatapp.llamacpp.stop import StopFlag
from chatapp.models.locate import locate_model

SETTINGS = {"switch": None, "on": True, "off": False}
WRITTEN, ASKED = 100, 30
REQUEST = Request(Settings(temperature=0.0, drafting=False))


def opened(path, threads, flash_attention):
    """With `flash_attention` None, the backend switches as it usually does."""
    backend = LocalBackend(path, EngineSpec(threads=threads), StopFlag())
    context = backend.cache.context
    context.use_flash_attention(flash_attention is not False)
    if context.has_flash_attention != (flash_attention is not False):
        sys.exit("This model or back end never switches.")
    if flash_attention is not None:
        context.use_flash_attention = lambda wanted: None
    return backend


def timed(backend, ids):
    """The seconds to the first token and to the last one."""
    sampler = Sampler(REQUEST.settings, 0, backend.tokenizer.size)
    began = time.perf_counter()
    times = [
        time.perf_counter() - began
        for step in backend.generate(REQUEST, ids, sampler, WRITTEN)
        if isinstance(step, Token)
    ]
    return times[0], times[-1]


def waits(backend, text, length):
    backend.cache.clear()
    backend.cache.context.use_flash_attention(False)
    yield f"read {length:,} cold", timed(backend, text[:length])
    yield f"chat at {length:,}", timed(backend, [*backend.cache.ids, *text[length : length + ASKED]])


def main():
    parser = model_parser_for(__doc__)
    parser.add_argument("--lengths", type=int, nargs="+", default=[1000, 2000, 4000])
    parser.add_argument(
        "--seconds", type=float, default=220, help="a length is skipped if it would end later than this"
    )
    options = parser.parse_args()
    if TUNING.keys() - os.environ.keys():
        # The worker's environment makes a new context cheaper, and it is read only when a process starts.
        os.execve(sys.executable, sys.orig_argv, TUNING | dict(os.environ))
    deadline = time.monotonic() + options.seconds
    path = locate_model(options.model)
    backends = {name: opened(path, options.threads, setting) for name, setting in SETTINGS.items()}
    text = backends["switch"].tokenizer.encode("\n\n".join(topics.values())[: 10 * (max(options.lengths) + ASKED)])

    seconds = defaultdict(lambda: defaultdict(list))
    order, took, waiting = list(SETTINGS), {}, deque(sorted(options.lengths))
    while waiting:
        length, began = waiting.popleft(), time.monotonic()
        # A length that has not run yet is guessed from the last shorter one.
        expected = took.get(length) or (took[max(took)] * length / max(took) if took else 0)
        if began + expected > deadline and took:
            continue
        for name in order:
            for row, wait in waits(backends[name], text, length):
                seconds[row][name].append(wait)
        order.append(order.pop(0))
        took[length] = time.monotonic() - began
        waiting.append(length)

    print(f"{path.name}: seconds to the last token (and to the first)")
    if skipped := sorted(set(options.lengths) - took.keys()):
        print(f"There was no time for {skipped}: raise --seconds.")
    totals = {name: [min(last for _, last in row[name]) for row in seconds.values()] for name in SETTINGS}
    fixed = min(("on", "off"), key=lambda name: sum(totals[name]))
    print(f"{'':16}", *(f"{name:>15}" for name in SETTINGS), " runs", f" saved against {fixed}")
    for index, (row, times) in enumerate(seconds.items()):
        cells = (f"{totals[name][index]:7.2f} ({min(times[name])[0]:5.2f})" for name in SETTINGS)
        print(
            f"{row:16}",
            *cells,
            f"{len(times[fixed]):5}",
            f"{1 - totals['switch'][index] / totals[fixed][index]:+10.0%}",
        )
    saved = 1 - sum(totals["switch"]) / sum(totals[fixed])
    print(f"Over all rows the switch saves {saved:+.0%} against the better fixed setting, always {fixed}.")


if __name__ == "__main__":
    main()
