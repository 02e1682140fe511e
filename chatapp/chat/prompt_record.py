"""Each reply keeps its prompt as a difference from the previous reply's, so a chat's size grows in a line."""

from collections.abc import Iterator
from dataclasses import replace

from chatapp.chat.reply import GivenPrompt
from chatapp.chat.tree import Chat, Message
from chatapp.prefixes import common_length


def whole_prompt(chat: Chat, message: Message) -> GivenPrompt:
    """Exactly what the model was given for this reply."""
    own = message.reply.prompt if message.reply else GivenPrompt()
    text, controls, missing = own.text, own.controls, own.shared
    for earlier in _earlier_prompts(chat, message.parent):
        if not missing:
            break
        if earlier.shared < missing:
            text = earlier.text[: missing - earlier.shared] + text
            controls = (*(span for span in earlier.controls if span[1] <= missing), *controls)
            missing = earlier.shared
    return GivenPrompt(text, controls, own.cached)


def shortened(chat: Chat, parent: int | None, prompt: GivenPrompt) -> GivenPrompt:
    """`prompt` as it is kept by a reply to `parent`."""
    previous = next(_earlier_replies(chat, parent), None)
    if previous is None:
        return prompt
    before = whole_prompt(chat, previous)
    shared = common_length(before.text, prompt.text)
    # The same characters may be a control token in one prompt and typed text in the other.
    shared = min([shared, *(start for start, _ in set(before.controls) ^ set(prompt.controls))])
    shared = next((start for start, end in prompt.controls if start < shared < end), shared)
    controls = tuple(span for span in prompt.controls if span[0] >= shared)
    return replace(prompt, text=prompt.text[shared:], controls=controls, shared=shared)


def _earlier_replies(chat: Chat, message_id: int | None) -> Iterator[Message]:
    while message_id is not None:
        message = chat.messages[message_id]
        if message.reply and (message.reply.prompt.text or message.reply.prompt.shared):
            yield message
        message_id = message.parent


def _earlier_prompts(chat: Chat, message_id: int | None) -> Iterator[GivenPrompt]:
    return (message.reply.prompt for message in _earlier_replies(chat, message_id) if message.reply)
