"""How uplinks become observations and actions become precoders. Tensors work too, with gradients."""

import math
from abc import ABC, abstractmethod

import numpy as np

from gym_crack.miso.arrays import Array, namespace
from gym_crack.miso.precoders import at_power
from gym_crack.tasks.crack.config import CrackConfig


def to_complex(real: Array, imaginary: Array) -> Array:
    if not isinstance(real, np.ndarray):
        return real + 1j * imaginary
    # Filling the two parts saves NumPy three passes.
    result = np.empty(real.shape, np.result_type(real, np.complex64))
    result.real, result.imag = real, imaginary
    return result


class MatrixEncoding(ABC):
    """A complex matrix as two real planes, `(2, M, K)` flattened in C order."""

    def __init__(self, config: CrackConfig) -> None:
        self.antennas, self.users = config.num_antennas, config.num_users
        self.streams = self.users + config.rate_splitting
        self.power_w, self.scale = config.tx_power_w, config.nominal_amplitude
        self.observation_size, self.action_size = 2 * self.antennas * self.users, 2 * self.antennas * self.streams

    @abstractmethod
    def _to_planes(self, matrix: Array, bound: Array) -> tuple[Array, Array]:
        """`bound` brings each magnitude within 1."""

    @abstractmethod
    def _from_planes(self, first: Array, second: Array, unbound: Array) -> Array: ...

    def _flatten(self, matrix: Array, bound: Array) -> Array:
        xp = namespace(matrix)
        planes = self._to_planes(matrix.reshape(*matrix.shape[:-2], -1), bound)
        return xp.astype(xp.concat(planes, axis=-1), xp.float32, copy=False)

    def _unflatten(self, name: str, flat: Array, columns: int, unbound: Array) -> Array:
        half = self.antennas * columns
        if flat.shape[-1:] != (2 * half,):
            raise ValueError(f"The {name} has shape {tuple(flat.shape)}; its last axis must be {2 * half}.")
        matrix = self._from_planes(flat[..., :half], flat[..., half:], unbound)
        return matrix.reshape(*flat.shape[:-1], self.antennas, columns)

    def observe(self, uplink: Array) -> Array:
        return self._flatten(uplink, lambda x: x / (self.scale + abs(x)))

    def decode_observation(self, observation: Array) -> Array:
        xp = namespace(observation)
        exact = xp.astype(observation, xp.float64)
        return self._unflatten("observation", exact, self.users, lambda y: y * self.scale / (1 - abs(y) + 1e-12))

    def precoder(self, action: Array) -> Array:
        return at_power(self._unflatten("action", action, self.streams, lambda y: y), self.power_w)

    def encode_precoder(self, precoder: Array) -> Array:
        xp = namespace(precoder)
        if precoder.shape[-2:] not in ((self.antennas, self.users), (self.antennas, self.streams)):
            raise ValueError(
                f"The precoder has shape {tuple(precoder.shape)}; it must end in {(self.antennas, self.streams)}."
            )
        if precoder.shape[-1] < self.streams:
            precoder = xp.concat([precoder, 0 * precoder[..., :1]], axis=-1)  # A silent common stream.
        peak = xp.max(abs(precoder), axis=(-2, -1))[..., None]
        return self._flatten(precoder + 0j, lambda x: x / (peak + (peak == 0)))


class Polar(MatrixEncoding):
    """The paper's: a plane value `a` is the amplitude `(a + 1) / 2`, or the phase `pi (a + 1)`."""

    def _to_planes(self, matrix: Array, bound: Array) -> tuple[Array, Array]:
        phase = namespace(matrix).atan2(-matrix.imag, -matrix.real) / math.pi
        return 2 * bound(abs(matrix)) - 1, phase

    def _from_planes(self, first: Array, second: Array, unbound: Array) -> Array:
        xp = namespace(first)
        amplitude, phase = unbound(0.5 * (first + 1)), math.pi * (second + 1)
        return to_complex(amplitude * xp.cos(phase), amplitude * xp.sin(phase))


class Cartesian(MatrixEncoding):
    """Real parts, then imaginary parts."""

    def _to_planes(self, matrix: Array, bound: Array) -> tuple[Array, Array]:
        return bound(matrix.real), bound(matrix.imag)

    def _from_planes(self, first: Array, second: Array, unbound: Array) -> Array:
        return to_complex(unbound(first), unbound(second))
