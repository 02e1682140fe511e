"""The library's two shortcuts: `apply_chat_template` and `decode_reply`."""

from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import Any, overload

from chatapp.errors import UsageError
from chatapp.prompts.choice import NoTemplateError, choose_format
from chatapp.prompts.messages import OpenAIMessage, Tool, check_messages, check_tools, tools_beside
from chatapp.prompts.prompt import Prompt
from chatapp.tokens import Tokenizer


@overload
def apply_chat_template(
    tokenizer: Tokenizer,
    messages: Sequence[OpenAIMessage] | dict[str, Any],
    tools: Sequence[Tool] | None = None,
    variables: Mapping[str, Any] | None = None,
    *,
    format: str = "auto",
    template: str | None = None,
) -> Prompt: ...


@overload
def apply_chat_template(
    tokenizer: Tokenizer,
    messages: Sequence[Sequence[OpenAIMessage]],
    tools: Sequence[Tool] | None = None,
    variables: Mapping[str, Any] | None = None,
    *,
    format: str = "auto",
    template: str | None = None,
) -> list[Prompt]: ...


def apply_chat_template(
    tokenizer: Tokenizer,
    messages: Sequence[OpenAIMessage] | dict[str, Any] | Sequence[Sequence[OpenAIMessage]],
    tools: Sequence[Tool] | None = None,
    variables: Mapping[str, Any] | None = None,
    *,
    format: str = "auto",
    template: str | None = None,
) -> Prompt | list[Prompt]:
    """Build the prompt for a conversation or a request body, or one prompt for each conversation in a list."""
    chosen = choose_format(tokenizer, format, template)
    in_body = tools_beside(messages, "The conversation")
    tools = in_body if tools is None else check_tools(tools, "The tools argument")
    if in_body and in_body != tools:
        raise UsageError('The conversation has "tools" that differ from the tools argument: give only one of them.')
    if isinstance(messages, (list, tuple)) and messages and isinstance(messages[0], (list, tuple)):
        checked = [check_messages(each, f"Conversation {number}") for number, each in enumerate(messages, 1)]
        return [chosen.render(each, tools, variables) for each in checked]
    return chosen.render(check_messages(messages, "The conversation"), tools, variables)


def decode_reply(
    tokenizer: Tokenizer, prompt: Prompt, ids: Sequence[int], *, format: str = "auto", template: str | None = None
) -> str:
    """Decode generated `ids` up to the next turn marker. If they start with the prompt's ids, those are skipped."""
    if tuple(ids[: len(prompt.ids)]) == prompt.ids:
        ids = ids[len(prompt.ids) :]
    try:
        ends = tokenizer.end_ids | choose_format(tokenizer, format, template).end_ids
    except NoTemplateError:
        ends = tokenizer.end_ids
    continues = bool(prompt.ids) and prompt.ids[-1] not in tokenizer.control_ids
    return tokenizer.decode(takewhile(lambda token_id: token_id not in ends, ids), continues=continues)
