"""What each attacker does with its surface (Sections III and V-B)."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from gym_crack.miso.geometry import Site
from gym_crack.miso.sampling import Shape
from gym_crack.miso.surfaces import Pairing, Setting, Surface, draw_diagonal, draw_nondiagonal, draw_nonreciprocal

if TYPE_CHECKING:
    from gym_crack.miso.scenario import Scenario

# Surface elements that the heuristic scores at once.
SEARCH_ELEMENTS = 2**15
OPTIMISER_ROUNDS = 60

Attack = Callable[[np.random.Generator, Shape, "Scenario", Site], Setting]
"""Draws settings of shape `[settings, episodes, N]` for a site of `episodes`."""


def unchanged(surface: Surface) -> Setting:
    """One surface for the whole interval."""
    return Setting(surface, (surface,))


def blind(rng: np.random.Generator, shape: Shape, scenario: Scenario, site: Site) -> Setting:
    """Non-reciprocal units with random partners and phases."""
    return unchanged(draw_nonreciprocal(rng, shape, scenario.block_size, scenario.phase_difference_rad))


def line_of_sight_mismatch(surface: Surface, site: Site) -> NDArray:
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


def optimised(rng: np.random.Generator, shape: Shape, scenario: Scenario, site: Site) -> Setting:
    """A random pairing, with the phases that maximise `sum_k log |downlink_k - uplink_k|^2` along the lines of
    sight.

    With `t` the surface's response toward the base station, user k's gap is `t^T (Phi^T - Phi) h_k`. Turning
    unit u by the phasor `x_u` makes that `sum_u c_ku x_u`. Each round moves every `x_u` toward the gradient,
    `sum_k conj(c_ku / gap_k)`, and puts it back on the unit circle.
    """
    gain, partner = surface = blind(rng, shape, scenario, site).uplink
    assert partner is not None
    units = (*shape[:-1], shape[-1] // 2)
    leads = np.arange(shape[-1]) < partner
    first, second = np.nonzero(leads)[-1].reshape(units), partner[leads].reshape(units)

    users = np.broadcast_to(site.incident.mean[:, :-1].swapaxes(0, 1)[:, None], (scenario.num_users, *shape))
    by_element = site.toward_bs * (surface.transposed().gain - gain) * surface.route(users)
    by_unit = np.take_along_axis(by_element, first[None], -1) + np.take_along_axis(by_element, second[None], -1)
    coefficients = np.ascontiguousarray(np.moveaxis(by_unit, 0, -2))

    turns = np.ones((*units, 1), np.complex64)
    inertia = scenario.num_users / units[-1] / 2  # Half the gradient's usual length; with none it would oscillate.
    for _ in range(OPTIMISER_ROUNDS):
        gaps = coefficients @ turns
        gradient = (coefficients.mT @ (gaps.conj() / (np.abs(gaps) ** 2 + 1e-20))).conj()
        turns = gradient + inertia * turns
        turns *= 1 / np.abs(turns)
    turned = np.empty_like(gain)
    for elements in (first, second):
        np.put_along_axis(turned, elements, turns[..., 0], -1)
    return unchanged(Pairing(gain * turned, partner))


def nd_ris(rng: np.random.Generator, shape: Shape, scenario: Scenario, site: Site) -> Setting:
    """An ideal permutation with random phases."""
    return unchanged(draw_nondiagonal(rng, shape))


def reciprocal(rng: np.random.Generator, shape: Shape, scenario: Scenario, site: Site) -> Setting:
    """A diagonal surface that keeps its setting, and so does no harm: a control."""
    return unchanged(draw_diagonal(rng, shape))


def d_ris_1(rng: np.random.Generator, shape: Shape, scenario: Scenario, site: Site) -> Setting:
    """A diagonal surface with one setting for the pilots and another for the downlink."""
    return Setting(draw_diagonal(rng, shape), (draw_diagonal(rng, shape),))


def d_ris_2(rng: np.random.Generator, shape: Shape, scenario: Scenario, site: Site) -> Setting:
    """A diagonal surface that is silent during the pilots: it acts as `Phi - I`, so the identity adds nothing."""
    return Setting(Surface(np.ones(shape, np.complex64)), (draw_diagonal(rng, shape),))


def d_ris_3(rng: np.random.Generator, shape: Shape, scenario: Scenario, site: Site) -> Setting:
    """A diagonal surface that changes `downlink_settings` times within the downlink."""
    uplink, *downlink = (draw_diagonal(rng, shape) for _ in range(1 + scenario.downlink_settings))
    return Setting(uplink, tuple(downlink))


SURFACE_ATTACKS: dict[str, Attack] = {
    "nr-ris": blind,
    "nr-ris-heuristic": heuristic,
    "nr-ris-optimised": optimised,
    "nd-ris": nd_ris,
    "d-ris-1": d_ris_1,
    "d-ris-2": d_ris_2,
    "d-ris-3": d_ris_3,
    "reciprocal-ris": reciprocal,
}
PAIRING_ATTACKS = ("nr-ris", "nr-ris-heuristic", "nr-ris-optimised")
SIGHTED_ATTACKS = ("nr-ris-heuristic", "nr-ris-optimised")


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
