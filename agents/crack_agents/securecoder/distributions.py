"""A Beta distribution over a [-1, 1] action box."""

import math
from typing import Self

import numpy as np
import torch
from stable_baselines3.common.distributions import Distribution
from torch import Tensor, nn
from torch.autograd.function import FunctionCtx
from torch.distributions import Beta

# Keeps log-probabilities finite for actions that round to the edge of the box.
EDGE = 1e-6
SERIES_PAYS_FROM = 4096


class LogGamma(torch.autograd.Function):
    """`ln Gamma(x)` and its derivative, the digamma function, for `x >= 1`, each to within 1e-6.

    torch's own take one number at a time. This is Stirling's series at `z = x + 2`, with
    `Gamma(x) = Gamma(z) / (x (x + 1))`, and is several times as fast.
    """

    @staticmethod
    def forward(ctx: FunctionCtx, x: Tensor) -> tuple[Tensor, Tensor]:
        following, z = x + 1, x + 2
        log_z, inverse = z.log(), z.reciprocal()
        square = inverse.square()

        def series(first: float, second: float, third: float) -> Tensor:
            return (third * square).add_(second).mul_(square).add_(first)

        log_gamma = series(1 / 12, -1 / 360, 1 / 1260).mul_(inverse).add_(math.log(2 * math.pi) / 2)
        log_gamma.sub_((x * following).log_()).sub_(z).addcmul_(z - 0.5, log_z)
        over_x, over_following = x.reciprocal(), following.reciprocal_()
        digamma = series(-1 / 12, 1 / 120, -1 / 252).mul_(square).add_(log_z).sub_(inverse, alpha=0.5)
        digamma.sub_(over_x).sub_(over_following)
        trigamma = series(1 / 6, -1 / 30, 1 / 42).mul_(square).add_(1).mul_(inverse).add_(square, alpha=0.5)
        trigamma.addcmul_(over_x, over_x).addcmul_(over_following, over_following)
        ctx.save_for_backward(x, digamma, trigamma)
        return log_gamma, digamma

    @staticmethod
    def backward(ctx: FunctionCtx, log_gamma_grad: Tensor, digamma_grad: Tensor) -> Tensor:
        x, digamma, trigamma = ctx.saved_tensors  # type: ignore[attr-defined]
        if torch.is_grad_enabled():
            # Second derivatives are wanted, as in TRPO, and the saved trigamma has no graph.
            trigamma = x.polygamma(1)
        return (log_gamma_grad * digamma).addcmul(digamma_grad, trigamma)


def log_gamma_and_digamma(x: Tensor) -> tuple[Tensor, Tensor]:
    """Both functions of `x >= 1`, by the faster way for its size."""
    return LogGamma.apply(x) if x.numel() >= SERIES_PAYS_FROM else (x.lgamma(), x.digamma())


class BetaDistribution(Distribution):
    """Independent `2 x - 1` with `x ~ Beta(1 + c m, 1 + c (1 - m))`: mode `m`, concentration `c`."""

    def __init__(self, action_dim: int) -> None:
        # The base class's `__init__` only sets `distribution` to None, which is computed on demand here.
        self.action_dim = action_dim

    def proba_distribution_net(self, latent_dim: int) -> nn.Module:
        return nn.Linear(latent_dim, self.action_dim)

    def proba_distribution(self, mode_logits: Tensor, concentration: Tensor) -> Self:
        self._mode, self._concentration = mode_logits.sigmoid(), concentration
        # The density is proportional to x^rising (1 - x)^falling.
        self._rising = concentration * self._mode
        self._falling = concentration - self._rising
        log_gamma_alpha, self._digamma_alpha = log_gamma_and_digamma(1 + self._rising)
        log_gamma_beta, self._digamma_beta = log_gamma_and_digamma(1 + self._falling)
        # ln 2 is the stretch from [0, 1] to [-1, 1].
        self._log_norm = (log_gamma_alpha + log_gamma_beta - ((2 + concentration).lgamma() - math.log(2))).sum(-1)
        return self

    @property
    def distribution(self) -> Beta:  # type: ignore[override]
        """torch's distribution of `x`, from which SB3 takes a KL divergence."""
        return Beta(1 + self._rising, 1 + self._falling, validate_args=False)

    def log_prob(self, actions: Tensor) -> Tensor:
        x = ((actions + 1) / 2).clamp(EDGE, 1 - EDGE)
        return (self._rising * x.log() + self._falling * torch.log1p(-x)).sum(-1) - self._log_norm

    def entropy(self) -> Tensor:
        shared = self._concentration * (2 + self._concentration).digamma()
        return self._log_norm + (shared - self._rising * self._digamma_alpha - self._falling * self._digamma_beta).sum(
            -1
        )

    def sample(self) -> Tensor:
        # NumPy draws gamma variates three times as fast as torch. Its seed comes from torch, so torch's seed rules.
        generator = np.random.default_rng(int(torch.randint(2**62, ())))
        shapes = 1 + torch.stack([self._rising, self._falling]).float().numpy(force=True)
        up, down = generator.standard_gamma(shapes, dtype=np.float32)
        return torch.from_numpy((up - down) / (up + down)).to(self._mode)

    def mode(self) -> Tensor:
        return 2 * self._mode - 1

    def actions_from_params(self, mode_logits: Tensor, concentration: Tensor, deterministic: bool = False) -> Tensor:
        return self.proba_distribution(mode_logits, concentration).get_actions(deterministic)

    def log_prob_from_params(self, mode_logits: Tensor, concentration: Tensor) -> tuple[Tensor, Tensor]:
        actions = self.actions_from_params(mode_logits, concentration)
        return actions, self.log_prob(actions)
