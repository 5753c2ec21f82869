"""The `gym.Env` face: a batch of one."""

from typing import Any, ClassVar

import gymnasium
from numpy.typing import NDArray

from gym_crack.core.simulation import METADATA, Face
from gym_crack.envs.tasks import AUTOENCODER, CRACK, Task


class SingleEnv(Face, gymnasium.Env):
    task: ClassVar[Task]
    metadata = METADATA

    def __init__(self, render_mode: str | None = None, **keywords: Any) -> None:
        self.simulation = self.task.simulate(1, keywords, render_mode)
        self.render_mode = render_mode
        self.observation_space = self.simulation.observation_space
        self.action_space = self.simulation.action_space
        self.metadata = dict(METADATA)  # Vector wrappers write into it.

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[NDArray, dict]:
        super().reset(seed=seed)
        observation = self.simulation.reset(self.np_random, reseed=seed is not None)
        self.simulation.show()
        return observation[0], {}

    def step(self, action: NDArray) -> tuple[NDArray, float, bool, bool, dict]:
        simulation = self.simulation
        observation, reward, info = simulation.step(action, simulation.action_space.shape)
        simulation.show()
        own = {name: value.item() if value.ndim == 1 else value[0] for name, value in info.items()}
        return observation[0], reward.item(), bool(simulation.config.bandit), False, own

    def render(self) -> Any:
        return self.simulation.frame() if self.render_mode == "rgb_array" else self.simulation.show()

    def close(self) -> None:
        self.simulation.close()


class CrackEnv(SingleEnv):
    """The base station under a channel reciprocity attack; see `docs/crack.md`."""

    task = CRACK

    @property
    def channels(self) -> Any:
        batch = self.simulation.channels
        return batch._make(array[0] for array in batch)


class AutoencoderAttackEnv(SingleEnv):
    """The adversary of a double-RIS autoencoder; see `docs/autoencoder.md`."""

    task = AUTOENCODER
