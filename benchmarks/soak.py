"""Many turns of one chat through a session, with the memory of all our processes along the way.

python -m benchmarks.soak -m MODEL
"""

import os
import random
import tempfile
from contextlib import closing

import click
import psutil

from chatapp.models.locate import locate_model
from chatapp.session import steering
from chatapp.session.connection import ModelChoice
from chatapp.session.manager import Launch, Session

TOPICS = ("rivers", "compilers", "bread", "Saturn", "chess", "owls", "glass", "tides", "jazz", "maps")
REPORTS = 10


def megabytes() -> list[float]:
    """The resident memory of this process, then of its workers together."""
    own = psutil.Process()
    return [own.memory_info().rss / 1e6, sum(child.memory_info().rss for child in own.children(recursive=True)) / 1e6]


def take_turn(session: Session, number: int, choices: random.Random) -> None:
    """Mostly a new question, read ahead as if typed; at times a healed reply start, or a regeneration."""
    if number % 10 == 0:
        session.run(steering.regenerated(session.last()))
    else:
        session.draft = f"Tell me fact {number} about {choices.choice(TOPICS)}."
        session.reply_start = "Here is someth" if number % 7 == 0 else ""
        session.read_ahead()
        session.send_draft(session.draft)
    turn = session.turn
    for _ in session.events():
        pass
    if problem := session.saver.problem or (turn and turn.reply.error):
        raise click.ClickException(problem)


@click.command(help=__doc__)
@click.option("-m", "--model", help="Default: the last one chosen.")
@click.option("--turns", default=1000, type=click.IntRange(REPORTS), show_default=True)
@click.option("--max-tokens", default=32, show_default=True)
@click.option("--context", default=1024, show_default=True, help="Small, so that the chat outgrows it early.")
@click.option("--threads", type=int)
def main(model: str | None, turns: int, **settings: int | None) -> None:
    choice = ModelChoice(str(locate_model(model)))
    options = {name: value for name, value in settings.items() if value is not None} | {"seed": 1}
    choices, totals = random.Random(1), []
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update({f"XDG_{kind}_HOME": folder for kind in ("CONFIG", "DATA", "CACHE")})
        with closing(Session(Launch(choice, options))) as session:
            print(f"{'turn':>6}{'app MB':>10}{'workers MB':>12}{'all MB':>10}")
            for number in range(1, turns + 1):
                take_turn(session, number, choices)
                if number % (turns // REPORTS) == 0:
                    app, workers = megabytes()
                    totals.append(app + workers)
                    print(f"{number:>6}{app:>10.1f}{workers:>12.1f}{totals[-1]:>10.1f}", flush=True)
    print(f"last / first: {totals[-1] / totals[0]:.3f}")


if __name__ == "__main__":
    main()
