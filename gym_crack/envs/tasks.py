"""The two tasks and their registered ids."""

import pkgutil
from collections.abc import Mapping
from typing import Any, NamedTuple

from gym_crack.core.settings import build, choice
from gym_crack.core.simulation import Simulation
from gym_crack.tasks.autoencoder.config import AutoencoderAttackConfig
from gym_crack.tasks.crack.config import CrackConfig

EPISODE_STEPS = 20


class Task(NamedTuple):
    name: str
    config: type
    simulation: str
    """An import path, so that only the task that needs torch loads it."""

    def simulate(self, batch: int, keywords: Mapping[str, Any], render_mode: str | None) -> Simulation:
        return pkgutil.resolve_name(self.simulation)(build(self.config, keywords), batch, render_mode)


CRACK = Task("Crack", CrackConfig, "gym_crack.tasks.crack.simulation:CrackSimulation")
AUTOENCODER = Task(
    "AutoencoderAttack", AutoencoderAttackConfig, "gym_crack.tasks.autoencoder.simulation:AttackSimulation"
)

PRESETS: dict[str, tuple[Task, dict[str, Any]]] = {
    "CrackMISO-v0": (CRACK, {}),
    "CrackMISOBandit-v0": (CRACK, {"encoding": "cartesian", "bandit": True}),
    "CrackMISORoaming-v0": (CRACK, {"users": "roaming"}),
    "CrackMISOStructured-v0": (CRACK, {"users": "roaming", "encoding": "structured"}),
    "RisAutoencoderAttack-v0": (AUTOENCODER, {}),
}


def preset(env_id: str) -> tuple[Task, dict[str, Any]]:
    return PRESETS[choice("env", env_id.removeprefix("gym_crack:"), PRESETS)]


def configure(env_id: str, keywords: Mapping[str, Any]) -> Any:
    """The checked configuration of `gym.make(env_id, **keywords)`, without building the environment."""
    task, defaults = preset(env_id)
    return build(task.config, {**defaults, **keywords})
