"""The paper's Rician model with every link formed, so that fading can last and the BS-RIS scatter can be sparse."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gym_crack.miso.channels.cascade import Links
from gym_crack.miso.channels.model import ChannelModel
from gym_crack.miso.geometry import Site, planar_response
from gym_crack.miso.sampling import complex_normal

if TYPE_CHECKING:
    from gym_crack.miso.scenario import Scenario


class Fading(NamedTuple):
    """What episodes remember from one interval to the next."""

    correlation: NDArray
    """`rho`, `[episodes]`."""
    paths_at_bs: NDArray | None
    """`a_M(u_p) / sqrt(P)`, `[episodes, P, M]`; None without `ris_bs_paths`."""
    paths_at_ris: NDArray | None
    """`a_N(v_p)`, `[episodes, P, N]`."""
    scatter: tuple[NDArray, ...] | None = None
    """The last interval's `w` of the BS-RIS, direct and incident links, if the next depends on it."""


def draw_correlation(scenario: Scenario, episodes: int, rng: np.random.Generator) -> NDArray:
    """Each episode's `rho`. From a pair, `1 - rho` is log-uniform."""
    if not isinstance(scenario.fading_correlation, tuple):
        return np.full(episodes, scenario.fading_correlation)
    low, high = scenario.fading_correlation
    return 1 - np.exp(rng.uniform(math.log(1 - high), math.log(1 - low), episodes))


def correlate(innovations: NDArray, previous: NDArray | None, correlation: NDArray) -> None:
    """Turn independent draws `e`, `[intervals, episodes, ...]`, into `w' = rho w + sqrt(1 - rho^2) e`, in place.
    An episode's first interval has no `previous`, and keeps its draw."""
    rho = correlation.reshape(-1, 1, 1)
    kept, renewed = rho.astype(np.float32), np.sqrt(1 - rho**2).astype(np.float32)
    last = None if previous is None else previous.view(np.float32)
    for current in innovations.view(np.float32):
        if last is not None:
            current *= renewed
            current += kept * last
        last = current


class ExplicitRician(ChannelModel[Fading]):
    """Each link is `sqrt(gain / (1 + kappa)) (sqrt(kappa) line of sight + w)`, as in Eqs. 17 to 19.

    The scatter follows `w' = rho w + sqrt(1 - rho^2) e` from interval to interval. With `ris_bs_paths`, that of
    the BS-RIS link is `sum_p g_p a_M(u_p) a_N(v_p)^T / sqrt(P)`, and the gains `g_p` fade in the same way.
    """

    unused_keywords = ("data_split",)

    def begin(self, scenario: Scenario, episodes: int, rng: np.random.Generator) -> tuple[Site, Fading]:
        """Draw each episode's site, its `rho` and the directions of its paths."""
        site, _ = super().begin(scenario, episodes, rng)
        correlation, paths = draw_correlation(scenario, episodes, rng), scenario.ris_bs_paths
        if paths is None:
            return site, Fading(correlation, None, None)
        # These directions are uniform on the sphere, which makes each cosine uniform in [-1, 1].
        toward_bs, toward_ris = rng.standard_normal((2, episodes, paths, 3))
        at_bs = planar_response(scenario.num_antennas, scenario.bs_rows, toward_bs, scenario.spacing_wavelengths)
        at_ris = planar_response(scenario.num_elements, scenario.ris_rows, toward_ris, scenario.spacing_wavelengths)
        return site, Fading(correlation, at_bs / math.sqrt(paths), at_ris)

    def draw(
        self, scenario: Scenario, site: Site, state: Fading, shape: tuple[int, int], rng: np.random.Generator
    ) -> tuple[Links, Fading]:
        """Move the scatter on, and add the lines of sight."""
        antennas, elements, receivers = scenario.num_antennas, scenario.num_elements, scenario.num_users + 1
        backhaul_size = (antennas, elements) if scenario.ris_bs_paths is None else (1, scenario.ris_bs_paths)
        sizes = (backhaul_size, (receivers, antennas), (receivers, elements))
        scatter = [complex_normal(rng, shape + size) for size in sizes]
        if state.correlation.any():
            for link, previous in zip(scatter, state.scatter or (None,) * 3, strict=True):
                correlate(link, previous, state.correlation)
            state = state._replace(scatter=tuple(link[-1].copy() for link in scatter))
        backhaul, direct, incident = scatter
        if state.paths_at_bs is not None:
            backhaul = (state.paths_at_bs.mT * backhaul) @ state.paths_at_ris
        return Links.from_scatter(site, backhaul, direct, incident), state
