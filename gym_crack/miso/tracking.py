"""Finding the surface's direction in one episode's uplink estimates, by scanning the array's responses."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gym_crack.miso.arrays import power
from gym_crack.miso.geometry import array_response

# Directions scanned within one beam width, along each axis of the array.
OVERSAMPLING = 4
# The first estimate shows no fluctuation, so it stands in itself. This weight lets any real fluctuation outvote it.
FIRST_WEIGHT = 1e-8
TINY = 1e-300


def energy(matrices: NDArray) -> NDArray:
    """The squared Frobenius norm, `[..., M, K]` to `[...]`."""
    flat = matrices.reshape(*matrices.shape[:-2], -1)
    return np.vecdot(flat, flat).real


class UplinkHistory(NamedTuple):
    """Running statistics of the uplink for each of B episodes, on a uniform linear or planar array."""

    seen: NDArray
    """The number of estimates so far, `[..., B]`."""
    mean: NDArray
    """Their mean, `[..., B, M, K]`."""
    spectrum: NDArray
    """`sum_t |a^H (H_t - mean)|^2` for the response `a` toward each direction of a grid, `[..., B, up, across]`."""

    @classmethod
    def empty(cls, uplink: NDArray, rows: int = 1) -> "UplinkHistory":
        """No estimates yet, for uplinks of the shape `[B, M, K]` from an array of this many rows."""
        batch, antennas, _ = uplink.shape
        grid = [OVERSAMPLING * size if size > 1 else 1 for size in (rows, antennas // rows)]
        return cls(np.zeros(batch, int), np.zeros_like(uplink), np.zeros((batch, *grid)))

    @property
    def array_shape(self) -> tuple[int, int]:
        """The array's rows and columns."""
        up, across = self.spectrum.shape[-2:]
        return max(1, up // OVERSAMPLING), max(1, across // OVERSAMPLING)

    def at(self, index: int) -> "UplinkHistory":
        """One entry of what `through` returned."""
        return UplinkHistory(self.seen[index], self.mean[index], self.spectrum[index])

    def add(self, uplink: NDArray) -> "UplinkHistory":
        """The history after one more estimate, `[B, M, K]`."""
        return self.through(uplink[None]).at(0)

    def through(self, uplinks: NDArray) -> "UplinkHistory":
        """The history after each of the estimates `[T, B, M, K]` in turn, by Welford's update."""
        seen = self.seen + np.arange(1, len(uplinks) + 1)[:, None]
        shares = (1 / seen).astype(self.mean.dtype)[..., None, None]
        deviations, means = np.empty((2, *uplinks.shape), self.mean.dtype)
        mean = self.mean
        for step, uplink in enumerate(uplinks):
            deviations[step] = deviation = uplink - mean
            means[step] = mean = mean + shares[step] * deviation
        spectra = np.where(seen == 1, FIRST_WEIGHT, 1 - 1 / seen)[..., None, None] * self._scan(deviations)
        spectrum = self.spectrum
        for latest in spectra:
            latest += spectrum
            spectrum = latest
        return UplinkHistory(seen, means, spectra)

    def _scan(self, signals: NDArray) -> NDArray:
        """`|a^H signal|^2` on the grid, summed over the users."""
        from scipy import fft  # It is three times as fast as NumPy's here, but slow to import.

        *batch, _, users = signals.shape
        on_array = signals.mT.reshape(*batch, users, *self.array_shape)
        up, across = self.spectrum.shape[-2:]
        beams = fft.fft2(on_array, (up, across)) if up > 1 else fft.fft(on_array, across)
        return power(beams).sum(-3)

    def direction(self) -> NDArray:
        """The unit response at the spectrum's peak, `[..., B, M]`. It is zero once the uplink has proved to stand
        still, for its strongest direction may then be a user's own."""
        spectra = self.spectrum.reshape(-1, *self.spectrum.shape[-2:])
        each, (rows, columns) = np.arange(len(spectra)), self.array_shape
        up, across = np.divmod(spectra.reshape(len(spectra), -1).argmax(1), spectra.shape[2])
        response = response_at_peak(spectra[each, up], across, columns)
        if rows > 1:
            response = response_at_peak(spectra[each, :, across], up, rows)[:, :, None] * response[:, None]
        return response.reshape(self.mean.shape[:-1]) * self._may_fluctuate()[..., None]

    def dominance(self) -> NDArray:
        """The share of the fluctuation that lies along `direction`, `[..., B]`. It is near 0 for plain fading, and
        near 1 when one far reflector makes the uplink fluctuate."""
        peak, average = self.spectrum.max((-2, -1)), self.spectrum.mean((-2, -1))
        return np.minimum(1, peak / (self.mean.shape[-2] * average + TINY)) * self._may_fluctuate()

    def _may_fluctuate(self) -> NDArray:
        # By Parseval's theorem, the spectrum's mean is the energy of all that it was made from.
        return (self.seen == 1) | (self.spectrum.mean((-2, -1)) > 2 * FIRST_WEIGHT * energy(self.mean).astype(float))


def response_at_peak(spectra: NDArray, peak: NDArray, size: int) -> NDArray:
    """The unit response of `size` antennas in a line toward the `peak` of each of the spectra `[B, points]`. A
    parabola through the logarithms of three points places the peak between the points of the grid."""
    points = spectra.shape[1]
    around = spectra[np.arange(len(peak))[:, None], (peak[:, None] + np.arange(-1, 2)) % points]
    left, top, right = np.log(np.maximum(around, TINY)).T
    shift = 0.5 * (right - left) / np.maximum(2 * top - left - right, 1e-12)
    return array_response(size, (peak + shift) / points, 1.0).astype(np.complex128) / size**0.5
