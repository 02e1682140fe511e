"""What the files beside a `tokenizer.json` or `tokenizer.model` say about it."""

from pathlib import Path
from typing import Any

from chatapp.inputs import read_object, read_text
from chatapp.tokens.tokenizer import Tokenizer

# Each role, and its key in `tokenizer_config.json`.
ROLE_KEYS = {"bos": "bos_token", "eos": "eos_token", "pad": "pad_token", "unknown": "unk_token"}

# These files do not list the tokens that end a turn, so they are known by their spelling, as in llama.cpp.
_ENDS = (
    "<|endoftext|> <|end_of_text|> <|eot_id|> <|eom_id|> <|eot|> <|im_end|> <|end|> <|return|> <|call|> "
    "<end_of_turn> <end_of_utterance> <turn|> <eos> </s> <EOT> <｜end▁of▁sentence｜>"
)


def read_sidecars(tokenizer: Tokenizer, path: Path) -> None:
    """`tokenizer_config.json`, `chat_template.jinja` and `generation_config.json`, with the file's own prefix."""
    prefix = path.name.rpartition("tokenizer.")[0]
    config = read_object(path.with_name(f"{prefix}tokenizer_config.json"), optional=True)
    name_roles(tokenizer, config)
    if isinstance(config.get("add_bos_token"), bool):
        tokenizer.adds_bos = tokenizer.adds_bos or config["add_bos_token"]
    template_path = path.with_name(f"{prefix}chat_template.jinja")
    template = read_text(template_path) if template_path.is_file() else config.get("chat_template")
    if isinstance(template, list):
        named = (each for each in template if isinstance(each, dict) and each.get("name") == "default")
        template = next(named, {}).get("template")
    tokenizer.chat_template = template if isinstance(template, str) else None
    ends = read_object(path.with_name(f"{prefix}generation_config.json"), optional=True).get("eos_token_id")
    listed = ends if isinstance(ends, list) else [ends]
    tokenizer.end_ids |= {each for each in listed if isinstance(each, int) and 0 <= each < tokenizer.size}


def name_roles(tokenizer: Tokenizer, config: dict[str, Any]) -> None:
    """A role whose token the vocabulary lacks stays as it was."""
    named = {role: config.get(key) for role, key in ROLE_KEYS.items()}
    spelt = {role: token.get("content") if isinstance(token, dict) else token for role, token in named.items()}
    tokenizer.assign_roles(**{role: tokenizer.token_id(each) for role, each in spelt.items() if isinstance(each, str)})


def usual_end_ids(tokenizer: Tokenizer) -> frozenset[int]:
    # In gpt-oss's format <|end|> closes one channel of a reply, and <|return|> the reply.
    passed_over = "<|end|>" if tokenizer.control_id("<|return|>") is not None else None
    found = (tokenizer.control_id(spelling) for spelling in _ENDS.split() if spelling != passed_over)
    return frozenset(token_id for token_id in found if token_id is not None)
