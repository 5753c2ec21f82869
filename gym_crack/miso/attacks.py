"""What each attacker does with its surface (Sections III and V-B)."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gym_crack.miso.geometry import Site
from gym_crack.miso.sampling import Shape
from gym_crack.miso.scenario import Scenario
from gym_crack.miso.surfaces import Pairing, Surface, draw_diagonal, draw_nondiagonal, draw_nonreciprocal

# Surface elements that the heuristic scores at once.
SEARCH_ELEMENTS = 2**15


class Setting(NamedTuple):
    """The surface in one coherence interval: during the pilots, then in each equal part of the downlink."""

    uplink: Surface
    downlink: tuple[Surface, ...]


Attack = Callable[[np.random.Generator, Shape, Scenario, Site], Setting]
"""Draws settings of shape `[settings, episodes, N]` for a site of `episodes`."""


def unchanged(surface: Surface) -> Setting:
    """One surface for the whole interval."""
    return Setting(surface, (surface,))


def blind(rng: np.random.Generator, shape: Shape, scenario: Scenario, site: Site) -> Setting:
    return unchanged(draw_nonreciprocal(rng, shape, scenario.block_size, scenario.phase_difference_rad))


def line_of_sight_mismatch(surface: Surface, site: Site) -> np.ndarray:
    """The heuristic's score, `sum_k beta_k |H_rb (Phi - Phi^T) h_kr|^2` over the lines of sight, up to a
    factor that all candidates share."""
    toward_bs = np.ascontiguousarray(np.broadcast_to(site.toward_bs, surface.gain.shape))
    difference = surface.transposed().reflect(toward_bs) - surface.reflect(toward_bs)
    gaps = (site.incident.mean[:, :-1] @ difference[..., None])[..., 0]
    return np.square(np.abs(gaps) * site.incident.scale[:, :-1]).sum(-1)


def heuristic(rng: np.random.Generator, shape: Shape, scenario: Scenario, site: Site) -> Setting:
    """The best of `heuristic_candidates` blind settings."""
    at_once = max(1, SEARCH_ELEMENTS // math.prod(shape))
    best, best_score = Pairing(np.zeros(shape, np.complex64), np.zeros(shape, np.intp)), np.full(shape[:-1], -1.0)
    for done in range(0, scenario.heuristic_candidates, at_once):
        count = min(at_once, scenario.heuristic_candidates - done)
        candidates = blind(rng, (count, *shape), scenario, site).uplink
        scores = line_of_sight_mismatch(candidates, site)
        better = np.nonzero(scores.max(0) > best_score)
        winners = (scores.argmax(0)[better], *better)
        for kept, offered in zip((best_score, *best), (scores, *candidates), strict=True):
            kept[better] = offered[winners]  # type: ignore[index]
    return unchanged(best)


def nd_ris(rng: np.random.Generator, shape: Shape, scenario: Scenario, site: Site) -> Setting:
    return unchanged(draw_nondiagonal(rng, shape))


def reciprocal(rng: np.random.Generator, shape: Shape, scenario: Scenario, site: Site) -> Setting:
    return unchanged(draw_diagonal(rng, shape))


def d_ris_1(rng: np.random.Generator, shape: Shape, scenario: Scenario, site: Site) -> Setting:
    return Setting(draw_diagonal(rng, shape), (draw_diagonal(rng, shape),))


def d_ris_2(rng: np.random.Generator, shape: Shape, scenario: Scenario, site: Site) -> Setting:
    # A surface acts as Phi - I, so the identity adds nothing to the uplink.
    return Setting(Surface(np.ones(shape, np.complex64)), (draw_diagonal(rng, shape),))


def d_ris_3(rng: np.random.Generator, shape: Shape, scenario: Scenario, site: Site) -> Setting:
    uplink, *downlink = (draw_diagonal(rng, shape) for _ in range(1 + scenario.downlink_settings))
    return Setting(uplink, tuple(downlink))


SURFACE_ATTACKS: dict[str, Attack] = {
    "nr-ris": blind,
    "nr-ris-heuristic": heuristic,
    "nd-ris": nd_ris,
    "d-ris-1": d_ris_1,
    "d-ris-2": d_ris_2,
    "d-ris-3": d_ris_3,
    "reciprocal-ris": reciprocal,
}


def checked(setting: object, shape: Shape, attack: object) -> Setting:
    """The setting that a user's attack returned, if it is sound."""
    if not isinstance(setting, Setting) or not setting.downlink:
        raise TypeError(f"attack={attack!r} must return a Setting with at least one downlink Surface.")
    for surface in (setting.uplink, *setting.downlink):
        if np.shape(surface.gain) != shape or not np.isfinite(surface.gain).all():
            raise ValueError(f"attack={attack!r} must give finite gains of shape {shape}.")
        if surface.source is not None and (
            surface.source.shape != shape or (np.sort(surface.source) != np.arange(shape[-1])).any()
        ):
            raise ValueError(f"attack={attack!r} must give permutations of 0..N-1, of shape {shape}.")
    return setting
