"""Means with 95% intervals over episodes, and the rollouts that they come from."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from crack_agents.ids import EPISODE_STEPS
from gym_crack.envs.vector import NativeVectorEnv, mixed_seed

# Info entries that are averaged, with the words that tables and plots use.
LABELS = {
    "reward": "reward",
    "sum_rate": "sum rate",
    "min_rate": "weakest user",
    "secrecy_rate": "secrecy rate",
    "secrecy_outage": "outage",
    "common_rate": "common rate",
    "ser": "symbol error rate",
    "perturbation_power": "PSR used",
}
SHARES = ("secrecy_outage", "ser")


class Estimate(NamedTuple):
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


class Tally:
    """A running mean and variance, so that memory does not grow with the number of episodes."""

    def __init__(self) -> None:
        self.count, self.total, self.squares = 0, 0.0, 0.0

    def add(self, values: NDArray) -> "Tally":
        self.count += len(values)
        self.total += float(values.sum())
        self.squares += float(np.square(values).sum())
        return self

    def estimate(self, trials: int = 0) -> Estimate:
        """Student's t interval. A share of `trials` events per value stays within [0, 1], and is given its
        binomial upper bound when it is zero."""
        mean = self.total / self.count
        if trials and mean == 0:
            return Estimate(0.0, 0.0, 1 - 0.025 ** (1 / (trials * self.count)))
        if self.count == 1:
            return Estimate(mean, mean, mean)
        variance = max(0.0, self.squares - self.count * mean**2) / (self.count - 1)
        half = float(special.stdtrit(self.count - 1, 0.975)) * (variance / self.count) ** 0.5
        low, high = mean - half, mean + half
        return Estimate(mean, max(low, 0.0), min(high, 1.0)) if trials else Estimate(mean, low, high)


def across_seeds(estimates: Sequence[Estimate]) -> Estimate:
    """The mean of several runs, with its interval over the runs."""
    return Tally().add(np.array([e.mean for e in estimates])).estimate() if len(estimates) > 1 else estimates[0]


def require_same_spaces(name: str, policy: Any, observation_space: Any, action_space: Any) -> None:
    for kind, space in (("observation", observation_space), ("action", action_space)):
        if (own := getattr(policy, f"{kind}_space", space)).shape != space.shape:
            raise ValueError(
                f"{name} has an {kind} space of shape {own.shape}, but this environment's is {space.shape}. "
                "Use the sizes that it was trained on."
            )


def play(
    predict: Callable[..., Any], env: NativeVectorEnv, episodes: int, seed: int, steps: int = EPISODE_STEPS
) -> dict[str, Estimate]:
    """The mean per step of each metric, over `episodes` of `steps` transitions.

    The draws are apart from those of any env seeded with a plain integer, as in training.
    """
    tallies: dict[str, Tally] = defaultdict(Tally)
    for done in range(0, episodes, env.num_envs):
        sums: dict[str, Any] = defaultdict(float)
        state = None
        for step in range(steps):
            starts = step == 0 or env.ended
            if starts:
                observations, _ = env.reset(seed=mixed_seed(seed, 0) if done == step == 0 else None)
            actions, state = predict(observations, state, np.full(env.num_envs, starts), True)
            observations, rewards, _, _, info = env.transition(actions)
            for name, values in {"reward": rewards, **info}.items():
                if name in LABELS:
                    sums[name] += values.astype(np.float64)
        for name, total in sums.items():
            tallies[name].add(total[: episodes - done] / steps)
    trials = steps * (env.victim.config.block_length if "ser" in tallies else env.config.num_users)
    return {name: tally.estimate(trials if name in SHARES else 0) for name, tally in tallies.items()}
