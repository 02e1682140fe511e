"""Replies and healing decisions as JSON."""

from dataclasses import asdict
from typing import Any

from chatapp.chat.reply import Healing, Reply, Token
from chatapp.cli.pieces import token_json


def weighed_token_json(token: Token) -> dict[str, Any]:
    return token_json(token.id, token.piece) | {"logprob": token.logprob}


def generated_token_json(token: Token) -> dict[str, Any]:
    return weighed_token_json(token) | {"top": [weighed_token_json(other) for other in token.top]}


def healing_json(healing: Healing) -> dict[str, Any]:
    return {
        "strategy": healing.strategy,
        "backed_over": [token_json(token.id, token.piece) for token in healing.backed_over],
        "cuts": [
            {
                "remainder": cut.remainder.decode(errors="replace"),
                "hex": cut.remainder.hex(),
                "candidates": cut.candidates,
                "share": cut.share,
            }
            for cut in healing.cuts
        ],
        "top": [weighed_token_json(token) for token in healing.top],
        "chosen": healing.chosen and weighed_token_json(healing.chosen),
        "unhealed": healing.unhealed and weighed_token_json(healing.unhealed),
        "reason": healing.reason,
    }


def reply_json(text: str, reply: Reply, chat_id: str | None) -> dict[str, Any]:
    return {
        "text": text,
        "finish": reply.finish,
        "tokens": [generated_token_json(token) for token in reply.tokens],
        "healing": reply.healing and healing_json(reply.healing),
        "usage": asdict(reply.usage),
        "seconds": asdict(reply.seconds),
        "seed": reply.seed,
        "chat": chat_id,
    } | ({"error": reply.error} if reply.error else {})
