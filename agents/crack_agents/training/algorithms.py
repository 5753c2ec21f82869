"""Stable-Baselines3 models from a run's settings, with their hyperparameters checked first."""

import copy
import inspect
import math
import pkgutil
import typing
from typing import Annotated

import psutil
from annotated_types import Interval
from gymnasium import spaces
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.type_aliases import GymEnv

from crack_agents.recipes.recipe import ALGORITHMS, POLICIES
from crack_agents.securecoder.schedules import Annealing
from gym_crack.core.settings import Count, Keywords, check, require_known

# The run itself sets these.
RESERVED = ("self", "policy", "env", "seed", "device", "tensorboard_log", "_init_setup_model")
Share = Annotated[float, Interval(ge=0, le=1)]
Positive = Annotated[float, Interval(gt=0)]
# Stable-Baselines3 takes any number for these, and fails late or learns nothing with a wrong one.
LIMITS: dict[str, object] = {
    **dict.fromkeys(("n_steps", "batch_size", "n_epochs", "buffer_size"), Count),
    **dict.fromkeys(("gamma", "gae_lambda", "tau"), Share),
    **dict.fromkeys(("learning_rate", "clip_range", "max_grad_norm"), Positive),
    "anneal": bool,
}


def algorithm_class(algo: str | type) -> type[BaseAlgorithm]:
    """The class of an algorithm's name, or the class itself."""
    kind = pkgutil.resolve_name(ALGORITHMS[algo]) if isinstance(algo, str) else algo
    if not issubclass(kind, BaseAlgorithm):
        raise TypeError(f"algo={algo!r} must be a subclass of Stable-Baselines3's BaseAlgorithm.")
    return kind


def parameters_of(kind: type) -> dict[str, inspect.Parameter]:
    """An algorithm's keywords, with those that it passes on to its base classes."""
    found: dict[str, inspect.Parameter] = {}
    for owner in (owner for owner in kind.__mro__ if "__init__" in vars(owner)):
        own = inspect.signature(vars(owner)["__init__"]).parameters.values()
        found = {p.name: p for p in own if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)} | found
        if all(parameter.kind is not parameter.VAR_KEYWORD for parameter in own):
            break
    return {name: parameter for name, parameter in found.items() if name not in RESERVED}


def checked_hyperparameters(kind: type, hyperparameters: Keywords) -> Keywords:
    """Each one as the type that the algorithm declares for it, so that `no` is False and `1e3` an integer."""
    parameters = parameters_of(kind)
    require_known(hyperparameters, sorted(["anneal", *parameters]), "hyperparameter")
    checked = dict(hyperparameters)
    for name, value in hyperparameters.items():
        declared = parameters[name].annotation if name in parameters else bool
        options = typing.get_args(declared) or (declared,)
        if not isinstance(value, str | int | float) or (isinstance(value, str) and str in options):
            continue
        if plain := LIMITS.get(name) or next((option for option in (float, int, bool) if option in options), None):
            checked[name] = check(name, value, plain)
    if checked.get("anneal") and callable(checked.get("learning_rate")):
        raise ValueError("anneal=True needs a number as the learning rate, and this one is a schedule already.")
    return checked


def sized_to_the_job(
    kind: type, hyperparameters: Keywords, steps: int, n_envs: int, own_spaces: tuple[spaces.Space, spaces.Space]
) -> Keywords:
    """The hyperparameters, with a replay buffer no longer than the run. A buffer that cannot fit is refused."""
    values = {name: parameter.default for name, parameter in parameters_of(kind).items()} | dict(hyperparameters)
    observation, action = map(spaces.flatdim, own_spaces)
    sized = dict(hyperparameters)
    if issubclass(kind, OffPolicyAlgorithm):
        samples = sized["buffer_size"] = min(values["buffer_size"], n_envs * math.ceil(steps / n_envs))
        floats, remedy = 2 * observation + action, "--hyperparameters buffer_size=N"
    else:
        samples = n_envs * (values["n_steps"] if isinstance(values.get("n_steps"), int) else 1)
        # An update holds a second copy of the rollout.
        floats, remedy = 2 * (observation + action), "--n-envs, or --hyperparameters n_steps=N"
    needed, free = 4 * floats * samples, psutil.virtual_memory().available
    if needed > free / 2:
        raise ValueError(
            f"A buffer of {samples} samples needs {needed / 1e9:.1f} GB, which is over half of the {free / 1e9:.1f} GB "
            f"that are free. Make it smaller with {remedy}."
        )
    return sized


def build_model(
    algo: str | type, policy: str | type, hyperparameters: Keywords, env: GymEnv, **more: object
) -> BaseAlgorithm:
    """A new model. `more` goes to the algorithm."""
    kind, keywords = algorithm_class(algo), copy.deepcopy(dict(hyperparameters))
    keywords.update(more)
    if keywords.pop("anneal", False):
        rate = keywords.get("learning_rate", parameters_of(kind)["learning_rate"].default)
        if isinstance(rate, float):  # An algorithm whose default is no number anneals already.
            keywords["learning_rate"] = Annealing(rate)
    try:
        return kind(POLICIES.get(policy, policy) if isinstance(policy, str) else policy, env, **keywords)
    except AssertionError as error:  # That is how Stable-Baselines3 refuses a setting.
        raise ValueError(f"{kind.__name__} refuses these settings: {error}") from None
