"""Prioritized replay for an on-policy algorithm."""

from collections import deque
from typing import NamedTuple

import torch
from torch import Tensor


class Samples(NamedTuple):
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
        return Samples(*(column[index] for column in self))


def join(*parts: Samples) -> Samples:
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
