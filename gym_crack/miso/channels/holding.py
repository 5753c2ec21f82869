"""When an attacker changes its surface, and what it holds in between."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gym_crack.miso import sampling
from gym_crack.miso.attacks import SURFACE_ATTACKS, Attack, checked
from gym_crack.miso.channels.records import each_array, of_episodes
from gym_crack.miso.geometry import Site
from gym_crack.miso.surfaces import Setting

if TYPE_CHECKING:
    from gym_crack.miso.scenario import Scenario

HEURISTIC_HOLD = 5


class Hold(NamedTuple):
    """What the attacker remembers of each episode."""

    elapsed: NDArray
    """Intervals drawn so far, `[episodes]`."""
    probability: NDArray | None
    """The chance of a change in each interval, `[episodes]`; None if changes follow a period."""
    setting: Setting | None = None
    """The last interval's setting, `[episodes, N]`, if the next may keep it."""


class Attacker:
    """One of a scenario's attacks, with its schedule of changes. It keeps no state of its own."""

    def __init__(self, scenario: Scenario, attack: str | Attack) -> None:
        self.scenario, self.attack = scenario, attack
        self.has_surface = callable(attack) or attack in SURFACE_ATTACKS
        every = scenario.reconfigure_every
        self.period = every if isinstance(every, int) else HEURISTIC_HOLD if attack == "nr-ris-heuristic" else 1
        self.static: Setting | None = None
        if every == "never" and self.has_surface:
            self.static = self._choose(sampling.generator(scenario.surface_seed), (1, 1), scenario.fixed_site)

    def begin(self, episodes: int, rng: np.random.Generator) -> Hold:
        """The memory of new episodes."""
        chances = self.scenario.reconfigure_probability
        return Hold(np.zeros(episodes, int), None if chances is None else rng.choice(np.ravel(chances), episodes))

    def settings(self, hold: Hold, site: Site, intervals: int, rng: np.random.Generator) -> tuple[Setting | None, Hold]:
        """The settings `[intervals, episodes, N]` of the next intervals, and the memory after them."""
        shape = (intervals, len(hold.elapsed))
        if not self.has_surface:
            return None, hold
        if self.static is not None:
            return each_array(lambda array: np.broadcast_to(array, (*shape, array.shape[-1])), self.static), hold
        if hold.probability is None and self.period == 1:
            return self._choose(rng, shape, site), hold

        ages = hold.elapsed + np.arange(intervals)[:, None]
        if hold.probability is None:
            changes = ages % self.period == 0
        else:
            changes = (ages == 0) | (rng.random(shape) < hold.probability)
        settings = self._follow(changes, hold.setting, site, rng)
        last = each_array(lambda array: array[-1].copy(), settings)
        return settings, Hold(hold.elapsed + intervals, hold.probability, last)

    def _follow(self, changes: NDArray, held: Setting | None, site: Site, rng: np.random.Generator) -> Setting:
        """Choose a setting wherever `changes`, `[intervals, episodes]`, is true, and keep the last one elsewhere."""
        episodes = changes.shape[1]
        stock = [] if held is None else [held]
        first_new = episodes * len(stock)
        if len(changing := np.nonzero(changes)[1]):
            chosen = self._choose(rng, (1, len(changing)), of_episodes(site, changing))
            stock.append(each_array(lambda array: array[0], chosen))
        # The stock lists the held settings, then the new ones in order of time, so the latest has the top number.
        numbers = np.tile(np.arange(episodes), (len(changes), 1))
        numbers[changes] = first_new + np.arange(len(changing))
        in_force = np.maximum.accumulate(numbers)
        return each_array(lambda *arrays: np.concatenate(arrays)[in_force], *stock)

    def _choose(self, rng: np.random.Generator, batch: tuple[int, int], site: Site) -> Setting:
        shape = (*batch, self.scenario.num_elements)
        if callable(self.attack):
            return checked(self.attack(rng, shape, self.scenario, site), shape, self.attack)
        return SURFACE_ATTACKS[self.attack](rng, shape, self.scenario, site)
