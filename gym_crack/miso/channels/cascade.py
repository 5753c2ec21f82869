"""From the five links and a surface to what the base station estimates and the receivers hear (Eqs. 1 and 2).

With `G` the BS-RIS link, and `d` and `h` a receiver's links to the base station and to the surface,

    uplink = d + G (Phi - I) h        downlink_s = d + G (Phi_s^T - I) h

for each downlink setting s. Only the first downlink is computed whole. The later ones and the uplink are
computed as their differences from it, so a reciprocal surface is exactly reciprocal in single precision.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gym_crack.miso.geometry import Site
from gym_crack.miso.sampling import complex_normal
from gym_crack.miso.surfaces import Setting

if TYPE_CHECKING:
    from gym_crack.miso.scenario import Scenario


class Links(NamedTuple):
    """Complex amplitude gains with the path loss included, and with no conjugate anywhere.

    Each array leads with the axes `[intervals, episodes]`. Either may have length 1, and a link that never
    changes may leave both out.
    """

    bs_ris: NDArray
    """`[intervals, episodes, M, N]`."""
    bs_user: NDArray
    """`[intervals, episodes, K, M]`."""
    ris_user: NDArray
    """`[intervals, episodes, K, N]`."""
    bs_eve: NDArray
    """`[intervals, episodes, M]`."""
    ris_eve: NDArray
    """`[intervals, episodes, N]`."""

    @classmethod
    def from_receivers(cls, bs_ris: NDArray, direct: NDArray, incident: NDArray) -> Links:
        """The links from arrays `[..., K + 1, M]` and `[..., K + 1, N]` whose last row is the eavesdropper's."""
        return cls(bs_ris, direct[..., :-1, :], incident[..., :-1, :], direct[..., -1, :], incident[..., -1, :])

    @classmethod
    def from_scatter(cls, site: Site, bs_ris: NDArray, direct: NDArray, incident: NDArray) -> Links:
        """Rician links with the site's lines of sight and path losses (Eqs. 17 to 19), around your scatter.

        The scatter has entries of variance 1, and the shapes that `from_receivers` takes.
        """
        backhaul = site.backhaul.mean.mT * site.toward_bs[:, None] + bs_ris
        backhaul *= site.backhaul.scale.astype(np.complex64)[..., None]
        return cls.from_receivers(backhaul, site.direct.with_scatter(direct), site.incident.with_scatter(incident))


class Channels(NamedTuple):
    """One coherence interval, in physical units, with any leading batch axes."""

    uplink: NDArray
    """What the base station estimates, `[..., M, K]`."""
    receivers: NDArray
    """The true downlink to the users, then the eavesdropper, in each of S surface settings:
    `[..., S, K + 1, M]`. S is 1 unless the surface changes within the downlink."""
    noise: NDArray
    """Noise and jamming power at each receiver in watts, `[..., K + 1]`."""
    power_w: NDArray | None = None
    """The base station's transmit power in watts, `[...]`. With None, a precoder may have any power."""

    @property
    def downlink(self) -> NDArray:
        """The users' true downlink, `[..., K, M]`; its mean, if the surface changes within it."""
        self.check_shapes()
        return self.receivers[..., :-1, :].mean(-3)

    def check_shapes(self) -> None:
        """Refuse arrays that would broadcast against each other, such as `receivers` without its axis S."""
        *batch, antennas, users = self.uplink.shape
        shape = tuple(self.receivers.shape)
        if len(shape) < 3 or shape != (*batch, shape[-3], users + 1, antennas) or self.noise.shape[-1:] != (users + 1,):
            raise ValueError(
                f"With an uplink of shape {tuple(self.uplink.shape)}, receivers must have the shape "
                f"[{', '.join(map(str, (*batch, 'S', users + 1, antennas)))}] and noise [..., {users + 1}], but they "
                f"have {shape} and {tuple(self.noise.shape)}. The last receiver is the eavesdropper, and S counts the "
                "downlink's surface settings: for a single one, pass receivers[..., None, :, :]."
            )


class Arrivals(NamedTuple):
    """The true channels of `[intervals, episodes]`, before any noise."""

    uplink: NDArray
    """`[..., K, M]`."""
    downlinks: NDArray
    """`[..., S, K + 1, M]`."""
    from_jammer: NDArray | None = None
    """The users' links to a jammer, `[..., K]`. Its one antenna stands where the surface's first element would."""

    @classmethod
    def without_surface(cls, direct: NDArray, from_jammer: NDArray | None) -> Arrivals:
        """The direct links `[..., K + 1, M]` alone."""
        return cls(direct[..., :-1, :], direct[..., None, :, :], from_jammer)

    @classmethod
    def with_surface(cls, direct: NDArray, carried: NDArray) -> Arrivals:
        """The direct links plus `carried`: `G` times each row of `reflections`, `[..., rows, M]`."""
        receivers, antennas = direct.shape[-2:]
        users = receivers - 1
        downlinks = carried[..., :-users, :].reshape(*carried.shape[:-2], -1, receivers, antennas).copy()
        downlinks[..., 0, :, :] += direct
        downlinks[..., 1:, :, :] += downlinks[..., :1, :, :]
        return cls(downlinks[..., 0, :users, :] + carried[..., -users:, :], downlinks)


def count_rows(users: int, settings: int) -> int:
    """The rows of `reflections`: each receiver in each downlink setting, and each user's uplink."""
    return (users + 1) * settings + users


def reflections(setting: Setting, incident: NDArray) -> NDArray:
    """What the surface sends on toward the base station, for the links `h` in `incident`.

    `incident` is `[K + 1, intervals, episodes, N]`, and the result is `[rows, intervals, episodes, N]`:

        (Phi_1^T - I) h          for each receiver, in the first downlink setting
        (Phi_s^T - Phi_1^T) h    for each later setting and each receiver
        (Phi - Phi_1^T) h        for each user's uplink
    """
    receivers = len(incident)
    rows = np.empty((count_rows(receivers - 1, len(setting.downlink)), *incident.shape[1:]), np.complex64)
    first, *later = (surface.transposed() for surface in setting.downlink)
    routed = first.route(incident)
    reflected = np.multiply(first.gain, routed, out=rows[:receivers])
    for number, surface in enumerate((*later, setting.uplink), 1):
        difference = rows[number * receivers : (number + 1) * receivers]
        count = len(difference)  # The uplink lacks the eavesdropper.
        if surface.source is first.source:
            np.multiply(surface.gain - first.gain, routed[:count], out=difference)
        else:
            np.subtract(surface.reflect(incident[:count]), reflected[:count], out=difference)
    reflected -= incident
    return rows


def stack_receivers(users: NDArray, eve: NDArray, shape: tuple[int, int]) -> NDArray:
    """The users' links and the eavesdropper's in one array, `[K + 1, intervals, episodes, size]`."""
    stacked = np.empty((users.shape[-2] + 1, *shape, users.shape[-1]), np.complex64)
    np.moveaxis(stacked[:-1], 0, -2)[...] = users
    stacked[-1] = eve
    return stacked


def cascade(links: Links, setting: Setting | None, shape: tuple[int, int], jammer: bool) -> Arrivals:
    """Join the links of `shape = (intervals, episodes)` through the surface, if there is one."""
    direct = np.moveaxis(stack_receivers(links.bs_user, links.bs_eve, shape), 0, -2)
    if setting is None:
        return Arrivals.without_surface(direct.copy(), links.ris_user[..., 0] if jammer else None)
    rows = reflections(setting, stack_receivers(links.ris_user, links.ris_eve, shape))
    backhaul = links.bs_ris.astype(np.complex64, copy=False)
    if backhaul.ndim == 2:  # One large product is much faster than many small ones.
        carried = (rows.reshape(-1, rows.shape[-1]) @ backhaul.T).reshape(len(rows), *shape, -1)
        return Arrivals.with_surface(direct, np.moveaxis(carried, 0, -2))
    return Arrivals.with_surface(direct, np.moveaxis(rows, 0, -2) @ backhaul.mT)


def add_noise(scenario: Scenario, arrivals: Arrivals, rng: np.random.Generator) -> Channels:
    """Add the receivers' noise, any jamming, and the error of the uplink's estimate."""
    shape, users = arrivals.uplink.shape[:-2], scenario.num_users
    noise = np.full((*shape, users + 1), scenario.noise_power_w, np.float32)
    if arrivals.from_jammer is not None:  # The eavesdropper cancels it.
        noise[..., :users] += scenario.jammer_power_w * np.abs(arrivals.from_jammer) ** 2
    uplink = arrivals.uplink.mT.copy()
    if scenario.pilot_power_w is not None:
        # The least-squares estimate from K orthogonal pilot symbols (Eq. 1).
        variance = scenario.noise_power_w / (users * scenario.pilot_power_w)
        uplink += variance**0.5 * complex_normal(rng, uplink.shape)
    return Channels(uplink, arrivals.downlinks, noise, np.full(shape, scenario.tx_power_w))
