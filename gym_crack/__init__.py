"""Gymnasium environments for the security of wireless links with reconfigurable intelligent surfaces."""

from typing import TYPE_CHECKING

import gymnasium

from gym_crack.tasks import PRESETS

if TYPE_CHECKING:
    from gym_crack.envs.single import SingleEnv

__version__ = "0.2.0"


def register(id: str, env: "type[SingleEnv]", max_episode_steps: int | None = None, **keywords: object) -> None:
    """Give a task's env an id for `gym.make`, `gym.make_vec`, `train` and `evaluate`. `keywords` are its preset."""
    steps = max_episode_steps or env.task.episode_steps
    gymnasium.register(id, env, vector_entry_point=env.vectorized, max_episode_steps=steps, kwargs=keywords)


for _id, _preset in PRESETS.items():
    gymnasium.register(
        _id,
        entry_point=_preset.env,
        vector_entry_point=f"{_preset.env}Vector",
        max_episode_steps=_preset.episode_steps,
        kwargs=dict(_preset.keywords),
    )
