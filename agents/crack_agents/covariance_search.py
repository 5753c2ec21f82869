"""A black-box adversary: it learns which complex directions cause errors, and then the best point among them.

A random perturbation rarely causes an error, and a direction does so at almost any phase. A policy gradient
averages the few hits as vectors, in which those phases cancel; their second moment keeps all of them. Once hits are
common, their mean settles on a phase, and climbs from there.
"""

from typing import Any, ClassVar

import torch
from gymnasium import spaces
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.type_aliases import GymEnv, PyTorchObs, Schedule
from torch import Tensor

from gym_crack.autoencoder.modes import victim_mode
from gym_crack.autoencoder.signals import as_complex, as_real, unit, within
from gym_crack.core.settings import number

# A rollout with this many effective hits takes half of the full step.
HALF_STEP_HITS = 30
# This much power is spread over all directions, so that each stays in play.
FLOOR_POWER = 0.1
# A hit is an action whose reward is above this quantile of its rollout.
HIT_QUANTILE = 0.8
# The mean waits until one direction holds this share of the power, or it would settle before that is found.
SETTLED_SHARE = 0.7


class CovariancePolicy(BasePolicy):
    """Explores with unit vectors from a complex Gaussian, and exploits the leading direction of its second moment,
    turned to the phase of its mean. It ignores the observation. Complex state is stored as pairs of reals."""

    covariance: Tensor
    """The second moment about zero, `E[a a^H]`."""
    moment: Tensor
    """The mean, `E[a]`."""

    @victim_mode()
    def __init__(
        self,
        observation_space: spaces.Space,
        action_space: spaces.Space,
        lr_schedule: Schedule | None = None,
        use_sde: bool = False,
        normalize_images: bool = True,
    ) -> None:
        # SB3's algorithm passes the third and fourth arguments, and its `load` the fifth.
        super().__init__(observation_space, action_space, normalize_images=normalize_images)
        size = spaces.flatdim(action_space) // 2
        self.register_buffer("covariance", as_real(torch.eye(size, dtype=torch.complex64) / size))
        self.register_buffer("moment", torch.zeros(2 * size, dtype=torch.float32))

    @property
    def device(self) -> torch.device:
        """Where its state is."""
        return self.moment.device

    def _predict(self, observation: PyTorchObs, deterministic: bool = False) -> Tensor:
        second_moment, mean = as_complex(self.covariance), within(as_complex(self.moment), 1)
        if deterministic:
            leading = torch.linalg.eigh(second_moment).eigenvectors[:, -1]
            chosen = (leading * torch.exp(1j * torch.vdot(leading, mean).angle())).expand(len(observation), -1)
        else:
            powers, directions = torch.linalg.eigh(second_moment - torch.outer(mean, mean.conj()))
            spread = (powers.clamp(min=0) + FLOOR_POWER / len(powers)).sqrt()
            white = torch.randn(len(observation), len(powers), dtype=torch.complex64, device=self.device)
            chosen = unit(mean + (white * spread) @ directions.T)
        return torch.cat([chosen.real, chosen.imag], -1)

    def predict_values(self, observation: Tensor) -> Tensor:
        """Zeros: there is no critic."""
        return observation.new_zeros(len(observation), 1)

    def forward(self, observation: Tensor, deterministic: bool = False) -> tuple[Tensor, Tensor, Tensor]:
        """SB3's rollouts want values and log-probabilities too; this algorithm uses neither."""
        unused = self.predict_values(observation)
        return self._predict(observation, deterministic), unused, unused[:, 0]


class CovarianceSearch(OnPolicyAlgorithm):
    """After each rollout, both moments move toward those of the actions that earned most.

    :param learning_rate: the share of the way that they move after a rollout with many hits.
    """

    policy_aliases: ClassVar[dict[str, type[BasePolicy]]] = {"MlpPolicy": CovariancePolicy}

    def __init__(
        self,
        policy: str | type[BasePolicy] = CovariancePolicy,
        env: GymEnv | str | None = None,
        learning_rate: float = 0.5,
        n_steps: int = 512,
        **kwargs: Any,
    ) -> None:
        unused = dict.fromkeys(("gamma", "gae_lambda", "ent_coef", "vf_coef", "max_grad_norm"), 0.0)
        rate = number("learning_rate", learning_rate, 0, 1)
        super().__init__(policy, env, rate, n_steps, use_sde=False, sde_sample_freq=-1, **unused, **kwargs)  # type: ignore[arg-type]

    def _get_torch_save_params(self) -> tuple[list[str], list[str]]:
        return ["policy"], []  # There is no optimizer.

    @victim_mode()
    def train(self) -> None:
        """Move the moments toward the last rollout's hits."""
        rewards = torch.tensor(self.rollout_buffer.rewards, device=self.device).flatten()
        actions = torch.complex(
            *torch.tensor(self.rollout_buffer.actions, device=self.device).flatten(0, 1).chunk(2, 1)
        )
        covariance, moment = as_complex(self.policy.covariance), as_complex(self.policy.moment)  # type: ignore[arg-type]
        leading_share = torch.linalg.eigvalsh(covariance)[-1].item()
        if (weights := (rewards - rewards.quantile(HIT_QUANTILE)).clamp(min=0)).any():
            weights /= weights.sum()
            hits = 1 / weights.square().sum().item()
            step = self.lr_schedule(self._current_progress_remaining) * hits / (hits + HALF_STEP_HITS)
            covariance += step * ((actions.T * weights) @ actions.conj() - covariance)
            if leading_share > SETTLED_SHARE:
                moment += step * (weights.to(actions) @ actions - moment)
            self.logger.record("train/effective_hits", hits)
        self.logger.record("train/leading_share", leading_share)
