"""Mixing attacks: a batch of episodes is split into cohorts, each of which meets one attack and is drawn at once."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gym_crack.miso.channels.cascade import Channels, add_noise, count_rows
from gym_crack.miso.channels.holding import Attacker, Hold
from gym_crack.miso.channels.records import check_episodes, each_array, of_episodes
from gym_crack.miso.channels.rician import FastRician, is_quicker
from gym_crack.miso.geometry import Site

if TYPE_CHECKING:
    from gym_crack.miso.scenario import Scenario


def bytes_per_interval(scenario: Scenario) -> int:
    """About how much memory it takes to draw one interval of one episode."""
    settings = scenario.downlink_settings if "d-ris-3" in scenario.attacks else 1
    rows, antennas, elements = count_rows(scenario.num_users, settings), scenario.num_antennas, scenario.num_elements
    if isinstance(scenario.source, FastRician) and is_quicker(scenario, settings):
        backhaul = 2 * rows**2
    else:
        backhaul = 0 if scenario.data is not None and scenario.data["bs_ris"].ndim == 2 else antennas * elements
    return 8 * (rows * (antennas + elements) + backhaul)


class Progress(NamedTuple):
    """How far a cohort's episodes have come. Every array leads with the episodes."""

    site: Site
    fading: object
    """The channel model's state."""
    hold: Hold


class Cohort(NamedTuple):
    """Episodes that run side by side against one attacker."""

    attacker: Attacker
    members: NDArray
    """Their places in the batch, in rising order."""
    progress: Progress | None = None
    """None until their first interval is drawn."""

    def draw(self, intervals: int, rng: np.random.Generator) -> tuple[Channels, Cohort]:
        """The next `[intervals, episodes]` of channels, and the cohort after them. This one stays as it is."""
        attacker, scenario, episodes = self.attacker, self.attacker.scenario, len(self.members)
        model = scenario.source
        site, fading, hold = self.progress or (*model.begin(scenario, episodes, rng), attacker.begin(episodes, rng))
        setting, hold = attacker.settings(hold, site, intervals, rng)
        jammer = attacker.attack == "jammer"
        arrivals, fading = model._arrivals(scenario, site, fading, (intervals, episodes), rng, setting, jammer)
        if model is scenario.channel_model:
            check_episodes((site, fading), episodes, type(model).__name__)
        return add_noise(scenario, arrivals, rng), self._replace(progress=Progress(site, fading, hold))

    def between(self, start: int, stop: int) -> Cohort:
        """The members from `start` up to `stop`, numbered from 0."""
        kept = np.flatnonzero((start <= self.members) & (self.members < stop))
        return Cohort(self.attacker, self.members[kept] - start, of_episodes(self.progress, kept))


def attackers_of(scenario: Scenario) -> list[Attacker]:
    """An attacker for each entry of the scenario's attacks. An attack that is listed twice has only one."""
    attacks = scenario.attacks
    by_first_place = {place: Attacker(scenario, attacks[place]) for place in set(map(attacks.index, attacks))}
    return [by_first_place[attacks.index(attack)] for attack in attacks]


def form_cohorts(attackers: Sequence[Attacker], episodes: int, most: int, rng: np.random.Generator) -> list[Cohort]:
    """Give each new episode one of the attackers at random, in cohorts of at most `most` episodes."""
    chosen = rng.choice([attackers.index(attacker) for attacker in attackers], episodes)
    cohorts = []
    for number, attacker in enumerate(attackers):
        if len(everyone := np.flatnonzero(chosen == number)):
            cohorts += [Cohort(attacker, members) for members in np.array_split(everyone, -(-len(everyone) // most))]
    return cohorts


def merge(parts: Sequence[Channels], cohorts: Sequence[Cohort]) -> Channels:
    """The cohorts' channels, `[intervals, episodes]`, in the order of the batch."""
    if len(parts) == 1:
        return parts[0]
    # Repeating each downlink setting equally often leaves the mean rate over them as it was.
    settings = np.lcm.reduce([part.receivers.shape[2] for part in parts])
    parts = [
        part if (repeats := settings // part.receivers.shape[2]) == 1
        else part._replace(receivers=part.receivers.repeat(repeats, 2))
        for part in parts
    ]  # fmt: skip
    episodes = sum(len(cohort.members) for cohort in cohorts)

    def place(*arrays: NDArray) -> NDArray:
        whole = np.empty((len(arrays[0]), episodes, *arrays[0].shape[2:]), arrays[0].dtype)
        for array, cohort in zip(arrays, cohorts, strict=True):
            whole[:, cohort.members] = array
        return whole

    return each_array(place, *parts)
