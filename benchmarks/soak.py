"""Many turns of one chat through a session, with the memory of all our processes along the way.

python -m benchmarks.soak -m MODEL
"""

import os
import random
import sys
import tempfile
from contextlib import closing

import psutil

from benchmarks.arguments import model_parser_for
from benchmarks.terminal import own_folders, resident_megabytes
from chatapp.models.locate import locate_model
from chatapp.session import steering
from chatapp.session.connection import ModelChoice
from chatapp.session.manager import Launch, Session

TOPICS = ("rivers", "compilers", "bread", "Saturn", "chess", "owls", "glass", "tides", "jazz", "maps")
REPORTS = 10


def take_turn(session: Session, number: int, choices: random.Random) -> None:
    """Mostly a new question, read ahead as if typed; at times a healed reply start, or a regeneration."""
    if number % 10 == 0:
        session.run(steering.regenerated(session.last()))
    else:
        session.draft.text = f"Tell me fact {number} about {choices.choice(TOPICS)}."
        session.draft.reply_start = "Here is someth" if number % 7 == 0 else ""
        session.read_ahead()
        session.send_draft(session.draft.text)
    turn = session.turn
    for _ in session.events():
        pass
    if problem := session.chats.problem or (turn and turn.reply.error):
        sys.exit(problem)


def main() -> None:
    parser = model_parser_for(__doc__)
    parser.add_argument("--turns", type=int, default=1000)
    parser.add_argument("--max-tokens", type=int, default=32)
    parser.add_argument("--context", type=int, default=1024, help="small, so that the chat outgrows it early")
    settings = vars(parser.parse_args())
    choice, turns = ModelChoice(str(locate_model(settings.pop("model")))), settings.pop("turns")
    if turns < REPORTS:
        parser.error(f"--turns must be at least {REPORTS}")
    options = {name: value for name, value in settings.items() if value is not None} | {"seed": 1}
    choices, totals, own = random.Random(1), [], psutil.Process()
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(own_folders(folder))
        with closing(Session(Launch(choice, options))) as session:
            print(f"{'turn':>6}{'app MB':>10}{'workers MB':>12}{'all MB':>10}")
            for number in range(1, turns + 1):
                take_turn(session, number, choices)
                if number % (turns // REPORTS) == 0:
                    app, workers = resident_megabytes([own]), resident_megabytes(own.children(recursive=True))
                    totals.append(app + workers)
                    print(f"{number:>6}{app:>10.1f}{workers:>12.1f}{totals[-1]:>10.1f}", flush=True)
    print(f"last / first: {totals[-1] / totals[0]:.3f}")


if __name__ == "__main__":
    main()
