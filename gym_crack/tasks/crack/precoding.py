"""Turning a formula for the precoder into a policy."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Generic, Protocol, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from gym_crack.core.policy import Baseline, Policy, State
from gym_crack.envs.face import Face

Precode = Callable[..., NDArray]
LEVELS = ("power_w", "noise_w")


def precoding(
    name: str, build: Callable[..., Baseline], rate_splitting: bool = False, knows: str = "", crafted: bool = False
) -> Policy:
    """A policy that reads the uplink and sets a precoder."""

    def build_checked(env: Face, seed: int) -> Baseline:
        if env.config.encoding not in ("polar", "cartesian"):
            raise ValueError(
                f"The baseline {name!r} reads the uplink and sets a precoder, so it needs encoding='polar' or "
                "'cartesian'. `crack_agents.evaluate` runs it beside agents of any encoding, on the same channels."
            )
        if rate_splitting and not env.config.rate_splitting:
            raise ValueError(f"The baseline {name!r} needs an environment with rate_splitting=True.")
        return build(env, seed)

    interface = {"encoding": "cartesian", "rate_splitting": rate_splitting, "sounding": False}
    return Policy(build_checked, name, interface, knows=knows, crafted=crafted)


def from_precoder(function: Precode, name: str | None = None, *, oracle: bool = False, batched: bool = False) -> Policy:
    """A policy from a function that maps the complex uplink, M x K, to a precoder of the same shape::

        crack_agents.evaluate([baselines.from_precoder(miso.zf)])

    The env scales the result to full power. User k hears `uplink[:, k] @ precoder`, with no conjugate. If the
    function has parameters named `power_w` or `noise_w`, they get the env's values in watts.

    :param name: what tables call it; by default the function's name.
    :param oracle: hand it the true downlink's transpose in place of the uplink. Tables then say so.
    :param batched: call it once with all episodes, `[B, M, K]`, which is faster than once for each.
    """
    if not callable(function):
        raise TypeError(f"function={function!r} must be a function from the uplink to a precoder, such as miso.zf.")
    name = name or getattr(getattr(function, "func", function), "__name__", "precoder")
    formula = partial(Formula, name, function, levels_taken(function, name), oracle, batched)
    return precoding(name, formula, knows="oracle" if oracle else "")


def levels_taken(function: Precode, name: str) -> list[str]:
    """Which of `LEVELS` the function is to be given. Any other parameter that it needs is an error."""
    try:
        signature = inspect.signature(function)
    except ValueError:  # Some compiled functions have none.
        return []
    taken = [level for level in LEVELS if level in signature.parameters.keys() - getattr(function, "keywords", {})]
    try:
        signature.bind(None, **dict.fromkeys(taken))
    except TypeError as error:
        raise TypeError(
            f"{name}{signature} cannot be called with the uplink alone: {error}. Name its parameters power_w and "
            "noise_w to get the env's values in watts, or wrap it, as in "
            "`lambda uplink, power_w, noise_w: function(uplink, power_w, noise_w)`."
        ) from None
    return taken


class Formula(Baseline):
    """A function of the present channel alone. It reads the env's keywords as it acts, so curricula reach it."""

    def __init__(
        self, name: str, function: Precode, levels: list[str], oracle: bool, batched: bool, env: Face, seed: int
    ) -> None:
        self.name, self.function, self.levels = name, function, levels
        self.oracle, self.batched, self.env = oracle, batched, env

    def predict_batch(self, observations: NDArray, state: State, starts: NDArray | None) -> tuple[NDArray, State]:
        env, config = self.env, self.env.config
        if self.oracle:
            channels = env.simulation.attribute("channels", None).downlink.mT
        else:
            channels = env.decode_observation(observations)
        known = {"power_w": config.tx_power_w, "noise_w": config.noise_power_w}
        precode = partial(self.function, **{level: known[level] for level in self.levels})
        try:
            precoders = np.asarray(precode(channels) if self.batched else [precode(one) for one in channels])
        except Exception as error:
            given = channels.shape if self.batched else channels.shape[1:]
            error.add_note(f"{self.name} was given a NumPy array of shape {given}; `batched=` chooses that shape.")
            raise
        if precoders.shape != channels.shape or not np.isfinite(precoders).all():
            found = "NaN or infinity" if precoders.shape == channels.shape else f"shape {precoders.shape[1:]}"
            raise ValueError(
                f"{self.name} must return a finite precoder of shape (M, K) = {channels.shape[1:]}, with a column for "
                f"each user. It returned {found}."
            )
        return env.encode_precoder(precoders), None


class Statistics(Protocol):
    """A named tuple of arrays that lead with the batch axis, and are all zero at an episode's start."""

    def add(self, uplink: NDArray) -> Self:
        """The statistics after one more uplink estimate."""


Kept = TypeVar("Kept", bound=Statistics)


class Tracking(Baseline, ABC, Generic[Kept]):
    """A precoder that also uses statistics of the episode's uplinks, which it keeps in `predict`'s state."""

    def __init__(self, env: Face, seed: int) -> None:
        self.env = env

    @abstractmethod
    def empty(self, uplink: NDArray) -> Kept:
        """The statistics before the first estimate."""

    @abstractmethod
    def precode(self, uplink: NDArray, statistics: Kept) -> NDArray:
        """The precoders `[B, M, K]`. The statistics include this uplink."""

    def predict_batch(self, observations: NDArray, state: State, starts: NDArray | None) -> tuple[NDArray, State]:
        uplink = self.env.decode_observation(observations)
        statistics = self.empty(uplink)
        if state is not None and (starts is None or not starts.all()):
            if starts is not None and starts.any():
                state = tuple((array.T * ~starts).T for array in state)
            statistics = type(statistics)(*state)
        statistics = statistics.add(uplink)
        return self.env.encode_precoder(self.precode(uplink, statistics)), statistics  # type: ignore[return-value]
