"""The Encoding seam: how uplinks become observations, and actions become precoders."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from gym_crack.core.spaces import label, unit_box
from gym_crack.miso.arrays import Array, half_turns, namespace
from gym_crack.miso.precoders import at_power

if TYPE_CHECKING:
    from gym_crack.tasks.crack.config import CrackConfig


class Encoding(ABC):
    """What an agent sees of the link, and what its action means. Pass a subclass as the keyword `encoding`.

    A subclass sets both spaces in `__init__`, and writes `observe` and `precoder`. `examples/own_encoding.py` is a
    whole one. Every array leads with an axis of B episodes, which begin and end together. The simulation calls::

        begin(B); observe(uplink)                                       # at a reset
        precoder(action); feed_back(precoder, rates); observe(uplink)   # at each step

    An encoding is given only what a base station has, and never the true downlink.
    """

    observation_space: spaces.Box
    action_space: spaces.Box
    """A flat box from -1 to 1, as `gym_crack.core.spaces.unit_box` makes it."""
    stateless: ClassVar[bool] = False
    """True promises that `observe` and `precoder` depend on their arguments alone. Many intervals are then observed
    in one call, which is faster, and `bandit=True` is allowed."""

    def __init__(self, config: CrackConfig) -> None:
        self.config = config

    def begin(self, batch: int) -> None:  # noqa: B027
        """Forget the last episodes."""

    @abstractmethod
    def observe(self, uplink: NDArray) -> NDArray:
        """The observations for the uplink estimates `[B, M, K]`, which are complex and in physical units."""

    @abstractmethod
    def precoder(self, action: Array) -> Array:
        """The precoders `[B, M, K]` for the actions `[B, size]`, with one more column for a common stream if the env
        has `rate_splitting`. Each may use `config.tx_power_w` at most; `miso.at_power` scales them to it."""

    def feed_back(self, precoder: NDArray, rates: NDArray) -> None:  # noqa: B027
        """Take the rates `[B, K]` that the users report for their own streams, before any cost of sounding."""

    def look_ahead(self, uplinks: NDArray) -> None:  # noqa: B027
        """Prepare the next T calls of `observe` at once, from their arguments `[T, B, M, K]`. This serves speed
        alone, so no observation may depend on a later uplink."""

    def sounds(self, action: NDArray) -> NDArray:
        """With `sounding=True`: which of the B actions ask for a sounding. It is called before `precoder`."""
        raise NotImplementedError

    def take_sounding(self, members: NDArray, measured: NDArray) -> None:
        """With `sounding=True`: take the measured downlinks, transposed to `[len(members), M, K]`."""
        raise NotImplementedError

    def decode_observation(self, observation: Array) -> Array:
        """The uplink estimate that an observation shows."""
        raise self._no_matrices()

    def encode_precoder(self, precoder: Array) -> Array:
        """The action that sets a precoder."""
        raise self._no_matrices()

    def _no_matrices(self) -> ValueError:
        return ValueError(
            f"The encoding {type(self).__name__} neither shows the uplink nor takes a precoder. Make the env with "
            "encoding='polar' or 'cartesian'."
        )


def to_complex(real: Array, imaginary: Array) -> Array:
    """`real + j imaginary`."""
    if not isinstance(real, np.ndarray):
        return real + 1j * imaginary
    # Filling the two parts saves NumPy three passes.
    result = np.empty(real.shape, np.result_type(real, np.complex64))
    result.real, result.imag = real, imaginary
    return result


class MatrixEncoding(Encoding):
    """A complex matrix as two real planes, `(2, M, K)` flattened in C order.

    Every method takes any leading axes, and torch tensors too, whose gradients it keeps.
    """

    stateless = True

    def __init__(self, config: CrackConfig) -> None:
        super().__init__(config)
        self.antennas, self.users = config.num_antennas, config.num_users
        self.streams = self.users + config.rate_splitting
        self.power_w, self.scale = config.tx_power_w, config.nominal_amplitude
        self.observation_size, self.action_size = 2 * self.antennas * self.users, 2 * self.antennas * self.streams
        self.observation_space, self.action_space = unit_box(self.observation_size), unit_box(self.action_size)
        # Convolutional policies see only the space, and read the layout from it.
        label(self.observation_space, planes=(2, self.antennas, self.users))

    @abstractmethod
    def _to_planes(self, matrix: Array, bound: Callable[[Array], Array]) -> tuple[Array, Array]:
        """`bound` brings each magnitude within 1."""

    @abstractmethod
    def _from_planes(self, first: Array, second: Array, unbound: Callable[[Array], Array]) -> Array:
        """`unbound` undoes the bound."""

    def _flatten(self, matrix: Array, bound: Callable[[Array], Array]) -> Array:
        xp = namespace(matrix)
        planes = self._to_planes(matrix.reshape(*matrix.shape[:-2], -1), bound)
        return xp.astype(xp.concat(planes, axis=-1), xp.float32, copy=False)

    def _unflatten(self, name: str, flat: Array, columns: int, unbound: Callable[[Array], Array]) -> Array:
        half = self.antennas * columns
        if flat.shape[-1:] != (2 * half,):
            raise ValueError(f"The {name} has shape {tuple(flat.shape)}; its last axis must be {2 * half}.")
        matrix = self._from_planes(flat[..., :half], flat[..., half:], unbound)
        return matrix.reshape(*flat.shape[:-1], self.antennas, columns)

    def observe(self, uplink: Array) -> Array:
        """Each magnitude x passes through `x / (s + |x|)`, where s is the direct link's nominal amplitude."""
        return self._flatten(uplink, lambda x: x / (self.scale + abs(x)))

    def decode_observation(self, observation: Array) -> Array:
        xp = namespace(observation)
        exact = xp.astype(observation, xp.float64)
        return self._unflatten("observation", exact, self.users, lambda y: y * self.scale / (1 - abs(y) + 1e-12))

    def precoder(self, action: Array) -> Array:
        """The action's matrix at full power. A zero matrix stays zero."""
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

    def _to_planes(self, matrix: Array, bound: Callable[[Array], Array]) -> tuple[Array, Array]:
        return 2 * bound(abs(matrix)) - 1, half_turns(-matrix)

    def _from_planes(self, first: Array, second: Array, unbound: Callable[[Array], Array]) -> Array:
        xp = namespace(first)
        amplitude, phase = unbound(0.5 * (first + 1)), math.pi * (second + 1)
        return to_complex(amplitude * xp.cos(phase), amplitude * xp.sin(phase))


class Cartesian(MatrixEncoding):
    """Real parts, then imaginary parts."""

    def _to_planes(self, matrix: Array, bound: Callable[[Array], Array]) -> tuple[Array, Array]:
        return bound(matrix.real), bound(matrix.imag)

    def _from_planes(self, first: Array, second: Array, unbound: Callable[[Array], Array]) -> Array:
        return to_complex(unbound(first), unbound(second))
