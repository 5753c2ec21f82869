"""A Beta distribution over a [-1, 1] action box."""

import math
from typing import Self

import torch
from stable_baselines3.common.distributions import Distribution
from torch import Tensor, nn
from torch.distributions import Beta

# Keeps log-probabilities finite for actions that round to the edge of the box.
EDGE = 1e-6


class BetaDistribution(Distribution):
    """Independent `2 x - 1` with `x ~ Beta(1 + c m, 1 + c (1 - m))`: mode `m`, concentration `c`."""

    distribution: Beta

    def __init__(self, action_dim: int) -> None:
        super().__init__()
        self.action_dim = action_dim

    def proba_distribution_net(self, latent_dim: int) -> nn.Module:
        return nn.Linear(latent_dim, self.action_dim)

    def proba_distribution(self, mode_logits: Tensor, concentration: Tensor) -> Self:
        self._mode = mode_logits.sigmoid()
        self._alpha, self._beta = 1 + concentration * self._mode, 1 + concentration * (1 - self._mode)
        self._total = 2 + concentration
        # ln 2 is the stretch from [0, 1] to [-1, 1].
        self._log_norm = self._alpha.lgamma() + self._beta.lgamma() - self._total.lgamma() + math.log(2)
        self.distribution = Beta(self._alpha, self._beta, validate_args=False)
        return self

    def log_prob(self, actions: Tensor) -> Tensor:
        x = ((actions + 1) / 2).clamp(EDGE, 1 - EDGE)
        return ((self._alpha - 1) * x.log() + (self._beta - 1) * torch.log1p(-x) - self._log_norm).sum(-1)

    def entropy(self) -> Tensor:
        alpha, beta, total = self._alpha, self._beta, self._total
        spread = (total - 2) * total.digamma() - (alpha - 1) * alpha.digamma() - (beta - 1) * beta.digamma()
        return (self._log_norm + spread).sum(-1)

    def sample(self) -> Tensor:
        return 2 * self.distribution.rsample() - 1

    def mode(self) -> Tensor:
        return 2 * self._mode - 1

    def actions_from_params(self, mode_logits: Tensor, concentration: Tensor, deterministic: bool = False) -> Tensor:
        return self.proba_distribution(mode_logits, concentration).get_actions(deterministic)

    def log_prob_from_params(self, mode_logits: Tensor, concentration: Tensor) -> tuple[Tensor, Tensor]:
        actions = self.actions_from_params(mode_logits, concentration)
        return actions, self.log_prob(actions)
