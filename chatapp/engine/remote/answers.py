"""The parts of llama-server's answers that are read here. An answer of any other shape is refused."""

from typing import Annotated, Any

from msgspec import Meta, Struct

from chatapp import limits

type Count = Annotated[int, Meta(ge=0, le=2**31)]
type TokenId = Annotated[int, Meta(ge=0, le=limits.LARGEST_TOKEN_ID)]
type Bytes = list[Annotated[int, Meta(ge=0, le=255)]]


class Defaults(Struct):
    n_ctx: Annotated[int, Meta(gt=0)]
    params: dict[str, Any]


class Props(Struct):
    default_generation_settings: Defaults
    chat_template: str
    model_path: str
    model_ftype: str = ""
    bos_token: str = ""
    eos_token: str = ""


class ModelMeta(Struct):
    n_vocab: TokenId


class Model(Struct):
    meta: ModelMeta


class Models(Struct):
    data: Annotated[list[Model], Meta(min_length=1)]


class Piece(Struct):
    piece: str | Bytes


class Tokenized[Item](Struct):
    tokens: list[Item]


class Bias(Struct):
    token: TokenId
    bias: float | None  # None stands for -inf


class UsedSettings(Struct):
    logit_bias: list[Bias]


class Completion(Struct):
    generation_settings: UsedSettings


class Progress(Struct):
    processed: Count
    total: Count
    cache: Count


class Candidate(Struct):
    id: TokenId
    logprob: float
    bytes: Bytes = []
    top_logprobs: list[Candidate] = []


class Step(Struct):
    """One event of a streamed completion."""

    stop: bool
    tokens_predicted: Count
    stop_type: str = ""
    content: str = ""
    tokens: list[TokenId] = []
    completion_probabilities: list[Candidate] = []
    prompt_progress: Progress | None = None


class Cause(Struct):
    message: str


class Refusal(Struct):
    error: Cause
