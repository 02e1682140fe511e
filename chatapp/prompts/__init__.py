"""Messages to ids, and ids to a reply: ChatML, Llama 3 and Jinja chat templates. Needs no weights."""

from chatapp.prompts.choice import NoTemplateError, choose_format
from chatapp.prompts.library import apply_chat_template, decode_reply
from chatapp.prompts.messages import check_messages, check_tools, conversation
from chatapp.prompts.prompt import Prompt, PromptFormat
from chatapp.prompts.sandbox import TemplateError
from chatapp.prompts.start import ReplyStart, begin_reply
from chatapp.prompts.thinking import Thinking, split_thinking

__all__ = [
    "NoTemplateError",
    "Prompt",
    "PromptFormat",
    "ReplyStart",
    "TemplateError",
    "Thinking",
    "apply_chat_template",
    "begin_reply",
    "check_messages",
    "check_tools",
    "choose_format",
    "conversation",
    "decode_reply",
    "split_thinking",
]
