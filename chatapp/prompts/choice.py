"""Picks the prompt format for a vocabulary, and reads a template from a file."""

from functools import lru_cache
from pathlib import Path

from chatapp import limits
from chatapp.errors import ChatappError, UsageError
from chatapp.inputs import parse_json, read_regular_file
from chatapp.prompts.builtin import LAYOUTS, BuiltInFormat
from chatapp.prompts.prompt import PromptFormat
from chatapp.prompts.template import TemplateFormat
from chatapp.tokens import Tokenizer
from chatapp.tokens.sidecars import template_in


class NoTemplateError(ChatappError):
    """The vocabulary has neither a chat template nor the markers of a built-in format."""


def choose_format(tokenizer: Tokenizer, name: str = "auto", template: str | None = None) -> PromptFormat:
    """`template` is Jinja source, and overrides `name`. `auto` picks the model's template, or else a built-in."""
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


def read_template(path: Path) -> str:
    """Read Jinja source from a template file, or from the `chat_template` of a JSON file."""
    source: str | None = (text := read_regular_file(path, limits.TEXT_FILE_BYTES))
    try:
        config = parse_json(text, str(path))
    except ChatappError:
        if path.suffix.lower() == ".json":
            raise
    else:
        source = template_in(config) if isinstance(config, dict) else None
    if source is None:
        raise ChatappError(f'{path} is JSON with no default "chat_template": give the model\'s chat_template.jinja.')
    if len(source.encode(errors="replace")) > (limit := limits.SETTINGS_FILE_BYTES):
        raise ChatappError(f"The template in {path} is larger than the limit of {limit // limits.MB} MB.")
    if "{{" not in source and "{%" not in source:
        raise ChatappError(f"{path} holds no Jinja template: it has no {{{{ … }}}} or {{% … %}}.")
    return source


@lru_cache(maxsize=4)
def _from_template(tokenizer: Tokenizer, source: str, name: str) -> PromptFormat:
    return TemplateFormat(tokenizer, source, name)


@lru_cache(maxsize=2)
def _built_in(tokenizer: Tokenizer, name: str) -> PromptFormat:
    return BuiltInFormat(tokenizer, LAYOUTS[name])
