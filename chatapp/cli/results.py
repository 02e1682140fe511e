"""Replies and healing decisions for `--json`. Unlike an export, it gives every token a `logprob`, even a null one."""

from typing import Any

from chatapp.chat.reply import Healing, Reply, Token
from chatapp.exchange.replies import as_json, token_json


def _weighed_token_json(token: Token) -> dict[str, Any]:
    fields = token_json(token._replace(top=()))
    return fields | {"logprob": fields.get("logprob")}


def generated_token_json(token: Token) -> dict[str, Any]:
    return _weighed_token_json(token) | {"top": as_json(token.top, _weighed_token_json)}


def healing_json(healing: Healing) -> dict[str, Any]:
    fields: dict[str, Any] = as_json(healing, _weighed_token_json)
    del fields["remainder"]
    for cut, shown in zip(healing.cuts, fields["cuts"], strict=True):
        shown |= {"remainder": cut.remainder.decode(errors="replace"), "hex": cut.remainder.hex()}
    return fields | {"backed_over": as_json(healing.backed_over)}


def reply_json(text: str, reply: Reply, chat_id: str | None) -> dict[str, Any]:
    return {
        "text": text,
        "finish": reply.finish,
        "tokens": [generated_token_json(token) for token in reply.tokens],
        "healing": reply.healing and healing_json(reply.healing),
        "usage": as_json(reply.usage),
        "seconds": as_json(reply.seconds),
        "seed": reply.seed,
        "chat": chat_id,
    } | ({"error": reply.error} if reply.error else {})
