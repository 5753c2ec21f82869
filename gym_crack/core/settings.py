"""Settings as frozen dataclasses. Each field carries its limits in its annotation, and its help in a docstring::

@dataclass(frozen=True)
class Weather(Checked):
    wind_m_s: Annotated[float, Interval(ge=0, le=50)] = 3.0
"""

import dataclasses
import difflib
import functools
import math
import types
import typing
from collections.abc import Callable, Collection, Mapping
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeAlias, TypeVar

from annotated_types import Interval

if TYPE_CHECKING:
    from pydantic import TypeAdapter

Settings = TypeVar("Settings")
Value = TypeVar("Value")

Keywords: TypeAlias = Mapping[str, Any]
"""Settings by name, as a user types them."""
Coordinate: TypeAlias = Annotated[float, Interval(ge=-1e5, le=1e5)]
Point: TypeAlias = tuple[Coordinate, Coordinate, Coordinate]
"""(x, y, z) in metres."""
Count: TypeAlias = Annotated[int, Interval(ge=1)]
Seed: TypeAlias = Annotated[int, Interval(ge=0, le=2**31 - 1)]

PLAIN_WORDS: dict[object, str] = {
    int: "an integer",
    float: "a finite number",
    bool: "True or False",
    str: "text",
    type(None): "None",
    Point: "a point (x, y, z) in metres, each within ±100000",
    Callable: "a function",
    Mapping: "a mapping",
    dict: "a mapping",
}


def allowed(annotation: object) -> str:
    """The values that an annotation allows, in words."""
    origin, parts = typing.get_origin(annotation), typing.get_args(annotation)
    if words := PLAIN_WORDS.get(annotation) or PLAIN_WORDS.get(origin):
        return words
    if origin is Annotated:
        return " ".join([allowed(parts[0]), *(bounds(limit) for limit in parts[1:] if isinstance(limit, Interval))])
    if origin is Literal:
        return "one of " * (len(parts) > 1) + ", ".join(map(repr, parts))
    if origin in (typing.Union, types.UnionType):
        return ", or ".join(map(allowed, parts))
    if origin is type:
        return f"a subclass of {getattr(parts[0], '__name__', parts[0])}"
    if origin is tuple:
        return (
            f"a list, each {allowed(parts[0])}"
            if parts[-1] is ...
            else f"{len(parts)} values, each {allowed(parts[0])}"
        )
    return f"a {getattr(annotation, '__name__', annotation)}"


def bounds(limit: Interval) -> str:
    """An interval in words."""
    if limit.ge is not None and limit.le is not None:
        return f"from {limit.ge:.10g} to {limit.le:.10g}"
    ends = {"of at least": limit.ge, "above": limit.gt, "of at most": limit.le, "below": limit.lt}
    return " and ".join(f"{words} {end:.10g}" for words, end in ends.items() if end is not None)


@functools.cache
def _validator(annotation: Any) -> "TypeAdapter[Any]":
    from pydantic import ConfigDict, TypeAdapter  # Default settings never get here, and start faster without it.

    return TypeAdapter(annotation, config=ConfigDict(allow_inf_nan=False, arbitrary_types_allowed=True))


def check(name: str, value: object, annotation: object) -> Any:
    """`value` as the plain Python value that `annotation` describes, or an error that says what is allowed."""
    try:
        plain = _validator(annotation).validate_python(value)
        if isinstance(plain, bool) or not isinstance(value, bool):  # True is not the number 1.
            return plain
    except ValueError:
        pass
    raise ValueError(f"{name}={value!r:.200} must be {allowed(annotation)}.")


def integer(name: str, value: object, low: int, high: float = math.inf) -> int:
    """An argument that must be a whole number from `low` to `high`."""
    return check(name, value, Annotated[int, Interval(ge=low, le=None if high == math.inf else int(high))])


def number(name: str, value: object, low: float, high: float) -> float:
    """An argument that must be a number from `low` to `high`."""
    return check(name, value, Annotated[float, Interval(ge=low, le=high)])


def choice(name: str, value: Value, options: Collection[object]) -> Value:
    """An argument that must be one of `options`."""
    if value not in list(options):
        raise ValueError(f"{name}={value!r} must be one of {', '.join(map(repr, options))}.")
    return value


@functools.cache
def annotations(kind: type) -> dict[str, object]:
    """The annotation of each field of a dataclass."""
    hints = typing.get_type_hints(kind, include_extras=True)
    return {field.name: hints[field.name] for field in dataclasses.fields(kind)}


def names(kind: type) -> list[str]:
    """The fields of a dataclass."""
    return list(annotations(kind))


def keywords_of(settings: object) -> dict[str, Any]:
    """The fields of a dataclass with their values, without the deep copy that `dataclasses.asdict` makes."""
    return {name: getattr(settings, name) for name in names(type(settings))}


def require_known(given: Collection[str], known: Collection[str], what: str = "keyword argument") -> None:
    """Refuse the first of the names `given` that is not `known`, and suggest the nearest that is."""
    for name in given:
        if name not in known:
            close = difflib.get_close_matches(name, known, n=1)
            hint = f"Did you mean {close[0]!r}?" if close else f"Allowed: {', '.join(known)}."
            # TorchRL looks for Python's own wording, and then tries again without the keyword.
            raise TypeError(f"Got an unexpected {what} {name!r}. {hint}")


def build(kind: type[Settings], keywords: Keywords) -> Settings:
    """`kind(**keywords)`, with a helpful error for an unknown keyword."""
    require_known(keywords, names(kind))
    return kind(**keywords)


class Checked:
    """The base of a frozen dataclass that holds each field to its annotation, and stores it as a plain value.

    A subclass checks what concerns several fields in its own `__post_init__`, after calling this one.
    """

    def __post_init__(self) -> None:
        kind: type = type(self)
        for name, annotation in annotations(kind).items():
            value = getattr(self, name)
            if value is not getattr(kind, name, dataclasses.MISSING):
                object.__setattr__(self, name, check(name, value, annotation))
