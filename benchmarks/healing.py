"""How often each healing strategy goes on rightly after a cut at any character, and how long healing takes.

    python -m benchmarks.healing -m MODEL

The model writes greedily. It is right if it gives the text's next unit: the rest of a word, of a number or of a run of
blanks, or else one character. The prose and the code come with Python, so the counts vary with its version.
"""

import random
import re
import statistics
import sys
import time
from codecs import utf_8_decode
from collections import Counter
from functools import cache

from benchmarks.arguments import model_parser_for
from benchmarks.healing_reference import best_pair
from chatapp.chat.settings import STRATEGIES, Settings
from chatapp.engine.events import Finished, Generated, Healed
from chatapp.engine.local.backend import LocalBackend
from chatapp.engine.pipeline.planning import plan_reply
from chatapp.engine.pipeline.replying import reply
from chatapp.engine.requests import EngineSpec, Request
from chatapp.llamacpp.stop import StopFlag
from chatapp.models.locate import locate_model
from tests.support.kinds_of_text import kinds_of_text

UNIT = re.compile(r"[A-Za-z]+|[0-9]+|\s+|.|")
CONTESTANTS = ("reference", *STRATEGIES)
PASSAGE_CHARACTERS = 80
CUTS_A_PASSAGE = 5
TIMED = {"60 spaces": " " * 60, "a line, then 60 spaces": "def f():\n" + " " * 60}
TARGET_SECONDS = 0.3


def cuts(text, count, seed):
    """Pairs of typed text and the unit that follows. Cuts in one passage share their start, so it is read once."""
    chance, size = random.Random(seed), PASSAGE_CHARACTERS
    passages = range(size, len(text) - size, size)
    chosen = chance.sample(passages, min(-(-count // CUTS_A_PASSAGE), len(passages)))
    places = [at for start in chosen for at in range(start, start + size)]
    for at in sorted(chance.sample(places, min(count, len(places)))):
        yield text[at - at % size - size : at], UNIT.match(text, at)[0]


def request_for(strategy, typed):
    return Request(Settings(heal=strategy, temperature=0.0, max_tokens=1), start=typed)


def first_step(backend, contestant, typed):
    """The prompt's ids, and then the text's as far as the first token that the model chose."""
    request = request_for("weighted" if contestant == "reference" else contestant, typed)
    prompt = plan_reply(backend.tokenizer, request, backend.loaded.context).prompt.ids
    if contestant == "reference":
        return prompt, tuple(best_pair(backend, prompt, typed)[len(prompt) :])
    ids = []
    for event in reply(backend, request):
        if isinstance(event, Finished) and event.error:
            sys.exit(event.error)
        if isinstance(event, Healed):
            ids += (token.id for token in event.typed)
        if isinstance(event, Generated):
            ids.append(event.token.id)
    return prompt, tuple(ids)


def winners(backend, typed, unit):
    """The contestants that go on with `unit`."""
    tokenizer = backend.tokenizer
    typed_bytes = len(tokenizer.join(tokenizer.encode(typed)))

    @cache
    def is_right(prompt, ids):
        written, _ = utf_8_decode(tokenizer.join(ids)[typed_bytes:], "replace", False)
        if not unit.startswith(written) or ids[-1] in tokenizer.end_ids:
            return UNIT.match(written)[0] == unit
        [row] = backend.predict(Request(Settings()), [*prompt, *ids], len(prompt) + len(ids))
        return is_right(prompt, (*ids, int(row.argmax())))

    return {contestant for contestant in CONTESTANTS if is_right(*first_step(backend, contestant, typed))}


def report_accuracy(backend, kind, samples, explain):
    """Prints a row, and says whether `weighted` is within a point of the reference and not behind `suffix`."""
    right = Counter()
    for typed, unit in samples:
        won = winners(backend, typed, unit)
        right.update(won)
        right["both"] += {"weighted", "suffix"} <= won
        if explain and "weighted" not in won and won & {"reference", "suffix"}:
            print(f"  {typed[-40:]!r} then {unit!r}: right are {', '.join(sorted(won))}")
    figures = [len(samples), *(right[name] for name in CONTESTANTS)]
    alone = (f"{right[name] - right['both']:15}" for name in ("weighted", "suffix"))
    print(f"{kind:17}", *(f"{figure:9}" for figure in figures), *alone, flush=True)
    return abs(right["weighted"] - right["reference"]) <= len(samples) / 100 and right["weighted"] >= right["suffix"]


def report_time(backend, name, typed):
    """Prints the time to the first token from an empty cache, and says whether it meets the target."""
    seconds = []
    for _ in range(7):
        backend.cache.clear()
        began = time.perf_counter()
        list(reply(backend, request_for("weighted", typed)))
        seconds.append(time.perf_counter() - began)
    median = statistics.median(seconds)
    print(f"First token after {name}: {median:.2f} s ({min(seconds):.2f}–{max(seconds):.2f})")
    return median <= TARGET_SECONDS


def main():
    parser = model_parser_for(__doc__)
    parser.add_argument("--cuts", type=int, default=100, help="of each kind of text; 0 to time healing only")
    parser.add_argument("--kind", action="append", choices=kinds_of_text(), help="the default is every kind")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--explain", action="store_true", help="list the cuts that weighted loses")
    options = parser.parse_args()
    path = locate_model(options.model)
    backend = LocalBackend(path, EngineSpec(threads=options.threads, context=512), StopFlag())

    print(path.name)
    met = [report_time(backend, name, typed) for name, typed in TIMED.items()]
    print(f"Each is within {TARGET_SECONDS} s: {all(met)}")
    if not options.cuts:
        return 0 if all(met) else 1
    print(f"{'':17}", *(f"{name:>9}" for name in ("cuts", *CONTESTANTS)), " weighted alone    suffix alone")
    held = [
        report_accuracy(backend, kind, list(cuts(kinds_of_text()[kind], options.cuts, options.seed)), options.explain)
        for kind in options.kind or kinds_of_text()
    ]
    print(f"On each kind, weighted is within a point of the reference and not behind suffix: {all(held)}")
    return 0 if all(met + held) else 1


if __name__ == "__main__":
    sys.exit(main())
