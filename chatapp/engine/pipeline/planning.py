"""Turns a request into the ids that the model is given."""

from dataclasses import dataclass, replace

from chatapp.chat.reply import GivenPrompt, Token, Usage
from chatapp.engine.pipeline.fitting import Messages, check_fits, fit, prompt_room
from chatapp.engine.requests import Request
from chatapp.errors import ChatappError
from chatapp.prompts import Prompt, PromptFormat, ReplyStart, begin_reply, choose_format
from chatapp.prompts.prompt import spelling
from chatapp.tokens import Cut, Tokenizer, healing_cuts


@dataclass(frozen=True)
class Plan:
    """The model reads the prompt, then `typed` (the ids of `start`), then `kept` (tokens it wrote earlier)."""

    prompt: Prompt
    start: str
    typed: tuple[int, ...]
    end_ids: frozenset[int]
    kept: tuple[Token, ...] = ()
    cuts: tuple[Cut, ...] = ()
    dropped_turns: int = 0

    @property
    def ids(self) -> list[int]:
        return [*self.prompt.ids, *self.typed, *(token.id for token in self.kept)]

    @property
    def given(self) -> GivenPrompt:
        return GivenPrompt(self.prompt.text, self.prompt.controls)

    @property
    def usage(self) -> Usage:
        return Usage(len(self.prompt.ids) + len(self.typed) + len(self.kept), dropped_turns=self.dropped_turns)


def format_of(tokenizer: Tokenizer, request: Request) -> PromptFormat:
    return choose_format(tokenizer, request.settings.format, request.template)


def plan_reply(tokenizer: Tokenizer, request: Request, context: int) -> Plan:
    room = prompt_room(context, request.settings.max_tokens)
    if request.messages is None:
        plan = plan_raw(tokenizer, request)
    else:
        plan = _plan_chat(tokenizer, request, request.messages, room)
    resume = request.resume
    # A resumed reply needs the anchor that it was begun with, and that depends on the cuts.
    strategy = resume.healing.strategy if resume and resume.healing else request.settings.heal
    if request.start and strategy != "off":
        cuts = healing_cuts(tokenizer, plan.typed, "suffix" if strategy == "suffix" else "weighted")
        # A head may have more tokens than the text that it comes from.
        longest = context - len(plan.prompt.ids) - 1
        plan = replace(plan, cuts=tuple(cut for cut in cuts if cut.keep + len(cut.head) <= longest))
    if not plan.prompt.ids and (not plan.typed or any(not cut.keep for cut in plan.cuts)):
        plan = _anchored(tokenizer, plan)
    if resume:
        plan = replace(plan, typed=tuple(token.id for token in resume.typed), kept=resume.tokens, cuts=())
    check_fits(plan.usage.prompt, room, context)
    return plan


def plan_raw(tokenizer: Tokenizer, request: Request) -> Plan:
    typed = tokenizer.encode(request.start, special=request.settings.special, eos=request.eos)
    wanted = tokenizer.adds_bos if request.bos is None else request.bos
    bos = tokenizer.encode("", bos=True) if wanted and typed[:1] != [tokenizer.bos_id] else []
    return Plan(
        _marker(tokenizer, bos[0]) if bos else Prompt("", (), ()), request.start, tuple(typed), tokenizer.end_ids
    )


def _plan_chat(tokenizer: Tokenizer, request: Request, messages: Messages, room: int) -> Plan:
    prompt_format = format_of(tokenizer, request)
    written = len(request.resume.tokens) if request.resume else 0
    begun: dict[int, ReplyStart] = {}

    def begin(kept: Messages) -> ReplyStart:
        if len(kept) not in begun:
            prompt = prompt_format.render(list(kept), list(request.tools) or None, request.settings.var, request.now)
            begun[len(kept)] = begin_reply(tokenizer, prompt, request.start)
        return begun[len(kept)]

    kept, dropped = fit(messages, room, lambda kept: len(begin(kept).prompt.ids) + len(begin(kept).ids) + written)
    reply = begin(kept)
    return Plan(reply.prompt, reply.text, reply.ids, tokenizer.end_ids | prompt_format.end_ids, dropped_turns=dropped)


def _anchored(tokenizer: Tokenizer, plan: Plan) -> Plan:
    """A model predicts nothing from nothing, so put BOS, else EOS, first; with neither, drop the cuts that need one."""
    anchor = tokenizer.bos_id if tokenizer.bos_id is not None else tokenizer.eos_id
    if anchor is not None:
        return replace(plan, prompt=_marker(tokenizer, anchor))
    if not plan.typed:
        raise ChatappError("There is no text to go on from, and the vocabulary has no BOS or EOS to stand in for it.")
    return replace(plan, cuts=tuple(cut for cut in plan.cuts if cut.keep))


def _marker(tokenizer: Tokenizer, token_id: int) -> Prompt:
    text = spelling(tokenizer, token_id)
    return Prompt(text, (token_id,), ((0, len(text)),))
