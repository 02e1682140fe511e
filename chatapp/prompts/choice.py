"""Picks the prompt format for a vocabulary."""

from functools import lru_cache

from chatapp.errors import ChatappError, UsageError
from chatapp.prompts.builtin import LAYOUTS, BuiltInFormat
from chatapp.prompts.prompt import PromptFormat
from chatapp.prompts.template import TemplateFormat
from chatapp.tokens import Tokenizer


class NoTemplateError(ChatappError):
    """The vocabulary has neither a chat template nor the markers of a built-in format."""


def choose_format(tokenizer: Tokenizer, name: str = "auto", template: str | None = None) -> PromptFormat:
    """`template` is Jinja source, and wins over `name`. `auto` is the model's template, or a built-in that fits."""
    if template is not None:
        return _from_template(tokenizer, template, "custom template")
    if name in LAYOUTS:
        return _built_in(tokenizer, name)
    if name != "auto":
        raise UsageError(f"There is no format {name!r}; the formats are auto, {', '.join(LAYOUTS)}.")
    if tokenizer.chat_template:
        return _from_template(tokenizer, tokenizer.chat_template, "model's template")
    for built_in, layout in LAYOUTS.items():
        if not layout.missing_from(tokenizer):
            return _built_in(tokenizer, built_in)
    raise NoTemplateError(
        f"{tokenizer.name} has no chat template, and lacks the markers of every built-in --format: "
        "give a --template, or use `chatapp complete` for raw text."
    )


@lru_cache(maxsize=4)
def _from_template(tokenizer: Tokenizer, source: str, name: str) -> PromptFormat:
    return TemplateFormat(tokenizer, source, name)


@lru_cache(maxsize=2)
def _built_in(tokenizer: Tokenizer, name: str) -> PromptFormat:
    return BuiltInFormat(tokenizer, LAYOUTS[name])
