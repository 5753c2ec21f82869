"""A run's envs, inside the user's wrappers."""

from collections.abc import Callable, Sequence
from functools import partial

import gymnasium
import numpy as np
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecEnvWrapper

from crack_agents.evaluation.wrapping import Wrapping
from gym_crack.core.storage import Json
from gym_crack.envs.setting import EnvSetting, find_spec, wrappers_of
from gym_crack.sb3 import NativeVecEnv

STATISTICS = "statistics.json"
Wrappers = Sequence[Callable]


def wraps_whole_batch(wrapper: Callable) -> bool:
    """Whether it is a `VecEnvWrapper` class, or a `functools.partial` of one. Anything else wraps each env."""
    kind = wrapper.func if isinstance(wrapper, partial) else wrapper
    return isinstance(kind, type) and issubclass(kind, VecEnvWrapper)


def single_env(setting: EnvSetting, wrappers: Wrappers, render_mode: str | None = None) -> gymnasium.Env:
    """One env, inside those of the wrappers that wrap each env."""
    env = gymnasium.make(find_spec(setting.id), **setting.described, render_mode=render_mode)
    for wrapper in wrappers:
        env = env if wraps_whole_batch(wrapper) else wrapper(env)
    return env


def batch_env(setting: EnvSetting, n_envs: int, wrappers: Wrappers, render_mode: str | None = None) -> VecEnv:
    """The native `VecEnv`, unless some wrapper needs an env of its own for each member."""
    env: VecEnv
    if wrappers_of(setting.env) or not all(map(wraps_whole_batch, wrappers)):
        # The monitor is outermost, so that episode returns are those that the agent gets.
        env = DummyVecEnv([lambda: Monitor(single_env(setting, wrappers, render_mode))] * n_envs)
    else:
        env = NativeVecEnv(setting.vector_env(n_envs, render_mode=render_mode))
    for wrapper in filter(wraps_whole_batch, wrappers):
        env = wrapper(env)
    return env


def statistics_of(env: VecEnv) -> list[Json]:
    """What the wrappers have learned about the observations, as plain data."""
    held = Wrapping.of(env).statistics()
    return [{name: np.asarray(getattr(one, name)).tolist() for name in ("mean", "var", "count")} for one in held]


def restore_statistics(env: VecEnv | gymnasium.Env, stored: Sequence[Json]) -> None:
    """Put the result of `statistics_of` into the same wrappers around other envs."""
    base = env.unwrapped
    for one_env in [env, *(base.envs[1:] if isinstance(base, DummyVecEnv) else [])]:
        for running, values in zip(Wrapping.of(one_env).statistics(), stored, strict=False):
            running.mean, running.var, running.count = (
                np.array(values["mean"]),
                np.array(values["var"]),
                values["count"],
            )
