"""What a base station can learn about a surface from one episode's uplink estimates."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gym_crack.miso.arrays import Array, like, power
from gym_crack.miso.geometry import array_response

OVERSAMPLING = 4


class UplinkHistory(NamedTuple):
    """Running statistics of the uplink, for each of `B` episodes."""

    seen: NDArray
    """Estimates seen, `[B]`."""
    mean: NDArray
    """`[B, M, K]`."""
    spectrum: NDArray
    """Power of the uplink's deviation from its mean along each of the array's responses, `[B, 4 M]`. After a
    single estimate, which shows no deviation yet, it is the power of that estimate."""

    @classmethod
    def empty(cls, uplink: NDArray) -> "UplinkHistory":
        batch, antennas, _ = uplink.shape
        return cls(np.zeros(batch, int), np.zeros_like(uplink), np.zeros((batch, OVERSAMPLING * antennas)))

    def forget(self, episode_start: NDArray) -> "UplinkHistory":
        kept = ~episode_start
        return UplinkHistory(self.seen * kept, self.mean * kept[:, None, None], self.spectrum)

    def add(self, uplink: NDArray) -> "UplinkHistory":
        """Welford's update, in beam space."""
        count, deviation = self.seen + 1, uplink - self.mean
        # The spectrum has only 2 M - 1 lags, so it is found on a coarse grid and interpolated exactly.
        antennas = uplink.shape[1]
        coarse = power(np.fft.fft(deviation.mT, 2 * antennas)).sum(1)
        scanned = np.fft.hfft(np.fft.ihfft(coarse), OVERSAMPLING * antennas)
        weight = np.where(count == 1, 1, self.seen / count)[:, None]
        spectrum = self.spectrum * (count > 2)[:, None] + weight * scanned
        return UplinkHistory(count, self.mean + deviation * (1 / count)[:, None, None], spectrum)

    def direction(self) -> NDArray:
        """The unit response `[B, M]` at the spectrum's peak, refined by a parabola through three points."""
        antennas, points = self.mean.shape[1], self.spectrum.shape[1]
        peak = self.spectrum.argmax(1)
        around = np.take_along_axis(self.spectrum, (peak[:, None] + np.arange(-1, 2)) % points, 1)
        left, top, right = np.log(np.maximum(around, 1e-300)).T
        shift = 0.5 * (right - left) / np.maximum(2 * top - left - right, 1e-12)
        response = array_response(antennas, (peak + shift) / points, 1.0).astype(np.complex128)
        return response / np.linalg.norm(response, axis=1, keepdims=True)

    def dominance(self) -> NDArray:
        """The share of the spectrum's power that lies along `direction`, `[B]`: near 0 for plain fading and
        near 1 when one far reflector makes the uplink fluctuate."""
        return np.minimum(1, OVERSAMPLING * self.spectrum.max(1) / (self.spectrum.sum(1) + 1e-300))

    def smoothed(self, uplink: Array, strength: Array | float) -> Array:
        """The uplink, moved toward its mean by `strength` `[B, 1, 1]` times the dominance. Without a surface the
        uplink is the truth, and the low dominance leaves it nearly alone."""
        return uplink + strength * like(self.dominance()[:, None, None], uplink.real) * (
            like(self.mean, uplink) - uplink
        )
