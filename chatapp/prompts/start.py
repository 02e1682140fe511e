"""Appends the given first words of a reply (a prefill) to a prompt. They bypass the template, which would trim them."""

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
    """Make the reply begin with `start`. This needs care only if the prompt ends in an open `<think>`.

    If `start` is then empty or opens with `<think>`, the tag moves from the prompt into the reply, so that the reply's
    text shows its thinking. Any other `start` belongs to the answer, so the thinking is closed before it.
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
        # Templates that put the tags on separate lines write empty thinking as `<think>\n\n</think>\n\n`.
        before, after = ("\n", "\n\n") if "\n" in space else ("", "")
        tail: list[Part] = [before + CLOSER + after] if closer is None else [before, closer, after]
        prompt = _rewritten(tokenizer, prompt, len(prompt.text), tail)
        return ReplyStart(prompt, text, _following(tokenizer, prompt.ids, text))
    prompt = _rewritten(tokenizer, prompt, at, [])
    if opener is None:
        return ReplyStart(prompt, text, _following(tokenizer, prompt.ids, text))
    # The template wrote this tag as a control token, so it stays one in the reply.
    lead, _, rest = text.partition(OPENER)
    ids = (*_following(tokenizer, prompt.ids, lead), opener, *_following(tokenizer, (opener,), rest))
    return ReplyStart(prompt, text, ids)


def _following(tokenizer: Tokenizer, earlier: tuple[int, ...], text: str) -> tuple[int, ...]:
    """Tokenize `text` to follow `earlier`. SentencePiece's leading space is added only right after a control token."""
    if text and earlier and earlier[-1] in tokenizer.control_ids:
        ids = tokenizer.encode_parts([earlier[-1], text])[1:]
        typed = well_formed(text).encode()
        # A control token may swallow white space after it. Use these ids only if no typed byte was lost.
        if tokenizer.join(ids) in (typed, b" " + typed):
            return tuple(ids)
    return tuple(tokenizer.encode(text, continues=True)) if text else ()


def _rewritten(tokenizer: Tokenizer, prompt: Prompt, end: int, tail: list[Part]) -> Prompt:
    """Cut the prompt at `end` and append `tail`, which starts with text. Only the last run is tokenized again."""
    controls = [span for span in prompt.controls if span[1] <= end]
    # Cut the ids before the last control token that is kept. Find it by counting its occurrences from the end.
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
