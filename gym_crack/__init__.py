"""Gymnasium environments for the security of wireless links with reconfigurable intelligent surfaces."""

import gymnasium

from gym_crack.envs.tasks import EPISODE_STEPS, PRESETS

__version__ = "0.1.0"

for _id, (_task, _keywords) in PRESETS.items():
    gymnasium.register(
        _id,
        entry_point=f"gym_crack.envs.single:{_task.name}Env",
        vector_entry_point=f"gym_crack.envs.vector:{_task.name}VectorEnv",
        max_episode_steps=EPISODE_STEPS,
        kwargs=dict(_keywords),
    )
