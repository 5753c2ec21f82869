"""Finding the directions in which the uplink fluctuates, on an array of any shape.

A surface reaches the base station over a few paths, so all that it adds to the uplink and the downlink lies in a
small subspace. Plain fading spreads over all M dimensions.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gym_crack.miso.precoders import column_powers
from gym_crack.miso.tracking import TINY, UplinkHistory, energy

MAX_RANK = 16
# How far an eigenvalue must stand above the largest that plain fading would give.
MARGIN = 1.1
# Below this share of the uplink's power, a change is rounding error.
ROUNDING = 1e-11
# Changes two intervals apart share no estimate, so under plain fading they are nearly independent.
LAG = 2


class Fluctuation(NamedTuple):
    """The leading part of `C = sum_t (H_t - mean) (H_t - mean)^H` for each of B episodes.

    It is kept as a thin factor, so that memory and time grow with M and not with its square.
    """

    seen: NDArray
    """The number of estimates so far, `[B]`."""
    mean: NDArray
    """Their mean, `[B, M, K]`."""
    factor: NDArray
    """C's leading eigenvectors, each times the root of its eigenvalue, `[B, M, at most MAX_RANK]`."""
    total: NDArray
    """C's trace, `[B]`."""

    @classmethod
    def empty(cls, uplink: NDArray) -> "Fluctuation":
        """No estimates yet, for uplinks of the shape `[B, M, K]`."""
        batch, antennas, users = uplink.shape
        factor = np.zeros((batch, antennas, min(MAX_RANK, antennas - users)), complex)
        return cls(np.zeros(batch, int), np.zeros(uplink.shape, complex), factor, np.zeros(batch))

    def add(self, uplink: NDArray) -> "Fluctuation":
        """The statistics after one more estimate, by Welford's update and an incremental SVD."""
        seen, deviation = self.seen + 1, uplink - self.mean
        innovation = deviation * np.sqrt(self.seen / seen)[:, None, None]
        joined = np.concatenate([self.factor, innovation], -1)
        leading = np.linalg.eigh(joined.conj().mT @ joined).eigenvectors[..., ::-1][..., : self.factor.shape[-1]]
        mean = self.mean + deviation * (1 / seen)[:, None, None]
        return Fluctuation(seen, mean, joined @ np.ascontiguousarray(leading), self.total + energy(innovation))

    @property
    def eigenvalues(self) -> NDArray:
        """Those of C, from the largest down, `[B, at most MAX_RANK]`."""
        return column_powers(self.factor)

    def rank(self, floor: float = 0.0) -> NDArray:
        """How many directions stand out from plain fading, `[B]`.

        With n samples of variance v in m dimensions, plain fading gives eigenvalues up to `v (sqrt(m) + sqrt(n))^2`,
        the edge of the Marchenko-Pastur law. Each eigenvalue is tested against the edge for what the larger ones
        leave. A direction whose variance is below `floor` does no harm, and does not count.
        """
        antennas, users = self.mean.shape[1:]
        values, larger = self.eigenvalues, np.arange(self.factor.shape[-1])
        all_samples = users * (self.seen[:, None] - 1)
        dimensions, samples = antennas - larger, np.maximum(all_samples - larger, 1)
        variance = (self.total[:, None] - values.cumsum(1) + values) / (dimensions * samples)
        edge = variance * (np.sqrt(dimensions) + np.sqrt(samples)) ** 2
        harmless = all_samples * (floor + ROUNDING * energy(self.mean)[:, None])
        stands_out = (values > np.maximum(MARGIN * edge, harmless)) & (larger < all_samples)
        return (stands_out * (larger + 1)).max(1)

    def basis(self, floor: float = 0.0) -> NDArray:
        """Orthonormal columns for the directions that `rank` counts, and zero columns for the rest."""
        kept = np.arange(self.factor.shape[-1]) < self.rank(floor)[:, None]
        return self.factor * (kept / np.sqrt(self.eigenvalues + TINY))[:, None]


class Nulls(NamedTuple):
    """What `NullFinder` knows after each of T estimates."""

    history: UplinkHistory
    basis: NDArray
    """The directions to avoid, as orthonormal or zero columns, `[T, B, M, any]`."""
    dominance: NDArray
    """The share of the uplink's fluctuation that lies in them, `[T, B]`."""


class NullFinder:
    """The directions that a base station should avoid, for B episodes as they go on.

    One array response is found sooner, more exactly and more cheaply than a subspace. So each episode begins with
    the scan, and takes up `Fluctuation` for good once the scan's direction proves not to be enough.
    """

    def __init__(self, uplink: NDArray, rows: int, floor: float) -> None:
        self.floor = floor
        self.history, self.fluctuation = UplinkHistory.empty(uplink, rows), Fluctuation.empty(uplink)
        self.recent = np.zeros((LAG + 1, *uplink.shape), uplink.dtype)
        self.residuals = np.zeros((LAG, *uplink.shape), np.complex64)
        self.alignment = np.zeros(len(uplink))

    def follow(self, uplinks: NDArray) -> Nulls:
        """Take in the estimates `[T, B, M, K]`. Each entry of the result rests on no later estimate than its own."""
        history = self.history.through(uplinks)
        basis, dominance = history.direction()[..., None], history.dominance()
        window = np.concatenate([self.recent, uplinks])
        wanted = self._needs_more(window[LAG:], basis, history.seen) | (self.fluctuation.seen > 0)
        self.history, self.recent = history.at(-1), window[-LAG - 1 :]
        if wanted.any():
            basis = np.pad(basis, [(0, 0)] * 3 + [(0, self.fluctuation.factor.shape[-1] - 1)])
            for step, members in enumerate(np.logical_or.accumulate(wanted)):
                if members.any():
                    tracked = self._track(members, window[step : step + LAG + 2])
                    basis[step, members] = found = tracked.basis(self.floor)
                    within = (tracked.eigenvalues * found.any(1)).sum(1)
                    dominance[step, members] = np.minimum(1, within / (tracked.total + TINY))
        return Nulls(history, basis, dominance)

    def _needs_more(self, uplinks: NDArray, direction: NDArray, seen: NDArray) -> NDArray:
        """Whether the uplink's changes keep to a subspace even without their part along `direction`, `[T, B]`.

        Two independent unit vectors in M - 1 dimensions have a squared overlap of 1 / (M - 1) on average. The limit
        is twice that, and more while there are few pairs, so that plain fading almost never passes it.
        """
        antennas, users = uplinks.shape[-2:]
        changes, direction = (uplinks[1:] - uplinks[:-1]).astype(np.complex64), direction.astype(np.complex64)
        changes -= direction @ (direction.conj().mT @ changes)
        powers = column_powers(changes).astype(float)
        counts = (seen > 1)[..., None] & (powers > ROUNDING * energy(uplinks[1:])[..., None])
        changes *= (counts / np.sqrt(powers + TINY)).astype(np.complex64)[..., None, :]
        residuals = np.concatenate([self.residuals, changes])
        overlaps = energy(residuals[LAG:].conj().mT @ residuals[:-LAG]) * (antennas - 1)
        alignment = self.alignment + overlaps.cumsum(0)
        self.residuals, self.alignment = residuals[-LAG:], alignment[-1]
        pairs = users**2 * np.maximum(seen - LAG - 1, 0)
        return alignment > 2 * pairs + 12

    def _track(self, members: NDArray, window: NDArray) -> Fluctuation:
        """Add the window's last estimate for the `members`. Those that are new get the whole window."""
        newcomers = members & (self.fluctuation.seen == 0)
        if newcomers.any():
            for earlier in window[:-1]:
                self._add(newcomers, earlier)
        return self._add(members, window[-1])

    def _add(self, members: NDArray, uplink: NDArray) -> Fluctuation:
        updated = Fluctuation(*(array[members] for array in self.fluctuation)).add(uplink[members])
        for array, part in zip(self.fluctuation, updated, strict=True):
            array[members] = part
        return updated
