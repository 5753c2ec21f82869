"""What a task's batched simulation offers to the three faces."""

import pkgutil
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded
from numpy.typing import NDArray

from gym_crack.core.settings import choice, integer

MAX_ENVS = 65_536
MAX_BATCH_BYTES = 2**32
METADATA: dict[str, Any] = {"render_modes": ["human", "rgb_array"], "render_fps": 20}

Info = dict[str, NDArray]


def unit_box(size: int) -> spaces.Box:
    return spaces.Box(-1.0, 1.0, (size,), np.float32)


def squash(values: Any) -> Any:
    """The real line onto (-1, 1), invertibly."""
    return values / (1 + abs(values))


class Simulation(ABC):
    """`batch` independent episodes that begin and end together. All arrays lead with the batch axis."""

    observation_space: spaces.Box
    action_space: spaces.Box
    picture: str
    """The import path of the class that draws a member."""

    def __init__(self, config: Any, batch: int, render_mode: str | None, bytes_per_env: int) -> None:
        self.config = config
        self.batch = integer("num_envs", batch, 1, min(MAX_ENVS, MAX_BATCH_BYTES // bytes_per_env))
        self.render_mode = choice("render_mode", render_mode, (None, *METADATA["render_modes"]))
        self.started = False
        self._picture: Any = None

    def label_spaces(self, **interface: Any) -> None:
        """Note on the observation space the keywords that give its numbers their meaning. SB3 saves the space
        with a model, so `evaluate` can run that model in its own encoding."""
        self.observation_space.interface = interface  # type: ignore[attr-defined]

    @abstractmethod
    def _seed(self, rng: np.random.Generator) -> None: ...

    @abstractmethod
    def _begin(self) -> NDArray: ...

    @abstractmethod
    def _apply(self, actions: NDArray) -> tuple[NDArray, NDArray, Info]: ...

    def reset(self, rng: np.random.Generator, reseed: bool = False) -> NDArray:
        """Begin new episodes. The first call, and any with `reseed`, starts the draws afresh from `rng`."""
        if reseed or not self.started:
            self._seed(rng)
            self.started = True
        return self._begin()

    def step(self, actions: Any, shape: tuple[int, ...]) -> tuple[NDArray, NDArray, Info]:
        """Observations, rewards and info. `shape` is that of the calling face's action space."""
        self.require_reset()
        actions = np.asarray(actions)
        if actions.shape != shape:
            raise ValueError(f"The action has shape {actions.shape}; it must have shape {shape}.")
        if actions.dtype.kind not in "fiu":
            raise ValueError(f"The action has type {actions.dtype}; it must hold real numbers in [-1, 1].")
        if not np.abs(actions).max() <= 1:
            if len(broken := np.argwhere(~np.isfinite(actions))):
                where = tuple(broken[0].tolist())
                name = "NaN" if np.isnan(actions[where]) else actions[where]
                raise ValueError(f"The action holds {name} at {where}; it must hold finite numbers in [-1, 1].")
            actions = self._confine(actions)
        return self._apply(actions.astype(np.float32, copy=False).reshape(self.batch, -1))

    def _confine(self, actions: NDArray) -> NDArray:
        return actions.clip(-1, 1)

    def require_reset(self) -> None:
        if not self.started:
            raise ResetNeeded("Call reset() first.")

    def frame(self, member: int = 0) -> NDArray:
        """One member's latest step as an RGB image."""
        self.require_reset()
        if self._picture is None:
            self._picture = pkgutil.resolve_name(self.picture)(self)
        return self._picture.draw(self, member)

    def show(self) -> None:
        """In `human` mode, put the first member in a window."""
        if self.render_mode == "human":
            frame = self.frame()
            self._picture.show(frame, METADATA["render_fps"])

    def close(self) -> None:
        if self._picture is not None:
            self._picture.close()
            self._picture = None

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_picture": None}


class Face:
    """What `env.unwrapped` offers on every face, beside its library's interface."""

    simulation: Any

    @property
    def config(self) -> Any:
        """The checked keywords."""
        return self.simulation.config

    @property
    def channels(self) -> Any:
        """CRACK: the coming step's hidden channels."""
        return self.simulation.channels

    @property
    def victim(self) -> Any:
        """Autoencoder: the frozen link."""
        return self.simulation.victim

    def decode_observation(self, observation: Any) -> Any:
        """CRACK: the complex uplink `[..., M, K]`, in physical units."""
        return self.simulation.encoding.decode_observation(observation)

    def encode_precoder(self, precoder: Any) -> Any:
        """CRACK: the action for a complex precoder `[..., M, K]`."""
        return self.simulation.encoding.encode_precoder(precoder)

    def decode_action(self, action: Any) -> Any:
        """CRACK: the precoder that an action stands for, at full power. A tensor keeps its gradient."""
        return self.simulation.encoding.precoder(action)
