"""How often each healing strategy finishes a word right after a cut inside it.

    python -m benchmarks.healing -m MODEL

The prose is Python's reference manual and the code is its standard library, so the counts vary with its version.
"""

import inspect
import random
import re
import sys
from collections import Counter
from contextlib import closing
from importlib import import_module
from pydoc_data.topics import topics

from benchmarks.arguments import model_parser_for
from chatapp.chat.settings import STRATEGIES, Settings
from chatapp.engine.events import Finished, Generated
from chatapp.engine.local.backend import LocalBackend
from chatapp.engine.pipeline.replying import reply
from chatapp.engine.requests import EngineSpec, Request
from chatapp.llamacpp.stop import StopFlag
from chatapp.models.locate import locate_model

MODULES = ("argparse", "calendar", "configparser", "difflib", "ftplib", "pathlib", "queue", "shutil", "tarfile")
CONTEXT_CHARACTERS = 200
WORD = re.compile(r"\b[A-Za-z]{4,}\b")
TIMES_OFF = 3


def prose():
    paragraphs = (paragraph for topic in topics.values() for paragraph in topic.split("\n\n"))
    sentences = (" ".join(text.split()) for text in paragraphs if re.match(r"[A-Z][a-z]* [a-z]", text))
    return "\n\n".join(dict.fromkeys(sentences))


def code():
    source = "".join(inspect.getsource(import_module(name)) for name in MODULES)
    return re.sub(r'(?s) *r?""".*?"""\n| *#[^\n]*\n', "", source)


def cuts(text, count, seed):
    """Pairs of the text up to a place inside a word, and the rest of that word."""
    chance = random.Random(seed)
    for word in chance.sample(list(WORD.finditer(text, CONTEXT_CHARACTERS)), count):
        start = text.index(" ", word.start() - CONTEXT_CHARACTERS) + 1
        at = chance.randrange(word.start() + 1, word.end())
        yield text[start:at], text[at : word.end()]


def finishes(backend, strategy, typed, rest):
    settings = Settings(heal=strategy, temperature=0.0, max_tokens=len(rest) + 2, drafting=False)
    written = ""
    with closing(reply(backend, Request(settings, start=typed))) as events:
        for event in events:
            if isinstance(event, Finished) and event.error:
                sys.exit(event.error)
            if isinstance(event, (Generated, Finished)):
                written += event.text
            if not rest.startswith(written):
                break
    return re.match(r"\w*", written)[0] == rest


def main():
    parser = model_parser_for(__doc__)
    parser.add_argument("--cuts", type=int, default=200, help="of prose, and as many of code")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    path = locate_model(options.model)
    backend = LocalBackend(path, EngineSpec(threads=options.threads, context=512), StopFlag())

    print(f"{path.name}: words finished right, of {options.cuts}")
    print(f"{'':6}", *(f"{name:>9}" for name in STRATEGIES), " weighted alone  suffix alone")
    holds = True
    for kind, text in (("prose", prose()), ("code", code())):
        right = Counter()
        for typed, rest in cuts(text, options.cuts, options.seed):
            won = {strategy for strategy in STRATEGIES if finishes(backend, strategy, typed, rest)}
            right.update(won)
            right["both"] += {"weighted", "suffix"} <= won
        alone = (f"{right[name] - right['both']:14}" for name in ("weighted", "suffix"))
        print(f"{kind:6}", *(f"{right[name]:9}" for name in STRATEGIES), *alone, flush=True)
        holds &= right["weighted"] >= max(TIMES_OFF * right["off"], right["suffix"])
    print(f"weighted is right at least {TIMES_OFF} times as often as off, and as often as suffix: {holds}")
    return 0 if holds else 1


if __name__ == "__main__":
    sys.exit(main())
