"""Says what wrote a reply, so that branches can be told apart."""

import json

from chatapp.chat.reply import Reply
from chatapp.safetext import one_line

# The seed is named apart, and the others change only how fast a reply comes.
_LEFT_OUT = ("seed", "threads", "gpu_layers", "read_ahead", "drafting", "cache_mb")


def origin(reply: Reply) -> str:
    """`SmolLM2-360M · seed 7 · temperature 0.2`: the model, the seed and each setting that is not at its default."""
    settings = {name: value for name, value in reply.settings.items() if name not in _LEFT_OUT}
    described = (f"{name} {json.dumps(value, ensure_ascii=False)}" for name, value in settings.items())
    return one_line(" · ".join([reply.model, f"seed {reply.seed}", *described]))
