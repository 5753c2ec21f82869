"""The structured encoding for a base station that may measure its downlink."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gym_crack.miso.arrays import Array, like
from gym_crack.miso.tracking import TINY, energy
from gym_crack.tasks.crack.structured import Structured, spread

# The last two entries of the action.
TRUST, SOUND = -2, -1
TYPICAL_AGE = 8.0
# The ranges that the observation maps onto [-1, 1]. They are no wider than needed, since contrast speeds learning.
DELIVERED_RANGE, DECIBEL_RANGE, UNIT_RANGE = (0.25, 1.0), (-40.0, 0.0), (-1.0, 1.0)


class Status(NamedTuple):
    """What the observation adds, each `[B]`. The last six are powers, as shares of the present uplink's."""

    age: NDArray
    """Intervals since the last sounding; infinite before the first."""
    delivered: NDArray
    """The last sum rate, before any cost of sounding, as a share of what it would have been without interference."""
    mismatch: NDArray
    """The stored difference between downlink and uplink."""
    drift: NDArray
    """The uplink's change since the last sounding."""
    drift_outside: NDArray
    """The same, outside the directions that the beams avoid."""
    change: NDArray
    """The uplink's change since the last interval."""
    mean_change: NDArray
    """Its mean in this episode, which tells how often the surface changes."""
    least_change: NDArray
    """Its least value in this episode, which tells how fast the channel fades."""

    def encode(self) -> NDArray:
        """As entries of the observation, `[B, 8]`."""
        age, delivered, *powers = self
        levels = np.interp(10 * np.log10(np.maximum(powers, TINY)), DECIBEL_RANGE, UNIT_RANGE)
        return np.vstack(
            [-spread(1 / age, 1 / TYPICAL_AGE), np.interp(delivered, DELIVERED_RANGE, UNIT_RANGE), levels]
        ).T

    @classmethod
    def decode(cls, observations: NDArray) -> "Status":
        """Read the entries back from observations `[B, size]`. Values beyond their range come back as its end."""
        entries = observations[:, -len(cls._fields) :].T.astype(float)
        age, delivered, levels = entries[0], entries[1], entries[2:]
        with np.errstate(divide="ignore"):
            age = np.rint(TYPICAL_AGE * (1 + age) / (1 - age))
        powers = 10 ** (np.interp(levels, UNIT_RANGE, DECIBEL_RANGE) / 10)
        return cls(age, np.asarray(np.interp(delivered, UNIT_RANGE, DELIVERED_RANGE)), *powers)


@dataclass
class Memory:
    """What the base station keeps for each of B episodes, beside what `Structured` does."""

    uplink: NDArray
    """The uplink at the last sounding, `[B, M, K]`."""
    difference: NDArray
    """That sounding's result minus that uplink."""
    age: NDArray
    delivered: NDArray
    total_change: NDArray
    least_change: NDArray


class Sounding(Structured):
    """`Structured` with two more entries in the action, and a `Status` at the end of the observation.

    A positive last entry sounds the downlink. The base station keeps the result's difference D from the uplink, and
    takes the downlink to be `uplink + trust D`. The entry before it sets the trust: `1 - min(a, 0)^4`. Trust also
    switches regularisation off, and turns smoothing from the uplink's mean toward the uplink that was sounded.
    """

    more_actions, more_features = 2, len(Status._fields)

    def begin(self, batch: int) -> None:
        super().begin(batch)
        uplink, difference = np.zeros((2, *self.view.uplink.shape), np.complex64)
        age, least_change = np.full((2, batch), np.inf)
        self.memory = Memory(uplink, difference, age, np.ones(batch), np.zeros(batch), least_change)

    def observe(self, uplink: NDArray) -> NDArray:
        before, memory = self.view.uplink, self.memory
        observation = super().observe(uplink)
        unit = energy(uplink).astype(float) + TINY
        change = energy(uplink - before) / unit * (self.steps > 0)
        if self.steps > 0:
            memory.total_change += change
            memory.least_change = np.minimum(memory.least_change, change)
        memory.age += 1
        drifted, has_sounded = uplink - memory.uplink, memory.age < np.inf
        drift, drift_within = energy(drifted), energy(self.view.basis.conj().mT @ drifted)
        status = Status(
            memory.age,
            memory.delivered,
            mismatch=energy(memory.difference) / unit,
            drift=has_sounded * drift / unit,
            drift_outside=has_sounded * (drift - drift_within) / unit,
            change=change,
            mean_change=memory.total_change / max(self.steps, 1),
            least_change=np.minimum(memory.least_change, memory.total_change),
        )
        observation[:, -self.more_features :] = status.encode()
        return observation

    def sounds(self, action: NDArray) -> NDArray:
        return action[:, SOUND] > 0

    def take_sounding(self, members: NDArray, measured: NDArray) -> None:
        memory, uplink = self.memory, self.view.uplink[members]
        memory.uplink[members], memory.difference[members], memory.age[members] = uplink, measured - uplink, 0

    def _estimate(self, action: Array, smoothing: Array) -> tuple[Array, Array | float]:
        memory, view = self.memory, self.view
        # A sounding in this very interval is trusted in full, and before the first there is nothing to trust.
        doubt = (action[:, TRUST] * (action[:, TRUST] < 0)) ** 4 * like(memory.age > 0, action)
        trust = ((1 - doubt) * like(memory.age < np.inf, action))[:, None, None] + 0j
        uplink, mean, sounded, difference = (
            like(matrices, trust) for matrices in (view.uplink, view.mean, memory.uplink, memory.difference)
        )
        reference = mean + trust * (sounded - mean)
        return uplink + trust * difference + (smoothing + 0j) * (reference - uplink), 1 - trust[:, 0].real

    def _compare(self, wanted: NDArray, interference: NDArray, rates: NDArray) -> None:
        super()._compare(wanted, interference, rates)
        self.memory.delivered = rates.sum(1) / (np.log2(1 + wanted / self.noise_w).sum(1, dtype=float) + TINY)
