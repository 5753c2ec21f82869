"""Gymnasium wrappers around the members of one batched simulation.

A wrapper's `step` wants its env's answer at once, but the batch can only answer when it has every member's action.
So each member runs in a thread of its own, and they meet for every call. The wrapped policy thus sees exactly the
draws that all others do.
"""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray
from stable_baselines3.common.vec_env import DummyVecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvObs, VecEnvStepReturn

from gym_crack.envs.single import member_info
from gym_crack.envs.vector import NativeVectorEnv


class Meeting:
    """Collects one call from every member, and makes it once, on the batch."""

    def __init__(self, batch: NativeVectorEnv) -> None:
        self.batch = batch
        self.calls: list[tuple[str, Any]] = [("", None)] * batch.num_envs
        self.answer: Any = None
        self.barrier = threading.Barrier(batch.num_envs, self._answer)

    def call(self, member: int, method: str, action: NDArray | None = None) -> Any:
        """Wait for the other members, and return the batch's answer."""
        self.calls[member] = method, action
        self.barrier.wait()
        return self.answer

    def _answer(self) -> None:
        methods, actions = zip(*self.calls, strict=True)
        if len(set(methods)) > 1:
            raise ValueError(
                "The model's wrappers step or reset some episodes more often than others, so it cannot meet the same "
                "draws as other policies. Score it with Stable-Baselines3's evaluate_policy."
            )
        if methods[0] == "step":
            self.answer = self.batch.transition(np.stack(actions))
        elif methods[0] == "reset":
            self.answer = self.batch.reset()[0]


class Member(gymnasium.Env):
    """One member of the batch, as an env that can be wrapped."""

    def __init__(self, meeting: Meeting, index: int) -> None:
        self.meeting, self.index = meeting, index
        self.observation_space = meeting.batch.single_observation_space
        self.action_space = meeting.batch.single_action_space
        self.np_random = np.random.default_rng(index)  # For wrappers that draw.

    def __getattr__(self, name: str) -> Any:
        batch = self.meeting.batch
        return (
            batch.simulation.attribute(name, self.index) if name in batch.simulation.exposed else getattr(batch, name)
        )

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[NDArray, dict]:
        """Its part of the batch's reset."""
        return self.meeting.call(self.index, "reset")[self.index], {}

    def step(self, action: NDArray) -> tuple[NDArray, float, bool, bool, dict]:
        """Its part of the batch's step."""
        observations, rewards, terminated, truncated, info = self.meeting.call(self.index, "step", action)
        return observations[self.index], rewards.item(self.index), terminated, truncated, member_info(info, self.index)


class WrappedMembers(DummyVecEnv):
    """A `VecEnv` of the batch's members, each inside `wrap`."""

    def __init__(self, batch: NativeVectorEnv, wrap: Callable[[gymnasium.Env], gymnasium.Env]) -> None:
        self.meeting = Meeting(batch)
        super().__init__([partial(wrap, Member(self.meeting, index)) for index in range(batch.num_envs)])
        self.threads = ThreadPoolExecutor(batch.num_envs)

    def reset(self) -> VecEnvObs:
        """Reset all members together."""
        self._together(lambda index: self._save_obs(index, self.envs[index].reset()[0]))
        return self._obs_from_buf()

    def step_wait(self) -> VecEnvStepReturn:
        """Step all members together, and reset them if their episodes have ended."""
        self._together(self._step)
        return self._obs_from_buf(), self.buf_rews.copy(), self.buf_dones.copy(), list(self.buf_infos)

    def _step(self, index: int) -> None:
        observation, self.buf_rews[index], terminated, truncated, info = self.envs[index].step(self.actions[index])
        self.buf_dones[index], self.buf_infos[index] = terminated or truncated, info
        if terminated or truncated:
            info["terminal_observation"], observation = observation, self.envs[index].reset()[0]
        self._save_obs(index, observation)

    def _together(self, work: Callable[[int], None]) -> None:
        def attend(index: int) -> Exception | None:
            try:
                work(index)
                self.meeting.call(index, "done")
            except threading.BrokenBarrierError:
                pass  # Another member holds the cause.
            except Exception as error:
                self.meeting.barrier.abort()
                return error
            return None

        for error in list(self.threads.map(attend, range(self.num_envs))):
            if error is not None:
                raise error

    def close(self) -> None:
        """End the threads."""
        self.meeting.barrier.abort()
        self.threads.shutdown()
