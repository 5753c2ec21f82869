"""The native Stable-Baselines3 `VecEnv` face."""

import time
from collections.abc import Sequence
from itertools import repeat
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvStepReturn

from gym_crack.core.simulation import Face, Info
from gym_crack.envs.vector import NativeVectorEnv


class NativeVecEnv(Face, VecEnv):
    """One batched simulation behind SB3's interface. Attributes and methods belong to the whole batch."""

    def __init__(self, vector: NativeVectorEnv) -> None:
        self.vector, self.simulation = vector, vector.simulation
        super().__init__(vector.num_envs, vector.single_observation_space, vector.single_action_space)
        self.metadata = dict(vector.metadata)
        self.last_info: Info = {}
        """The latest step's info, as arrays over the batch."""
        self._returns = np.zeros(self.num_envs)
        self._created = time.time()

    def reset(self) -> NDArray:
        observations, _ = self.vector.reset(seed=self._seeds[0])
        self._reset_seeds()
        self._returns[:] = 0
        return observations

    def step_async(self, actions: NDArray) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, terminated, truncated, self.last_info = self.vector.transition(self._actions)
        self._returns += rewards
        columns: dict[str, Any] = {k: v.tolist() if v.ndim == 1 else v for k, v in self.last_info.items()}
        if terminated or truncated:
            length, now = self.vector.elapsed, round(time.time() - self._created, 6)
            columns["episode"] = [{"r": total, "l": length, "t": now} for total in self._returns.tolist()]
            columns["terminal_observation"] = observations
            self._returns[:] = 0
            observations, _ = self.vector.reset()
        template = {**dict.fromkeys(columns), "TimeLimit.truncated": truncated and not terminated}
        infos = list(map(dict.copy, repeat(template, self.num_envs)))
        for name, column in columns.items():
            for info, value in zip(infos, column, strict=True):
                info[name] = value
        return observations, rewards.astype(np.float32), np.full(self.num_envs, terminated or truncated), infos

    def close(self) -> None:
        self.vector.close()

    def get_images(self) -> Sequence[NDArray | None]:
        return self.vector.render() or [None] * self.num_envs

    def _each(self, value: Any, indices: VecEnvIndices) -> list[Any]:
        return [value for _ in self._get_indices(indices)]

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return self._each(getattr(self.vector, attr_name), indices)

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        if set(self._get_indices(indices)) != set(range(self.num_envs)):
            raise ValueError(f"indices={indices!r} must name every member: they share one simulation.")
        setattr(self.vector, attr_name, value)

    def env_method(self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any) -> list[Any]:
        return self._each(getattr(self.vector, method_name)(*args, **kwargs), indices)

    def env_is_wrapped(self, wrapper_class: type[gymnasium.Wrapper], indices: VecEnvIndices = None) -> list[bool]:
        # SB3 asks this to learn whether the infos carry episode statistics.
        return self._each(wrapper_class is Monitor, indices)


def make_vec_env(id: str, n_envs: int = 1, seed: int | None = None, **keywords: Any) -> NativeVecEnv:
    """`n_envs` copies of a gym-crack environment, with episode statistics."""
    vector = gymnasium.make_vec(id, n_envs, **keywords)
    if not isinstance(vector, NativeVectorEnv):
        raise ValueError(f"id={id!r} must be a gym-crack environment.")
    env = NativeVecEnv(vector)
    if seed is not None:
        env.seed(seed)
    return env
