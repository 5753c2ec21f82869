"""Every policy that does not learn, by name, with Stable-Baselines3's `predict`."""

from dataclasses import replace
from functools import partial
from typing import Any

from gym_crack.core.policy import Baseline, Policy, Predictor, constant
from gym_crack.core.settings import choice, keywords_of
from gym_crack.envs.face import Face
from gym_crack.tasks.crack.baselines import from_precoder

__all__ = ["Baseline", "Policy", "constant", "from_precoder", "make"]


def make(name: str | Policy, env: Any, seed: int = 0, **options: object) -> Predictor:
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
