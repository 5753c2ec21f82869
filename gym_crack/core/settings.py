"""Checks for the frozen dataclasses that hold settings. Each error names the value and what is allowed."""

import dataclasses
import difflib
import math
import numbers
from collections.abc import Collection, Mapping
from typing import Any, TypeVar

Settings = TypeVar("Settings")
Point = tuple[float, float, float]

MAX_COORDINATE_M = 1e5


def build(kind: type[Settings], keywords: Mapping[str, Any]) -> Settings:
    """`kind(**keywords)`, with a helpful error for an unknown keyword."""
    known = names(kind)
    for name in keywords:
        if name not in known:
            close = difflib.get_close_matches(name, known, n=1)
            hint = f" Did you mean {close[0]!r}?" if close else ""
            raise TypeError(f"Unknown keyword {name!r}.{hint} Allowed: {', '.join(known)}.")
    return kind(**keywords)


def names(kind: Any) -> list[str]:
    return [field.name for field in dataclasses.fields(kind)]


def keywords_of(settings: Any) -> dict[str, Any]:
    """The fields of a dataclass, without the deep copy that `dataclasses.asdict` makes."""
    return {name: getattr(settings, name) for name in names(settings)}


def integer(name: str, value: Any, low: int, high: float = math.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or not low <= int(value) <= high:
        allowed = f"of at least {low}" if high == math.inf else f"from {low} to {high}"
        raise ValueError(f"{name}={value!r} must be an integer {allowed}.")
    return int(value)


def number(name: str, value: Any, low: float, high: float) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not low <= float(value) <= high:
        raise ValueError(f"{name}={value!r} must be a finite number from {low:g} to {high:g}.")
    return float(value)


def choice(name: str, value: Any, allowed: Collection[Any]) -> Any:
    if value not in list(allowed):
        raise ValueError(f"{name}={value!r} must be one of {', '.join(map(repr, allowed))}.")
    return value


def point(name: str, value: Any) -> Point:
    try:
        x, y, z = (number(name, coordinate, -MAX_COORDINATE_M, MAX_COORDINATE_M) for coordinate in value)
    except (TypeError, ValueError):
        raise ValueError(
            f"{name}={value!r} must be a point (x, y, z) in metres, each within ±{MAX_COORDINATE_M:g}."
        ) from None
    return x, y, z


class Checked:
    """Base of a frozen dataclass that checks its fields and stores them as plain Python values."""

    def _check(self, rule: Any, fields: str, *limits: Any) -> None:
        for name in fields.split():
            object.__setattr__(self, name, rule(name, getattr(self, name), *limits))
