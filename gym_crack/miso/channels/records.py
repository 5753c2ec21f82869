"""Operations on records: nested (named) tuples of arrays, such as a site, a setting or a model's state."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Record = TypeVar("Record")


def each_array(change: Callable[..., NDArray], record: Record, *others: Record) -> Record:
    """Apply `change` to the arrays of records of one structure. An array that occurs twice is changed once."""
    changed: dict[tuple[int, ...], NDArray] = {}

    def visit(first: Any, *rest: Any) -> Any:
        if isinstance(first, tuple):
            parts = [visit(*branches) for branches in zip(first, *rest, strict=True)]
            return type(first)(*parts) if hasattr(first, "_fields") else tuple(parts)
        if first is None:
            return None
        key = tuple(map(id, (first, *rest)))
        if key not in changed:
            changed[key] = change(first, *rest)
        return changed[key]

    return visit(record, *others)


def of_episodes(record: Record, episodes: NDArray) -> Record:
    """The given episodes of a record whose arrays lead with that axis. One of length 1 is shared by all."""
    return each_array(lambda array: array if len(array) == 1 else array[episodes], record)


def check_episodes(record: object, episodes: int, owner: str) -> None:
    """Refuse a user's record that `of_episodes` could not take apart."""

    def check(array: NDArray) -> NDArray:
        if not isinstance(array, np.ndarray) or array.shape[:1] not in ((1,), (episodes,)):
            found = f"an array of shape {array.shape}" if isinstance(array, np.ndarray) else type(array).__name__
            raise ValueError(
                f"The site and state of {owner} must be None, NumPy arrays or tuples of these, whose first axis has "
                f"length 1 or counts the {episodes} episodes. One of them holds {found}."
            )
        return array

    each_array(check, record)
