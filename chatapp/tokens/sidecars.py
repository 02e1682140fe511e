"""Reads the files beside a `tokenizer.json` or `tokenizer.model`: its special tokens and its chat template."""

from pathlib import Path
from typing import Any

from chatapp.inputs import read_object, read_text
from chatapp.tokens.tokenizer import Tokenizer

# The key in `tokenizer_config.json` for each special token.
ROLE_KEYS = frozendict(bos="bos_token", eos="eos_token", pad="pad_token", unknown="unk_token")

# These files do not list the tokens that end a turn, so we recognize them by their text, as llama.cpp does.
_ENDS = (
    "<|endoftext|> <|end_of_text|> <|eot_id|> <|eom_id|> <|eot|> <|im_end|> <|end|> <|return|> <|call|> "
    "<end_of_turn> <end_of_utterance> <turn|> <eos> </s> <EOT> <｜end▁of▁sentence｜>"
)


def read_sidecars(tokenizer: Tokenizer, path: Path) -> None:
    """Apply the config and template files beside `path`. For `my-tokenizer.json`, their names start with `my-`."""
    prefix = path.name.rpartition("tokenizer.")[0]
    config = read_object(path.with_name(f"{prefix}tokenizer_config.json"), optional=True)
    name_roles(tokenizer, config)
    tokenizer.adds_bos |= config.get("add_bos_token") is True
    tokenizer.chat_template = chat_template(path.with_name(f"{prefix}chat_template.jinja"), config)
    ends = read_object(path.with_name(f"{prefix}generation_config.json"), optional=True).get("eos_token_id")
    listed = ends if isinstance(ends, list) else [ends]
    tokenizer.end_ids |= {each for each in listed if isinstance(each, int) and 0 <= each < tokenizer.size}


def chat_template(jinja_path: Path, config: dict[str, Any]) -> str | None:
    """A model's template. As in transformers, its Jinja file takes precedence over its tokenizer config."""
    return read_text(jinja_path) if jinja_path.is_file() else template_in(config)


def template_in(config: dict[str, Any]) -> str | None:
    """The `chat_template` of a tokenizer config. From a list of named templates, the one named `default`."""
    template = config.get("chat_template")
    if isinstance(template, list):
        named = (each for each in template if isinstance(each, dict) and each.get("name") == "default")
        template = next(named, {}).get("template")
    return template if isinstance(template, str) else None


def role_tokens(config: dict[str, Any]) -> dict[str, str]:
    """The text of each special token that a tokenizer config names, such as `{"bos": "<s>"}`."""
    named = {role: config.get(key) for role, key in ROLE_KEYS.items()}
    texts = {role: token.get("content") if isinstance(token, dict) else token for role, token in named.items()}
    return {role: text for role, text in texts.items() if isinstance(text, str)}


def name_roles(tokenizer: Tokenizer, config: dict[str, Any]) -> None:
    """Set the special tokens that a tokenizer config names. One that the vocabulary lacks is ignored."""
    tokenizer.assign_roles(**{role: tokenizer.token_id(text) for role, text in role_tokens(config).items()})


def usual_end_ids(tokenizer: Tokenizer) -> frozenset[int]:
    # In gpt-oss's format <|end|> closes one channel of a reply, and <|return|> the reply.
    passed_over = "<|end|>" if tokenizer.control_id("<|return|>") is not None else None
    found = (tokenizer.control_id(spelling) for spelling in _ENDS.split() if spelling != passed_over)
    return frozenset(token_id for token_id in found if token_id is not None)
