"""The native Stable-Baselines3 `VecEnv` face."""

import time
from collections.abc import Iterable, Sequence
from itertools import repeat
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvStepReturn

from gym_crack.core.parts import as_data
from gym_crack.core.settings import names, require_known
from gym_crack.core.simulation import Info
from gym_crack.envs.setting import EnvSetting, wrappers_of
from gym_crack.envs.vector import NativeVectorEnv

SETTABLE = ("max_episode_steps", "np_random", "render_mode")
"""What `set_attr` takes beside the keywords."""


class NativeVecEnv(VecEnv):
    """One batched simulation behind SB3's interface.

    Its members share their keywords and their episode boundaries, so whatever changes those must name all of them.
    """

    def __init__(self, vector: NativeVectorEnv) -> None:
        self.vector = vector
        super().__init__(vector.num_envs, vector.single_observation_space, vector.single_action_space)
        self.metadata = dict(vector.metadata)
        self.last_info: Info = {}
        """The latest step's info, as arrays over the batch."""
        self._actions = np.empty(0)
        self._returns = np.zeros(self.num_envs)
        self._created = time.time()

    def __getattr__(self, name: str) -> Any:
        if "vector" not in vars(self) or name.startswith("_"):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return getattr(self.vector, name)

    def __setattr__(self, name: str, value: object) -> None:
        if "vector" in vars(self) and name in names(self.vector.task.config):
            return self.vector.change({name: value})
        super().__setattr__(name, value)

    def reset(self) -> NDArray:
        """Begin an episode in every member."""
        return self._begin(self._seeds[0], None)

    def _begin(self, seed: int | None, options: dict | None) -> NDArray:
        observations, _ = self.vector.reset(seed=seed, options=options)
        self._reset_seeds()
        self._returns[:] = 0
        return observations

    def set_options(self, options: list[dict] | dict | None = None) -> None:
        """Change keywords from the next episode on."""
        first, *others = options if isinstance(options, list) else [options or {}]
        if any(as_data(other) != as_data(first) for other in others):
            raise ValueError("The options must be the same for every member: they share one simulation.")
        self.vector.change(first)

    def step_async(self, actions: NDArray) -> None:
        """Note the actions that `step_wait` takes."""
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        """Take the step, and begin new episodes if these have ended."""
        observations, rewards, terminated, truncated, self.last_info = self.vector.transition(self._actions)
        self._returns += rewards
        columns: dict[str, Iterable] = {k: v.tolist() if v.ndim == 1 else v for k, v in self.last_info.items()}
        if terminated or truncated:
            length, now = self.vector.elapsed, round(time.time() - self._created, 6)
            columns["episode"] = [{"r": total, "l": length, "t": now} for total in self._returns.tolist()]
            columns["terminal_observation"] = observations
            self._returns[:] = 0
            observations, _ = self.vector.reset()
        template: dict[str, object] = {**dict.fromkeys(columns), "TimeLimit.truncated": truncated and not terminated}
        infos = list(map(dict.copy, repeat(template, self.num_envs)))
        for name, column in columns.items():
            for info, value in zip(infos, column, strict=True):
                info[name] = value
        return observations, rewards.astype(np.float32), np.full(self.num_envs, terminated or truncated), infos

    def close(self) -> None:
        """Close the window, if there is one."""
        self.vector.close()

    def get_images(self) -> Sequence[NDArray | None]:
        """An RGB image of each member's latest step."""
        return self.vector.render() or [None] * self.num_envs

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list:
        """The attribute as each member's own env would have it."""
        members, simulation = self._get_indices(indices), self.vector.simulation
        if attr_name in simulation.exposed:
            return [simulation.attribute(attr_name, member) for member in members]
        own_name = f"single_{attr_name}" if attr_name in ("observation_space", "action_space") else attr_name
        return [getattr(self.vector, own_name) for _ in members]

    def set_attr(self, attr_name: str, value: object, indices: VecEnvIndices = None) -> None:
        """Change a keyword from the next episode on."""
        require_known([attr_name], [*names(self.vector.task.config), *SETTABLE])
        self._require_everyone(indices)
        setattr(self.vector, attr_name, value)

    def env_method(self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any) -> list:
        """The result of the method as each member's own env would give it."""
        members = list(self._get_indices(indices))
        if method_name == "get_wrapper_attr":
            return self.get_attr(args[0], indices)
        if method_name == "render":
            images = self.get_images()
            return [images[member] for member in members]
        if method_name in self.vector.simulation.exposed:
            return [method(*args, **kwargs) for method in self.get_attr(method_name, indices)]
        self._require_everyone(indices)
        if method_name == "set_wrapper_attr":
            self.set_attr(*args)
            return [True for _ in members]
        if method_name == "reset":
            observations = self._begin(kwargs.pop("seed", None), kwargs.pop("options", None), *args, **kwargs)
            return [(observations[member], {}) for member in members]
        return [getattr(self.vector, method_name)(*args, **kwargs)] * len(members)

    def env_is_wrapped(self, wrapper_class: type[gymnasium.Wrapper], indices: VecEnvIndices = None) -> list[bool]:
        """True for `Monitor` alone: SB3 asks this to learn whether the infos carry episode statistics."""
        return [wrapper_class is Monitor for _ in self._get_indices(indices)]

    def _require_everyone(self, indices: VecEnvIndices) -> None:
        if set(self._get_indices(indices)) != set(range(self.num_envs)):
            raise ValueError(f"indices={indices!r} must name every member: they share one simulation.")


def make_vec_env(id: str, n_envs: int = 1, seed: int | None = None, **keywords: object) -> NativeVecEnv:
    """`n_envs` copies of a gym-crack environment, with episode statistics. `keywords` are those of `gym.make`."""
    own = {name: keywords.pop(name) for name in ("max_episode_steps", "render_mode") if name in keywords}
    setting = EnvSetting.of(id, keywords)
    if wrappers := wrappers_of(setting.env):
        raise ValueError(
            f"id={id!r} adds the wrapper {type(wrappers[0]).__name__}, which works on one env at a time. Use "
            "Stable-Baselines3's own make_vec_env."
        )
    env = NativeVecEnv(setting.vector_env(n_envs, **{name: v for name, v in own.items() if v is not None}))
    if seed is not None:
        env.seed(seed)
    return env
