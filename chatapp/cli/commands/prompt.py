"""`chatapp prompt`: exactly what a model would be given."""

import sys
from pathlib import Path
from typing import Any

import click

from chatapp.cli import options
from chatapp.cli.batch import run_batch
from chatapp.cli.options import Options
from chatapp.cli.output import notice, print_json, wants_colour, write
from chatapp.cli.pieces import chosen_tokenizer
from chatapp.cli.question import read_question
from chatapp.inputs import read_text
from chatapp.prompts import Prompt, begin_reply, choose_format, conversation
from chatapp.prompts.thinking import OPENER
from chatapp.safetext import visible, well_formed
from chatapp.session.config import command_settings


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
    """The prompt, with the reply start at its end."""
    asked = read_question(given)
    settings = command_settings(options.given_settings(given), given["preset"], given["model"], asked.settings)
    messages = conversation(asked.earlier, settings.system, asked.text)
    template = read_text(Path(settings.template)) if settings.template else None
    tokenizer = chosen_tokenizer(given["tokenizer"], given["model"])
    prompt = choose_format(tokenizer, settings.format, template).render(messages, asked.tools, settings.var)
    if not given["prefill"]:
        return prompt
    start = begin_reply(tokenizer, prompt, well_formed(given["prefill"]))
    head = start.prompt
    controls = head.controls
    if tokenizer.control_id(OPENER) in start.ids:
        at = len(head.text) + start.text.index(OPENER)
        controls += ((at, at + len(OPENER)),)
    return Prompt(head.text + start.text, head.ids + start.ids, controls)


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
