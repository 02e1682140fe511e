"""The backend that runs on a llama-server. It sends ids, and makes the reply's text from the ids that come back."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from itertools import combinations, pairwise
from pathlib import PureWindowsPath
from typing import Any

import numpy as np

from chatapp.chat.reply import TOP_COUNT, Token
from chatapp.engine.events import Capabilities, Loaded, Reading
from chatapp.engine.pipeline.backend import Backend, recommended
from chatapp.engine.pipeline.cuts import unfinished_character
from chatapp.engine.pipeline.sampling import PENALTY_WINDOW, Sampler, Scores, recorded
from chatapp.engine.remote.answers import Candidate, Completion, Models, Props, Step
from chatapp.engine.remote.http import ServerConnection
from chatapp.engine.remote.tokenizer import ServerTokenizer, pieces_of, tokenized
from chatapp.engine.requests import EngineSpec, Request
from chatapp.errors import ChatappError
from chatapp.llamacpp.stop import StopFlag
from chatapp.tokens import Tokenizer, open_tokenizer

_PREDICTED_TOKENS = 1000
_SAMPLING = ("temperature", "top_k", "top_p", "min_p", "repeat_penalty", "presence_penalty")
# A server's own command line may turn these on, and there is no setting for them here.
_PLAIN = {"frequency_penalty": 0, "mirostat": 0, "dynatemp_range": 0, "ignore_eos": False, "stop": []}
# What a server reports for a model that has no template, whatever the model's markers are.
_STAND_IN_TEMPLATE = """\
{%- for message in messages -%}
  {{- '<|im_start|>' + message.role + '\n' + message.content + '<|im_end|>\n' -}}
{%- endfor -%}
{%- if add_generation_prompt -%}
  {{- '<|im_start|>assistant\n' -}}
{%- endif -%}"""
_PROBE = "Hello, wörld! It's 12345 o'clock:\n\tdef f(x):  return 東京 🦊"
# The server writes the logarithm of 0 as the lowest float.
_NO_CHANCE = -1e30
_LONGEST_SEARCH_BYTES = 16


class ServerBackend(Backend):
    suppressed_ids: Sequence[int] = ()

    def __init__(self, spec: EngineSpec, stop: StopFlag) -> None:
        self.stop = stop
        self._server = ServerConnection(spec.server or "", stop)
        props = self._server.ask("/props", Props)
        defaults = props.default_generation_settings
        self.tokenizer = self._open_tokenizer(spec, props)
        if props.chat_template.strip() not in ("", _STAND_IN_TEMPLATE):
            self.tokenizer.chat_template = props.chat_template
        self.tokenizer.end_ids |= self._end_ids()
        numbers = {name: value for name in _SAMPLING if isinstance(value := defaults.params.get(name), (int, float))}
        self.loaded = Loaded(
            PureWindowsPath(props.model_path).name.removesuffix(".gguf"),
            props.model_ftype,
            min(spec.context or defaults.n_ctx, defaults.n_ctx),
            self.tokenizer.fingerprint,
            recommended({name: str(round(value, 6)) for name, value in numbers.items()}),
            Capabilities(known_tokens=_PREDICTED_TOKENS, reads_ahead=False, tokenizes_here=spec.vocabulary is not None),
        )

    def read(self, request: Request, ids: Sequence[int]) -> Iterator[Reading]:
        if ids:
            yield from (step for step in self._probe(ids) if isinstance(step, Reading))

    def predict(self, request: Request, ids: Sequence[int], first: int, wanted: Sequence[int] = ()) -> Iterator[Scores]:
        for length in range(first, len(ids) + 1):
            yield self._predict_one(ids[:length], wanted if length == len(ids) else ids[length : length + 1])

    def generate(
        self, request: Request, ids: Sequence[int], sampler: Sampler, limit: int
    ) -> Generator[Reading | Token]:
        ids, end = list(ids), len(ids) + limit
        # Some servers fail on a reply that begins inside a character, so that character is finished here.
        while len(ids) < end and unfinished_character(self.tokenizer, ids):
            row = self._predict_one(ids, ())
            ids.append(sampler.choose(sampler.adjusted(row, ids)))
            yield recorded(ids[-1], row, self.tokenizer.pieces)
        if len(ids) == end:
            return
        yield from self._complete(
            ids,
            n_predict=end - len(ids),
            n_probs=TOP_COUNT,
            seed=sampler.seed,
            logit_bias=list(sampler.biases.items()),
            repeat_last_n=PENALTY_WINDOW,
            samplers=["penalties", "top_k", "top_p", "min_p", "temperature"],
            **{name: getattr(sampler.settings, name) for name in _SAMPLING},
        )

    def _open_tokenizer(self, spec: EngineSpec, props: Props) -> Tokenizer:
        size = self._server.ask("/v1/models", Models).data[0].meta.n_vocab
        if spec.vocabulary is None:
            return ServerTokenizer(self._server, size, props)
        tokenizer = open_tokenizer(spec.vocabulary)
        # Related vocabularies share their words, and differ in their markers.
        used = (props.chat_template + props.eos_token).encode()
        markers = [token_id for token_id in tokenizer.control_ids if tokenizer.piece(token_id) in used]
        if (
            tokenizer.size > size
            or tokenizer.encode(_PROBE) != tokenized(self._server, _PROBE)
            or pieces_of(self._server, markers) != list(map(tokenizer.piece, markers))
        ):
            raise ChatappError(f"{tokenizer.name} is not the vocabulary of the model on {self._server.url}.")
        # A model's table may be padded beyond its tokenizer's.
        tokenizer.pieces = [*tokenizer.pieces, *[b""] * (size - tokenizer.size)]
        return tokenizer

    def _end_ids(self) -> set[int]:
        """Asked to ignore the end of generation, the server lists every such id among its biases."""
        answer = self._server.ask("/completion", Completion, {"prompt": [0], "n_predict": 1, "ignore_eos": True})
        return {entry.token for entry in answer.generation_settings.logit_bias if entry.bias is None}

    def _complete(self, ids: Sequence[int], **options: Any) -> Generator[Reading | Token]:
        body = {"prompt": list(ids), "stream": True, "return_progress": True, "cache_prompt": True, **_PLAIN, **options}
        count = 0
        with closing(self._server.stream("/completion", Step, body)) as steps:
            for step in steps:
                if progress := step.prompt_progress:
                    yield Reading(progress.processed, progress.total, progress.cache)
                elif step.stop:
                    # An end token that comes inside a character has no event, so any of them stands in for it.
                    if step.stop_type == "eos" and step.tokens_predicted > count:
                        yield from (Token(None, self._piece(end_id)) for end_id in sorted(self.tokenizer.end_ids)[:1])
                    return
                else:
                    token, given = self._token(step), step.completion_probabilities
                    if (unannounced := step.tokens_predicted - count - 1) > 0:
                        text = bytes(given[0].bytes) if given else step.content.encode()
                        pieces = self._guessed_pieces(text.removesuffix(token.piece), unannounced)
                        yield from (Token(None, piece) for piece in pieces)
                    count = step.tokens_predicted
                    yield token
        raise self._server.dropped()

    def _probe(self, ids: Sequence[int], wanted: Sequence[int] = (), top: int = 0) -> Iterator[Reading | Token]:
        # The server gives probabilities only when its token ends a character. It always gives that token's own
        # probability, however small. So a bias makes it choose the likeliest wanted token that is whole text.
        pieces = self.tokenizer.pieces
        whole = [token_id for token_id in wanted[:_PREDICTED_TOKENS] if _is_text(pieces[token_id])]
        bias = [(token_id, 1000) for token_id in whole or self.tokenizer.prefix_matches(b"a")[:1]]
        return self._complete(ids, n_predict=1, n_probs=top, temperature=0, logit_bias=bias)

    def _predict_one(self, ids: Sequence[int], wanted: Sequence[int]) -> Scores:
        row = np.full(len(self.tokenizer.pieces), -np.inf, np.float32)
        for step in self._probe(ids, wanted, _PREDICTED_TOKENS):
            if isinstance(step, Token):
                for known in (step, *step.top):
                    if known.logprob is not None:
                        row[known.id] = known.logprob
        return row

    def _token(self, step: Step) -> Token:
        def token(given: Candidate) -> Token:
            top = tuple(token(other) for other in given.top_logprobs if other.logprob > _NO_CHANCE)
            return Token(given.id, self._piece(given.id), given.logprob if given.logprob > _NO_CHANCE else None, top)

        if step.completion_probabilities:
            return token(step.completion_probabilities[0])
        if not step.tokens:
            raise self._server.unlike_llama_server()
        # With speculative decoding, a server gives no probabilities for the tokens that it drafted.
        return Token(step.tokens[0], self._piece(step.tokens[0]))

    def _piece(self, token_id: int) -> bytes:
        if token_id >= len(self.tokenizer.pieces):
            raise self._server.unlike_llama_server()
        return self.tokenizer.pieces[token_id]

    def _guessed_pieces(self, data: bytes, count: int) -> list[bytes]:
        """Tokens that end inside a character get no event. This splits their bytes into `count` pieces that could be
        those tokens, or else into single bytes.
        """
        is_searchable = count < 3 or count <= len(data) <= _LONGEST_SEARCH_BYTES
        for cut in combinations(range(1, len(data)), count - 1) if is_searchable else ():
            pieces = [data[start:end] for start, end in pairwise((0, *cut, len(data)))]
            ends_inside = not any(_is_text(data[:end]) for end in (*cut, len(data)))
            if ends_inside and None not in map(self.tokenizer.token_id, pieces):
                return pieces
        return [bytes([byte]) for byte in data if self.tokenizer.token_id(bytes([byte])) is not None]


def _is_text(data: bytes) -> bool:
    return data.decode(errors="ignore").encode() == data
