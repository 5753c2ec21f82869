"""A white-box learner: it trains the beamformer on gradients of the rates, as differentiable simulators do."""

import math
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from stable_baselines3.common.buffers import RolloutBuffer
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.type_aliases import GymEnv, Schedule
from stable_baselines3.common.vec_env import VecEnv
from torch import Tensor

from crack_agents.securecoder.base import AUTOMATIC, RolloutLearner
from crack_agents.securecoder.beamformer import BeamformerPolicy
from crack_agents.securecoder.schedules import AnnealingEachCall
from gym_crack.core.settings import integer
from gym_crack.miso.channels import Channels
from gym_crack.miso.precoders import at_power
from gym_crack.miso.rates import unchecked_rates
from gym_crack.tasks.crack.simulation import REWARDS

LEARNING_RATE = 0.02


class GradientLearner(RolloutLearner):
    """Gradient ascent on the env's reward, through the hidden downlink. A real base station could not train so, but
    the trained policy acts on observations alone.

    :param learning_rate: None falls from 0.02 during each call of `learn`.
    :param n_steps: steps per env in a rollout. None makes a rollout of about 1024 samples with any number of envs.
    :param batch_size: the samples in each gradient step.
    :param use_cnn: False drops the policy's convolution layers.
    """

    white_box = True
    policy_aliases: ClassVar[dict[str, type[BasePolicy]]] = {"BeamformerPolicy": BeamformerPolicy}
    policy: BeamformerPolicy  # type: ignore[assignment]

    def __init__(
        self,
        policy: str | type[BeamformerPolicy] = "BeamformerPolicy",
        env: GymEnv | str | None = None,
        learning_rate: float | Schedule | None = None,
        n_steps: int | None = None,
        batch_size: int = 64,
        max_grad_norm: float = 0.5,
        use_cnn: bool = True,
        tensorboard_log: str | None = None,
        policy_kwargs: dict[str, Any] | None = None,
        verbose: int = 0,
        seed: int | None = None,
        device: torch.device | str = "auto",
        _init_setup_model: bool = True,
    ) -> None:
        if not (policy in self.policy_aliases or (isinstance(policy, type) and issubclass(policy, BeamformerPolicy))):
            raise ValueError(f"policy={policy!r} must be 'BeamformerPolicy', whose precoder has gradients.")
        super().__init__(
            policy,  # type: ignore[arg-type]
            env,  # type: ignore[arg-type]
            AnnealingEachCall(LEARNING_RATE) if learning_rate is None else learning_rate,
            n_steps=AUTOMATIC if n_steps is None else integer("n_steps", n_steps, 1),
            gamma=0.0,
            gae_lambda=0.0,
            ent_coef=0.0,
            vf_coef=0.0,
            max_grad_norm=max_grad_norm,
            use_sde=False,
            sde_sample_freq=-1,
            tensorboard_log=tensorboard_log,
            policy_kwargs=(policy_kwargs or {}) | ({} if use_cnn else {"use_cnn": False}),
            verbose=verbose,
            seed=seed,
            device=device,
            _init_setup_model=False,
        )
        self.batch_size = integer("batch_size", batch_size, 1)
        self._channels: list[Channels] = []
        """The hidden channels of each sample in the rollout."""
        if _init_setup_model:
            self._setup_model()

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "_channels"]

    def collect_rollouts(
        self, env: VecEnv, callback: BaseCallback, rollout_buffer: RolloutBuffer, n_rollout_steps: int
    ) -> bool:
        """Play the policy without noise, and keep the channels that it met."""
        self._channels.clear()
        return super().collect_rollouts(env, callback, rollout_buffer, n_rollout_steps)

    def _act(self, observations: Tensor) -> tuple[NDArray, Tensor, Tensor, Tensor]:
        assert self.env is not None
        self._channels += self.env.get_attr("channels")
        actions, unused = self.policy._predict(observations, deterministic=True), torch.zeros(len(observations))
        return actions.numpy(force=True), actions, unused, unused

    def train(self) -> None:
        """Take one gradient step on each minibatch of the latest rollout."""
        assert self.env is not None
        self._update_learning_rate(self.policy.optimizer)
        (config,) = self.env.get_attr("config", 0)
        uplinks = self.policy.uplink(
            torch.as_tensor(self.rollout_buffer.observations, device=self.device).flatten(0, 1)
        )
        # Attacks differ in their number of downlink settings.
        channels = [np.stack(np.broadcast_arrays(*arrays)) for arrays in zip(*self._channels, strict=True)]
        for index in torch.randperm(len(uplinks)).split(self.batch_size):
            uplink = uplinks[index]
            precoder = at_power(self.policy.precoder(uplink, self.policy.choose(uplink)), config.tx_power_w)
            rates = unchecked_rates(Channels(*(array[index.numpy()] for array in channels)), precoder)
            loss = -getattr(rates, REWARDS[config.reward]).mean()
            self.policy.optimizer.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(self.policy.parameters(), self.max_grad_norm)
            self.policy.optimizer.step()
            self.logger.record_mean("train/loss", loss.item())
        self.policy.remember(uplinks)
        self._n_updates += math.ceil(len(uplinks) / self.batch_size)
