"""From a registered id, ours or a user's, to the task and the keywords that it stands for."""

import importlib
from dataclasses import dataclass
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec, load_env_creator

from gym_crack.core.settings import Keywords, keywords_of
from gym_crack.core.task import Task
from gym_crack.envs.single import SingleEnv
from gym_crack.envs.vector import NativeVectorEnv

# Gymnasium adds these to every env. They change neither observations nor actions.
BOOKKEEPING = (gymnasium.wrappers.TimeLimit, gymnasium.wrappers.OrderEnforcing, gymnasium.wrappers.PassiveEnvChecker)


def find_spec(env_id: str) -> EnvSpec:
    """The registration of an id. With the form `module:id`, the module is imported first."""
    module, _, name = env_id.rpartition(":")
    if module:
        importlib.import_module(module)
    try:
        return gymnasium.spec(name)
    except gymnasium.error.Error as error:
        raise ValueError(
            f"env={env_id!r} is not registered. {error} If it is your own, import the module that registers it, or "
            f"write it as 'module:{name}'."
        ) from None


def task_of(env_id: str) -> Task:
    """The task of an id. An env is made only if the id's entry point is a function, which does not tell."""
    entry = find_spec(env_id).entry_point
    creator = load_env_creator(entry) if isinstance(entry, str) else entry
    return getattr(creator, "task", None) or EnvSetting.of(env_id, {}).task


def wrappers_of(env: gymnasium.Env) -> list[gymnasium.Wrapper]:
    """The wrappers around an env, from the innermost outward, apart from Gymnasium's bookkeeping."""
    if not isinstance(env, gymnasium.Wrapper):
        return []
    return wrappers_of(env.env) + ([] if isinstance(env, BOOKKEEPING) else [env])


@dataclass(frozen=True)
class EnvSetting:
    """All that `gym.make(id, **keywords)` stands for."""

    id: str
    env: gymnasium.Env
    """One such env, with the wrappers that its id adds."""

    @classmethod
    def of(cls, env_id: str, keywords: Keywords) -> "EnvSetting":
        """Check the keywords by making one env, so that any way of registering an id is understood."""
        spec = find_spec(env_id)
        try:
            env = gymnasium.make(spec, disable_env_checker=True, **keywords)
        except TypeError as error:
            raise error.__cause__ or error from None  # Gymnasium's own message repeats every keyword.
        kind = type(env.unwrapped)
        if not issubclass(kind, SingleEnv):
            raise ValueError(f"env={env_id!r} must be a gym-crack environment.")
        if kind.step is not SingleEnv.step or kind.reset is not SingleEnv.reset:
            raise ValueError(
                f"env={env_id!r} overrides step or reset, which a batched simulation would not call. Make that "
                "change in a wrapper, or in a Task of your own."
            )
        return cls(env_id, env)

    @property
    def face(self) -> SingleEnv:
        """The env without its wrappers."""
        assert isinstance(self.env.unwrapped, SingleEnv)
        return self.env.unwrapped

    @property
    def task(self) -> Task:
        """The task that the id belongs to."""
        return self.face.task

    @property
    def config(self) -> Any:
        """The checked keywords."""
        return self.face.config

    @property
    def keywords(self) -> Keywords:
        """Every keyword, with paths that hold from any working directory."""
        return keywords_of(self.config) | dict(self.task.anchored(self.config))

    @property
    def episode_steps(self) -> int:
        """The id's time limit, or else the task's."""
        return (self.env.spec and self.env.spec.max_episode_steps) or self.task.episode_steps

    @property
    def described(self) -> Keywords:
        """`keywords`, and the length of an episode if it is not the id's own."""
        usual = find_spec(self.id).max_episode_steps or self.task.episode_steps
        return (
            self.keywords if self.episode_steps == usual else {**self.keywords, "max_episode_steps": self.episode_steps}
        )

    def vector_env(self, num_envs: int, **changes: object) -> NativeVectorEnv:
        """The native vector env of this setting, without any wrappers."""
        keywords: Keywords = {"max_episode_steps": self.episode_steps, **keywords_of(self.config), **changes}
        env = NativeVectorEnv(self.task, num_envs, **keywords)
        env.spec = self.face.spec
        return env
