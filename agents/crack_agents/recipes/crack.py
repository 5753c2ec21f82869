"""Recipes for the base station."""

from crack_agents.recipes.recipe import Recipe
from gym_crack.tasks.crack.config import CrackConfig

PPO = {"gamma": 0.0, "n_steps": 128}
SAC = {"gamma": 0.0, "buffer_size": 100_000, "learning_starts": 1000}

PAPER = Recipe(
    "securecoder",
    "cnn",
    6_000_000,
    100,
    {
        # Table I, with one rate for every parameter.
        "learning_rate": 0.005,
        "policy_kwargs": {"offset_speed": 1.0, "concentration_speed": 1.0},
        "ent_coef": 1e-4,
        "gamma": 0.0,
        "clip_range": 0.2,
        "n_steps": 20,
        "batch_size": 2000,
        # Eqs. 12, 15 and 16: no bound but the clip, a one-step target, and the plain squared error.
        "max_ratio": None,
        "max_grad_norm": None,
        "gae_lambda": 0.0,
        "vf_coef": 1.0,
        # The paper gives none of these, nor the number of steps, so they are from its authors' code.
        "n_epochs": 10,
        "replay_share": 0.3,
        "replay_top_share": 0.2,
        "replay_max_age": 0,
    },
    preset="paper",
)
BEAMFORMER = {"learning_rate": 0.02, "anneal": True}
CNN = {"learning_rate": 2e-4, "anneal": True, "policy_kwargs": {"concentration_speed": 250.0}}
PAPERS_NETWORK = {"the paper's network": "securecoder"}
ON_PRECODERS = [
    Recipe("securecoder", "beamformer", 120_000, 128, BEAMFORMER, beside=PAPERS_NETWORK),
    Recipe("securecoder", "cnn", 300_000, 128, CNN),
    Recipe("gradient", "beamformer", 25_000, 128, BEAMFORMER, beside=PAPERS_NETWORK),
    Recipe(
        "ppo",
        "mlp",
        300_000,
        16,
        PPO | {"learning_rate": 1e-3, "batch_size": 256, "n_epochs": 5, "policy_kwargs": {"log_std_init": -1.0}},
    ),
    Recipe("sac", "mlp", 300_000, 64, SAC | {"learning_rate": 3e-3, "ent_coef": "auto_0.001"}),
    PAPER,
]
ON_FEATURES = [
    Recipe(
        "securecoder",
        "mlp",
        1_000_000,
        128,
        {
            "learning_rate": 3e-3,
            "anneal": True,
            "replay_share": 0.0,
            "n_steps": 20,
            "n_epochs": 4,
            "policy_kwargs": {"concentration": 6.0, "offset_speed": 1.0, "concentration_speed": 2.0},
        },
    ),
    Recipe("ppo", "mlp", 100_000, 16, PPO),
    Recipe("sac", "mlp", 30_000, 8, SAC),
    PAPER,
]


def recipes(config: CrackConfig) -> list[Recipe]:
    """Those for raw precoders, or those for the few numbers of any other encoding."""
    return ON_PRECODERS if config.encoding in ("polar", "cartesian") else ON_FEATURES
