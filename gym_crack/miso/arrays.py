"""One body of code for NumPy arrays and torch tensors."""

from typing import Any, TypeAlias

import numpy as np
from array_api_compat import array_namespace

Array: TypeAlias = Any


def namespace(*arrays: Array) -> Any:
    """The array API namespace: torch's if any argument is a tensor, else NumPy itself, which is quicker to
    call than its wrapper."""
    for array in arrays:
        if not isinstance(array, np.ndarray):
            return array_namespace(array)
    return np


def like(values: Array, reference: Array) -> Array:
    """`values` in the library, device and type of `reference`; a tensor keeps its gradient."""
    if isinstance(reference, np.ndarray):
        return np.asarray(values, reference.dtype)
    xp = namespace(reference)
    if isinstance(values, type(reference)):
        return xp.astype(values, reference.dtype, copy=False)
    return xp.asarray(np.array(values), dtype=reference.dtype, device=reference.device)


def power(signal: Array) -> Array:
    """`|x|^2` of each entry."""
    return abs(signal) ** 2


def diagonal(matrices: Array) -> Array:
    """The diagonal of each matrix in the last two axes."""
    return matrices.diagonal(0, -2, -1)
