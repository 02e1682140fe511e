"""`chatapp demo`: a guided tour. Every figure is computed live, so the narration says only what to look for."""

import sys
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import click
from rich.text import Text

from chatapp.chat.openai import to_openai
from chatapp.chat.tree import Message
from chatapp.cli.commands.heal import compare, comparison_lines, with_comparison_settings
from chatapp.cli.output import notice
from chatapp.cli.pieces import chosen_tokenizer, coloured_pieces, merges_listing, stream_steps, streaming_table
from chatapp.cli.sessions import engine_options, loaded_session
from chatapp.cli.styled import PALETTE, console, print_lines
from chatapp.errors import ChatappError, UsageError
from chatapp.prompts import Prompt, choose_format
from chatapp.prompts.builtin import LAYOUTS
from chatapp.safetext import one_line, visible, well_formed
from chatapp.session.manager import Session
from chatapp.tokens import Tokenizer, explain_merges
from chatapp.views.wording import counted
lazy from chatapp.cli.repl.terminal import plain_prompt

_WIDTH = 88
_SYSTEM = "Answer in one word."


@dataclass(frozen=True)
class Tour:
    session: Session
    tokenizers: tuple[Tokenizer, ...]  # the model's tokenizer, then any that -t names


@dataclass(frozen=True)
class Step:
    title: str
    narration: str
    example: str
    show: Callable[[Tour, str], None]


@click.command("demo")
@click.option("--plain", is_flag=True, help="Print the whole tour and exit.")
@engine_options
def demo_command(**given: Any) -> None:
    """Take a guided tour of tokens, healing and prompts on a real model.

    Enter goes on, and any text that you type is tried at that step. A Llama 3 vocabulary, given with -t, adds that
    format's ids to the last step.

    \b
    Examples:
      chatapp demo
      chatapp demo --plain -m model.gguf -t llama3/tokenizer.model
    """
    if given["server"] and not (given["tokenizer"] or given["model"]):
        raise UsageError("The tour needs the server's vocabulary here: give it with -t or -m.")
    asks = not given["plain"] and sys.stdin.isatty() and sys.stdout.isatty()
    named = [chosen_tokenizer(given["tokenizer"], None)] if given["tokenizer"] else []
    engine = given if given["server"] else given | {"tokenizer": None}
    with loaded_session(with_comparison_settings(engine)) as session:
        own = [chosen_tokenizer(None, path)] if (path := session.model.spec.model) else []
        tour = Tour(session, tuple(own + named) or (chosen_tokenizer(None, given["model"]),))
        _say(f"A tour of {one_line(session.model.name)}. Every figure and continuation is computed as you watch.")
        for number, step in enumerate(STEPS, 1):
            print_lines([Text(), Text(f"{number}/{len(STEPS)}  {step.title}", PALETTE.accent)])
            _say(step.narration)
            _try(tour, step, step.example)
            while asks and (text := _ask()):
                _try(tour, step, text)
    print()
    _say("That is the tour. Run `chatapp` to see the same in a chat: F2 shows the tokens, and F3 begins a reply.")


def _say(text: str) -> None:
    print(textwrap.fill(text, min(console().width, _WIDTH)), flush=True)


def _try(tour: Tour, step: Step, text: str) -> None:
    print()
    try:
        step.show(tour, text)
    except ChatappError as error:
        notice(str(error))


def _ask() -> str:
    print(flush=True)
    try:
        return well_formed(plain_prompt("Enter goes on, or try your own text: "))
    except EOFError:
        raise click.exceptions.Exit from None


def _healing(tour: Tour, text: str) -> None:
    tokenizer = tour.tokenizers[0]
    print(f"tokens     {coloured_pieces(tokenizer, tokenizer.encode(text), break_lines=False)}", flush=True)
    print_lines(comparison_lines(text, compare(tour.session, text)))


def _streaming(tour: Tour, text: str) -> None:
    tokenizer = tour.tokenizers[0]
    print(streaming_table(tokenizer, stream_steps(tokenizer, tokenizer.encode(text, continues=True))))


def _merges(tour: Tour, text: str) -> None:
    print(merges_listing(tour.tokenizers[0], explain_merges(tour.tokenizers[0], text)))


def _formats(tour: Tour, text: str) -> None:
    messages = [to_openai(Message.of("system", _SYSTEM)), to_openai(Message.of("user", text))]
    for name, layout in LAYOUTS.items():
        print_lines([Text(layout.name, PALETTE.accent)])
        tokenizer = next((each for each in reversed(tour.tokenizers) if not layout.missing_from(each)), None)
        if tokenizer:
            prompt = choose_format(tokenizer, name).render(messages)
            note = f"{counted(len(prompt.ids), 'token')} in {tokenizer.name}: {' '.join(map(str, prompt.ids))}"
        else:
            prompt = Prompt("".join(map(str, layout.parts(messages, {}))), (), ())
            note = f"No ids: this vocabulary lacks {layout.name}'s markers. Give one that has them with -t."
        shown = Text(visible(prompt.text))
        for start, end in prompt.controls:
            shown.stylize(PALETTE.control, start, end)
        shown.rstrip()
        print_lines([shown, Text(one_line(note), PALETTE.muted), Text()])


STEPS = (
    Step(
        "A word cut short",
        "A model reads tokens, not letters, and typed text often stops inside one. With healing off, the model must go "
        "on from the stump. Healing backs up to a cut and lets it choose among the tokens that cover what was typed: "
        "`suffix` tries one cut, and `weighted` weighs them all. Compare the last three lines.",
        "The capital of Fran",
        _healing,
    ),
    Step(
        "A trailing space",
        "In most vocabularies a word's token begins with its space, shown as `·`. Typing the space yourself rules out "
        "those tokens, unless healing hands it back.",
        "Once upon a time, there was a ",
        _healing,
    ),
    Step(
        "A URL",
        "Punctuation merges too. Where `://` is one token, a text that ends in `:/` tells the model that the second "
        "slash is not coming.",
        "You can find the docs at https:/",
        _healing,
    ),
    Step(
        "Code",
        "An editor asks for a completion wherever the cursor is, so a cut keyword can pass for a whole name.",
        "def factorial(n):\n    if n == 0:\n        ret",
        _healing,
    ),
    Step(
        "An emoji, byte by byte",
        "A token is bytes, and may end inside a character. Streaming holds back an unfinished character, and an emoji "
        "that the next token may extend. Here a woman, a joiner and a rocket make one astronaut.",
        "Hi 👩‍🚀!",
        _streaming,
    ),
    Step(
        "Merges",
        "A byte-pair tokenizer splits a text into words, then joins neighbouring pieces, lowest rank first, until no "
        "merge is left.",
        " unhealed tokens",
        _merges,
    ),
    Step(
        "One conversation, two formats",
        "A chat reaches the model as one text, with control tokens between its turns. Each family of models has its "
        "own. If you type such a marker, it stays text.",
        "What is the capital of France?",
        _formats,
    ),
)
