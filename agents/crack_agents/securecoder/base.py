"""What SecureCoder and the gradient learner share: how they collect rollouts and count progress."""

import math
from typing import Any, Self

import numpy as np
import torch
from gymnasium import spaces
from numpy.typing import NDArray
from stable_baselines3.common.buffers import RolloutBuffer
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.utils import obs_as_tensor
from stable_baselines3.common.vec_env import VecEnv
from torch import Tensor

from crack_agents.securecoder.beamformer import BeamformerPolicy
from crack_agents.securecoder.schedules import AnnealingEachCall
from gym_crack.core.torch_state import trainable

AUTOMATIC = 0
"""An `n_steps` that follows from the number of envs."""


class RolloutLearner(OnPolicyAlgorithm):
    """An on-policy algorithm whose rollouts keep their size, and whose every update counts, however it is run."""

    rollout_size = 1024
    """The samples in a rollout, unless `n_steps` is given."""
    _chosen_steps: int | None = None
    """The `n_steps` that the model chose itself, or `AUTOMATIC` if it was given one."""

    @trainable()
    def _setup_model(self) -> None:
        if not isinstance(self.action_space, spaces.Box) or isinstance(self.observation_space, spaces.Dict):
            raise ValueError(f"{type(self).__name__} needs a flat box from -1 to 1 as actions, and arrays to observe.")
        self._size_rollouts()
        super()._setup_model()

    def _size_rollouts(self) -> None:
        """Choose `n_steps` if it was left open, and again if the model is loaded on another number of envs."""
        if self._chosen_steps is None and self._last_episode_starts is not None:
            # Version 0.1.0 did not note its choice, but its last step shows how many envs it had.
            self._chosen_steps = math.ceil(self.rollout_size / len(self._last_episode_starts))
        if self.n_steps in (AUTOMATIC, self._chosen_steps):
            self.n_steps = self._chosen_steps = math.ceil(self.rollout_size / self.n_envs)
        else:
            self._chosen_steps = AUTOMATIC

    @trainable()
    def learn(self, *args: Any, **kwargs: Any) -> Self:
        """Train, with the arguments of SB3's `learn`."""
        if isinstance(self.policy, BeamformerPolicy) and self._vec_normalize_env and self._vec_normalize_env.norm_obs:
            raise ValueError("BeamformerPolicy reads the uplink itself, so VecNormalize needs norm_obs=False.")
        return super().learn(*args, **kwargs)

    @classmethod
    @trainable()
    def load(cls, *args: Any, **kwargs: Any) -> Self:
        """Load a saved model, with the arguments of SB3's `load`."""
        return super().load(*args, **kwargs)

    def _update_current_progress_remaining(self, num_timesteps: int, total_timesteps: int) -> None:
        """Count up to the rollout's start, not its end, so that some progress remains at the last update."""
        origin = self._num_timesteps_at_start if isinstance(self.learning_rate, AnnealingEachCall) else 0
        done = num_timesteps - self.n_steps * self.n_envs
        self._current_progress_remaining = 1 - (done - origin) / (total_timesteps - origin)

    def _act(self, observations: Tensor) -> tuple[NDArray, Tensor, Tensor, Tensor]:
        """The env's actions; what the policy drew, which the buffer keeps; the values; and the log-probabilities."""
        assert isinstance(self.action_space, spaces.Box)
        actions, values, log_probs = self.policy(observations)
        return actions.numpy(force=True).clip(self.action_space.low, self.action_space.high), actions, values, log_probs

    def collect_rollouts(
        self, env: VecEnv, callback: BaseCallback, rollout_buffer: RolloutBuffer, n_rollout_steps: int
    ) -> bool:
        """As in SB3, whose names callbacks read, but `_act` chooses, and time limits are bootstrapped as a batch."""
        if self.use_sde:  # A user's own Gaussian policy needs SB3 to redraw its noise.
            return super().collect_rollouts(env, callback, rollout_buffer, n_rollout_steps)
        self.policy.set_training_mode(False)
        rollout_buffer.reset()
        callback.on_rollout_start()
        for n_steps in range(n_rollout_steps):  # noqa: B007
            obs_tensor = obs_as_tensor(self._last_obs, self.device)  # type: ignore[arg-type]
            with torch.no_grad():
                actions, drawn, values, log_probs = self._act(obs_tensor)  # type: ignore[arg-type]
            clipped_actions = actions
            new_obs, rewards, dones, infos = env.step(clipped_actions)
            self.num_timesteps += env.num_envs
            callback.update_locals(locals())
            if not callback.on_step():
                return False
            self._update_info_buffer(infos, dones)
            cut_short = [member for member in np.flatnonzero(dones) if infos[member].get("TimeLimit.truncated")]
            if self.gamma and cut_short:
                last_seen = np.stack([infos[member]["terminal_observation"] for member in cut_short])
                rewards[cut_short] += self.gamma * self._values(last_seen).numpy(force=True)
            starts: NDArray = self._last_episode_starts  # type: ignore[assignment]
            rollout_buffer.add(self._last_obs, drawn.numpy(force=True), rewards, starts, values, log_probs)  # type: ignore[arg-type]
            self._last_obs, self._last_episode_starts = new_obs, dones  # type: ignore[assignment]
        last_values = self._values(new_obs) if self.gamma else torch.zeros(env.num_envs)  # type: ignore[arg-type]
        rollout_buffer.compute_returns_and_advantage(last_values, dones)
        callback.update_locals(locals())
        callback.on_rollout_end()
        return True

    @torch.no_grad()
    def _values(self, observations: NDArray) -> Tensor:
        return self.policy.predict_values(obs_as_tensor(observations, self.device)).flatten()
