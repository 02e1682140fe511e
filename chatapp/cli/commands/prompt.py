"""`chatapp prompt`: exactly what a model would be given."""

import sys
from typing import Any

import click

from chatapp.chat.tree import Chat
from chatapp.cli import options
from chatapp.cli.batch import run_batch
from chatapp.cli.options import Options
from chatapp.cli.output import notice, print_json, wants_colour, write
from chatapp.cli.pieces import chosen_tokenizer
from chatapp.cli.question import asked_turn
from chatapp.engine.pipeline.planning import chat_prompt
from chatapp.models.catalog.known import model_name
from chatapp.models.locate import present_model
from chatapp.prompts import Prompt
from chatapp.safetext import visible
from chatapp.session.settings import SettingSources


@click.command("prompt")
@options.text
@options.model
@options.tokenizer
@options.settings(*options.PROMPT)
@options.prefill
@options.messages
@options.tools
@options.preset
@options.as_json
@options.batch
def prompt_command(**given: Any) -> None:
    """Show the prompt's text and ids. Needs no weights.

    On a terminal, control tokens are highlighted (or in ⟦brackets⟧ without colour) and the ids follow. A pipe gets the
    exact text alone. A control token's spelling inside a message stays text.

    \b
    Examples:
      chatapp prompt "Name a tree." --system "Answer briefly."
      chatapp prompt "Name a tree." --prefill "The row" --json
      chatapp prompt -t model.gguf --messages chat.json --tools tools.json
      chatapp prompt "Why?" --template qwen3.jinja --var enable_thinking=false
      echo '{"text": "Hi", "format": "chatml"}' | chatapp prompt --batch -
    """
    if given["batch"]:
        run_batch(given, lambda line: _as_json(_build(line)))
    elif given["as_json"]:
        print_json(_as_json(_build(given)))
    elif sys.stdout.isatty():
        _show(_build(given))
    else:
        write(_build(given).text)


def _build(given: Options) -> Prompt:
    """The prompt that `ask` would send, with the reply start at its end."""
    chat, sources = Chat(), SettingSources(options.given_settings(given), given["preset"])
    turn = asked_turn(chat, given)
    path = present_model(given["model"]) if sources.config.models else None
    request = turn.request(chat, sources.settings(chat, model_name(path) if path else ""))
    return chat_prompt(chosen_tokenizer(given["tokenizer"], given["model"]), request)


def _as_json(prompt: Prompt) -> dict[str, Any]:
    return {"text": prompt.text, "ids": prompt.ids, "controls": prompt.controls}


def _show(prompt: Prompt) -> None:
    colour = wants_colour()
    shown = []
    at = 0
    for start, end in prompt.controls:
        control = visible(prompt.text[start:end])
        shown += [
            visible(prompt.text[at:start]),
            click.style(control, "cyan", reverse=True) if colour else f"⟦{control}⟧",
        ]
        at = end
    print("".join(shown) + visible(prompt.text[at:]), flush=True)
    notice(f"{len(prompt.ids):,} tokens: {' '.join(map(str, prompt.ids))}")
