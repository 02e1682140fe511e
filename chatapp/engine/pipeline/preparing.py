"""Work on a request that has not been sent yet: its prompt, reading it ahead, and a preview of its healing."""

from collections.abc import Iterator
from copy import replace

from chatapp.chat.reply import Healing
from chatapp.engine.events import Prepared
from chatapp.engine.pipeline.backend import Backend
from chatapp.engine.pipeline.cuts import nothing_to_heal, vocabulary_healing
from chatapp.engine.pipeline.healing import decide, trunk_of
from chatapp.engine.pipeline.planning import format_of, plan_reply
from chatapp.engine.pipeline.replying import sampler_for
from chatapp.engine.requests import ReadAhead
from chatapp.errors import ChatappError

# While the user types, the prompt ends with half a word and the closing markers. The next key changes those tokens.
_UNSETTLED_TOKENS = 8
# Small batches are slow, so wait until there are this many new tokens.
_WORTH_READING = 8
_NO_PREVIEW = "Unsent text never goes to a server, so a preview needs the model's vocabulary here: give it with -t."


def prepare(backend: Backend, ahead: ReadAhead) -> Iterator[Prepared | None]:
    request, strategy = ahead.request, ahead.request.settings.heal
    capabilities, prepared = backend.loaded.capabilities, Prepared(format="raw")
    try:
        if request.messages is not None:
            prompt_format = format_of(backend.tokenizer, request)
            prepared = Prepared(prompt_format.name, prompt_format.reads("enable_thinking"))
        if not capabilities.tokenizes_here:
            yield replace(prepared, healing=Healing(strategy, reason=_NO_PREVIEW))
            return
        plan = plan_reply(backend.tokenizer, request, backend.loaded.context)
        prepared = replace(prepared, prompt=plan.given, start=plan.start, usage=plan.usage)
        if not plan.cuts:
            yield replace(prepared, healing=nothing_to_heal(strategy, request.start))
        elif capabilities.reads_ahead:
            yield prepared
        else:
            reason = "Unsent text never goes to a server, so the shares come when you send."
            healing = vocabulary_healing(backend.tokenizer, strategy, plan.start, plan.typed, plan.cuts, reason)
            yield replace(prepared, healing=healing)
        if not capabilities.reads_ahead:
            return
        if plan.cuts:
            yield from backend.read_ahead(request, trunk_of(plan)[:-1])
            greedy = replace(request, settings=replace(request.settings, temperature=0.0))
            yield replace(prepared, healing=decide(backend, plan, sampler_for(backend, greedy)).healing)
        elif request.settings.read_ahead and ahead.settled:
            yield from backend.read_ahead(request, plan.ids[:-1])
        elif request.settings.read_ahead:
            yield from backend.read_ahead(request, plan.ids[:-_UNSETTLED_TOKENS], _WORTH_READING)
    except ChatappError as error:
        yield replace(prepared, error=str(error))
