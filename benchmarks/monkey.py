"""Sends random keys, pastes, clicks and resizes to the real program, and reports each crash, hang and logged error.

python -m benchmarks.monkey --inputs 50000 --seed 1
"""

import sys
import tempfile
from collections import Counter

from benchmarks.arguments import parser_for
from tests.support.monkey.run import Monkey


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--inputs", type=int, default=50_000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--keep-going", action="store_true", help="go on after a failure, and list the distinct ones")
    options = parser.parse_args()
    kinds = Counter()

    def report(failure):
        kinds[failure.kind] += 1
        if kinds[failure.kind] == 1:
            print(f"Failure {len(kinds)}: {failure}", flush=True)

    with tempfile.TemporaryDirectory(prefix="monkey-") as folder:
        monkey = Monkey(folder, options.seed).run(options.inputs, options.keep_going, report)
    print(monkey.summary())
    for number, (kind, count) in enumerate(kinds.items(), 1):
        print(f"Failure {number}, seen {count}×: {kind}")
    sys.exit(bool(kinds))


if __name__ == "__main__":
    main()
