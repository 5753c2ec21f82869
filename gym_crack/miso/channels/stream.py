"""Channels over time. They are drawn ahead in chunks, since NumPy is quick only on many intervals at once."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from gym_crack.core.settings import integer
from gym_crack.miso import sampling
from gym_crack.miso.attacks import Attack
from gym_crack.miso.channels.ahead import Jobs, helper
from gym_crack.miso.channels.cascade import Channels
from gym_crack.miso.channels.cohorts import Cohort, attackers_of, bytes_per_interval, form_cohorts, merge
from gym_crack.miso.geometry import Site

if TYPE_CHECKING:
    from gym_crack.miso.scenario import Scenario

# The memory for one cohort's draws. More leaves the cache; less pays more for Python's calls.
COHORT_BYTES = 2**22
# A large batch is drawn this many intervals at a time, in as many more cohorts, which two cores can share.
MIN_INTERVALS = 4
# A smaller batch spends its time in Python, where a second thread only gets in the way.
MIN_BATCH_FOR_HELPER = 32


class Plan(NamedTuple):
    """What a chunk holds. With the stream's seed and the chunk before, it fixes every draw."""

    number: int
    """The chunk's place in the stream."""
    intervals: int
    cohort_size: int
    rounds: int = 1
    """Whole batches of episodes side by side, which are played one after another."""
    continues: int | None = None
    """The round of the chunk before whose episodes go on; None if new ones begin."""


@dataclass
class Cursor:
    """Where the stream stands in its chunk."""

    round: int = 0
    row: int = 0
    length: int = 0
    """The intervals of the present episode so far, this one included."""


class ChannelStream:
    """The channels of `batch` simultaneous episodes, one coherence interval at a time.

    `chunk` holds the draws made ahead, `[intervals, episodes]`, and `index` points at the present ones. The
    stream expects the first episode to last `intervals`, and each later one as long as the one before. Another
    length only wastes draws. With `ahead=False` it never begins a chunk before it is needed.
    """

    def __init__(
        self, scenario: Scenario, batch: int, rng: np.random.Generator, intervals: int, ahead: bool = True
    ) -> None:
        self.scenario, self.batch, self.expected = scenario, batch, intervals
        self.seed = rng.integers(2**63, size=2).tolist()
        self.attackers = attackers_of(scenario)
        self.capacity = max(1, COHORT_BYTES // bytes_per_interval(scenario))
        # Users' own attacks and models may keep state, so they run only when needed, and on the caller's thread.
        built_in = scenario.channel_model is None and not any(map(callable, scenario.attacks))
        self.ahead = ahead and built_in and batch >= MIN_BATCH_FOR_HELPER
        # glibc keeps freed memory for reuse up to twice the largest block that it has seen freed. Without a block
        # as large as all of a chunk's arrays, each chunk would fault its pages in anew. This one is never touched.
        np.empty(6 * COHORT_BYTES, np.uint8)

        self.plan, self.cursor = Plan(number=0, intervals=0, cohort_size=0, rounds=0), Cursor()
        self.chunk = Channels(*np.empty((4, 0, 0)))
        self.cohorts: list[Cohort] = []
        self.begun: dict[Plan, Jobs[tuple[Channels, Cohort]]] = {}

    @property
    def index(self) -> tuple[int, slice]:
        """The present interval's place in the arrays of `chunk`."""
        start = self.cursor.round * self.batch
        return self.cursor.row, slice(start, start + self.batch)

    @property
    def channels(self) -> Channels:
        """The present interval, `[batch]`."""
        index = self.index
        return Channels(*[array[index] for array in self.chunk])  # type: ignore[index]

    def episode(self, member: int) -> tuple[str | Attack, Site]:
        """One member's present attack and site."""
        place = self.cursor.round * self.batch + member
        cohort = next(cohort for cohort in self.cohorts if place in cohort.members).between(place, place + 1)
        assert cohort.progress is not None
        return cohort.attacker.attack, cohort.progress.site

    def begin_episode(self) -> None:
        """Move to the first interval of new episodes."""
        if self.cursor.length > 1:
            self.expected = self.cursor.length
        if self.cursor.round + 1 < self.plan.rounds:
            self.cursor = Cursor(self.cursor.round + 1, length=1)
        else:
            self._load(self._plan_new_episodes(), length=1)

    def advance(self) -> None:
        """Move to the next interval of the present episodes."""
        if self.cursor.row + 1 < self.plan.intervals:
            self.cursor.row += 1
            self.cursor.length += 1
        else:
            self._load(self._plan_more(self.cursor.length), self.cursor.length + 1)

    def _plan(self, wanted: int, rounds: int = 1, continues: int | None = None) -> Plan:
        """The next chunk, with as many intervals as fit, in equal parts of those `wanted`."""
        cohort_size = self.plan.cohort_size
        if continues is None:
            cohort_size = max(1, self.capacity // min(wanted, MIN_INTERVALS))
        chunks = math.ceil(wanted / (self.capacity // min(rounds * self.batch, cohort_size)))
        return Plan(self.plan.number + 1, math.ceil(wanted / chunks), cohort_size, rounds, continues)

    def _plan_new_episodes(self) -> Plan:
        # The first chunks are small, so that a seeded reset is quick.
        rounds = max(1, min(2 * self.plan.rounds, self.capacity // (self.batch * self.expected)))
        return self._plan(self.expected, rounds)

    def _plan_more(self, length: int) -> Plan:
        wanted = self.expected - length if length < self.expected else length
        return self._plan(wanted, continues=self.cursor.round)

    def _jobs(self, plan: Plan) -> Jobs[tuple[Channels, Cohort]]:
        def generator(part: int) -> np.random.Generator:
            return np.random.Generator(np.random.SFC64([*self.seed, plan.number, part]))

        if plan.continues is None:
            cohorts = form_cohorts(self.attackers, plan.rounds * self.batch, plan.cohort_size, generator(0))
        elif self.plan.rounds == 1:
            cohorts = self.cohorts
        else:
            start = plan.continues * self.batch
            parts = (cohort.between(start, start + self.batch) for cohort in self.cohorts)
            cohorts = [part for part in parts if len(part.members)]
        return Jobs([functools.partial(c.draw, plan.intervals, generator(n)) for n, c in enumerate(cohorts, 1)])

    def _load(self, plan: Plan, length: int) -> None:
        """Make `plan` the present chunk, whose first row is interval number `length` of its episodes."""
        jobs = self.begun.pop(plan, None) or self._jobs(plan)
        while self.begun:
            self.begun.popitem()[1].cancel()
        parts, cohorts = zip(*jobs.results(), strict=True)
        self.plan, self.cursor, self.cohorts = plan, Cursor(length=length), list(cohorts)
        if self.ahead and helper().is_welcome():
            reached = length + plan.intervals - 1
            likely = self._plan_new_episodes() if reached == self.expected else self._plan_more(reached)
            self.begun[likely] = jobs = self._jobs(likely)
            jobs.start()
        self.chunk = merge(parts, cohorts)

    def __getstate__(self) -> dict[str, object]:
        return {**self.__dict__, "begun": {}}


def draw_channels(scenario: Scenario, count: int, seed: int | np.random.Generator | None = None) -> Channels:
    """`count` independent intervals, each from an episode of its own."""
    stream = ChannelStream(scenario, integer("count", count, 1), sampling.generator(seed), intervals=1, ahead=False)
    stream.begin_episode()
    return stream.channels
