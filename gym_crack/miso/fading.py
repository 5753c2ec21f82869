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
from gym_crack.miso.sampling import complex_normal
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
    """Rows of N: `(Phi - I) h` for each receiver; `(Phi_s^T - Phi) h` for each downlink setting and receiver;
    then the conjugate response toward the base station. The shape is `[rows, intervals, episodes, N]`.

    The downlink is drawn as its difference from the uplink, which is exactly zero for a reciprocal surface.
    """
    receivers, elements = site.incident.mean.shape[1:]
    incident = complex_normal(rng, (receivers, *shape, elements))
    incident += site.incident.mean.swapaxes(0, 1)[:, None]
    rows = np.empty((receivers * (1 + len(setting.downlink)) + 1, *shape, elements), np.complex64)
    upward, *differences = rows[:-1].reshape(-1, *incident.shape)
    up = setting.uplink
    routed = up.route(incident)
    np.multiply(up.gain, routed, out=upward)
    for surface, difference in zip(setting.downlink, differences, strict=True):
        down = surface.transposed()
        if np.array_equal(down.source, up.source):  # type: ignore[arg-type]
            np.multiply(down.gain - up.gain, routed, out=difference)
        else:
            np.subtract(down.reflect(incident), upward, out=difference)
    upward -= incident
    rows[-1] = site.toward_bs.conj()
    return rows


def square_root(covariance: NDArray) -> NDArray:
    """`L` with `L L^H = covariance`, which may be singular and carries single-precision rounding."""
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
    rows = np.moveaxis(reflections(setting, site, shape, rng), 0, -2)
    products = rows[..., :-1, :] @ rows.conj().mT
    receivers, antennas = site.direct.mean.shape[1:]
    # In units of each row's own scale, in which the direct scatter has this variance.
    scale = site.incident.scale * site.backhaul.scale
    covariance = products[..., :-1].astype(np.complex128)
    np.einsum("...ii->...i", covariance)[..., :receivers] += np.square(site.direct.scale / scale)
    # The last column of `products` weighs the line of sight, which joins the Gaussians as one more row.
    scales = np.tile(scale, 1 + len(setting.downlink))[..., None]
    weights = (np.concatenate([square_root(covariance), products[..., -1:]], -1) * scales).astype(np.complex64)
    sources = np.empty((weights.shape[-1], *shape, antennas), np.complex64)
    sources[:-1] = complex_normal(rng, sources[:-1].shape)
    sources[-1] = site.backhaul.mean[:, 0]
    return (weights @ np.moveaxis(sources, 0, -2)).reshape(*shape, -1, receivers, antennas)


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
