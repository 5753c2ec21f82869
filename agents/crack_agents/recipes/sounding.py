"""Recipes for a base station that may sound its downlink."""

from crack_agents.recipes.recipe import Recipe
from gym_crack.tasks.crack.config import CrackConfig


def recipes(config: CrackConfig) -> list[Recipe]:
    """None, unless the setting has sounding."""
    return []
