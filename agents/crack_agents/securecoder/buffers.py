"""Prioritized replay for an on-policy algorithm."""

from collections import deque
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor


class Samples(NamedTuple):
    """Steps of experience, one in each row."""

    observations: Tensor
    actions: Tensor
    log_probs: Tensor
    """Under the policy that acted."""
    advantages: Tensor
    """As computed, and normalised, in the sample's own rollout."""
    returns: Tensor
    rewards: Tensor
    ages: Tensor
    """Rollouts since it was collected."""

    def select(self, index: Tensor) -> "Samples":
        """The rows at `index`."""
        return Samples(*(column[index] for column in self))


def against_episode(advantages: NDArray, episode_starts: NDArray) -> NDArray:
    """Each advantage `[steps, envs]` less the mean of the others in its episode, or, if it is alone there, of all.

    An episode's users and surface decide most of its rewards. No action changes another step, so subtracting those
    steps removes that luck and adds no bias.
    """
    steps, envs = advantages.shape
    episodes = episode_starts.cumsum(0).astype(int) + (steps + 1) * np.arange(envs)
    others = np.bincount(episodes.ravel())[episodes] - 1
    their_sum = np.bincount(episodes.ravel(), advantages.ravel())[episodes] - advantages
    baseline = np.where(others > 0, their_sum / np.maximum(others, 1), advantages.mean())
    return (advantages - baseline).astype(np.float32)


def join(*parts: Samples) -> Samples:
    """The rows of all the parts."""
    return Samples(*(torch.cat(columns) for columns in zip(*parts, strict=True)))


class PrioritizedReplay:
    """The `top_share` of highest reward from each rollout, kept until it is `max_age` rollouts old."""

    def __init__(self, top_share: float, max_age: int) -> None:
        self.top_share = top_share
        self.rollouts: deque[Samples] = deque(maxlen=max_age + 1)

    def add(self, rollout: Samples) -> Samples:
        """Take in a new rollout, and return all that may be replayed now."""
        for older in self.rollouts:
            older.ages.add_(1)
        best = rollout.rewards.topk(max(1, round(self.top_share * len(rollout.rewards)))).indices
        self.rollouts.append(rollout.select(best))
        return join(*self.rollouts)
