"""Every policy that does not learn, by name, with Stable-Baselines3's `predict`."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, TypeAlias

import gymnasium
from gymnasium import wrappers

from gym_crack.core.policy import Baseline, Policy, Predictor, constant
from gym_crack.core.settings import choice, keywords_of
from gym_crack.envs.face import Face
from gym_crack.tasks.crack.baselines import from_precoder

if TYPE_CHECKING:
    from stable_baselines3.common.vec_env import VecEnv

    Env: TypeAlias = gymnasium.Env | gymnasium.vector.VectorEnv | VecEnv

CHANGE_OBSERVATIONS = (gymnasium.ObservationWrapper, gymnasium.vector.VectorObservationWrapper)
CHANGE_ACTIONS = (gymnasium.ActionWrapper, gymnasium.vector.VectorActionWrapper)
# Our observations are flat already, and our actions stay in their box.
HARMLESS = (
    wrappers.FlattenObservation,
    wrappers.ClipAction,
    wrappers.vector.FlattenObservation,
    wrappers.vector.ClipAction,
)

__all__ = ["Baseline", "Policy", "constant", "from_precoder", "make"]


def require_plain(env: "Env", reads_observations: bool) -> None:
    """Refuse wrappers that would change what a baseline reads or writes, since it knows only the env's own."""
    while inner := vars(env).get("env") or vars(env).get("venv"):
        restacked = env.observation_space.shape != inner.observation_space.shape
        changes_observations = isinstance(env, CHANGE_OBSERVATIONS) or restacked or vars(env).get("norm_obs")
        harmful = isinstance(env, CHANGE_ACTIONS) or (reads_observations and changes_observations)
        if harmful and not isinstance(env, HARMLESS):
            raise ValueError(
                f"{type(env).__name__} changes observations or actions, and a baseline needs the env's own. Make it "
                "for an env without that wrapper. `crack_agents.evaluate` scores it beside wrapped agents."
            )
        env = inner


def make(name: str | Policy, env: "Env", seed: int = 0, **options: object) -> Predictor:
    """A baseline of the env's task, or any `Policy`, built for `env`.

    `env` comes from `gym.make`, wrapped or not, or is a native vector env. `options` go to the baseline, such as
    `restarts=2` for `rmaep`.
    """
    face = getattr(env, "unwrapped", None)
    face = getattr(face, "vector", face)
    if not isinstance(face, Face):
        raise TypeError(f"env={env!r} must be a gym-crack env, wrapped or not, or one of its native vector envs.")
    known = {policy.name: policy for policy in face.task.baselines}
    policy = name if isinstance(name, Policy) else known[choice("baseline", name, known)]
    require_plain(env, reads_observations=bool(policy.interface))
    built = policy.build(face, seed, **options)
    if isinstance(built, Baseline):
        keywords, spec = keywords_of(face.config), getattr(face, "spec", None)
        own_interface = {key: keywords[key] for key in face.task.interface}
        built.made_from = replace(
            policy,
            build=partial(policy.build, **options),
            interface=own_interface,
            env=spec.id if spec else policy.env,
            keywords=keywords,
        )
    return built
