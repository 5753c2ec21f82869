"""From whatever a user wants scored to a `Policy`."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from crack_agents.evaluation.names import BASELINE_PREFIX, locate_run, refuse_if_also_a_folder
from gym_crack.core import storage
from gym_crack.core.policy import Baseline, Policy, Predictor
from gym_crack.core.spaces import labels_of

Scorable: TypeAlias = str | os.PathLike | Policy | Predictor | Callable[[NDArray], NDArray]
"""A name, a path, a `Policy`, an object with `predict`, or a function from one observation to one action."""


def name_of(policy: Scorable) -> str:
    """The name of a policy's row."""
    if isinstance(policy, str | os.PathLike):
        return os.fspath(policy)
    if isinstance(origin := getattr(policy, "made_from", policy), Policy):
        return origin.name
    return str(getattr(policy, "folder", None) or getattr(policy, "__name__", type(policy).__name__))


def named(policies: Scorable | Sequence[Scorable] | Mapping[str, Scorable]) -> dict[str, Scorable]:
    """The policies by the names of their rows. A sweep's folder stands for all its finished runs."""
    if isinstance(policies, Mapping):
        pairs = list(policies.items())
    else:
        listed = policies if isinstance(policies, Sequence) and not isinstance(policies, str) else [policies]
        pairs = [(name_of(policy), policy) for policy in listed]
    rows: dict[str, Scorable] = {}
    for name, policy in pairs:
        if runs := runs_of_sweep(policy):
            rows |= {f"{name.rstrip('/')}/{run.name}": run for run in runs}
        else:
            rows[f"{name} #{len(rows) + 1}" if name in rows else name] = policy
    if not rows:
        raise ValueError("Name at least one policy to evaluate.")
    return rows


def runs_of_sweep(policy: Scorable) -> list[Path]:
    """The finished runs in a sweep's folder, and none for anything else."""
    if not isinstance(policy, str | os.PathLike) or not Path(policy, "sweep.csv").is_file():
        return []
    return sorted(path.parent for path in Path(policy).glob(f"*/{storage.RESULTS}"))


def resolve(name: str, policy: Scorable, baselines: Mapping[str, Policy], allow_pickle: bool) -> Policy | str:
    """The policy, or the name of a baseline, which only the task can resolve. `baselines` are those of all tasks."""
    if isinstance(policy, str) and (baseline := policy.removeprefix(BASELINE_PREFIX)) in baselines:
        if baseline == policy:
            refuse_if_also_a_folder(policy, "baseline", BASELINE_PREFIX)
        return baseline
    if isinstance(policy, str | os.PathLike):
        return from_disk(name, policy, list(baselines), allow_pickle)
    return replace(from_object(name, policy), name=name)


def from_disk(name: str, path: str | os.PathLike, baselines: Sequence[str], allow_pickle: bool) -> Policy:
    """A saved model, a run folder or a shipped agent. These load torch, which baselines do without."""
    if os.fspath(path).endswith(".zip"):
        if not allow_pickle:
            raise ValueError(f"Loading {path} unpickles it, which can run code. If you trust it, pass --allow-pickle.")
        from crack_agents.evaluation.models import from_zip

        return from_zip(name, Path(path))
    try:
        folder = locate_run(path)
    except FileNotFoundError as error:
        raise FileNotFoundError(f"{error} The baselines are {', '.join(baselines)}.") from None
    from crack_agents.training.agent import Agent

    return Agent(folder).as_policy(name)


def from_object(name: str, policy: object) -> Policy:
    """An agent, a model, a baseline that was made for an env, any other object with `predict`, or a function."""
    if isinstance(policy, Policy):
        return policy
    if hasattr(policy, "as_policy"):
        return policy.as_policy(name)
    if isinstance(policy, Baseline) and (origin := policy.made_from):
        return replace(origin, build=lambda env, seed: policy) if origin.crafted else origin
    if isinstance(policy, Predictor):
        if any(kind.__module__.startswith("stable_baselines3.") for kind in type(policy).__mro__):
            from crack_agents.evaluation.models import from_model

            return from_model(name, policy)  # type: ignore[arg-type]
        labels = labels_of(getattr(policy, "observation_space", None), getattr(policy, "action_space", None))
        return Policy(lambda env, seed: policy, interface=labels.get("interface", {}), **labels.get("setting", {}))
    if callable(policy):
        return Policy(lambda env, seed: Baseline(lambda seen: np.stack([policy(one) for one in seen])))
    raise TypeError(f"{policy!r} must be a name, a path, an object with predict, or a function.")
