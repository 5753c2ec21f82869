"""The interface behind which every source of channels stands."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, ClassVar, Generic, TypeVar

import numpy as np

from gym_crack.miso import geometry
from gym_crack.miso.channels.cascade import Arrivals, Links, cascade
from gym_crack.miso.geometry import REFERENCE_DISTANCE_M, Site
from gym_crack.miso.surfaces import Setting

if TYPE_CHECKING:
    from gym_crack.miso.scenario import Scenario

State = TypeVar("State")


class ChannelModel(ABC, Generic[State]):
    """A source of the five links of a batch of episodes, interval by interval.

    Derive from it, write `draw`, and pass an instance as the keyword `channel_model`. The package applies the
    attack, the noise and the rates, so every surface attack, encoding, face and picture works on your channels::

        class Rayleigh(miso.ChannelModel):
            def draw(self, scenario, site, state, shape, rng):
                M, N, K = scenario.num_antennas, scenario.num_elements, scenario.num_users
                sizes = {"bs_ris": (M, N), "bs_user": (K, M), "ris_user": (K, N), "bs_eve": (M,), "ris_eve": (N,)}
                links = {name: 1e-3 * miso.complex_normal(rng, shape + size) for name, size in sizes.items()}
                return miso.Links(**links), state

            def nominal_amplitude(self, scenario):
                return 1e-3

    Three rules keep seeds, copies and workers right:

    - Draw random numbers from `rng` alone.
    - Keep nothing that changes on `self`. One model serves many batches in turn, so what an episode must
      remember goes in its `state`.
    - A state is None, an array or a (named) tuple of these. Each array's first axis counts the episodes, or has
      length 1 if they share it.
    """

    unused_keywords: ClassVar[tuple[str, ...]] = ("fading_correlation", "ris_bs_paths", "data_split")
    """Keywords that the model does not read. A scenario that sets one of them is refused."""

    def begin(self, scenario: Scenario, episodes: int, rng: np.random.Generator) -> tuple[Site, State | None]:
        """The site and the first state of new episodes. By default the site follows the scenario's keywords for
        positions, path losses and Rician factors, and the state is None."""
        roams = scenario.users == "roaming" or scenario.ris_disc_radius_m > 0
        return geometry.draw_site(scenario, episodes, rng) if roams else scenario.fixed_site, None

    @abstractmethod
    def draw(
        self, scenario: Scenario, site: Site, state: State, shape: tuple[int, int], rng: np.random.Generator
    ) -> tuple[Links, State]:
        """The links of the next `shape = (intervals, episodes)`, and the state after them.

        An episode is drawn in one call or in several, and each call gets the state that the last one returned.
        `Links.from_scatter` adds the site's lines of sight and path losses to scatter of your own.
        """

    def nominal_amplitude(self, scenario: Scenario) -> float:
        """The usual size of an entry of `bs_user`, by which observations are scaled. By default it is the direct
        link's RMS gain at the centre of the users' disc."""
        distance = max(math.dist(scenario.bs_position, scenario.user_disc_center), REFERENCE_DISTANCE_M)
        return math.sqrt(scenario.path_gain(distance, scenario.user_bs_exponent))

    def fixed_site(self, scenario: Scenario) -> Site:
        """One episode's site with nobody roaming. A surface that is never reconfigured is chosen for it."""
        return geometry.fixed_site(scenario)

    def _arrivals(
        self,
        scenario: Scenario,
        site: Site,
        state: State,
        shape: tuple[int, int],
        rng: np.random.Generator,
        setting: Setting | None,
        jammer: bool,
    ) -> tuple[Arrivals, State]:
        """The links joined through the surface. The fast sampler overrides this, and never forms them."""
        drawn = self.draw(scenario, site, state, shape, rng)
        if self is scenario.channel_model:
            check_links(drawn, scenario, shape)
        links, state = drawn
        return cascade(links, setting, shape, jammer), state


def check_links(drawn: object, scenario: Scenario, shape: tuple[int, int]) -> None:
    """Refuse what a user's `draw` returned, unless it is sound."""
    method = f"{type(scenario.channel_model).__name__}.draw"
    if not (isinstance(drawn, tuple) and len(drawn) == 2 and isinstance(drawn[0], Links)):
        raise TypeError(f"{method} must return a pair: miso.Links and the state, which may be None.")
    antennas, elements, users = scenario.num_antennas, scenario.num_elements, scenario.num_users
    sizes = ((antennas, elements), (users, antennas), (users, elements), (antennas,), (elements,))
    intervals, episodes = shape
    for name, link, size in zip(Links._fields, drawn[0], sizes, strict=True):
        allowed = [(*lead, *size) for lead in (shape, (intervals, 1), (1, episodes), (1, 1), ())]
        if not isinstance(link, np.ndarray) or link.shape not in allowed:
            raise ValueError(
                f"{method} gave {name} as {type(link).__name__} of shape {tuple(np.shape(link))}. It must be a NumPy "
                f"array of shape {allowed[0]}, whose intervals and episodes may each be 1 or both be left out."
            )
        if not np.isfinite(link).all():
            raise ValueError(f"{method} gave NaN or infinity in {name}.")
