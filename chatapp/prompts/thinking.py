"""Splits a reply into its thinking and its answer."""

from dataclasses import dataclass

OPENER = "<think>"
CLOSER = "</think>"


@dataclass(frozen=True)
class Thinking:
    thought: str | None  # None where the reply does not open with thinking
    answer: str  # a suffix of the text
    open: bool  # the thinking has not been closed


def split_thinking(text: str, final: bool = True) -> Thinking:
    """`<think>hm</think> Yes.` is the thought `hm` and the answer `Yes.`

    While a reply is streaming, pass `final=False`. A possible start of a tag is then held back, so that the thought
    and the answer never shrink.
    """
    start = len(text) - len(text.lstrip())
    if not text.startswith(OPENER, start):
        undecided = not final and OPENER.startswith(text[start : start + len(OPENER)])
        return Thinking(None, "" if undecided else text, open=False)
    thought, closer, answer = text[start + len(OPENER) :].partition(CLOSER)
    if not closer and not final:
        tag = thought.rfind("<", -len(CLOSER))
        if tag >= 0 and CLOSER.startswith(thought[tag:]):
            thought = thought[:tag]
    return Thinking(thought.strip(), answer.lstrip(), open=not closer)
