"""Turns messages into prompt ids with ChatML, Llama 3 or a Jinja chat template, and generated ids into a reply."""

from chatapp.prompts.choice import NoTemplateError, choose_format, read_template
from chatapp.prompts.library import apply_chat_template, decode_reply
from chatapp.prompts.messages import check_messages, check_tools, tools_beside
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
    "decode_reply",
    "read_template",
    "split_thinking",
    "tools_beside",
]
