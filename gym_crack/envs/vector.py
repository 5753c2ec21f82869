"""The Gymnasium `VectorEnv` face."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from gym_crack.core.settings import integer
from gym_crack.core.simulation import METADATA, Face, Info
from gym_crack.envs.tasks import AUTOENCODER, CRACK, EPISODE_STEPS, Task


class NativeVectorEnv(Face, VectorEnv):
    """All members begin and end their episodes together. `max_episode_steps=-1` sets no limit."""

    task: ClassVar[Task]
    metadata = {**METADATA, "autoreset_mode": AutoresetMode.NEXT_STEP}  # noqa: RUF012

    def __init__(
        self,
        num_envs: int = 1,
        max_episode_steps: int | None = EPISODE_STEPS,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
        **keywords: Any,
    ) -> None:
        self.simulation = self.task.simulate(num_envs, keywords, render_mode)
        self.num_envs, self.render_mode = self.simulation.batch, render_mode
        limit = EPISODE_STEPS if max_episode_steps is None else max_episode_steps
        self.max_episode_steps = limit if limit == -1 else integer("max_episode_steps", limit, 1)
        self.autoreset_mode = AutoresetMode(autoreset_mode)
        self.metadata = {**METADATA, "autoreset_mode": self.autoreset_mode}
        self.single_observation_space = self.simulation.observation_space
        self.single_action_space = self.simulation.action_space
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self.elapsed, self.ended = 0, False

    def reset(self, *, seed: int | Sequence[int] | None = None, options: dict | None = None) -> tuple[NDArray, dict]:
        if options and not np.all(options.get("reset_mask", True)):
            raise ValueError("reset_mask must be true for every member: they share their episode boundaries.")
        if isinstance(seed, Sequence):
            seed = int(np.random.SeedSequence(seed).generate_state(1, np.uint64)[0])
        super().reset(seed=seed)
        self.elapsed, self.ended = 0, False
        observations = self.simulation.reset(self.np_random, reseed=seed is not None)
        self.simulation.show()
        return observations, {}

    def transition(self, actions: NDArray) -> tuple[NDArray, NDArray, bool, bool, Info]:
        """One real step, with no reset and no masks in its info."""
        observations, rewards, info = self.simulation.step(actions, (self.num_envs, *self.single_action_space.shape))  # type: ignore[misc]
        self.simulation.show()
        self.elapsed += 1
        terminated, truncated = bool(self.config.bandit), self.elapsed == self.max_episode_steps
        self.ended = terminated or truncated
        return observations, rewards, terminated, truncated, info

    def step(self, actions: NDArray) -> tuple[NDArray, NDArray, NDArray, NDArray, dict]:
        def everyone(flag: bool) -> NDArray:
            return np.full(self.num_envs, flag)

        def masked(entries: dict) -> dict:
            return entries | {f"_{name}": everyone(True) for name in entries}

        if self.ended and self.autoreset_mode is AutoresetMode.NEXT_STEP:
            return self.reset()[0], np.zeros(self.num_envs), everyone(False), everyone(False), {}
        observations, rewards, terminated, truncated, info = self.transition(actions)
        info = masked(info)
        if self.ended and self.autoreset_mode is AutoresetMode.SAME_STEP:
            final = np.fromiter(observations, object, self.num_envs)
            info = masked({"final_obs": final, "final_info": info})
            observations = self.reset()[0]
        return observations, rewards.astype(np.float64), everyone(terminated), everyone(truncated), info

    def render(self) -> Any:
        if self.render_mode != "rgb_array":
            return self.simulation.show()
        return tuple(self.simulation.frame(member) for member in range(self.num_envs))

    def close_extras(self, **kwargs: Any) -> None:
        if hasattr(self, "simulation"):  # Absent when the keywords were refused.
            self.simulation.close()


class CrackVectorEnv(NativeVectorEnv):
    task = CRACK


class AutoencoderAttackVectorEnv(NativeVectorEnv):
    task = AUTOENCODER
