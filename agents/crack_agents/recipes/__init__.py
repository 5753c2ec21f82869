"""Training budgets and hyperparameters, in one table by task."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from crack_agents.recipes import autoencoder, crack, sounding
from crack_agents.recipes.recipe import Recipe
from gym_crack.core.task import Task
from gym_crack.tasks.autoencoder.task import AutoencoderAttackTask
from gym_crack.tasks.crack.task import CrackTask

RECIPES: dict[type, Callable[[Any], Sequence[Recipe]]] = {
    CrackTask: lambda config: sounding.recipes(config) or crack.recipes(config),
    AutoencoderAttackTask: autoencoder.recipes,
    # Nothing is known of any other task, so each algorithm keeps its own defaults.
    Task: lambda config: [
        Recipe("ppo", "mlp", 100_000, 8, {"n_steps": 256}),
        Recipe("sac", "mlp", 30_000, 1),
        Recipe("securecoder", "mlp", 100_000, 32),
    ],
}
"""From a task's config to its recipes. The first that fits the user's choices is taken. Add your own task here."""


def recipes_for(task: Task, config: object) -> Sequence[Recipe]:
    """The recipes of a task, or else those of its nearest base class."""
    return next(RECIPES[kind] for kind in type(task).__mro__ if kind in RECIPES)(config)


def choose_recipe(offered: Sequence[Recipe], algo: str | None, policy: str | None, preset: str) -> Recipe:
    """The first recipe with this algorithm and policy, where None stands for any."""
    wanted = "tuned" if preset == "stock" else preset
    for recipe in offered:
        if algo in (None, recipe.algo) and policy in (None, recipe.policy) and recipe.preset == wanted:
            return replace(recipe, n_envs=1, hyperparameters={}, keywords={}) if preset == "stock" else recipe
    asked = {"algo": algo, "policy": policy, "preset": preset}
    choices = (
        f"--algo {r.algo} --policy {r.policy}" + f" --preset {r.preset}" * (r.preset != "tuned") for r in offered
    )
    raise ValueError(
        f"This env has no recipe with {', '.join(f'{key}={value!r}' for key, value in asked.items() if value)}. "
        f"It has: {'; '.join(choices)}."
    )
