"""Where everyone stands, and the line of sight and path loss that follow (Eqs. 17 to 19)."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gym_crack.core.settings import Point
from gym_crack.miso.sampling import Shape, phasors
from gym_crack.miso.scenario import Scenario


class Rician(NamedTuple):
    """The channel `scale * (mean + w)`, with `w` i.i.d. CN(0, 1)."""

    scale: NDArray
    """`sqrt(path gain / (1 + kappa))`, of shape `[episodes, ends]`."""
    mean: NDArray
    """`sqrt(kappa)` times the array's response, of shape `[episodes, ends, size]`."""


class Site(NamedTuple):
    """All that stays the same through an episode. The K + 1 receivers are the users, then the eavesdropper."""

    receivers: NDArray
    """Positions, `[episodes, K + 1, 3]`."""
    ris: NDArray
    """Position, `[episodes, 3]`."""
    direct: Rician
    """The receivers at the base station's M antennas."""
    incident: Rician
    """The receivers at the surface's N elements."""
    backhaul: Rician
    """The surface at the base station's M antennas; its line of sight is `mean` times `toward_bs`."""
    toward_bs: NDArray
    """The surface's response toward the base station, `[episodes, N]`."""


def array_response(size: int, cosine: NDArray, spacing_wavelengths: float) -> NDArray:
    """`exp(j 2 pi spacing n cosine)` for an array along x: `[...]` to `[..., size]`."""
    turns = (spacing_wavelengths * cosine)[..., None] * np.arange(size)
    turns -= np.rint(turns)  # Keeps the phase accurate in single precision.
    return phasors(turns.astype(np.float32) * np.float32(2 * math.pi))


def disc_points(center: Point, radius: float, area_share: NDArray, angle: NDArray) -> NDArray:
    offsets = np.stack([np.cos(angle), np.sin(angle), np.zeros_like(angle)], -1)
    return center + radius * np.sqrt(area_share)[..., None] * offsets


def fixed_users(scenario: Scenario) -> NDArray:
    if scenario.user_positions is not None:
        return np.array(scenario.user_positions)
    k = np.arange(scenario.num_users)
    share, golden_angle = (k + 0.5) / scenario.num_users, math.pi * (3 - math.sqrt(5))
    return disc_points(scenario.user_disc_center, scenario.user_disc_radius_m, share, k * golden_angle)


def site_at(scenario: Scenario, users: NDArray, ris: NDArray) -> Site:
    """The site for users at `[episodes, K, 3]` and the surface at `[episodes, 3]`."""
    s = scenario

    def response(size: int, offset: NDArray) -> NDArray:
        return array_response(size, offset[..., 0] / np.linalg.norm(offset, axis=-1), s.spacing_wavelengths)

    def link(size: int, offset: NDArray, *ends: str) -> Rician:
        exponent = np.array([getattr(s, f"{end}_exponent") for end in ends])
        kappa = np.array([getattr(s, f"{end}_rician_factor") for end in ends])
        scale = np.sqrt(s.path_gain(np.linalg.norm(offset, axis=-1), exponent) / (1 + kappa))
        return Rician(scale, response(size, offset) * np.sqrt(kappa).astype(np.complex64)[:, None])

    receivers = np.concatenate([users, np.broadcast_to(s.eve_position, (len(users), 1, 3))], axis=1)
    return Site(
        receivers,
        ris,
        direct=link(s.num_antennas, receivers - s.bs_position, *["user_bs"] * s.num_users, "eve_bs"),
        incident=link(s.num_elements, receivers - ris[:, None], *["user_ris"] * s.num_users, "eve_ris"),
        backhaul=link(s.num_antennas, ris[:, None] - s.bs_position, "ris_bs"),
        toward_bs=response(s.num_elements, s.bs_position - ris),
    )


def fixed_site(scenario: Scenario) -> Site:
    """One episode's site, with nobody roaming."""
    return site_at(scenario, fixed_users(scenario)[None], np.array([scenario.ris_position]))


def draw_site(scenario: Scenario, episodes: int, rng: np.random.Generator) -> Site:
    """A site for each episode; whoever roams is uniform in area."""

    def anywhere(center: Point, radius: float, shape: Shape) -> NDArray:
        return disc_points(center, radius, rng.random(shape), 2 * math.pi * rng.random(shape))

    shape = (episodes, scenario.num_users)
    if scenario.users == "roaming":
        users = anywhere(scenario.user_disc_center, scenario.user_disc_radius_m, shape)
    else:
        users = np.broadcast_to(fixed_users(scenario), (*shape, 3))
    return site_at(scenario, users, anywhere(scenario.ris_position, scenario.ris_disc_radius_m, (episodes,)))
