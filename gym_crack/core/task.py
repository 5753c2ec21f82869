"""The Task seam: all that the faces, the training and the scoring need to know about a problem."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

from numpy.typing import NDArray

from gym_crack.core.policy import RANDOM, Policy
from gym_crack.core.settings import Keywords
from gym_crack.core.simulation import Info, Simulation

Config = TypeVar("Config")


class Metric(NamedTuple):
    """An entry of `info` that is averaged over each episode and reported. `reward` is always reported too."""

    label: str
    """Its name in tables and plots."""
    unit: str = ""
    trials: Callable[[Any], int] | None = None
    """For a share of events, such as an error rate: from the simulation to the number of trials in a step. Its
    interval then stays within [0, 1], and a share of zero is reported as a binomial upper bound."""
    of_episode: Callable[[Info], NDArray] | None = None
    """For a metric that is no entry of `info`: from each entry's mean over the episode to the metric, `[batch]`."""
    headline: bool = False
    """Whether plots show it."""
    log_scale: bool = False
    """Whether plots against a keyword give it a logarithmic axis."""

    @property
    def title(self) -> str:
        """The label with its unit."""
        return f"{self.label} ({self.unit})" if self.unit else self.label


class Task(ABC, Generic[Config]):
    """A problem: its keywords, its simulation, its metrics and its baselines.

    A subclass sets `config` and writes `simulate`; the rest has defaults. A subclass of `SingleEnv` names an instance
    as its `task`, and `gym_crack.register` gives that an id. `examples/own_task.py` does all three.
    """

    config: type[Config]
    """A frozen dataclass, best derived from `Checked`, whose fields are the env's keywords."""
    episode_steps: ClassVar[int] = 20
    """The length of an episode, where the id sets none."""
    metrics: ClassVar[Mapping[str, Metric]] = {}
    baselines: ClassVar[Sequence[Policy]] = (RANDOM,)
    interface: ClassVar[tuple[str, ...]] = ()
    """The keywords that say how a policy talks to the simulation. They must leave the draws alone, because each
    policy of a comparison is scored with its own values."""

    @abstractmethod
    def simulate(self, config: Config, batch: int) -> Simulation:
        """A new simulation of `batch` episodes."""

    def rivals(self, config: Config) -> list[str]:
        """The baselines that a training run is printed beside."""
        return [policy.name for policy in self.baselines]

    def scoring_batch(self, config: Config) -> int:
        """The most episodes that are scored at once. The draws depend on it, so it must ignore the interface."""
        return 250

    def for_scoring(self, keywords: Keywords) -> Keywords:
        """The keywords in which to score what was trained with `keywords`: without those that only serve training."""
        return keywords

    def cases(self, keywords: Keywords) -> list[Keywords]:
        """If training drew each episode from a mix that a user wants to see apart, the keywords that pick each case."""
        return [{}]

    def outside(self, config: Config) -> str:
        """What a policy with this interface needs beyond the task's usual system. Tables keep such policies apart."""
        return ""

    def anchored(self, config: Config) -> Keywords:
        """The keywords that name files, with paths that hold from any working directory."""
        return {}

    def fingerprints(self, config: Config) -> Mapping[str, str]:
        """For each keyword that names stored content, a digest of it, so that a run notices when it was replaced."""
        return {}

    def is_shipped(self, config: Config, keyword: str) -> bool:
        """Whether the content that `keyword` names comes with the package, and so may change with a release."""
        return False
