"""The table of settings, each with its default, parser and help. Options, `/set` and config.toml all read it."""

import json
import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Literal

from chatapp import limits
from chatapp.errors import UsageError
from chatapp.inputs import key_name, parse_json, user_path
from chatapp.safetext import well_formed

# A parser takes typed text or a JSON or TOML value, and gives a JSON value. Its ValueError says what it expects.
type Parser = Callable[[Any], Any]
FORMATS = ("auto", "chatml", "llama3")
STRATEGIES = ("weighted", "suffix", "off")
_PROMPT_CHOICE = frozenset({"format", "template"})
_INT32 = 2**31 - 1


def _number(kind: type[int] | type[float], low: float, high: float) -> Parser:
    def parse(value: Any) -> float:
        try:
            number = kind(str(value).removesuffix(".0"))
        except ValueError:
            number = math.nan
        if not low <= number <= high:
            raise ValueError(f"a {'whole ' if kind is int else ''}number from {low:,} to {high:,}")
        return number

    return parse


def _choice(*choices: str) -> Parser:
    def parse(value: Any) -> str:
        if str(value).lower() not in choices:
            raise ValueError(f"{', '.join(choices[:-1])} or {choices[-1]}")
        return str(value).lower()

    return parse


def _switch(value: Any) -> bool:
    return _choice("on", "off", "true", "false")(value) in ("on", "true")


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError("text")
    limits.check_message(value)
    return well_formed(value)


def _file(value: Any) -> str:
    if not isinstance(value, str) or not value:
        raise ValueError("a file's name")
    return str(user_path(value))


def _stops(value: Any) -> list[str]:
    stops = value if isinstance(value, (list, tuple)) else [value]
    if not all(isinstance(stop, str) and stop for stop in stops):
        raise ValueError("one or more strings that are not empty")
    return [well_formed(stop) for stop in stops]


def _pairs(value: Any, shape: str, parse_text: Parser) -> dict[str, Any]:
    if isinstance(value, Mapping):
        return dict(value)
    pairs = [str(pair).partition("=") for pair in (value if isinstance(value, (list, tuple)) else [value])]
    if not all(key.strip() and equals for key, equals, _ in pairs):
        raise ValueError(shape)
    return {key.strip(): parse_text(text) for key, _, text in pairs}


def _json_or_text(text: str) -> Any:
    try:
        value = json.loads(text.lower() if text.lower() in ("true", "false") else text)
        json.dumps(value, allow_nan=False)  # Python reads `NaN` and `Infinity`, which are no JSON.
    except ValueError:
        return text
    return value


def _variables(value: Any) -> dict[str, Any]:
    try:
        # TOML has dates, which JSON lacks.
        return dict(parse_json(json.dumps(_pairs(value, "KEY=VALUE", _json_or_text), default=str), "var"))
    except RecursionError:
        raise ValueError(f"nested no deeper than the limit of {limits.JSON_DEPTH} levels") from None


def _biases(value: Any) -> dict[str, float]:
    token_id, bias = _number(int, 0, _INT32), _number(float, -1000, 1000)
    try:
        return {str(token_id(key)): bias(amount) for key, amount in _pairs(value, "", str).items()}
    except ValueError:
        raise ValueError("ID=N, with a token id and a number from -1,000 to 1,000") from None


def _setting(default: Any, parse: Parser, help_text: str, metavar: str = "N") -> Any:
    repeats = isinstance(default, (tuple, frozendict))
    metadata = {"parse": parse, "help": help_text, "metavar": metavar, "repeats": repeats}
    return field(default=default, metadata=metadata)


@dataclass(frozen=True)
class Settings:
    system: str | None = _setting(None, _text, "The system text.", "TEXT")
    format: str = _setting("auto", _choice(*FORMATS), "The prompt format.", "|".join(FORMATS))
    template: str | None = _setting(None, _file, "A Jinja chat template to use instead of the format.", "FILE")
    var: Mapping[str, Any] = _setting(
        frozendict(), _variables, "A template variable; VALUE is JSON or text.", "KEY=VALUE"
    )
    special: bool = _setting(False, _switch, "In raw text, read control spellings as control tokens.", "on|off")
    heal: Literal["weighted", "suffix", "off"] = _setting(
        "weighted", _choice(*STRATEGIES), "The healing strategy.", "|".join(STRATEGIES)
    )
    temperature: float = _setting(0.8, _number(float, 0, 100), "Randomness; 0 is greedy.")
    top_k: int = _setting(40, _number(int, 0, _INT32), "Keep the N likeliest tokens; 0 keeps all.")
    top_p: float = _setting(0.95, _number(float, 0, 1), "Keep the likeliest tokens that add up to N.")
    min_p: float = _setting(0.05, _number(float, 0, 1), "Drop tokens under N times the likeliest.")
    repeat_penalty: float = _setting(1.0, _number(float, 0.01, 100), "Penalize the last 64 tokens; 1 is off.")
    presence_penalty: float = _setting(0.0, _number(float, -100, 100), "Subtract N from the last 64 tokens' logits.")
    logit_bias: Mapping[str, float] = _setting(frozendict(), _biases, "Add N to a token's logit.", "ID=N")
    seed: int | None = _setting(None, _number(int, 0, 2**32 - 2), "The random seed; a new one each reply if unset.")
    max_tokens: int | None = _setting(None, _number(int, 1, _INT32), "The longest reply, in tokens.")
    stop: Sequence[str] = _setting((), _stops, "End the reply before this text.", "TEXT")
    context: int | None = _setting(None, _number(int, 16, 2**24), "The context in tokens; at most 8,192 if unset.")
    threads: int | None = _setting(None, _number(int, 1, 512), "CPU threads; one for each core if unset.")
    gpu_layers: int = _setting(-1, _number(int, -1, 9999), "Layers on the GPU; -1 is all.")
    read_ahead: bool = _setting(True, _switch, "Evaluate the prompt while you type.", "on|off")
    drafting: bool = _setting(True, _switch, "Guess repeated text and verify it in one batch.", "on|off")
    cache_mb: int = _setting(4000, _number(int, 0, 10**7), "Disk space for saved KV caches; 0 saves none.")

    def changed(self) -> dict[str, Any]:
        """The settings that differ from their defaults."""
        values = vars(self).items()
        return {name: value for name, value in values if (value if SPECS[name].repeats else value != DEFAULTS[name])}


@dataclass(frozen=True)
class SettingSpec:
    parse: Parser
    help: str
    metavar: str
    repeats: bool


SPECS = frozendict({setting.name: SettingSpec(**setting.metadata) for setting in fields(Settings)})
DEFAULTS = frozendict(vars(Settings()))


def displaced(names: Collection[str]) -> set[str]:
    """The settings that `names` override. `format` and `template` make one choice, so either overrides both."""
    return {*names, *(() if _PROMPT_CHOICE.isdisjoint(names) else _PROMPT_CHOICE)}


def setting_name(typed: str) -> str:
    if key_name(typed) not in SPECS:
        raise UsageError(f"There is no setting {typed[:40]!r}; the settings are {', '.join(SPECS)}.")
    return key_name(typed)


def parse_settings(values: Mapping[str, Any]) -> dict[str, Any]:
    """Check names and values from any source: `{"Top-K": "5"}` gives `{"top_k": 5}`."""
    parsed = {}
    for typed, value in values.items():
        name = setting_name(typed)
        if name in parsed:
            raise UsageError(f"{name} is set twice.")
        try:
            parsed[name] = SPECS[name].parse(value)
        except ValueError as error:
            raise UsageError(f"{name} must be {error}, not {_as_typed(value)[:60]}.") from None
    return parsed


def _as_typed(value: Any) -> str:
    """A repeated option arrives as a tuple, whose Python spelling means nothing to the user."""
    return " ".join(map(repr, value)) if isinstance(value, tuple) else repr(value)
