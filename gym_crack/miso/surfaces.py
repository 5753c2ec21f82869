"""Scattering matrices of surfaces (Section II-C), held as permutations with gains."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gym_crack.miso.sampling import Shape, uniform_phasors

MAX_ARRAY_SIZE = 4096
FREE_SPACE_IMPEDANCE_OHM = 376.730313
INDEX_BITS = (MAX_ARRAY_SIZE - 1).bit_length()


def element_scattering(impedance: NDArray, reference_ohm: float = FREE_SPACE_IMPEDANCE_OHM) -> NDArray:
    """Eq. 8: `(Z - I Z0) (Z + I Z0)^-1` for two-port impedances `[..., 2, 2]`."""
    reference = reference_ohm * np.eye(2)
    return (impedance - reference) @ np.linalg.inv(impedance + reference)


def flat_index(index: NDArray) -> NDArray:
    """Indices along the last axis, as indices into the whole array."""
    size = index.shape[-1]
    return index + np.arange(0, index.size, size).reshape(*index.shape[:-1], 1)


class Surface(NamedTuple):
    """The matrices `Phi[n, source[n]] = gain[n]`; both arrays are `[..., N]`. No `source` means diagonal."""

    gain: NDArray
    source: NDArray | None = None

    def route(self, vectors: NDArray) -> NDArray:
        """`x[source]` for vectors `[more axes, ..., N]`, so that `Phi x = gain * route(x)`."""
        if self.source is None:
            return vectors
        stacked = vectors.reshape(-1, self.source.size)
        return stacked.take(flat_index(self.source).ravel(), axis=1, mode="wrap").reshape(vectors.shape)

    def reflect(self, vectors: NDArray) -> NDArray:
        """`Phi x`."""
        return self.gain * self.route(vectors)

    def transposed(self) -> "Surface":
        """`Phi^T`, which is what the downlink meets."""
        if self.source is None:
            return self
        inverse = np.empty(self.source.shape, np.intp)
        inverse.ravel()[flat_index(self.source)] = np.arange(self.source.shape[-1])
        return Surface(self._replace(source=inverse).route(self.gain), inverse)

    def matrix(self) -> NDArray:
        """The dense `[..., N, N]` matrices."""
        size = self.gain.shape[-1]
        return self.gain[..., None] * np.eye(size)[np.arange(size) if self.source is None else self.source]


class Pairing(Surface):
    """A surface whose elements swap signals in pairs, so that its permutation is its own inverse."""

    def transposed(self) -> "Pairing":
        """`Phi^T`, which has the same pairs."""
        return Pairing(self.route(self.gain), self.source)


class Setting(NamedTuple):
    """The surface in one coherence interval: during the pilots, then in each equal part of the downlink."""

    uplink: Surface
    downlink: tuple[Surface, ...]


def shuffled_blocks(rng: np.random.Generator, shape: Shape, block_size: int) -> NDArray:
    """`0..N-1`, uniformly shuffled within each block, by one sort of keys (block, 40 random bits, index)."""
    index = np.arange(shape[-1], dtype=np.uint64)
    keys = rng.bit_generator.random_raw(shape)
    keys &= 2 ** (64 - INDEX_BITS) - 2**INDEX_BITS
    keys |= (index // block_size) << (64 - INDEX_BITS) | index
    keys.sort()
    keys &= 2**INDEX_BITS - 1
    return keys.view(np.int64)


def draw_nonreciprocal(
    rng: np.random.Generator, shape: Shape, block_size: int | None = None, phase_difference_rad: float = math.pi
) -> Pairing:
    """Dual-element units (Eq. 9) with uniform phases, paired at random within blocks. `shape` is `[..., N]`."""
    order = shuffled_blocks(rng, shape, block_size or shape[-1])
    first, second = flat_index(order).reshape(-1, 2).T
    phase = uniform_phasors(rng, first.shape)
    gain, source = np.empty(order.size, np.complex64), np.empty(order.size, np.intp)
    gain[first], gain[second] = phase, phase * np.complex64(np.exp(-1j * phase_difference_rad))
    source[second], source[first] = order.reshape(-1, 2).T
    return Pairing(gain.reshape(shape), source.reshape(shape))


def draw_nondiagonal(rng: np.random.Generator, shape: Shape) -> Surface:
    """The idealised ND-RIS: a uniform permutation with independent uniform phases."""
    return Surface(uniform_phasors(rng, shape), shuffled_blocks(rng, shape, shape[-1]))


def draw_diagonal(rng: np.random.Generator, shape: Shape) -> Surface:
    """An ordinary, reciprocal surface with independent uniform phases."""
    return Surface(uniform_phasors(rng, shape))
