"""The wrappers that stood between a model and its env, put around another env."""

import copy
import inspect
from contextlib import closing
from dataclasses import dataclass, field

import gymnasium
import numpy as np
from gymnasium import wrappers as gym_wrappers
from numpy.typing import NDArray
from stable_baselines3.common import vec_env
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.running_mean_std import RunningMeanStd

from crack_agents.evaluation.members import WrappedMembers
from crack_agents.evaluation.play import ScoredEnv
from gym_crack.core.policy import Predictor, State
from gym_crack.envs.setting import BOOKKEEPING, wrappers_of
from gym_crack.sb3 import NativeVecEnv

# These change neither what a policy sees nor what it does. Observations are flat to begin with.
PASSIVE = (
    *BOOKKEEPING,
    Monitor,
    gymnasium.RewardWrapper,
    gym_wrappers.NormalizeReward,
    gym_wrappers.RecordEpisodeStatistics,
    gym_wrappers.RecordVideo,
    gym_wrappers.RenderCollection,
    gym_wrappers.HumanRendering,
    vec_env.VecMonitor,
    vec_env.VecCheckNan,
    vec_env.VecVideoRecorder,
)


@dataclass(frozen=True)
class Wrapping:
    """Wrappers from the innermost outward: first those of each env, then those of the whole `VecEnv`."""

    each: list[gymnasium.Wrapper] = field(default_factory=list)
    whole: list[vec_env.VecEnvWrapper] = field(default_factory=list)

    @classmethod
    def of(cls, env: gymnasium.Env | vec_env.VecEnv) -> "Wrapping":
        """Those that matter around an env. Of a `DummyVecEnv`, the first env stands for all."""
        whole: list[vec_env.VecEnvWrapper] = []
        while isinstance(env, vec_env.VecEnvWrapper):
            whole.insert(0, env)
            env = env.venv
        if isinstance(env, vec_env.SubprocVecEnv):
            require_bare_workers(env)
        one = env.envs[0] if isinstance(env, vec_env.DummyVecEnv) else env
        each = [w for w in wrappers_of(one) if not isinstance(w, PASSIVE)] if isinstance(one, gymnasium.Env) else []
        if all(isinstance(wrapper, gym_wrappers.FlattenObservation) for wrapper in each) and all(
            len(wrapper.env.observation_space.shape or ()) == 1 for wrapper in each
        ):
            each = []
        return cls(each, [wrapper for wrapper in whole if not isinstance(wrapper, PASSIVE)])

    def __bool__(self) -> bool:
        return bool(self.each or self.whole)

    def around(self, batch: ScoredEnv) -> vec_env.VecEnv:
        """Copies of the wrappers around `batch`, with their statistics frozen. The originals are left alone."""
        env: vec_env.VecEnv = WrappedMembers(batch, self._around_member) if self.each else NativeVecEnv(batch)
        for wrapper in self.whole:
            if type(wrapper) is vec_env.VecFrameStack:  # Its memory has the size of the batch that it was made for.
                stack = wrapper.stacked_obs
                first = getattr(stack, "channels_first", False)
                env = vec_env.VecFrameStack(env, stack.n_stack, "first" if first else "last")
            else:
                env = moved(wrapper, env)
        return env

    def _around_member(self, env: gymnasium.Env) -> gymnasium.Env:
        member = env
        for wrapper in self.each:
            env = copy.deepcopy(wrapper, {id(wrapper.unwrapped): member, id(wrapper.env): env})
            if isinstance(env, gym_wrappers.NormalizeObservation):
                env.update_running_mean = False
        return env

    def statistics(self) -> list[RunningMeanStd]:
        """The running means and variances that the wrappers normalise observations by."""
        held = [vars(wrapper).get("obs_rms") for wrapper in (*self.each, *self.whole)]
        return [one for own in held if own for one in (own.values() if isinstance(own, dict) else [own])]


def moved(wrapper: vec_env.VecEnvWrapper, env: vec_env.VecEnv) -> vec_env.VecEnv:
    """A copy of `wrapper` around `env`."""
    twin = object.__new__(type(wrapper))
    own = {name: value for name, value in vars(wrapper).items() if name not in ("venv", "class_attributes")}
    vars(twin).update(copy.deepcopy(own, {id(wrapper.venv): env}), venv=env, num_envs=env.num_envs)
    twin.class_attributes = dict(inspect.getmembers(type(twin)))
    if isinstance(twin, vec_env.VecNormalize):
        twin.training, twin.returns = False, np.zeros(env.num_envs)
    return twin


def require_bare_workers(env: vec_env.SubprocVecEnv) -> None:
    """Wrappers in other processes cannot be copied, since not all of them pickle. Only their names can be asked for."""
    passive = {kind.__name__ for kind in (*PASSIVE, gym_wrappers.FlattenObservation)}
    *wrappers, _, _ = env.env_method("__str__", indices=0)[0].strip("<>").split("<")
    if active := [name for name in wrappers if name not in passive]:
        raise ValueError(
            f"The model's env has the wrapper {active[0]} in another process, where it cannot be copied. Save the "
            "model, and pass `type(model).load(path, env=ONE_ENV_WITH_THE_SAME_WRAPPERS)`."
        )


@dataclass(frozen=True)
class Wrapped:
    """A predictor with the wrappers that it acts through."""

    predictor: Predictor
    wrapping: Wrapping

    def predict(
        self,
        observation: NDArray,
        state: State = None,
        episode_start: NDArray | None = None,
        deterministic: bool = False,
    ) -> tuple[NDArray, State]:
        """The predictor's own, which wants wrapped observations."""
        return self.predictor.predict(observation, state, episode_start, deterministic)

    def play(self, batch: ScoredEnv) -> None:
        """Act through the wrappers until `batch` has its score."""
        with closing(self.wrapping.around(batch)) as env:
            observations, state, starts = env.reset(), None, np.full(env.num_envs, True)
            while not batch.finished:
                actions, state = self.predict(observations, state, starts, deterministic=True)  # type: ignore[arg-type]
                observations, _, starts, _ = env.step(actions)
