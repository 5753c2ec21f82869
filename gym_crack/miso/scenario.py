"""The physical setting: sizes, places, propagation and the attack."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args

from gym_crack.core.settings import Checked, Point, choice, integer, number, point

AttackName = Literal[
    "none", "nr-ris", "nr-ris-heuristic", "nd-ris", "d-ris-1", "d-ris-2", "d-ris-3", "jammer", "reciprocal-ris"
]
MAX_ARRAY_SIZE = 4096
MAX_USERS = 64
# The path loss is given at this distance, and the far-field model says nothing closer in.
REFERENCE_DISTANCE_M = 1.0


def watts(dbm: float) -> float:
    return 10 ** (dbm / 10 - 3)


@dataclass(frozen=True)
class Scenario(Checked):
    """The defaults are Table I and Section V-A of "Nonreciprocal RIS-Aided Covert Channel Reciprocity
    Attacks and Countermeasures"."""

    num_antennas: int = 32
    """M, at the base station."""
    num_users: int = 4
    """K, fewer than M."""
    num_elements: int = 128
    """N, of the surface; even."""

    attack: AttackName | tuple[AttackName, ...] | Callable[..., Any] = "nr-ris"
    """With several, each episode draws one."""
    block_size: int | None = None
    """L: elements pair up within blocks of this many. None pairs across the whole surface."""
    reconfigure_every: int | Literal["never"] | None = None
    """Intervals for which a surface setting is held. None means 1, or 5 for the heuristic."""
    surface_seed: int = 0
    """Picks the setting that `never` holds."""
    phase_difference_rad: float = math.pi
    """Between the two directions through a dual-element unit."""
    heuristic_candidates: int = 200
    downlink_settings: int = 10
    """Settings of D-RIS 3 in each downlink."""

    users: Literal["fixed", "roaming"] = "fixed"
    """Roaming users are drawn anew in the disc for each episode."""
    user_positions: tuple[Point, ...] | None = None
    """K points in metres. None spreads the users on a spiral in the disc."""
    user_disc_center: Point = (5.0, 0.0, 2.0)
    user_disc_radius_m: float = 10.0
    bs_position: Point = (5.0, 35.0, 20.0)
    ris_position: Point = (0.0, 30.0, 15.0)
    ris_disc_radius_m: float = 0.0
    """Each episode places the surface anew in a level disc of this radius around `ris_position`."""
    eve_position: Point = (6.0, 5.0, 2.0)

    tx_power_dbm: float = 30.0
    jammer_power_dbm: float = 30.0
    noise_power_dbm: float = -90.0
    pilot_power_dbm: float | None = None
    """Each user's power over K orthogonal pilot symbols. None gives exact uplink estimates."""
    bandwidth_mhz: float = 1.0
    """Turns bit/s/Hz into Mbit/s in pictures. The noise power is set apart from it."""
    spacing_wavelengths: float = 0.5
    path_loss_at_1m_db: float = -20.0
    user_ris_exponent: float = 2.5
    user_bs_exponent: float = 3.5
    eve_ris_exponent: float = 2.5
    eve_bs_exponent: float = 3.2
    ris_bs_exponent: float = 2.0
    user_ris_rician_factor: float = 6.0
    user_bs_rician_factor: float = 3.0
    eve_ris_rician_factor: float = 8.0
    eve_bs_rician_factor: float = 4.0
    ris_bs_rician_factor: float = 12.0

    def __post_init__(self) -> None:
        self._check_sizes()
        self._check_attack()
        self._check(number, "tx_power_dbm jammer_power_dbm", -100, 100)
        self._check(number, "noise_power_dbm", -180, 100)
        if self.pilot_power_dbm is not None:
            self._check(number, "pilot_power_dbm", -100, 100)
        self._check(number, "path_loss_at_1m_db", -120, 0)
        self._check(number, "bandwidth_mhz", 1e-6, 1e6)
        self._check(number, "spacing_wavelengths", 0.01, 10)
        for link in ("user_ris", "user_bs", "eve_ris", "eve_bs", "ris_bs"):
            self._check(number, f"{link}_exponent", 0, 8)
            self._check(number, f"{link}_rician_factor", 0, 1e12)
        self._check_places()

    def _check_sizes(self) -> None:
        self._check(integer, "num_antennas num_elements", 2, MAX_ARRAY_SIZE)
        self._check(integer, "num_users", 1, MAX_USERS)
        if self.num_elements % 2:
            raise ValueError(f"num_elements={self.num_elements} must be even: the elements work in pairs.")
        if self.num_users >= self.num_antennas:
            raise ValueError(f"num_users={self.num_users} must be less than num_antennas={self.num_antennas}.")
        if self.block_size is not None:
            self._check(integer, "block_size", 2, MAX_ARRAY_SIZE)
            if self.block_size % 2 or self.num_elements % self.block_size:
                raise ValueError(
                    f"block_size={self.block_size} must be an even divisor of num_elements={self.num_elements}."
                )

    def _check_attack(self) -> None:
        if isinstance(self.attack, Sequence) and not isinstance(self.attack, str):
            if not self.attack:
                raise ValueError(f"attack={self.attack!r} must hold at least one attack.")
            object.__setattr__(self, "attack", tuple(self.attack))
        for attack in self.attacks:
            if not callable(attack):
                choice("attack", attack, get_args(AttackName))
        if isinstance(self.reconfigure_every, str):
            self._check(choice, "reconfigure_every", ("never",))
        elif self.reconfigure_every is not None:
            self._check(integer, "reconfigure_every", 1)
        self._check(integer, "surface_seed", 0)
        self._check(integer, "heuristic_candidates", 1, 100_000)
        self._check(integer, "downlink_settings", 1, 32)
        self._check(number, "phase_difference_rad", -2 * math.pi, 2 * math.pi)

    def _check_places(self) -> None:
        self._check(choice, "users", ("fixed", "roaming"))
        self._check(point, "user_disc_center bs_position ris_position eve_position")
        self._check(number, "user_disc_radius_m ris_disc_radius_m", 0, 1e5)
        listeners = [(f"eve_position={self.eve_position}", self.eve_position, 0.0)]
        if self.user_positions is None:
            label = f"the users' disc around user_disc_center={self.user_disc_center}"
            listeners.append((label, self.user_disc_center, self.user_disc_radius_m))
        elif self.users == "roaming":
            raise ValueError("user_positions needs users='fixed': roaming users are drawn in the disc.")
        elif not hasattr(self.user_positions, "__len__") or len(self.user_positions) != self.num_users:
            raise ValueError(
                f"user_positions={self.user_positions!r} must hold num_users={self.num_users} points (x, y, z)."
            )
        else:
            places = tuple(point(f"user_positions[{k}]", p) for k, p in enumerate(self.user_positions))
            object.__setattr__(self, "user_positions", places)
            listeners += [(f"user_positions[{k}]={p}", p, 0.0) for k, p in enumerate(places)]
        station = (f"bs_position={self.bs_position}", self.bs_position, 0.0)
        surface = (f"ris_position={self.ris_position}", self.ris_position, self.ris_disc_radius_m)
        pairs = [(surface, station)] + [(one, array) for one in listeners for array in (station, surface)]
        for (name, place, radius), (array_name, array, array_radius) in pairs:
            level_gap = max(0.0, math.dist(place[:2], array[:2]) - radius - array_radius)
            if (gap := math.hypot(level_gap, place[2] - array[2])) < REFERENCE_DISTANCE_M:
                raise ValueError(
                    f"{name} comes within {gap:.2g} m of {array_name}; it must stay at least "
                    f"{REFERENCE_DISTANCE_M:g} m away."
                )

    @property
    def attacks(self) -> tuple[Any, ...]:
        return self.attack if isinstance(self.attack, tuple) else (self.attack,)

    @property
    def tx_power_w(self) -> float:
        return watts(self.tx_power_dbm)

    @property
    def noise_power_w(self) -> float:
        return watts(self.noise_power_dbm)

    def path_gain(self, distance_m: Any, exponent: Any) -> Any:
        return 10 ** (self.path_loss_at_1m_db / 10) * distance_m**-exponent

    @property
    def nominal_amplitude(self) -> float:
        """The direct link's RMS gain at the disc's centre: a scale that the base station knows."""
        distance = max(math.dist(self.bs_position, self.user_disc_center), REFERENCE_DISTANCE_M)
        return math.sqrt(self.path_gain(distance, self.user_bs_exponent))
