"""ChatML and Llama 3, for vocabularies that come with no template."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from chatapp.errors import ChatappError
from chatapp.prompts.messages import OpenAIMessage, Tool
from chatapp.prompts.prompt import Part, PromptFormat
from chatapp.tokens import Tokenizer


@dataclass(frozen=True)
class Layout:
    """A turn is `opener`, the role, `after_role`, the content, then `closer`. Each `<|…|>` is a control token."""

    name: str
    start: tuple[str, ...]
    opener: str
    after_role: tuple[str, ...]
    closer: tuple[str, ...]
    default_system: str = ""

    @property
    def markers(self) -> list[str]:
        return [text for text in (*self.start, self.opener, *self.after_role, *self.closer) if text.startswith("<|")]

    def missing_from(self, tokenizer: Tokenizer) -> list[str]:
        return [marker for marker in self.markers if tokenizer.control_id(marker) is None]

    def parts(self, messages: list[OpenAIMessage], ids: Mapping[str, int]) -> list[Part]:
        """Lay out a prompt. Each marker found in `ids` becomes its id, so an empty `ids` gives only text."""
        start, opener, after_role, closer = (
            [ids.get(text, text) for text in texts]
            for texts in (self.start, [self.opener], self.after_role, self.closer)
        )
        if not any(message["role"] == "system" for message in messages):
            messages = [{"role": "system", "content": self.default_system}, *messages]
        parts = start
        for message in messages:
            if message["content"]:
                parts += [*opener, message["role"], *after_role, message["content"], *closer]
        return [*parts, *opener, "assistant", *after_role]


LAYOUTS = {
    "chatml": Layout("ChatML", (), "<|im_start|>", ("\n",), ("<|im_end|>", "\n"), "You are a helpful assistant."),
    "llama3": Layout(
        "Llama 3", ("<|begin_of_text|>",), "<|start_header_id|>", ("<|end_header_id|>", "\n\n"), ("<|eot_id|>",)
    ),
}


class BuiltInFormat(PromptFormat):
    def __init__(self, tokenizer: Tokenizer, layout: Layout) -> None:
        if missing := layout.missing_from(tokenizer):
            raise ChatappError(
                f"{layout.name} needs {', '.join(missing)}, which {tokenizer.name} lacks: "
                "choose another --format, or give a --template."
            )
        super().__init__(tokenizer)
        self.name = layout.name
        self._layout = layout
        self._ids = {marker: found for marker in layout.markers if (found := tokenizer.control_id(marker)) is not None}

    @property
    def end_ids(self) -> frozenset[int]:
        return frozenset({self._ids[self._layout.opener], self._ids[self._layout.closer[0]]})

    def reads(self, variable: str) -> bool:
        return False

    def _write(
        self, messages: list[OpenAIMessage], tools: Sequence[Tool] | None, variables: Mapping[str, Any], now: datetime
    ) -> list[Part]:
        return self._layout.parts(messages, self._ids)
