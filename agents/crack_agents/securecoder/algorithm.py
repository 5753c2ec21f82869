"""PPO with a CNN and prioritized replay."""

import math
from collections import defaultdict
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from stable_baselines3 import PPO
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.torch_layers import FlattenExtractor
from stable_baselines3.common.type_aliases import GymEnv, Schedule
from stable_baselines3.common.utils import explained_variance
from torch import Tensor

from crack_agents.securecoder.base import AUTOMATIC, RolloutLearner
from crack_agents.securecoder.beamformer import BeamformerPolicy
from crack_agents.securecoder.buffers import PrioritizedReplay, Samples, against_episode, join
from crack_agents.securecoder.policies import NAME_THE_PLANES, BetaCnnPolicy, BetaMlpPolicy, ChannelCnn
from crack_agents.securecoder.schedules import AnnealingEachCall
from gym_crack.core.settings import integer, number
from gym_crack.core.spaces import labels_of, unit_box

NETWORK_LEARNING_RATE = 2e-4
CONCENTRATION_SPEED = 250.0
"""At that rate, the policy's own default would end exploration too soon."""
BEAMFORMER_LEARNING_RATE = 0.02
UNBOUNDED_RATIO = 1e15
"""Adam squares the gradients, so a larger ratio would overflow single precision."""


class SecureCoder(RolloutLearner, PPO):
    """The CRACK paper's learner. Keywords that are not listed here mean what they do in `PPO`.

    :param policy: "BeamformerPolicy", the paper's "CnnPolicy", "MlpPolicy", or a policy class.
    :param learning_rate: None falls from 2e-4, or from 0.02 for the beamformer, during each call of `learn`.
    :param n_steps: steps per env in a rollout. None makes a rollout of about 1024 samples with any number of envs.
    :param batch_size: the samples in a minibatch, replayed ones included.
    :param use_cnn: False drops the convolution layers and changes nothing else.
    :param replay_share: the share of each minibatch that comes from replay; 0 switches replay off.
    :param replay_top_share: the share of each rollout, by reward, that enters the replay buffer.
    :param replay_max_age: the age, in rollouts, past which a sample is dropped.
    :param max_ratio: the bound on the probability ratio of new to behaviour policy. None has no bound.
    :param max_grad_norm: the bound on the gradient's length. None has no bound.
    """

    policy_aliases: ClassVar[dict[str, type[BasePolicy]]] = {
        "BeamformerPolicy": BeamformerPolicy,
        "CnnPolicy": BetaCnnPolicy,
        "BetaCnnPolicy": BetaCnnPolicy,
        "MlpPolicy": BetaMlpPolicy,
    }

    def __init__(
        self,
        policy: str | type[BasePolicy] = "CnnPolicy",
        env: GymEnv | str | None = None,
        learning_rate: float | Schedule | None = None,
        n_steps: int | None = None,
        batch_size: int = 512,
        n_epochs: int = 1,
        gamma: float = 0.0,
        ent_coef: float = 1e-4,
        use_cnn: bool = True,
        replay_share: float = 0.1,
        replay_top_share: float = 0.2,
        replay_max_age: int = 1,
        max_ratio: float | None = 3.0,
        max_grad_norm: float | None = 0.5,
        _init_setup_model: bool = True,
        **kwargs: Any,
    ) -> None:
        if kwargs.get("clip_range_vf") is not None:
            raise ValueError("clip_range_vf must be None: replayed samples carry no old value to clip around.")
        kind = self._get_policy_from_name(policy) if isinstance(policy, str) else policy
        beamforming = issubclass(kind, BeamformerPolicy)
        if learning_rate is None and issubclass(kind, BetaCnnPolicy):
            kwargs["policy_kwargs"] = {"concentration_speed": CONCENTRATION_SPEED} | (kwargs.get("policy_kwargs") or {})
        if learning_rate is None:
            learning_rate = AnnealingEachCall(BEAMFORMER_LEARNING_RATE if beamforming else NETWORK_LEARNING_RATE)
        if not use_cnn:
            without = {"use_cnn": False} if beamforming else {"features_extractor_class": FlattenExtractor}
            kwargs["policy_kwargs"] = (kwargs.get("policy_kwargs") or {}) | without
        super().__init__(
            kind,  # type: ignore[arg-type]
            env,  # type: ignore[arg-type]
            learning_rate,
            n_steps=integer("batch_size", batch_size, 2),  # This passes PPO's checks; the real one is set below.
            batch_size=batch_size,
            n_epochs=integer("n_epochs", n_epochs, 1),
            gamma=number("gamma", gamma, 0, 1),
            ent_coef=ent_coef,
            max_grad_norm=math.inf if max_grad_norm is None else max_grad_norm,
            _init_setup_model=False,
            **kwargs,
        )
        self.n_steps = AUTOMATIC if n_steps is None else integer("n_steps", n_steps, 1)
        self.replay_share = number("replay_share", replay_share, 0, 0.9)
        self.replay_top_share = number("replay_top_share", replay_top_share, 0, 1)
        self.replay_max_age = integer("replay_max_age", replay_max_age, 0)
        self.max_ratio = UNBOUNDED_RATIO if max_ratio is None else number("max_ratio", max_ratio, 1, 1e6)
        if _init_setup_model:
            self._setup_model()
            self._require_planes()

    def _require_planes(self) -> None:
        """Wrappers that replace both spaces hide the planes, and the CNN would read a CRACK uplink as one column."""
        if not isinstance(self.policy.features_extractor, ChannelCnn) or self.env is None:
            return
        labelled = labels_of(self.observation_space, self.action_space)
        told = "planes" in self.policy.features_extractor_kwargs
        if not labelled and not told and self.env.has_attr("encode_precoder"):
            raise ValueError(f"Wrappers hide the observation's planes, (2, M, K), from the CNN. {NAME_THE_PLANES}")

    def _setup_model(self) -> None:
        super()._setup_model()
        self.replay = PrioritizedReplay(self.replay_top_share, self.replay_max_age)
        if isinstance(self.policy, BeamformerPolicy):
            if self.gamma:
                raise ValueError(f"gamma={self.gamma} must be 0 with the beamformer: a precoder changes no later step.")
            # The buffer keeps what the policy drew, which is the layer's inputs.
            inputs = unit_box(sum(self.policy.sizes.values()))
            keywords = {"gamma": 0, "n_envs": self.n_envs, **self.rollout_buffer_kwargs}
            self.rollout_buffer = type(self.rollout_buffer)(
                self.n_steps, self.observation_space, inputs, self.device, **keywords
            )

    def _act(self, observations: Tensor) -> tuple[NDArray, Tensor, Tensor, Tensor]:
        if not isinstance(self.policy, BeamformerPolicy):
            return super()._act(observations)
        actions, inputs, values, log_probs = self.policy.explore(observations)
        return actions.numpy(force=True), inputs, values, log_probs

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "replay"]

    def _rollout(self) -> Samples:
        def flat(array: np.ndarray) -> Tensor:
            return torch.tensor(array, device=self.device).flatten(0, 1)

        buffer = self.rollout_buffer
        advantages, rewards = flat(buffer.advantages), flat(buffer.rewards)
        if isinstance(self.policy, BeamformerPolicy):
            advantages = flat(against_episode(buffer.advantages, buffer.episode_starts))
        if self.normalize_advantage and len(advantages) > 1:
            advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
        acted = (flat(buffer.observations), flat(buffer.actions), flat(buffer.log_probs))
        return Samples(*acted, advantages, flat(buffer.returns), rewards, torch.zeros_like(rewards))

    def _update(self, batch: Samples, fresh: int, clip_range: float) -> dict[str, Tensor]:
        """One gradient step on Eqs. 12 and 16. The first `fresh` samples are from the latest rollout."""
        values, log_probs, entropy = self.policy.evaluate_actions(batch.observations, batch.actions)
        assert entropy is not None
        log_ratio = log_probs - batch.log_probs
        ratio = log_ratio.clamp(max=math.log(self.max_ratio)).exp()
        clipped = ratio.clamp(1 - clip_range, 1 + clip_range)
        policy_loss = -torch.minimum(ratio * batch.advantages, clipped * batch.advantages).mean()
        # Replayed samples were picked for their reward, and would bias the critic upward.
        value_loss = (values.flatten() - batch.returns)[:fresh].square().mean()
        loss = policy_loss - self.ent_coef * entropy.mean() + self.vf_coef * value_loss
        if isinstance(self.policy, BeamformerPolicy):
            loss = loss + self.policy.site_penalty()
        self.policy.optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.policy.parameters(), self.max_grad_norm)
        self.policy.optimizer.step()
        statistics = {
            "train/policy_gradient_loss": policy_loss,
            "train/value_loss": value_loss,
            "train/entropy_loss": -entropy,
            "train/approx_kl": (log_ratio.expm1() - log_ratio)[:fresh],
            "train/clip_fraction": (ratio != clipped)[:fresh],
        }
        if fresh < len(ratio):
            statistics |= {
                "replay/share": torch.tensor(1 - fresh / len(ratio)),
                "replay/reward": batch.rewards[fresh:],
                "replay/age": batch.ages[fresh:],
                "replay/ratio": ratio[fresh:],
            }
        return {name: value.detach().float().mean() for name, value in statistics.items()}

    def train(self) -> None:
        """Update the policy from the latest rollout and the replay buffer."""
        self.policy.set_training_mode(True)
        self._update_learning_rate(self.policy.optimizer)
        clip_range = self.clip_range(self._current_progress_remaining)  # type: ignore[operator]
        rollout, log = self._rollout(), defaultdict(list)
        replayable = self.replay.add(rollout)
        size = len(rollout.rewards)
        epochs = (torch.randperm(size).split(self.batch_size) for _ in range(self.n_epochs))
        for index in (index for epoch in epochs for index in epoch):
            fresh = math.ceil(len(index) * (1 - self.replay_share))
            replayed = replayable.select(torch.randint(len(replayable.rewards), (len(index) - fresh,)))
            for name, value in self._update(join(rollout.select(index[:fresh]), replayed), fresh, clip_range).items():
                log[name].append(value.item())
            if self.target_kl is not None and log["train/approx_kl"][-1] > 1.5 * self.target_kl:
                break
        if isinstance(self.policy, BeamformerPolicy):
            self.policy.remember(self.policy.uplink(rollout.observations))
        self._n_updates += self.n_epochs
        for name, values in log.items():
            self.logger.record(name, np.mean(values))
        buffer = self.rollout_buffer
        self.logger.record(
            "train/explained_variance", explained_variance(buffer.values.ravel(), buffer.returns.ravel())
        )
