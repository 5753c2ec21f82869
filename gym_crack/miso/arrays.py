"""One body of code for NumPy arrays and torch tensors."""

import math
from typing import Any, TypeAlias

import numpy as np
from array_api_compat import array_namespace

Array: TypeAlias = Any
"""A NumPy array or a torch tensor."""

# arctan(t) / t as a polynomial in t^2, highest power first: Abramowitz and Stegun, 4.4.49. Its error is 2e-8.
ARCTAN_SERIES = (
    *(0.0028662257, -0.0161657367, 0.0429096138, -0.0752896400),
    *(0.1065626393, -0.1420889944, 0.1999355085, -0.3333314528, 1.0),
)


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


def half_turns(signal: Array) -> Array:
    """`angle(signal) / pi`, in [-1, 1].

    NumPy's arctangent takes one number at a time on most processors, so a single-precision array goes
    through a polynomial, which is as accurate and several times as fast.
    """
    if not (isinstance(signal, np.ndarray) and signal.dtype == np.complex64):
        return namespace(signal).atan2(signal.imag, signal.real) / math.pi
    x, y = np.abs(signal.real), np.abs(signal.imag)
    x += np.finfo(np.float32).tiny
    tangent = x - y  # Of the angle from the first quadrant's diagonal.
    x += y
    tangent /= x
    square, angle = np.square(tangent, out=x), y
    angle.fill(ARCTAN_SERIES[0] / math.pi)
    for coefficient in ARCTAN_SERIES[1:]:
        angle *= square
        angle += coefficient / math.pi
    angle *= tangent
    angle += 0.25  # Now the angle from the imaginary axis, which the two signs put in its quadrant.
    np.copysign(angle.clip(0, 0.5, out=angle), signal.real, out=angle)
    return np.copysign(np.subtract(0.5, angle, out=angle), signal.imag, out=angle)
