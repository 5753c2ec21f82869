"""Users' own objects among settings. Files and labels hold only their names, so that reading one runs no code."""

import functools
import os
from collections.abc import Mapping
from typing import Any

import numpy as np

PART = "part"


def part_name(value: object) -> str:
    """The qualified name of a function or class, or that of an object's class."""
    if isinstance(value, functools.partial):
        return part_name(value.func)
    named = value if hasattr(value, "__qualname__") else type(value)
    return f"{named.__module__}.{named.__qualname__}"


def as_data(value: object) -> Any:
    """`value` as JSON would return it, with `{"part": name}` in place of whatever JSON cannot hold."""
    if isinstance(value, np.generic):
        return as_data(value.item())
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, list | tuple):
        return [as_data(item) for item in value]
    if isinstance(value, Mapping):
        return {str(key): as_data(item) for key, item in value.items()}
    return {PART: part_name(value)}


def parts_in(data: object) -> list[str]:
    """The names of the objects that `as_data` left out of `data`."""
    if isinstance(data, Mapping):
        return [data[PART]] if data.keys() == {PART} else parts_in(list(data.values()))
    return [name for item in data for name in parts_in(item)] if isinstance(data, list | tuple) else []
