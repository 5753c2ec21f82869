"""Means with 95% intervals."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gym_crack.core.storage import Json


class Estimate(NamedTuple):
    """A mean, and the ends of its 95% interval."""

    mean: float
    low: float
    high: float

    def __str__(self) -> str:
        if self.mean == 0 and self.high > 0:
            return f"< {self.high:.2g}"
        half = self.high - self.mean
        if 0 < abs(self.mean) < 0.01:
            return f"{self.mean:.1e} ± {half:.1e}"
        digits = 3 if abs(self.mean) < 1 else 2
        return f"{self.mean:.{digits}f} ± {half:.{digits}f}"

    @property
    def excludes_zero(self) -> bool:
        """For a difference: whether it is real."""
        return self.low > 0 or self.high < 0


Scores: TypeAlias = Mapping[str, Estimate]
"""One policy's estimate of each metric."""


def estimate(values: NDArray, trials: int = 0) -> Estimate:
    """Student's t interval for the mean of independent values.

    With `trials`, each value is a share of that many events. The interval then stays within [0, 1], and reaches up to
    the binomial bound when no event was seen.
    """
    from scipy.special import stdtrit  # It takes longer to import than the command line takes to start.

    count, mean = len(values), float(np.mean(values))
    if trials and mean == 0:
        return Estimate(0.0, 0.0, 1 - 0.025 ** (1 / (trials * count)))
    half = float(stdtrit(count - 1, 0.975) * np.std(values, ddof=1)) / count**0.5 if count > 1 else 0.0
    low, high = mean - half, mean + half
    return Estimate(mean, max(low, 0.0), min(high, 1.0)) if trials else Estimate(mean, low, high)


def across_seeds(estimates: Sequence[Estimate]) -> Estimate:
    """The mean of several runs, with its interval over the runs. One run keeps its interval over episodes."""
    return estimate(np.array([each.mean for each in estimates])) if len(estimates) > 1 else estimates[0]


@dataclass(frozen=True)
class Result:
    """What one policy earned in each episode, and what a table must say about it."""

    episodes: Mapping[str, NDArray]
    """Each metric's mean per step, in each episode."""
    trials: Mapping[str, int]
    """For the metrics that are shares of events, the trials in an episode."""
    knows: str = ""
    """See `Policy.knows`."""
    outside: str = ""
    """See `Task.outside`."""

    @property
    def scores(self) -> dict[str, Estimate]:
        """Each metric's mean, with its interval over the episodes."""
        return {name: estimate(values, self.trials.get(name, 0)) for name, values in self.episodes.items()}

    def to_json(self) -> Json:
        """As plain data."""
        return vars(self) | {"episodes": {name: values.tolist() for name, values in self.episodes.items()}}

    @classmethod
    def from_json(cls, content: Json) -> "Result":
        """The inverse of `to_json`."""
        episodes = {name: np.array(values) for name, values in content["episodes"].items()}
        return cls(episodes, content["trials"], content["knows"], content["outside"])
