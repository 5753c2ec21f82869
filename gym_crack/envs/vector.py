"""The Gymnasium `VectorEnv` face."""

from collections.abc import Sequence

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from gym_crack.core.settings import integer
from gym_crack.core.simulation import Info
from gym_crack.core.task import Task
from gym_crack.envs.face import METADATA, Face


def mixed_seed(*seeds: int) -> int:
    """One seed that depends on all of `seeds`, and whose draws are apart from those of any small integer."""
    return int(np.random.SeedSequence(seeds).generate_state(1, np.uint64)[0])


def batch_seed(seeds: Sequence[int | None], num_envs: int) -> int | None:
    """The one seed that stands for Gymnasium's list of a seed for each member."""
    if len(seeds) != num_envs:
        raise ValueError(f"A list of seeds must have num_envs={num_envs} entries, not {len(seeds)}.")
    given = [int(seed) for seed in seeds if seed is not None]
    if not given:
        return None
    if len(set(given)) < num_envs:
        raise ValueError(
            f"seed={list(seeds)} repeats or leaves out a seed, but the members share one generator. Pass one integer, "
            'or make the env with vectorization_mode="sync".'
        )
    # To Gymnasium, the integer s means s, s + 1, and so on.
    return given[0] if given == list(range(given[0], given[0] + num_envs)) else mixed_seed(*given)


class NativeVectorEnv(Face, VectorEnv):
    """Many episodes in one simulation, which all begin and end together. `max_episode_steps=-1` sets no limit."""

    def __init__(
        self,
        task: Task,
        num_envs: int = 1,
        max_episode_steps: int | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
        **keywords: object,
    ) -> None:
        self.task = task
        super().__init__(num_envs, keywords, render_mode)
        self.num_envs = self.simulation.batch
        limit = task.episode_steps if max_episode_steps is None else max_episode_steps
        self.max_episode_steps = limit if limit == -1 else integer("max_episode_steps", limit, 1)
        self.autoreset_mode = AutoresetMode(autoreset_mode)
        self.metadata = {**METADATA, "autoreset_mode": self.autoreset_mode}
        self.single_observation_space, self.single_action_space = self.bare_spaces
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self.elapsed, self.ended = 0, False

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict | None = None
    ) -> tuple[NDArray, dict]:
        """Begin an episode in every member. `options` change keywords, from this episode on."""
        keywords = dict(options or {})
        if not np.all(keywords.pop("reset_mask", True)):
            raise ValueError("reset_mask must be true for every member: they share their episode boundaries.")
        super().reset(seed=batch_seed(seed, self.num_envs) if isinstance(seed, Sequence | np.ndarray) else seed)
        observations = self._begin(self.np_random, keywords)
        self.elapsed, self.ended = 0, False
        return observations, {}

    def transition(self, actions: NDArray) -> tuple[NDArray, NDArray, bool, bool, Info]:
        """One real step, with no reset and no masks in its info."""
        if self.ended:
            raise ResetNeeded("The episodes have ended, and autoreset is disabled. Call reset() first.")
        simulation = self.simulation
        observations, rewards, info = simulation.step(actions, (self.num_envs, *simulation.action_space.shape))
        self._show()
        self.elapsed += 1
        terminated, truncated = simulation.terminated, 0 < self.max_episode_steps <= self.elapsed
        self.ended = terminated or truncated
        return observations, rewards, terminated, truncated, info

    def step(self, actions: NDArray) -> tuple[NDArray, NDArray, NDArray, NDArray, dict]:
        """Take one action in every member, and reset as `autoreset_mode` says."""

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

    def render(self) -> tuple[NDArray, ...] | None:
        """An RGB image of each member's latest step, if `render_mode` is "rgb_array"."""
        if self.render_mode != "rgb_array":
            self._show()
            return None
        return tuple(self.simulation.frame(member) for member in range(self.num_envs))

    def close_extras(self, **kwargs: object) -> None:
        """Close the window, if there is one."""
        if hasattr(self, "simulation"):  # Absent when the keywords were refused.
            self.simulation.close()
