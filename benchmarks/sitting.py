"""A whole sitting with chatapp and with its peers, in turn, on the same GGUF and threads.

python -m benchmarks.sitting -m MODEL.gguf --server PATH/TO/llama-server [--rounds 3] [--only screen,server]
"""

import json
import shutil
import statistics
import subprocess
import tempfile
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from benchmarks.arguments import parser_for
from benchmarks.contestants import Ask, Binding, LlamaServer, Repl, Screen, Setup
from benchmarks.script import Step, prose, sitting
from benchmarks.terminal import CHATAPP, own_folders
from chatapp.prompts import choose_format
from chatapp.tokens import open_tokenizer

CONTESTANTS = {
    "server": LlamaServer,
    "screen": Screen,
    "repl": Repl,
    "ask": Ask,
    "ngram": lambda setup: LlamaServer(setup, "--spec-type", "ngram-simple"),
    "binding": Binding,
    "logprobs": lambda setup: Binding(setup, logprobs=True),
}


def go_through(contestant, steps):
    """Each measure of one sitting."""
    figures, plain = defaultdict(float), []
    contestant.start()
    try:
        for step in steps:
            if step.restarts:
                figures["memory, MB"] = contestant.megabytes()
                contestant.stop()
                contestant.start()
            first, end = contestant.take(step)
            figures["whole sitting, s"] += end
            figures[f"{step.name}, s"] += end
            if step.name in ("document", "reopened"):
                figures[f"{step.name}: first token, s"] = first
            speed = (step.reply_tokens - 1) / (end - first)
            if step.name == "question":
                plain.append(speed)
            elif step.name == "rewrite":
                figures["rewrite, tokens/s"] = speed
    finally:
        contestant.stop()
    figures["plain chat, tokens/s"] = statistics.harmonic_mean(plain)
    return figures if len(steps) > len(plain) else {"plain chat, tokens/s": figures["plain chat, tokens/s"]}


def ask_json(setup, text):
    command = [*CHATAPP, "ask", text, "--json", *setup.options(1)]
    return json.loads(subprocess.check_output(command, stdin=subprocess.DEVNULL, env=setup.environment))


def cold_read(name, setup, text):
    """Seconds to the first token of a prompt that nothing has read ahead, with the model loaded."""
    if name == "ask":
        return ask_json(setup, text)["seconds"]["first_token"]
    server = LlamaServer(setup)
    server.start()
    try:
        return server.take(Step("cold", text, reply_tokens=2))[0]
    finally:
        server.stop()


def spread(values):
    middle = statistics.median(values)
    digits = 0 if middle >= 100 else 1 if middle >= 10 else 2
    return f"{middle:.{digits}f} ({min(values):.{digits}f}–{max(values):.{digits}f})"


def report(results):
    """Medians with their range. A ratio pairs each round with llama-server's same round."""
    for measure in dict.fromkeys(measure for measures in results.values() for measure in measures):
        print(f"\n{measure}")
        for name, measures in results.items():
            if values := measures.get(measure):
                theirs = results.get("server", {}).get(measure) if name != "server" else None
                ratios = [own / other for own, other in zip(values, theirs, strict=True)] if theirs else []
                print(f"  {name:<10}{spread(values):<24}{spread(ratios) + ' × server' if ratios else ''}")


def main():
    parser = parser_for(__doc__)
    parser.add_argument("-m", "--model", required=True)
    parser.add_argument("--server", required=True, help="llama-server, built with native flags")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--temperature", type=float, default=0.8)
    parser.add_argument("--only", default=",".join(CONTESTANTS))
    given = parser.parse_args()

    tokenizer = open_tokenizer(given.model)
    steps, cold_text = sitting(tokenizer), prose(tokenizer, 1000, "specialnames")
    end_ids = sorted(tokenizer.end_ids | choose_format(tokenizer).end_ids)
    results = defaultdict(lambda: defaultdict(list))
    with tempfile.TemporaryDirectory() as folder:
        first_run = Path(folder) / "first"
        setup = Setup(given.model, given.server, given.threads, given.temperature, end_ids, own_folders(first_run))
        # A model's very first load measures its batch costs. Each sitting starts from that state, with no chats.
        ask_json(setup, "Hello")
        for _ in range(given.rounds):
            for name in given.only.split(","):
                with tempfile.TemporaryDirectory() as own:
                    shutil.copytree(first_run, own, dirs_exist_ok=True)
                    own_setup = replace(setup, environment=own_folders(own))
                    figures = go_through(CONTESTANTS[name](own_setup), steps[:3] if name == "logprobs" else steps)
                    if name in ("server", "ask"):
                        figures["1,000 tokens read cold, s"] = cold_read(name, own_setup, cold_text)
                for measure, value in figures.items():
                    if value:
                        results[name][measure].append(value)
    report(results)


if __name__ == "__main__":
    main()
