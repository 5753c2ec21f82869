"""The batched simulation that a task puts behind the three faces."""

import pkgutil
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias

import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded
from numpy.typing import ArrayLike, NDArray

from gym_crack.core.settings import integer

if TYPE_CHECKING:
    from gym_crack.core.canvas import Picture

MAX_ENVS = 65_536
MAX_BATCH_BYTES = 2**32

Info: TypeAlias = dict[str, NDArray]
"""What a step reports, as arrays that lead with the batch axis."""


class Simulation(ABC):
    """`batch` independent episodes that begin and end together. All arrays lead with the batch axis.

    A subclass is built as `Subclass(config, batch)`. It sets both spaces, whose actions are a flat box from -1 to 1,
    and writes `seed`, `begin` and `apply`. What it draws must not depend on the actions: only then do all policies
    meet the same episodes.
    """

    observation_space: spaces.Box
    action_space: spaces.Box
    terminated: bool = False
    """Whether the latest step ended the episodes. Otherwise the id's time limit does."""
    picture: ClassVar[str | None] = None
    """The `module:name` of a `Picture` that draws a member. It is imported only when a frame is wanted."""
    exposed: ClassVar[tuple[str, ...]] = ()
    """The attributes that users reach as `env.unwrapped.NAME`."""

    def __init__(self, config: Any, batch: int, bytes_per_env: int = 1) -> None:
        self.config = config
        most = max(1, min(MAX_ENVS, MAX_BATCH_BYTES // bytes_per_env))
        self.batch = 1 if batch == 1 else integer("num_envs", batch, 1, most)
        self._seeded_from: np.random.Generator | None = None
        self._picture: Picture | None = None

    @abstractmethod
    def seed(self, rng: np.random.Generator) -> None:
        """Start all draws afresh from `rng`."""

    @abstractmethod
    def begin(self) -> NDArray:
        """Begin new episodes, and return their first observations."""

    @abstractmethod
    def apply(self, actions: NDArray) -> tuple[NDArray, NDArray, Info]:
        """Take checked actions `[batch, size]`, and return the next observations, the rewards and the info."""

    def confine(self, actions: NDArray) -> NDArray:
        """Bring actions that left the box back into it."""
        return actions.clip(-1, 1)

    def follow(self, leader: "Simulation") -> bool:
        """Use the leader's draws from now on, and say whether that is possible. This only saves time.

        The leader has the same physics and seed. It is reset first, and the two then step in turn.
        """
        return False

    def attribute(self, name: str, member: int | None) -> Any:
        """An exposed attribute, as the whole batch sees it or as the env of one `member` does."""
        return getattr(self, name)

    def reset(self, rng: np.random.Generator) -> NDArray:
        """Begin new episodes. A generator other than the last call's starts the draws afresh."""
        if rng is not self._seeded_from:
            self.seed(rng)
            self._seeded_from = rng
        return self.begin()

    def step(self, actions: ArrayLike, shape: tuple[int, ...]) -> tuple[NDArray, NDArray, Info]:
        """Check the actions and apply them. `shape` is that of the calling face's action space."""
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
            actions = self.confine(actions)
        return self.apply(actions.astype(np.float32, copy=False).reshape(self.batch, -1))

    def require_reset(self) -> None:
        """Refuse to go on before the first episode has begun."""
        if self._seeded_from is None:
            raise ResetNeeded("Call reset() first.")

    def frame(self, member: int = 0) -> NDArray:
        """One member's latest step as an RGB image."""
        return self._canvas().draw(self, member)

    def show(self, fps: float) -> None:
        """Put the first member in a window."""
        self._canvas().show(self.frame(), fps)

    def _canvas(self) -> "Picture":
        self.require_reset()
        if self._picture is None:
            if self.picture is None:
                raise ValueError(f"{type(self).__name__} has no picture, so it needs render_mode=None.")
            self._picture = pkgutil.resolve_name(self.picture)(self)
        return self._picture

    def close(self) -> None:
        """Close the window, if there is one."""
        if self._picture is not None:
            self._picture.close()
            self._picture = None

    def __getstate__(self) -> dict[str, object]:
        return {**self.__dict__, "_picture": None}
