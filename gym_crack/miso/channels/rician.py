"""Channel draws that are exact in distribution and never form an M x N or N x N matrix.

Each antenna's row of the scattered BS-RIS channel is i.i.d. Gaussian, and only meets a few vectors: what the
surface reflects from each receiver. Those products, with the scattered direct channels added, are jointly
Gaussian with a small covariance, so they are drawn from its Cholesky factor.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gym_crack.miso.attacks import Setting
from gym_crack.miso.geometry import Site
from gym_crack.miso.sampling import complex_normal, fill_normal
from gym_crack.miso.scenario import Scenario, watts


class Channels(NamedTuple):
    """One coherence interval, in physical units, with any leading batch axes."""

    uplink: NDArray
    """What the base station estimates, `[..., M, K]`."""
    receivers: NDArray
    """The true downlink to the users, then the eavesdropper, in each of S surface settings:
    `[..., S, K + 1, M]`. S is 1 unless the surface changes within the downlink."""
    noise: NDArray
    """Noise and jamming power at each receiver in watts, `[..., K + 1]`."""

    @property
    def downlink(self) -> NDArray:
        """The users' true downlink, `[..., K, M]`; its mean, if the surface changes within it."""
        return self.receivers[..., :-1, :].mean(-3)


def reflections(setting: Setting, site: Site, shape: tuple[int, int], rng: np.random.Generator) -> NDArray:
    """`(Phi - I) h` for each receiver, then `(Phi_s^T - Phi) h` for each downlink setting and receiver:
    `[rows, intervals, episodes, N]`.

    The downlink is drawn as its difference from the uplink, which is exactly zero for a reciprocal surface.
    The eavesdropper has no uplink: its last downlink takes that place, and its last difference is left out.
    """
    receivers, elements = site.incident.mean.shape[1:]
    incident = complex_normal(rng, (receivers, *shape, elements))
    incident += site.incident.mean.swapaxes(0, 1)[:, None]
    rows = np.empty((1 + len(setting.downlink), *incident.shape), np.complex64)
    upward, *differences = rows
    up = setting.uplink
    routed = up.route(incident)
    np.multiply(up.gain, routed, out=upward)
    for surface, difference in zip(setting.downlink, differences, strict=True):
        down = surface.transposed()
        if down.source is up.source:
            np.multiply(down.gain - up.gain, routed, out=difference)
        else:
            np.subtract(down.reflect(incident), upward, out=difference)
    upward -= incident
    upward[-1] += rows[-1, -1]
    rows[1:-1, -1] -= rows[-1, -1]
    return rows.reshape(-1, *shape, elements)[:-1]


def lower_gram(rows: NDArray) -> NDArray:
    """The lower triangle of `V V^H`, `[..., rows, rows]`, which is half the work of the whole."""
    gram = np.zeros((*rows.shape[1:-1], len(rows), len(rows)), np.complex64)
    by_draw = np.moveaxis(rows, 0, -2)
    for index, row in enumerate(rows):
        np.vecdot(row[..., None, :], by_draw[..., index:, :], out=gram[..., index:, index])
    return gram.astype(np.complex128)


def square_root(covariance: NDArray) -> NDArray:
    """`L` with `L L^H = covariance`, from its lower triangle. It may be singular, and carries single-precision
    rounding, which is made up for on the diagonal."""
    size = covariance.shape[-1]
    diagonal = np.einsum("...ii->...i", covariance)
    diagonal *= 1 + size * np.finfo(np.float32).eps.item()
    diagonal += 1e-200
    try:
        return np.linalg.cholesky(covariance)
    except np.linalg.LinAlgError:
        deviation = np.sqrt(diagonal.real)[..., None]
        values, vectors = np.linalg.eigh(covariance / deviation / deviation.mT)
        return deviation * vectors * np.sqrt(values.clip(0))[..., None, :]


def through_surface(setting: Setting, site: Site, shape: tuple[int, int], rng: np.random.Generator) -> NDArray:
    """Each receiver's uplink without the direct line of sight, then the downlink differences:
    `[intervals, episodes, 1 + S, K + 1, M]`."""
    rows = reflections(setting, site, shape, rng)
    receivers, antennas = site.direct.mean.shape[1:]
    # In units of each row's own scale, in which the direct scatter has this variance.
    scale, covariance = site.incident.scale * site.backhaul.scale, lower_gram(rows)
    np.einsum("...ii->...i", covariance)[..., :receivers] += np.square(site.direct.scale / scale)
    # The surface's line of sight joins the Gaussians as one more source.
    along_sight = np.moveaxis(np.vecdot(site.toward_bs.conj(), rows), 0, -1)[..., None]
    scales = np.tile(scale, 1 + len(setting.downlink))[:, :-1, None]
    weights = (np.concatenate([square_root(covariance), along_sight], -1) * scales).astype(np.complex64)
    sources = np.empty((weights.shape[-1], *shape, antennas), np.complex64)
    fill_normal(rng, sources[:-1])
    sources[-1] = site.backhaul.mean[:, 0]
    parts = np.empty((*shape, len(sources), antennas), np.complex64)
    np.matmul(weights, np.moveaxis(sources, 0, -2), out=parts[..., :-1, :])
    parts[..., -1, :] = 0
    return parts.reshape(*shape, -1, receivers, antennas)


def draw_intervals(
    scenario: Scenario,
    site: Site,
    setting: Setting | None,
    shape: tuple[int, int],
    rng: np.random.Generator,
    jammer: bool = False,
) -> Channels:
    """Fading for `shape = (intervals, episodes)`. The site holds each episode, or one for all."""
    direct_scale = site.direct.scale.astype(np.complex64)[..., None]
    if setting is None:
        upward = direct_scale * (site.direct.mean + complex_normal(rng, shape + site.direct.mean.shape[1:]))
        receivers = upward[:, :, None]
    else:
        parts = through_surface(setting, site, shape, rng)
        upward = parts[:, :, 0] + direct_scale * site.direct.mean
        receivers = parts[:, :, 1:] + upward[:, :, None]

    noise = np.full((*shape, scenario.num_users + 1), scenario.noise_power_w, np.float32)
    if jammer:
        # Its one antenna stands where the surface's first element would. The eavesdropper cancels it.
        scattered = complex_normal(rng, (*shape, scenario.num_users))
        gain = site.incident.scale[:, :-1] * np.abs(site.incident.mean[:, :-1, 0] + scattered)
        noise[..., :-1] += watts(scenario.jammer_power_dbm) * gain**2

    uplink = upward[..., :-1, :].mT.copy()
    if scenario.pilot_power_dbm is not None:
        # The least-squares estimate from K orthogonal pilot symbols (Eq. 1).
        variance = scenario.noise_power_w / (scenario.num_users * watts(scenario.pilot_power_dbm))
        uplink += variance**0.5 * complex_normal(rng, uplink.shape)
    return Channels(uplink, receivers, noise)
