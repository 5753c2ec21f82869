"""Recipes for the adversary of the autoencoder."""

from crack_agents.recipes.recipe import Recipe
from gym_crack.tasks.autoencoder.config import AutoencoderAttackConfig

RECIPES = [
    Recipe("covariance", "mlp", 24_576, 64, {"n_steps": 4, "learning_rate": 1.0}),
    Recipe(
        "securecoder",
        "mlp",
        50_000,
        64,
        {
            "learning_rate": 1e-5,
            "anneal": True,
            "replay_share": 0.0,
            "n_steps": 4,
            "n_epochs": 2,
            # Most rollouts have no error at first, and normalising would blow their noise up.
            "normalize_advantage": False,
            "ent_coef": 0.0,
            "policy_kwargs": {"offset_speed": 10_000.0},
        },
    ),
    Recipe(
        "ppo",
        "mlp",
        50_000,
        16,
        {
            "gamma": 0.0,
            "n_steps": 128,
            "learning_rate": 1e-3,
            "batch_size": 512,
            "clip_range": 5.0,
            "policy_kwargs": {"log_std_init": -1.0},
        },
        keywords={"bandit": True},  # Otherwise the critic's noise on the last action drowns the rare rewards.
    ),
    Recipe(
        "sac",
        "mlp",
        50_000,
        8,
        {"gamma": 0.0, "learning_starts": 1000, "learning_rate": 1e-3, "ent_coef": "auto_0.001"},
    ),
]


def recipes(config: AutoencoderAttackConfig) -> list[Recipe]:
    """The same for every setting."""
    return RECIPES
