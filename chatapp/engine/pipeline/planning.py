"""Turns a request into the ids that the model is given."""

from dataclasses import dataclass, replace

from chatapp.chat.openai import to_openai
from chatapp.chat.reply import GivenPrompt, Token, Usage
from chatapp.engine.pipeline.fitting import Messages, check_fits, fit, prompt_room
from chatapp.engine.pipeline.reusing import with_old_ids
from chatapp.engine.requests import Request
from chatapp.errors import ChatappError
from chatapp.prompts import Prompt, PromptFormat, begin_reply, choose_format
from chatapp.prompts.prompt import spelling
from chatapp.prompts.thinking import OPENER
from chatapp.safetext import well_formed
from chatapp.tokens import Cut, Tokenizer, healing_cuts


@dataclass(frozen=True)
class Plan:
    """The model reads the prompt, then `typed` (the ids of `start`), then `kept` (ids that it wrote earlier)."""

    request: Request
    prompt: Prompt
    start: str
    typed: tuple[int, ...]
    end_ids: frozenset[int]
    kept: tuple[int, ...] = ()
    cuts: tuple[Cut, ...] = ()
    dropped_turns: int = 0

    @property
    def ids(self) -> list[int]:
        return [*self.prompt.ids, *self.typed, *self.kept]

    @property
    def given(self) -> GivenPrompt:
        return GivenPrompt(self.prompt.text, self.prompt.controls)

    @property
    def usage(self) -> Usage:
        return Usage(len(self.prompt.ids) + len(self.typed) + len(self.kept), dropped_turns=self.dropped_turns)


def format_of(tokenizer: Tokenizer, request: Request) -> PromptFormat:
    return choose_format(tokenizer, request.settings.format, request.template)


def id_of(tokenizer: Tokenizer, token: Token) -> int:
    """A server does not give every token's id, so such a token is looked up by its piece."""
    token_id = tokenizer.token_id(token.piece) if token.id is None else token.id
    if token_id is None:
        raise ChatappError(f"{tokenizer.name} lacks a token of this reply: edit the reply instead.")
    return token_id


def plan_reply(tokenizer: Tokenizer, request: Request, context: int) -> Plan:
    room = prompt_room(context, request.settings.max_tokens)
    if request.messages is None:
        plan = plan_raw(tokenizer, request)
    else:
        plan = _plan_chat(tokenizer, request, list(map(to_openai, request.messages)), room)
    strategy: str = request.settings.heal
    if resume := request.resume:
        # A resumed reply is not healed again. But it needs the anchor that it began with, which depends on the cuts.
        strategy = resume.healing.strategy if resume.healing else "off"
    if request.start and strategy != "off":
        cuts = healing_cuts(tokenizer, plan.typed, "suffix" if strategy == "suffix" else "weighted")
        # A head may have more tokens than the text that it comes from.
        longest = context - len(plan.prompt.ids) - 1
        plan = replace(plan, cuts=tuple(cut for cut in cuts if cut.keep + len(cut.head) <= longest))
    is_empty = not (plan.typed or (resume and resume.typed))
    if not plan.prompt.ids and (is_empty or any(not cut.keep for cut in plan.cuts)):
        plan = _anchored(tokenizer, plan)
    if resume:
        typed, kept = (tuple(id_of(tokenizer, token) for token in tokens) for tokens in (resume.typed, resume.tokens))
        plan = replace(plan, start=well_formed(request.start), typed=typed, kept=kept, cuts=())
    check_fits(plan.usage.prompt, room, context)
    return plan


def plan_raw(tokenizer: Tokenizer, request: Request) -> Plan:
    start = well_formed(request.start)
    fresh = tuple(tokenizer.encode(start, special=request.settings.special, eos=request.eos))
    # In raw text, the `special` setting alone says what is a control token.
    typed = with_old_ids(tokenizer, start, fresh, request.cut_from, tokenizer.control_ids | tokenizer.end_ids)
    wanted = tokenizer.adds_bos if request.bos is None else request.bos
    bos = tokenizer.encode("", bos=True) if wanted and typed[:1] != (tokenizer.bos_id,) else []
    prompt = _marker(tokenizer, bos[0]) if bos else Prompt("", (), ())
    return Plan(request, prompt, start, typed, tokenizer.end_ids)


def chat_prompt(tokenizer: Tokenizer, request: Request) -> Prompt:
    """The whole prompt with the reply start at its end. No turn is left out, and nothing is healed."""
    prompt = _rendered(tokenizer, request, list(map(to_openai, request.messages or ())))
    if not request.start:
        return prompt
    start = begin_reply(tokenizer, prompt, well_formed(request.start))
    head, controls = start.prompt, start.prompt.controls
    if tokenizer.control_id(OPENER) in start.ids:
        at = len(head.text) + start.text.index(OPENER)
        controls += ((at, at + len(OPENER)),)
    return Prompt(head.text + start.text, head.ids + start.ids, controls)


def _rendered(tokenizer: Tokenizer, request: Request, messages: Messages) -> Prompt:
    return format_of(tokenizer, request).render(messages, request.tools, request.settings.var, request.now)


def _plan_chat(tokenizer: Tokenizer, request: Request, messages: Messages, room: int) -> Plan:
    end_ids = tokenizer.end_ids | format_of(tokenizer, request).end_ids
    start, resume = well_formed(request.start), request.resume
    if resume and not start:
        # With an empty start, `begin_reply` would put the reply inside a `<think>` that the template leaves open.
        start = b"".join(token.piece for token in (*resume.typed, *resume.tokens)).decode(errors="replace")
    plans: dict[int, Plan] = {}

    def planned(kept: Messages) -> Plan:
        if len(kept) not in plans:
            begun = begin_reply(tokenizer, _rendered(tokenizer, request, kept), start)
            typed = with_old_ids(tokenizer, begun.text, begun.ids, request.cut_from, end_ids)
            plans[len(kept)] = Plan(request, begun.prompt, begun.text, typed, end_ids)
        return plans[len(kept)]

    def size_of(kept: Messages) -> int:
        plan = planned(kept)
        return len(plan.prompt.ids) + (len(resume.typed) + len(resume.tokens) if resume else len(plan.typed))

    kept, dropped = fit(messages, room, size_of)
    return replace(planned(kept), dropped_turns=dropped)


def _anchored(tokenizer: Tokenizer, plan: Plan) -> Plan:
    """A model needs one token to predict from, so put BOS or else EOS first. With neither, drop the cuts at 0."""
    anchor = tokenizer.bos_id if tokenizer.bos_id is not None else tokenizer.eos_id
    if anchor is not None:
        return replace(plan, prompt=_marker(tokenizer, anchor))
    if not plan.typed:
        raise ChatappError("There is no text to go on from, and the vocabulary has no BOS or EOS to stand in for it.")
    return replace(plan, cuts=tuple(cut for cut in plan.cuts if cut.keep))


def _marker(tokenizer: Tokenizer, token_id: int) -> Prompt:
    text = spelling(tokenizer, token_id)
    return Prompt(text, (token_id,), ((0, len(text)),))
