"""Puts a reply start after the prompt's open header. It never passes through the template, which would trim it."""

from dataclasses import dataclass

from chatapp.prompts.prompt import Part, Prompt
from chatapp.prompts.thinking import CLOSER, OPENER
from chatapp.safetext import well_formed
from chatapp.tokens import Tokenizer


@dataclass(frozen=True)
class ReplyStart:
    """The model sees `prompt.ids + ids`, and the reply's text begins with `text`."""

    prompt: Prompt
    text: str
    ids: tuple[int, ...]


def begin_reply(tokenizer: Tokenizer, prompt: Prompt, start: str) -> ReplyStart:
    """`text` is `start`, except that an empty one takes over a `<think>` that the prompt leaves open.

    A reply's text then always shows its own thinking. Any other start belongs to the answer, so the thinking is closed
    before it, unless it opens with `<think>` itself.
    """
    trimmed = prompt.text.rstrip()
    if not trimmed.endswith(OPENER):
        return ReplyStart(prompt, start, _following(tokenizer, prompt.ids, start))
    at = len(trimmed) - len(OPENER)
    space = prompt.text[len(trimmed) :]
    opener = tokenizer.control_id(OPENER) if (at, len(trimmed)) in prompt.controls[-1:] else None
    text = start or prompt.text[at:]
    if not text.lstrip().startswith(OPENER):
        closer = tokenizer.control_id(CLOSER) if opener is not None else None
        # Templates that put the tags on lines of their own write no thinking as `<think>\n\n</think>\n\n`.
        before, after = ("\n", "\n\n") if "\n" in space else ("", "")
        tail: list[Part] = [before + CLOSER + after] if closer is None else [before, closer, after]
        prompt = _rewritten(tokenizer, prompt, len(prompt.text), tail)
        return ReplyStart(prompt, text, _following(tokenizer, prompt.ids, text))
    prompt = _rewritten(tokenizer, prompt, at, [])
    if opener is None:
        return ReplyStart(prompt, text, _following(tokenizer, prompt.ids, text))
    # This control token is the template's, moved.
    lead, _, rest = text.partition(OPENER)
    ids = (*_following(tokenizer, prompt.ids, lead), opener, *_following(tokenizer, (opener,), rest))
    return ReplyStart(prompt, text, ids)


def _following(tokenizer: Tokenizer, earlier: tuple[int, ...], text: str) -> tuple[int, ...]:
    """The ids of exactly `text`, with SentencePiece's space only straight after a control token."""
    if text and earlier and earlier[-1] in tokenizer.control_ids:
        ids = tokenizer.encode_parts([earlier[-1], text])[1:]
        typed = well_formed(text).encode()
        # A control token may swallow white space after it, but typed bytes never change.
        if tokenizer.join(ids) in (typed, b" " + typed):
            return tuple(ids)
    return tuple(tokenizer.encode(text, continues=True)) if text else ()


def _rewritten(tokenizer: Tokenizer, prompt: Prompt, end: int, tail: list[Part]) -> Prompt:
    """The prompt's text up to `end`, then `tail`, which begins with text. Only the last run is tokenized again."""
    controls = [span for span in prompt.controls if span[1] <= end]
    # The ids are cut before the last control token that stays, found by counting its uses from the end.
    parts: list[Part] = []
    kept = run_start = 0
    if controls:
        last, run_start = prompt.text[slice(*controls[-1])], controls[-1][1]
        parts = tokenizer.split_controls(last)
        uses = [at for at, token_id in enumerate(prompt.ids) if token_id == parts[0]]
        kept = uses[-1 - sum(prompt.text[slice(*span)] == last for span in prompt.controls[len(controls) :])]
    parts += [prompt.text[run_start:end] + "".join(map(str, tail[:1])), *tail[1:]]
    text = prompt.text[:end]
    for part in tail:
        if isinstance(part, int):
            controls.append((len(text), len(text) + len(CLOSER)))
        text += CLOSER if isinstance(part, int) else part
    return Prompt(text, (*prompt.ids[:kept], *tokenizer.encode_parts(parts)), tuple(controls))
