"""Each reply keeps only what its prompt adds to the previous reply's, so a chat's size grows linearly."""

from collections.abc import Iterator

from msgspec.structs import replace

from chatapp.chat.reply import GivenPrompt
from chatapp.chat.tree import Chat, Message
from chatapp.prefixes import common_length


def whole_prompt(chat: Chat, message: Message) -> GivenPrompt:
    """Exactly what the model was given for this reply."""
    own = message.reply.prompt if message.reply else GivenPrompt()
    text, controls, missing = own.text, own.controls, own.shared
    prompts = (earlier.reply.prompt for earlier in _earlier_replies(chat, message.parent) if earlier.reply)
    # A reply that the engine has not accepted yet shares nothing, and its question is not in the chat to be looked up.
    while missing and (earlier := next(prompts, None)):
        if earlier.shared < missing:
            text = earlier.text[: missing - earlier.shared] + text
            controls = (*(span for span in earlier.controls if span[1] <= missing), *controls)
            missing = earlier.shared
    return GivenPrompt(text, controls, own.cached)


def shortened(chat: Chat, parent: int | None, prompt: GivenPrompt) -> GivenPrompt:
    """The prompt as a reply to `parent` keeps it: without the start that the previous reply's prompt shares."""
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
