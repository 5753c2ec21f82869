"""Channels over time: episodes that keep their site and hold their surface, drawn ahead in chunks."""

import copy
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gym_crack.core.settings import integer
from gym_crack.miso import sampling
from gym_crack.miso.attacks import SURFACE_ATTACKS, Setting, checked
from gym_crack.miso.channels.rician import Channels, draw_intervals
from gym_crack.miso.geometry import Site, draw_site, fixed_site
from gym_crack.miso.scenario import Scenario

# The size of a chunk's reflections. Larger chunks leave the cache; smaller ones pay more for Python calls.
CHUNK_BYTES = 2**22
HEURISTIC_HOLD = 5


def each_array(change: Callable[..., NDArray], *trees: Any) -> Any:
    """Apply `change` to the arrays in nested (named) tuples of one structure."""
    first = trees[0]
    if not isinstance(first, tuple):
        return None if first is None else change(*trees)
    changed = [each_array(change, *branches) for branches in zip(*trees, strict=True)]
    return type(first)(*changed) if hasattr(first, "_fields") else tuple(changed)


def bytes_per_interval(scenario: Scenario) -> int:
    settings = scenario.downlink_settings if "d-ris-3" in scenario.attacks else 1
    rows = (scenario.num_users + 1) * (1 + settings)
    return 8 * rows * (scenario.num_elements + scenario.num_antennas + 2 * rows)


class Attacker:
    """One of a scenario's attacks, with how long it holds a setting."""

    def __init__(self, scenario: Scenario, attack: Any) -> None:
        self.scenario, self.attack = scenario, attack
        self.has_surface = callable(attack) or attack in SURFACE_ATTACKS
        hold = scenario.reconfigure_every or (HEURISTIC_HOLD if attack == "nr-ris-heuristic" else 1)
        self.hold = 1 if hold == "never" else hold
        self.static: Setting | None = None
        if hold == "never" and self.has_surface:
            self.static = self.draw(sampling.generator(scenario.surface_seed), (1, 1), fixed_site(scenario))

    def draw(self, rng: np.random.Generator, batch: tuple[int, int], site: Site) -> Setting:
        shape = (*batch, self.scenario.num_elements)
        if self.static is not None:
            return each_array(lambda array: np.broadcast_to(array, shape), self.static)
        if callable(self.attack):
            return checked(self.attack(rng, shape, self.scenario, site), shape, self.attack)
        return SURFACE_ATTACKS[self.attack](rng, shape, self.scenario, site)


class Cohort:
    """Episodes that run side by side against one attacker. `members` are their places in the batch."""

    def __init__(self, attacker: Attacker, members: NDArray, site: Site) -> None:
        self.attacker, self.members, self.site = attacker, members, site
        self.elapsed = 0
        self.held: Setting | None = None

    def settings(self, intervals: int, rng: np.random.Generator) -> Setting:
        hold = self.attacker.hold
        if hold == 1:
            return self.attacker.draw(rng, (intervals, len(self.members)), self.site)
        offset = self.elapsed % hold
        periods = np.arange(offset, offset + intervals) // hold
        parts = [self.held] if offset else []
        if fresh := int(periods[-1]) + 1 - len(parts):
            parts.append(self.attacker.draw(rng, (fresh, len(self.members)), self.site))
        settings = each_array(lambda *arrays: np.concatenate(arrays)[periods], *parts)
        self.held = each_array(lambda array: array[-1:].copy(), settings)
        return settings

    def draw(self, intervals: int, rng: np.random.Generator) -> Channels:
        setting = self.settings(intervals, rng) if self.attacker.has_surface else None
        self.elapsed += intervals
        shape, jammer = (intervals, len(self.members)), self.attacker.attack == "jammer"
        return draw_intervals(self.attacker.scenario, self.site, setting, shape, rng, jammer)

    def within(self, start: int, stop: int) -> "Cohort":
        """The members from `start` to `stop`, numbered from 0."""
        kept = (start <= self.members) & (self.members < stop)
        part = copy.copy(self)
        part.members = self.members[kept] - start
        part.site = each_array(lambda array: array if len(array) < len(kept) else array[kept], self.site)
        part.held = each_array(lambda array: array[:, kept], self.held)
        return part


class ChannelStream:
    """The channels of `batch` simultaneous episodes, one coherence interval at a time.

    `chunk` holds the draws made ahead, `[intervals, episodes]`, and `index` points at the present ones. The
    stream expects each episode to last as long as the one before; another length only wastes draws.
    """

    chunk: Channels

    def __init__(self, scenario: Scenario, batch: int, rng: np.random.Generator, intervals: int) -> None:
        self.scenario, self.batch, self.rng, self.expected = scenario, batch, rng, intervals
        self.attackers = [Attacker(scenario, attack) for attack in scenario.attacks]
        self.capacity = max(1, CHUNK_BYTES // bytes_per_interval(scenario))
        roams = scenario.users == "roaming" or scenario.ris_disc_radius_m > 0
        self.shared_site = None if roams else fixed_site(scenario)
        self.cohorts: list[Cohort] = []
        self.rounds = self.width = self.start = self.row = self.used = 0

    @property
    def index(self) -> tuple[int, slice]:
        return self.row, slice(self.start, self.start + self.batch)

    @property
    def channels(self) -> Channels:
        index, (uplink, receivers, noise) = self.index, self.chunk
        return Channels(uplink[index], receivers[index], noise[index])

    def episode(self, member: int) -> tuple[Any, Site]:
        """One member's present attack and site."""
        parts = (cohort.within(self.start + member, self.start + member + 1) for cohort in self.cohorts)
        return next((part.attacker.attack, part.site) for part in parts if len(part.members))

    def begin_episode(self) -> None:
        if self.used > 1:
            self.expected = self.used
        self.start, self.row, self.used = self.start + self.batch, 0, 1
        if self.start < self.width:
            return
        # The first chunks are small, so that a seeded reset is quick.
        self.rounds = max(1, min(2 * self.rounds, self.capacity // (self.batch * self.expected)))
        self.start, self.width = 0, self.rounds * self.batch
        self.cohorts = list(self._new_cohorts())
        self._draw(self.expected)

    def advance(self) -> None:
        self.row += 1
        if self.row == len(self.chunk.noise):
            if self.width > self.batch:
                parts = (cohort.within(self.start, self.start + self.batch) for cohort in self.cohorts)
                self.cohorts = [part for part in parts if len(part.members)]
            self.start, self.row, self.width = 0, 0, self.batch
            self._draw(self.expected - self.used if self.used < self.expected else self.used)
        self.used += 1

    def _new_cohorts(self) -> Iterator[Cohort]:
        chosen = self.rng.integers(len(self.attackers), size=self.width)
        for number, attacker in enumerate(self.attackers):
            if len(everyone := np.flatnonzero(chosen == number)):
                for members in np.array_split(everyone, -(-len(everyone) // self.capacity)):
                    site = self.shared_site or draw_site(self.scenario, len(members), self.rng)
                    yield Cohort(attacker, members, site)

    def _draw(self, wanted: int) -> None:
        intervals = max(1, min(wanted, self.capacity // self.width))
        parts = [cohort.draw(intervals, self.rng) for cohort in self.cohorts]
        if len(parts) == 1:
            self.chunk = parts[0]
            return
        settings = np.lcm.reduce([part.receivers.shape[2] for part in parts])
        parts = [p._replace(receivers=p.receivers.repeat(settings // p.receivers.shape[2], 2)) for p in parts]
        order = np.argsort(np.concatenate([cohort.members for cohort in self.cohorts]))
        self.chunk = each_array(lambda *arrays: np.concatenate(arrays, 1).take(order, 1), *parts)


def draw_channels(scenario: Scenario, count: int, seed: int | np.random.Generator | None = None) -> Channels:
    """`count` independent intervals, each from an episode of its own."""
    stream = ChannelStream(scenario, integer("count", count, 1), sampling.generator(seed), intervals=1)
    stream.begin_episode()
    return stream.channels
