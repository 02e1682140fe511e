"""The format for a Jinja chat template. It learns what a template supports by rendering small test conversations."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import cached_property
from itertools import takewhile
from typing import Any

from chatapp.errors import UsageError
from chatapp.prefixes import common_length
from chatapp.prompts.messages import OpenAIMessage, Tool
from chatapp.prompts.prompt import Part, PromptFormat, spelling
from chatapp.prompts.sandbox import WAY_OUT, TemplateError, TemplateLimitError, run_template
from chatapp.prompts.turns import REASONING_KEYS, fallbacks, folded, with_parsed_arguments
from chatapp.tokens import Tokenizer
from chatapp.tokens.spellings import spellings_pattern

_SYSTEM = {"role": "system", "content": "probe-system"}
_QUESTION = {"role": "user", "content": "probe-question"}
_ANSWER = {"role": "assistant", "content": "probe-answer"}
_FOLLOW_UP = {"role": "user", "content": "probe-follow-up"}
_ARGUMENTS = '{"probe":  1}'
_CALL = {"id": "probecall", "type": "function", "function": {"name": "probe", "arguments": _ARGUMENTS}}


class TemplateFormat(PromptFormat):
    def __init__(self, tokenizer: Tokenizer, source: str, name: str) -> None:
        super().__init__(tokenizer)
        self.name = name
        spellings = spellings_pattern(spelling(tokenizer, token_id) for token_id in tokenizer.control_ids)
        roles = {"bos": tokenizer.bos_id, "eos": tokenizer.eos_id, "pad": tokenizer.pad_id, "unk": tokenizer.unknown_id}
        tokens = {f"{role}_token": spelling(tokenizer, found) for role, found in roles.items() if found is not None}
        self._template = {"source": source, "spellings": spellings.pattern, "tokens": tokens}
        self._variables = frozenset(run_template(name, self._template))
        if not self.reads("messages"):
            raise TemplateError(f"The {name} is no chat template, as it never reads `messages`; {WAY_OUT}.")

    def reads(self, variable: str) -> bool:
        return variable in self._variables

    @cached_property
    def end_ids(self) -> frozenset[int]:
        question, answer = _QUESTION["content"], _ANSWER["content"]
        thoughtful = _ANSWER | dict.fromkeys(REASONING_KEYS, "probe-thought")
        finished = self._probe([_QUESTION, thoughtful], add_generation_prompt=False)
        header = _controls(self._probe([_QUESTION]), after=question)
        # Some formats close the thinking and open the answer with the same markers that separate turns.
        inside = _beyond(header, _controls(finished, after=question, before=answer))
        closing = _controls(finished, after=answer)
        between = _controls(self._probe([_QUESTION, _ANSWER, _FOLLOW_UP]), after=answer, before=_FOLLOW_UP["content"])
        found: set[int] = set()
        for markers in (closing, _beyond(closing, between)):
            found.update([marker for marker in markers if marker not in inside][:1])
        return frozenset(found)

    def _write(
        self, messages: list[OpenAIMessage], tools: Sequence[Tool] | None, variables: Mapping[str, Any], now: datetime
    ) -> list[Part]:
        if taken := {"messages", "tools"} & variables.keys():
            raise UsageError(f"{min(taken)} cannot be set as a variable: give it with --{min(taken)}.")
        opening = 1 if messages and messages[0]["role"] == "system" else 0
        if opening and not self._keeps_opening_system:
            messages = folded(messages)
        elif any(message["role"] == "system" for message in messages[opening:]) and not self._keeps_later_system:
            messages = messages[:opening] + folded(messages[opening:])
        if any(message.get("tool_calls") for message in messages) and not self._keeps_argument_strings:
            messages = [with_parsed_arguments(message) for message in messages]
        refusals = []
        for form in fallbacks(messages):
            try:
                return self._run(form, tools, variables, now)
            except TemplateLimitError:
                raise
            except TemplateError as error:
                refusals.append(error)
        raise refusals[0]

    @cached_property
    def _keeps_opening_system(self) -> bool:
        return self._keeps_system([_SYSTEM, _QUESTION])

    @cached_property
    def _keeps_later_system(self) -> bool:
        return self._keeps_system([_QUESTION, _ANSWER, _SYSTEM, _FOLLOW_UP])

    def _keeps_system(self, messages: list[OpenAIMessage]) -> bool:
        """False if the template refuses or drops the system message, but accepts it as part of a user turn."""
        return _holds(self._probe(messages), _SYSTEM["content"]) or not self._probe(folded(messages))

    @cached_property
    def _keeps_argument_strings(self) -> bool:
        result = {"role": "tool", "tool_call_id": _CALL["id"], "name": "probe", "content": "probe-result"}
        return _holds(self._probe([_QUESTION, _ANSWER | {"content": "", "tool_calls": [_CALL]}, result]), _ARGUMENTS)

    def _probe(self, messages: list[OpenAIMessage], **variables: Any) -> list[Part]:
        """Render a test conversation. The result is empty if the template refuses it."""
        # A template made for tool use may fail if `tools` is None.
        for tools in (None, ()):
            try:
                return self._run(messages, tools, variables, datetime.now())
            except TemplateLimitError:
                raise
            except TemplateError:
                continue
        return []

    def _run(
        self, messages: list[OpenAIMessage], tools: Sequence[Tool] | None, variables: Mapping[str, Any], now: datetime
    ) -> list[Part]:
        values = {"add_generation_prompt": True, **variables}
        request = {"messages": messages, "tools": tools, "variables": values, "now": now.isoformat()}
        parts: list[Part] = []
        for at, text in enumerate(run_template(self.name, self._template | request)):
            # A filter may have changed a control token's text, so that it no longer is one.
            control = self.tokenizer.control_id(text) if at % 2 else None
            parts.append(text if control is None else control)
        return parts


def _holds(parts: Sequence[Part], text: str) -> bool:
    return any(isinstance(part, str) and text in part for part in parts)


def _controls(parts: list[Part], after: str, before: str | None = None) -> list[int]:
    """The control ids from the text `after` up to the text `before`, or to the end."""
    start = next((at for at, part in enumerate(parts) if _holds([part], after)), len(parts))
    within = takewhile(lambda part: before is None or not _holds([part], before), parts[start:])
    return [part for part in within if isinstance(part, int)]


def _beyond(known: list[int], markers: list[int]) -> list[int]:
    """Return `markers` without the prefix that it shares with `known`."""
    return markers[common_length(known, markers) :]
