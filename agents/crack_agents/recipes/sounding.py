"""Recipes for a base station that may sound its downlink."""

from crack_agents.recipes.recipe import Recipe
from gym_crack.tasks.crack.config import CrackConfig

# A sounding pays off over the next ten steps or so. A longer horizon only adds the noise of later surface changes.
DISCOUNT = {"gamma": 0.9}
ON_POLICY = DISCOUNT | {"gae_lambda": 0.7, "learning_rate": 3e-3, "anneal": True, "n_steps": 32, "n_epochs": 4}
BETA = {"concentration": 6.0, "offset_speed": 1.0, "concentration_speed": 2.0}

RECIPES = [
    Recipe("securecoder", "mlp", 400_000, 64, ON_POLICY | {"replay_share": 0.0, "policy_kwargs": BETA}),
    Recipe("ppo", "mlp", 200_000, 64, ON_POLICY | {"batch_size": 512, "policy_kwargs": {"log_std_init": -1.0}}),
    Recipe("sac", "mlp", 30_000, 8, DISCOUNT | {"buffer_size": 100_000, "learning_starts": 1000}),
]


def recipes(config: CrackConfig) -> list[Recipe]:
    """None, unless the setting has sounding."""
    return RECIPES if config.sounding else []
