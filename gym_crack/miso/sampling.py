"""Single-precision random numbers, made from raw bits: about three times as fast as `standard_normal`."""

import math

import numpy as np
from numpy.typing import NDArray

Shape = tuple[int, ...]
RADIANS_PER_UNIT = np.float32(math.pi / 2**31)
# Numbers transformed at once, so that every pass finds them in the processor's cache.
BLOCK = 2**15

# glibc hands freed megabytes back to the system at once, and faulting them in again takes as long as the whole
# simulation. Freeing one larger block, never touched, raises the size from which it does so.
np.empty(2**25 - 2**16, np.uint8)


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
    count = math.prod(shape)
    bits = rng.bit_generator.random_raw((count + 1) // 2).view(np.int32)[:count]
    return phasors(bits.astype(np.float32) * RADIANS_PER_UNIT).reshape(shape)


def complex_normal(rng: np.random.Generator, shape: Shape) -> NDArray:
    return fill_normal(rng, np.empty(shape, np.complex64))


def fill_normal(rng: np.random.Generator, result: NDArray) -> NDArray:
    """Fill a contiguous array with CN(0, 1) by Box-Muller, from 32 bits of radius and 32 bits of angle."""
    flat = result.reshape(-1)
    for start in range(0, len(flat), BLOCK):
        block = flat[start : start + BLOCK]
        bits = rng.bit_generator.random_raw(len(block)).view(np.int32)
        bits[: len(block)] |= 1  # Never zero, whose logarithm is infinite.
        radius, angle = bits.astype(np.float32).reshape(2, -1)
        np.divide(np.float32(2**31), np.abs(radius, out=radius), out=radius)
        np.sqrt(np.log(radius, out=radius), out=radius)
        angle *= RADIANS_PER_UNIT
        np.multiply(radius, np.cos(angle), out=block.real)
        np.multiply(radius, np.sin(angle, out=angle), out=block.imag)
    return result
