"""Single-precision random numbers made from raw bits, several times as fast as NumPy's own."""

import functools
import math
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

Shape = tuple[int, ...]
RADIANS_PER_UNIT = np.float32(math.pi / 2**31)
# A Gaussian is one of this many equally likely levels. The outermost lie far apart, so those are refined.
LEVELS, TAIL_LEVELS = 2**16, 32
# Levels looked up at once, so that their indices stay in the processor's cache.
BLOCK = 2**15


def generator(seed: int | np.random.Generator | None) -> np.random.Generator:
    """A generator on SFC64, NumPy's fastest source of bits."""
    return np.random.Generator(np.random.SFC64(np.random.default_rng(seed).integers(2**63, size=4)))


def phasors(angles: NDArray) -> NDArray:
    """`exp(j angles)` in single precision."""
    angles = np.asarray(angles, np.float32)
    result = np.empty(angles.shape, np.complex64)
    result.real, result.imag = np.cos(angles), np.sin(angles)
    return result


def uniform_phasors(rng: np.random.Generator, shape: Shape) -> NDArray:
    """`exp(j theta)` with `theta` uniform."""
    count = math.prod(shape)
    bits = rng.bit_generator.random_raw((count + 1) // 2).view(np.int32)[:count]
    return phasors(bits.astype(np.float32) * RADIANS_PER_UNIT).reshape(shape)


def normal_at(levels: NDArray, within: NDArray | float) -> NDArray:
    """The quantile of N(0, 1/2) that lies the share `within` through each level's slice of probability. Levels
    run from the tails inward, and odd ones are positive."""
    probabilities = (levels // 2 + within) / LEVELS
    negative = np.fromiter(map(NormalDist(sigma=0.5**0.5).inv_cdf, probabilities.tolist()), np.float32)
    return np.where(levels % 2, -negative, negative)


@functools.cache
def normal_table() -> NDArray:
    """The value in the middle of each level."""
    return normal_at(np.arange(LEVELS), 0.5)


def complex_normal(rng: np.random.Generator, shape: Shape) -> NDArray:
    """Independent CN(0, 1) numbers in single precision."""
    return fill_normal(rng, np.empty(shape, np.complex64))


def fill_normal(rng: np.random.Generator, result: NDArray) -> NDArray:
    """Fill a contiguous array with CN(0, 1), by inverting the distribution function of each real part.

    Sixteen random bits pick a level from a table, which keeps the distribution function within 1e-5 of the
    true one. Beyond 3.5 standard deviations the quantile is computed afresh, so the tails are exact.
    """
    parts, table = result.reshape(-1).view(np.float32), normal_table()
    levels = rng.bit_generator.random_raw(-(-len(parts) // 4)).view(np.uint16)[: len(parts)]
    for start in range(0, len(parts), BLOCK):
        table.take(levels[start : start + BLOCK], out=parts[start : start + BLOCK], mode="wrap")
    if len(tails := np.flatnonzero(levels < TAIL_LEVELS)):
        parts[tails] = normal_at(levels[tails], 1 - rng.random(len(tails)))
    return result
