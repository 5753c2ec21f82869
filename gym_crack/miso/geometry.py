"""Where everyone stands, and the line of sight and path loss that follow (Eqs. 17 to 19)."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gym_crack.core.settings import Point
from gym_crack.miso.sampling import Shape, phasors

if TYPE_CHECKING:
    from gym_crack.miso.scenario import Scenario

# The path loss is given at this distance, and the far-field model says nothing closer in.
REFERENCE_DISTANCE_M = 1.0


class Rician(NamedTuple):
    """The channel `scale * (mean + w)`, where the scatter `w` has entries of variance 1."""

    scale: NDArray
    """`sqrt(path gain / (1 + kappa))`, of shape `[episodes, ends]`."""
    mean: NDArray
    """`sqrt(kappa)` times the array's response, of shape `[episodes, ends, size]`."""

    def with_scatter(self, scatter: NDArray) -> NDArray:
        """The channel for the scatter `[..., episodes, ends, size]`."""
        return self.scale.astype(np.complex64)[..., None] * (self.mean + scatter)


class LinesOfSight(NamedTuple):
    """The part of each link that the geometry fixes. `Site` explains the fields."""

    direct: Rician
    incident: Rician
    backhaul: Rician
    toward_bs: NDArray


class Site(NamedTuple):
    """All that stays the same through an episode. The K + 1 receivers are the users, then the eavesdropper.

    The first axis of every array counts episodes, or has length 1 if they share the site. Positions are in
    metres, and are NaN where the source of the channels does not give them.
    """

    receivers: NDArray
    """Positions, `[episodes, K + 1, 3]`."""
    ris: NDArray
    """The surface's position, `[episodes, 3]`."""
    bs: NDArray
    """The base station's position, `[episodes, 3]`."""
    sight: LinesOfSight | None = None
    """None where the source has no lines of sight, as with channel data."""

    def _lines(self) -> LinesOfSight:
        if self.sight is None:
            raise ValueError(
                "This attack or model reads the site's lines of sight, and these channels have none. Choose an "
                "attack that does without them, such as 'nr-ris', or leave channel_data out."
            )
        return self.sight

    @property
    def direct(self) -> Rician:
        """The receivers at the base station's M antennas."""
        return self._lines().direct

    @property
    def incident(self) -> Rician:
        """The receivers at the surface's N elements."""
        return self._lines().incident

    @property
    def backhaul(self) -> Rician:
        """The surface at the base station's M antennas; its line of sight is `mean` times `toward_bs`."""
        return self._lines().backhaul

    @property
    def toward_bs(self) -> NDArray:
        """The surface's response toward the base station, `[episodes, N]`."""
        return self._lines().toward_bs


def array_response(size: int, cosine: NDArray, spacing_wavelengths: float) -> NDArray:
    """`exp(j 2 pi spacing n cosine)` for an array along x: `[...]` to `[..., size]`."""
    turns = (spacing_wavelengths * cosine)[..., None] * np.arange(size)
    turns -= np.rint(turns)  # Keeps the phase accurate in single precision.
    return phasors(turns.astype(np.float32) * np.float32(2 * math.pi))


def planar_response(size: int, rows: int, offset: NDArray, spacing_wavelengths: float) -> NDArray:
    """The response of an array in the x-z plane toward `offset`: `[..., 3]` to `[..., size]`.

    Element `r * columns + c` has `exp(j 2 pi spacing (c u_x + r u_z))`, where `u` is the offset's direction.
    """
    direction = offset / np.linalg.norm(offset, axis=-1, keepdims=True)
    along_row = array_response(size // rows, direction[..., 0], spacing_wavelengths)
    if rows == 1:
        return along_row
    across_rows = array_response(rows, direction[..., 2], spacing_wavelengths)
    return (across_rows[..., :, None] * along_row[..., None, :]).reshape(*offset.shape[:-1], size)


def disc_points(center: Point, radius: float, area_share: NDArray, angle: NDArray) -> NDArray:
    """Points of a level disc, each on the circle that encloses `area_share` of its area."""
    offsets = np.stack([np.cos(angle), np.sin(angle), np.zeros_like(angle)], -1)
    return center + radius * np.sqrt(area_share)[..., None] * offsets


def fixed_users(scenario: Scenario) -> NDArray:
    """The `[K, 3]` positions given, or else a spiral that fills the disc evenly."""
    if scenario.user_positions is not None:
        return np.array(scenario.user_positions)
    k = np.arange(scenario.num_users)
    share, golden_angle = (k + 0.5) / scenario.num_users, math.pi * (3 - math.sqrt(5))
    return disc_points(scenario.user_disc_center, scenario.user_disc_radius_m, share, k * golden_angle)


def site_at(scenario: Scenario, users: NDArray, ris: NDArray) -> Site:
    """The site for users at `[episodes, K, 3]` and the surface at `[episodes, 3]`."""
    s = scenario
    station, surface = (s.num_antennas, s.bs_rows), (s.num_elements, s.ris_rows)

    def link(array: tuple[int, int], offset: NDArray, *ends: str) -> Rician:
        exponent = np.array([getattr(s, f"{end}_exponent") for end in ends])
        kappa = np.array([getattr(s, f"{end}_rician_factor") for end in ends])
        scale = np.sqrt(s.path_gain(np.linalg.norm(offset, axis=-1), exponent) / (1 + kappa))
        response = planar_response(*array, offset, s.spacing_wavelengths)
        return Rician(scale, response * np.sqrt(kappa).astype(np.complex64)[:, None])

    receivers = np.concatenate([users, np.broadcast_to(s.eve_position, (len(users), 1, 3))], axis=1)
    sight = LinesOfSight(
        direct=link(station, receivers - s.bs_position, *["user_bs"] * s.num_users, "eve_bs"),
        incident=link(surface, receivers - ris[:, None], *["user_ris"] * s.num_users, "eve_ris"),
        backhaul=link(station, ris[:, None] - s.bs_position, "ris_bs"),
        toward_bs=planar_response(*surface, s.bs_position - ris, s.spacing_wavelengths),
    )
    return Site(receivers, ris, np.array([s.bs_position]), sight)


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


def check_distances(scenario: Scenario) -> None:
    """Refuse a layout in which anyone can come closer to an array than the path loss holds."""
    s = scenario
    listeners = [(f"eve_position={s.eve_position}", s.eve_position, 0.0)]
    if s.user_positions is None:
        label = f"the users' disc around user_disc_center={s.user_disc_center}"
        listeners.append((label, s.user_disc_center, s.user_disc_radius_m))
    else:
        listeners += [(f"user_positions[{k}]={place}", place, 0.0) for k, place in enumerate(s.user_positions)]
    station = (f"bs_position={s.bs_position}", s.bs_position, 0.0)
    surface = (f"ris_position={s.ris_position}", s.ris_position, s.ris_disc_radius_m)
    pairs = [(surface, station)] + [(one, array) for one in listeners for array in (station, surface)]
    for (name, place, radius), (array_name, array, array_radius) in pairs:
        level_gap = max(0.0, math.dist(place[:2], array[:2]) - radius - array_radius)
        if (gap := math.hypot(level_gap, place[2] - array[2])) < REFERENCE_DISTANCE_M:
            raise ValueError(
                f"{name} comes within {gap:.2g} m of {array_name}; it must stay at least "
                f"{REFERENCE_DISTANCE_M:g} m away."
            )
