"""The physical setting: sizes, places, propagation and the attack."""

import functools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, TypeAlias, TypeVar

import numpy as np
from annotated_types import Interval
from numpy.typing import NDArray

from gym_crack.core.settings import Checked, Count, Point
from gym_crack.miso.attacks import PAIRING_ATTACKS, SIGHTED_ATTACKS, Attack
from gym_crack.miso.channels.data import SITES, ChannelData, DataModel, load_channel_data
from gym_crack.miso.channels.explicit import ExplicitRician
from gym_crack.miso.channels.model import ChannelModel
from gym_crack.miso.channels.rician import FastRician
from gym_crack.miso.geometry import Site, check_distances
from gym_crack.miso.surfaces import MAX_ARRAY_SIZE, Setting

AttackName = Literal[
    "none",
    "nr-ris",
    "nr-ris-heuristic",
    "nr-ris-optimised",
    "nd-ris",
    "d-ris-1",
    "d-ris-2",
    "d-ris-3",
    "jammer",
    "reciprocal-ris",
]
AnyAttack: TypeAlias = AttackName | Callable[..., Setting]
ArraySize: TypeAlias = Annotated[int, Interval(ge=2, le=MAX_ARRAY_SIZE)]
Share: TypeAlias = Annotated[float, Interval(ge=0, le=1)]
Radius: TypeAlias = Annotated[float, Interval(ge=0, le=1e5)]
Dbm: TypeAlias = Annotated[float, Interval(ge=-100, le=100)]
Exponent: TypeAlias = Annotated[float, Interval(ge=0, le=8)]
RicianFactor: TypeAlias = Annotated[float, Interval(ge=0, le=1e12)]
Number = TypeVar("Number", float, NDArray)


def watts(dbm: float) -> float:
    """A power in dBm, in watts."""
    return 10 ** (dbm / 10 - 3)


@dataclass(frozen=True)
class Scenario(Checked):
    """The physical setting. The defaults are Table I and Section V-A of "Nonreciprocal RIS-Aided Covert Channel
    Reciprocity Attacks and Countermeasures"."""

    num_antennas: ArraySize = 32
    """M, the base station's antennas. Channel data sets it."""
    num_users: Annotated[int, Interval(ge=1, le=64)] = 4
    """K, the users; fewer than M."""
    num_elements: ArraySize = 128
    """N, the surface's elements; even, if the attack pairs them. Channel data sets it."""

    attack: AnyAttack | tuple[AnyAttack, ...] = "nr-ris"
    """What the attacker does. With several, each episode draws one."""
    block_size: ArraySize | None = None
    """L: elements pair up within blocks of this many. None pairs across the whole surface."""
    reconfigure_every: Count | Literal["never"] | None = None
    """The intervals for which a surface setting is held. None means 1, or 5 for the heuristic."""
    surface_seed: Annotated[int, Interval(ge=0)] = 0
    """Picks the setting that `never` holds."""
    phase_difference_rad: Annotated[float, Interval(ge=-2 * math.pi, le=2 * math.pi)] = math.pi
    """The phase between the two directions through a dual-element unit."""
    heuristic_candidates: Annotated[int, Interval(ge=1, le=100_000)] = 200
    """The settings among which the heuristic chooses."""
    downlink_settings: Annotated[int, Interval(ge=1, le=32)] = 10
    """The settings of D-RIS 3 in each downlink."""

    users: Literal["fixed", "roaming"] = "fixed"
    """Roaming users are drawn anew for each episode, in the disc or from the data's positions."""
    user_positions: tuple[Point, ...] | None = None
    """K points in metres. None spreads the users on a spiral in the disc."""
    user_disc_center: Point = (5.0, 0.0, 2.0)
    """The centre of the users' level disc, in metres."""
    user_disc_radius_m: Radius = 10.0
    """The radius of the users' disc."""
    bs_position: Point = (5.0, 35.0, 20.0)
    """The base station's place, in metres."""
    ris_position: Point = (0.0, 30.0, 15.0)
    """The surface's place, in metres."""
    ris_disc_radius_m: Radius = 0.0
    """Each episode places the surface anew in a level disc of this radius around `ris_position`."""
    eve_position: Point = (6.0, 5.0, 2.0)
    """The eavesdropper's place, in metres."""

    tx_power_dbm: Dbm = 30.0
    """The base station's transmit power."""
    jammer_power_dbm: Dbm = 30.0
    """The jammer's transmit power."""
    noise_power_dbm: Annotated[float, Interval(ge=-180, le=100)] = -90.0
    """The noise at each receiver."""
    pilot_power_dbm: Dbm | None = None
    """Each user's power over K orthogonal pilot symbols. None gives exact uplink estimates."""
    bandwidth_mhz: Annotated[float, Interval(ge=1e-6, le=1e6)] = 1.0
    """Turns bit/s/Hz into Mbit/s in pictures. The noise power is set apart from it."""
    spacing_wavelengths: Annotated[float, Interval(ge=0.01, le=10)] = 0.5
    """The distance between neighbouring antennas, and between neighbouring elements."""
    path_loss_at_1m_db: Annotated[float, Interval(ge=-120, le=0)] = -20.0
    """Every link's power gain at 1 m."""
    user_ris_exponent: Exponent = 2.5
    """The path-loss exponent between a user and the surface."""
    user_bs_exponent: Exponent = 3.5
    """The path-loss exponent between a user and the base station."""
    eve_ris_exponent: Exponent = 2.5
    """The path-loss exponent between the eavesdropper and the surface."""
    eve_bs_exponent: Exponent = 3.2
    """The path-loss exponent between the eavesdropper and the base station."""
    ris_bs_exponent: Exponent = 2.0
    """The path-loss exponent between the surface and the base station."""
    user_ris_rician_factor: RicianFactor = 6.0
    """The line of sight's power over the scatter's, between a user and the surface."""
    user_bs_rician_factor: RicianFactor = 3.0
    """The line of sight's power over the scatter's, between a user and the base station."""
    eve_ris_rician_factor: RicianFactor = 8.0
    """The line of sight's power over the scatter's, between the eavesdropper and the surface."""
    eve_bs_rician_factor: RicianFactor = 4.0
    """The line of sight's power over the scatter's, between the eavesdropper and the base station."""
    ris_bs_rician_factor: RicianFactor = 12.0
    """The line of sight's power over the scatter's, between the surface and the base station."""

    fading_correlation: Share | tuple[Share, Share] = 0.0
    """rho, the correlation of the scatter from one interval to the next. From a pair (low, high), each episode
    draws 1 - rho log-uniformly."""
    reconfigure_probability: Share | tuple[Share, ...] | None = None
    """The chance that the surface changes in an interval, in place of `reconfigure_every`. With several, each
    episode draws one."""
    ris_bs_paths: Annotated[int, Interval(ge=1, le=1024)] | None = None
    """The scatter between the surface and the base station comes along this many paths. None gives it full rank."""
    bs_rows: Count = 1
    """The rows of the base station's array, which stands in the x-z plane. Channel data may set it."""
    ris_rows: Count = 1
    """The rows of the surface, which stands in the x-z plane."""

    channel_data: str | Path | Mapping[str, object] | None = None
    """Channels in place of the paper's model: `munich-open`, `munich-corner`, a .npz or .mat file, or a mapping."""
    data_split: Literal["all", "train", "test"] = "all"
    """The positions of `channel_data` to use. `test` is every fifth one, and `train` is the rest."""
    channel_model: ChannelModel | None = None
    """A `ChannelModel` of your own, in place of the paper's."""

    def __post_init__(self) -> None:
        given = self.channel_data
        if isinstance(given, Mapping):  # It may be large or lazy, so only its own reader looks into it.
            self._set("channel_data", None)
        super().__post_init__()
        if given is not None:
            self._adopt(given)
        self._check_sizes()
        self._check_attack()
        self._check_source()
        self._check_places()

    def _set(self, name: str, value: object) -> None:
        object.__setattr__(self, name, value)

    def _is_set(self, name: str) -> bool:
        return getattr(self, name) != getattr(Scenario, name)

    def _adopt(self, given: str | Path | Mapping[str, object]) -> None:
        """Read the data, keep the keyword in a form that means the same in any folder, and take the sizes."""
        data = load_channel_data(given)
        self._set("_data", data)
        if isinstance(given, Mapping):
            self._set("channel_data", data)
        elif given not in SITES:
            self._set("channel_data", str(Path(given).expanduser().absolute()))

        sizes = {"num_antennas": data.num_antennas, "num_elements": data.num_elements}
        if max(sizes.values()) > MAX_ARRAY_SIZE:
            raise ValueError(f"channel_data is {data}, and M and N may be at most {MAX_ARRAY_SIZE}.")
        if "bs_rows" in data:
            sizes["bs_rows"] = int(data["bs_rows"])
        for name, size in sizes.items():
            if self._is_set(name) and getattr(self, name) != size:
                raise ValueError(f"{name}={getattr(self, name)} disagrees with channel_data's {size}. Leave it out.")
            self._set(name, size)

    def _check_sizes(self) -> None:
        if self.num_users >= self.num_antennas:
            raise ValueError(f"num_users={self.num_users} must be less than num_antennas={self.num_antennas}.")
        if self.num_elements % 2 and any(attack in PAIRING_ATTACKS for attack in self.attacks):
            raise ValueError(f"num_elements={self.num_elements} must be even: this attack pairs the elements.")
        if self.block_size is not None and (self.block_size % 2 or self.num_elements % self.block_size):
            raise ValueError(
                f"block_size={self.block_size} must be an even divisor of num_elements={self.num_elements}."
            )
        for rows, size in (("bs_rows", "num_antennas"), ("ris_rows", "num_elements")):
            if getattr(self, rows) < 1 or getattr(self, size) % getattr(self, rows):
                raise ValueError(f"{rows}={getattr(self, rows)} must divide {size}={getattr(self, size)}.")

    def _check_attack(self) -> None:
        for name in ("attack", "reconfigure_probability"):
            if getattr(self, name) == ():
                raise ValueError(f"{name}=() must hold at least one value.")
        if self.reconfigure_every is not None and self.reconfigure_probability is not None:
            raise ValueError(
                f"reconfigure_every={self.reconfigure_every!r} and reconfigure_probability="
                f"{self.reconfigure_probability} exclude each other. Set one of them to None."
            )

    def _check_source(self) -> None:
        if self.channel_data is not None and self.channel_model is not None:
            raise ValueError("channel_data and channel_model exclude each other. Set one of them to None.")
        own_model = "this channel_model, which lists it in its unused_keywords"
        source = "channel_data" if self.data else own_model if self.channel_model else "the paper's channel model"
        for name in filter(self._is_set, self.source.unused_keywords):
            raise ValueError(f"{name}={getattr(self, name)!r} has no effect with {source}. Leave it out.")
        for attack in filter(SIGHTED_ATTACKS.__contains__, self.attacks):
            if self.data is not None:
                raise ValueError(
                    f"attack={attack!r} needs lines of sight, and channel_data has none. Choose an attack that does "
                    "without them, such as 'nr-ris'."
                )
        if isinstance(rho := self.fading_correlation, tuple) and not rho[0] <= rho[1] < 1:
            raise ValueError(f"fading_correlation={rho} must be a pair (low, high) with low <= high < 1.")

    def _check_places(self) -> None:
        if self.user_positions is not None and self.users == "roaming":
            raise ValueError("user_positions needs users='fixed': roaming users are drawn in the disc.")
        if self.user_positions is not None and len(self.user_positions) != self.num_users:
            raise ValueError(
                f"user_positions={self.user_positions!r} must hold num_users={self.num_users} points (x, y, z)."
            )
        check_distances(self)

    @property
    def data(self) -> ChannelData | None:
        """The arrays of `channel_data`, as they were when the scenario was made."""
        return self.__dict__.get("_data")

    @functools.cached_property
    def source(self) -> ChannelModel:
        """The model that draws the channels. For the paper's, it is the fast sampler whenever that is exact."""
        if self.channel_model is not None:
            return self.channel_model
        if self.data is not None:
            return DataModel(self.data, self.data_split, self.num_users)
        return ExplicitRician() if np.any(self.fading_correlation) or self.ris_bs_paths else FastRician()

    @functools.cached_property
    def fixed_site(self) -> Site:
        """One episode's site, with nobody roaming."""
        return self.source.fixed_site(self)

    def fingerprints(self) -> dict[str, str]:
        """A digest of the content behind each keyword that only names it."""
        return {} if self.data is None else {"channel_data": self.data.fingerprint}

    @property
    def attacks(self) -> tuple[str | Attack, ...]:
        """The attacks among which each episode draws, be it one or several."""
        return self.attack if isinstance(self.attack, tuple) else (self.attack,)

    @property
    def tx_power_w(self) -> float:
        """The base station's transmit power in watts."""
        return watts(self.tx_power_dbm)

    @property
    def noise_power_w(self) -> float:
        """The noise at each receiver in watts."""
        return watts(self.noise_power_dbm)

    @property
    def jammer_power_w(self) -> float:
        """The jammer's transmit power in watts."""
        return watts(self.jammer_power_dbm)

    @property
    def pilot_power_w(self) -> float | None:
        """Each user's pilot power in watts, or None for exact estimates."""
        return None if self.pilot_power_dbm is None else watts(self.pilot_power_dbm)

    def path_gain(self, distance_m: Number, exponent: Number) -> Number:
        """A link's power gain, `gain at 1 m * distance^-exponent`."""
        return 10 ** (self.path_loss_at_1m_db / 10) * distance_m**-exponent

    @property
    def nominal_amplitude(self) -> float:
        """The usual size of the direct link's gain: a scale that the base station knows."""
        return self.source.nominal_amplitude(self)
