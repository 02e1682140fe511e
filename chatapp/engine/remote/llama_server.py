"""The backend that runs on a llama-server. It is sent ids, and its text is never used."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from itertools import combinations, pairwise
from pathlib import PureWindowsPath
from typing import Any

import numpy as np

from chatapp.chat.reply import TOP_COUNT, Token
from chatapp.engine.events import Loaded, Reading
from chatapp.engine.pipeline.backend import recommended
from chatapp.engine.pipeline.cuts import tokens_of, unfinished_character
from chatapp.engine.pipeline.sampling import PENALTY_WINDOW, Sampler, Scores, recorded
from chatapp.engine.remote.http import ServerConnection
from chatapp.engine.remote.tokenizer import ServerTokenizer, pieces_of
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


class ServerBackend:
    limitation: str | None = (
        f"A server gives only its top {_PREDICTED_TOKENS:,} tokens, so a share that depends on rarer ones is left out."
    )
    known_tokens = _PREDICTED_TOKENS
    suppressed_ids: Sequence[int] = ()

    def __init__(self, spec: EngineSpec, stop: StopFlag) -> None:
        self.stop = stop
        self.tokenizes_here = spec.vocabulary is not None
        self._server = ServerConnection(spec.server or "", stop)
        try:
            props = self._server.ask("/props")
            defaults = props["default_generation_settings"]
            self.tokenizer = self._open_tokenizer(spec, props)
            if props["chat_template"].strip() not in ("", _STAND_IN_TEMPLATE):
                self.tokenizer.chat_template = props["chat_template"]
            self.tokenizer.end_ids |= self._end_ids()
            self.loaded = Loaded(
                PureWindowsPath(props["model_path"]).name.removesuffix(".gguf"),
                props.get("model_ftype", ""),
                min(spec.context or defaults["n_ctx"], defaults["n_ctx"]),
                self.tokenizer.fingerprint,
                recommended({name: str(round(defaults["params"][name], 6)) for name in _SAMPLING}),
            )
        except LookupError, TypeError, ValueError:
            raise self._server.unlike_llama_server() from None

    def begin(self, request: Request) -> None:
        """The server keeps its own cache."""

    def read(self, ids: Sequence[int]) -> Iterator[Reading]:
        if ids:
            yield from (step for step in self._probe(ids) if isinstance(step, Reading))

    def predict(self, ids: Sequence[int], first: int, wanted: Sequence[int] = ()) -> Iterator[Scores]:
        for length in range(first, len(ids) + 1):
            yield self._predict_one(ids[:length], wanted if length == len(ids) else ids[length : length + 1])

    def generate(self, ids: Sequence[int], sampler: Sampler, limit: int) -> Generator[Reading | Token]:
        ids, end = list(ids), len(ids) + limit
        # Some servers fail on a reply that begins inside a character, so that one is finished here.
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

    def _open_tokenizer(self, spec: EngineSpec, props: dict[str, Any]) -> Tokenizer:
        size = self._server.ask("/v1/models")["data"][0]["meta"]["n_vocab"]
        if spec.vocabulary is None:
            return ServerTokenizer(self._server, size, props)
        tokenizer = open_tokenizer(spec.vocabulary)
        theirs = self._server.ask("/tokenize", {"content": _PROBE, "parse_special": False})["tokens"]
        # Related vocabularies share their words, and differ in their markers.
        used = (props["chat_template"] + props.get("eos_token", "")).encode()
        markers = [token_id for token_id in tokenizer.control_ids if tokenizer.piece(token_id) in used]
        if (
            tokenizer.size > size
            or tokenizer.encode(_PROBE) != theirs
            or pieces_of(self._server, markers) != list(map(tokenizer.piece, markers))
        ):
            raise ChatappError(f"{tokenizer.name} is not the vocabulary of the model on {self._server.url}.")
        # A model's table may be padded beyond its tokenizer's.
        tokenizer.pieces = [*tokenizer.pieces, *[b""] * (size - tokenizer.size)]
        return tokenizer

    def _end_ids(self) -> set[int]:
        """Asked to ignore the end of generation, the server lists every such id among its biases."""
        answer = self._server.ask("/completion", {"prompt": [0], "n_predict": 1, "ignore_eos": True})
        return {entry["token"] for entry in answer["generation_settings"]["logit_bias"] if entry["bias"] is None}

    def _complete(self, ids: Sequence[int], **options: Any) -> Generator[Reading | Token]:
        body = {"prompt": list(ids), "stream": True, "return_progress": True, "cache_prompt": True, **_PLAIN, **options}
        with closing(self._server.stream("/completion", body)) as events:
            try:
                yield from self._steps(events)
            except LookupError, TypeError, ValueError:
                raise self._server.unlike_llama_server() from None

    def _steps(self, events: Iterator[dict[str, Any]]) -> Iterator[Reading | Token]:
        count = 0
        for event in events:
            if "prompt_progress" in event:
                progress = event["prompt_progress"]
                yield Reading(progress["processed"], progress["total"], progress["cache"])
            elif event["stop"]:
                # An end that comes inside a character has no event either.
                if event["stop_type"] == "eos" and event["tokens_predicted"] > count:
                    yield from tokens_of(self.tokenizer, sorted(self.tokenizer.end_ids)[:1])
                return
            else:
                token = self._token(event)
                if unannounced := event["tokens_predicted"] - count - 1:
                    entries = event.get("completion_probabilities")
                    text = bytes(entries[0]["bytes"]) if entries else event["content"].encode()
                    yield from self._unannounced(text.removesuffix(token.piece), unannounced)
                count = event["tokens_predicted"]
                yield token
        raise self._server.dropped()

    def _probe(self, ids: Sequence[int], wanted: Sequence[int] = (), top: int = 0) -> Iterator[Reading | Token]:
        # Probabilities come only with a token that ends a character, and the chosen token's own is given however
        # small, so a bias makes the server choose the best of those that are wanted.
        pieces = self.tokenizer.pieces
        whole = [token_id for token_id in wanted[:_PREDICTED_TOKENS] if _is_text(pieces[token_id])]
        bias = [(token_id, 1000) for token_id in whole or self.tokenizer.prefix_matches(b"a")[:1]]
        return self._complete(ids, n_predict=1, n_probs=top, temperature=0, logit_bias=bias)

    def _predict_one(self, ids: Sequence[int], wanted: Sequence[int]) -> Scores:
        row = np.full(len(self.tokenizer.pieces), -np.inf, np.float32)
        for step in self._probe(ids, wanted, _PREDICTED_TOKENS):
            if isinstance(step, Token):
                for known in (step, *step.top):
                    row[known.id] = -np.inf if known.logprob is None else known.logprob
        return row

    def _token(self, event: dict[str, Any]) -> Token:
        def token(entry: dict[str, Any], top: tuple[Token, ...] = ()) -> Token:
            logprob = entry["logprob"] if entry["logprob"] > _NO_CHANCE else None
            return Token(entry["id"], self.tokenizer.pieces[entry["id"]], logprob, top)

        # A server that drafts tokens gives no probabilities for them.
        if "completion_probabilities" not in event:
            return Token(event["tokens"][0], self.tokenizer.pieces[event["tokens"][0]])
        chosen = event["completion_probabilities"][0]
        return token(chosen, tuple(other for other in map(token, chosen["top_logprobs"]) if other.logprob is not None))

    def _unannounced(self, data: bytes, count: int) -> list[Token]:
        """Tokens that end inside a character get no event, so their ids are inferred, and they have no probability."""
        cuts = combinations(range(1, len(data)), count - 1) if len(data) <= _LONGEST_SEARCH_BYTES or count < 3 else ()
        splits = ([data[start:end] for start, end in pairwise((0, *cut, len(data)))] for cut in cuts)
        for pieces in splits:
            ids = [self.tokenizer.token_id(piece) for piece in pieces]
            ends_inside = not any(_is_text(b"".join(pieces[: index + 1])) for index in range(count))
            if ends_inside and None not in ids:
                return [Token(id_, piece) for id_, piece in zip(ids, pieces, strict=True) if id_ is not None]
        single = ((self.tokenizer.token_id(bytes([byte])), bytes([byte])) for byte in data)
        return [Token(id_, piece) for id_, piece in single if id_ is not None]


def _is_text(data: bytes) -> bool:
    return data.decode(errors="ignore").encode() == data
