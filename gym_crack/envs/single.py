"""The `gym.Env` face: a batch of one."""

import inspect
from typing import Any, ClassVar

import gymnasium
from numpy.typing import NDArray

from gym_crack.core.simulation import Info
from gym_crack.envs.face import METADATA, Face
from gym_crack.envs.vector import NativeVectorEnv


class SingleEnv(Face, gymnasium.Env):
    """One episode at a time. A subclass sets `task`, whose config gives the keywords."""

    metadata = METADATA
    member = 0
    __signature__: ClassVar[inspect.Signature]

    def __init_subclass__(cls) -> None:
        if "task" in vars(cls):
            cls.__signature__ = inspect.signature(cls.task.config)  # So that `help` shows the keywords.

    def __init__(self, render_mode: str | None = None, **keywords: object) -> None:
        super().__init__(1, keywords, render_mode)
        self.observation_space, self.action_space = self.bare_spaces
        self.metadata = dict(METADATA)  # Vector wrappers write into it.

    @classmethod
    def vectorized(cls, num_envs: int = 1, **keywords: Any) -> NativeVectorEnv:
        """The native vector env of the same task: what `gym.make_vec` calls."""
        return NativeVectorEnv(cls.task, num_envs, **keywords)

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[NDArray, dict]:
        """Begin an episode. `options` change keywords, from this episode on."""
        super().reset(seed=seed)
        return self._begin(self.np_random, options)[0], {}

    def step(self, action: NDArray) -> tuple[NDArray, float, bool, bool, dict]:
        """Take one action. A wrong shape, NaN or infinity raises `ValueError`, and takes no step."""
        simulation = self.simulation
        observations, rewards, info = simulation.step(action, simulation.action_space.shape)
        self._show()
        return observations[0], rewards.item(), simulation.terminated, False, member_info(info, 0)

    def render(self) -> NDArray | None:
        """The latest step as an RGB image, if `render_mode` is "rgb_array"."""
        self._show()
        return self.simulation.frame() if self.render_mode == "rgb_array" else None

    def close(self) -> None:
        """Close the window, if there is one."""
        self.simulation.close()


def member_info(info: Info, member: int) -> dict[str, object]:
    """One member's part of a batch's info, with Python numbers for single values."""
    return {name: values.item(member) if values.ndim == 1 else values[member] for name, values in info.items()}
