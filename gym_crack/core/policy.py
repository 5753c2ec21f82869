"""The Policy seam: whatever is scored says how it is built, and what it was made for."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol, TypeAlias, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gym_crack.core.settings import Keywords

if TYPE_CHECKING:
    from gym_crack.envs.face import Face

State: TypeAlias = tuple[NDArray, ...] | None
"""What a policy remembers within an episode."""


@runtime_checkable
class Predictor(Protocol):
    """Anything with Stable-Baselines3's `predict`."""

    def predict(
        self,
        observation: NDArray,
        state: State = None,
        episode_start: NDArray | None = None,
        deterministic: bool = False,
    ) -> tuple[NDArray, State]:
        """The actions for one observation or a batch of them, and the state to pass to the next call."""


@dataclass(frozen=True)
class Policy:
    """A way to act, which can be built anew for any env. `crack_agents.evaluate` takes one wherever it takes a name::

        silent = Policy(lambda env, seed: baselines.constant(np.zeros(256)), "silent", {"encoding": "cartesian"})

    `build` gets the native vector env that it will be scored on, so it can read `env.config`.
    """

    build: Callable[..., Predictor]
    """From an env and a seed, and any options, to an object with `predict`."""
    name: str = "policy"
    interface: Keywords = field(default_factory=dict)
    """The values that it needs of its task's interface keywords. For the rest it takes the env's."""
    env: str | None = None
    """The id that it was made for, if it belongs to one task."""
    keywords: Keywords = field(default_factory=dict)
    """The setting that it was made for. It is scored in that one, unless the user says otherwise."""
    episode_steps: int | None = None
    """The length of the episodes that it was made for, if that is not the id's."""
    fingerprints: Mapping[str, str] | None = field(default_factory=dict)
    """`Task.fingerprints` of that setting. None means that they were not recorded, as in release 0.1.0."""
    interface_known: bool = True
    """False for a model that has lost the record of its interface. The user must then name one."""
    knows: str = ""
    """What tables call a policy that used more than observations and rewards: "oracle" or "white-box"."""
    crafted: bool = False
    """Whether `build` works out an action once and for all. An object that was built so is scored as it is, even in
    another setting; any other is built again for the env that scores it."""


class Baseline:
    """A policy that does not learn. Memory lives in `predict`'s state, never in the object.

    Pass `act` for a policy without memory, or override `predict_batch`.
    """

    made_from: Policy | None = None
    """Set by `gym_crack.baselines.make`, so that the object is scored in the setting that it was made for."""

    def __init__(self, act: Callable[[NDArray], NDArray]) -> None:
        self.act = act

    def predict(
        self,
        observation: NDArray,
        state: State = None,
        episode_start: ArrayLike | None = None,
        deterministic: bool = False,
    ) -> tuple[NDArray, State]:
        """The actions for one observation or a batch of them, and the state to pass to the next call."""
        starts = None if episode_start is None else np.asarray(episode_start, bool).reshape(-1)
        actions, state = self.predict_batch(np.atleast_2d(observation), state, starts)
        return actions if np.ndim(observation) > 1 else actions[0], state

    def predict_batch(self, observations: NDArray, state: State, starts: NDArray | None) -> tuple[NDArray, State]:
        """`predict` for a batch. `starts` marks the members whose episode has just begun."""
        return self.act(observations), None


def constant(action: NDArray) -> Baseline:
    """The same action at every step."""
    return Baseline(lambda observations: np.tile(action.astype(np.float32), (len(observations), 1)))


def _random(env: "Face", seed: int) -> Baseline:
    rng, size = np.random.default_rng(seed), env.simulation.action_space.shape[0]
    return Baseline(lambda observations: 2 * rng.random((len(observations), size), np.float32) - 1)


RANDOM = Policy(_random, "random")
"""A uniform action, which serves any task."""
