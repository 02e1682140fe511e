"""Readers that check the shape of a JSON value, and name the key where it is wrong."""

from collections.abc import Callable
from typing import Any

from chatapp.inputs import key_name
from chatapp.safetext import well_formed

type Reader = Callable[[Any], Any]


class ShapeError(ValueError):
    """Reads as `messages[2].role must be text`."""

    def __init__(self, problem: str, where: str = "") -> None:
        self.problem = problem
        self.where = where

    def __str__(self) -> str:
        return f"{self.where.removeprefix('.') or 'it'} {self.problem}"

    def inside(self, step: str) -> ShapeError:
        return ShapeError(self.problem, step + self.where)


def text(value: Any) -> str:
    if not isinstance(value, str):
        raise ShapeError("must be text")
    return well_formed(value)


def switch(value: Any) -> bool:
    if not isinstance(value, bool):
        raise ShapeError("must be true or false")
    return value


def mapping(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ShapeError("must be an object")
    return value


def whole(low: int, high: int) -> Reader:
    def read(value: Any) -> int:
        if type(value) is not int or not low <= value <= high:
            raise ShapeError(f"must be a whole number from {low:,} to {high:,}")
        return value

    return read


def number(low: float, high: float) -> Reader:
    def read(value: Any) -> float:
        if type(value) not in (int, float) or not low <= value <= high:
            raise ShapeError(f"must be a number from {low:g} to {high:g}")
        return float(value)

    return read


def hexadecimal(value: Any) -> bytes:
    try:
        return bytes.fromhex(value)
    except TypeError, ValueError:
        raise ShapeError("must be bytes in hexadecimal") from None


def one_of(*choices: str) -> Reader:
    def read(value: Any) -> str:
        choice = text(value).lower()
        if choice not in choices:
            raise ShapeError(f"must be {', '.join(choices[:-1])} or {choices[-1]}")
        return choice

    return read


def optional(reader: Reader) -> Reader:
    return lambda value: None if value is None else reader(value)


def listed(reader: Reader) -> Reader:
    def read(value: Any) -> tuple[Any, ...]:
        if not isinstance(value, list):
            raise ShapeError("must be a list")
        items: list[Any] = []
        try:
            for item in value:
                items.append(reader(item))
        except ShapeError as error:
            raise error.inside(f"[{len(items)}]") from None
        return tuple(items)

    return read


def record(build: Callable[..., Any], required: tuple[str, ...] = (), /, **readers: Reader) -> Reader:
    """Reads an object, whose keys may be in any letter case, as `build`'s arguments."""

    def read(value: Any) -> Any:
        arguments = {}
        for key, item in mapping(value).items():
            name = key if key in readers else key_name(key)
            if name not in readers or name in arguments:
                raise ShapeError(f"has {'a repeated' if name in readers else 'an unknown'} key {key[:40]!r}")
            try:
                arguments[name] = readers[name](item)
            except ShapeError as error:
                raise error.inside(f".{key}") from None
        for name in required:
            if name not in arguments:
                raise ShapeError(f"lacks the key {name!r}")
        return build(**arguments)

    return read
