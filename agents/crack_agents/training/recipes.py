"""Training budgets and hyperparameters, for each algorithm and task."""

from typing import Any, Literal, NamedTuple

from crack_agents.ids import CRACK
from crack_agents.ids import preset as registered
from gym_crack.tasks.crack.config import CrackConfig

Algo = Literal["securecoder", "covariance", "ppo", "sac"]
Preset = Literal["tuned", "paper", "stock"]


class Recipe(NamedTuple):
    steps: int
    n_envs: int
    hyperparameters: dict[str, Any]
    bandit: bool = False
    """Train with `bandit=True`, unless the user says otherwise."""


SECURECODER = {"learning_rate": 1e-4, "anneal": True}
PPO = {"gamma": 0.0, "n_steps": 128}
SAC = {"gamma": 0.0, "buffer_size": 100_000, "learning_starts": 1000}

TUNED = {
    ("securecoder", "matrix"): Recipe(300_000, 128, SECURECODER),
    ("securecoder", "structured"): Recipe(
        1_000_000,
        128,
        SECURECODER
        | {
            "learning_rate": 3e-3,
            "use_cnn": False,
            "replay_share": 0.0,
            "n_steps": 20,
            "n_epochs": 4,
            "policy_kwargs": {"concentration": 6.0, "offset_speed": 1.0, "concentration_speed": 2.0},
        },
    ),
    ("securecoder", "attack"): Recipe(
        50_000,
        64,
        SECURECODER
        | {
            "learning_rate": 1e-5,
            "use_cnn": False,
            "replay_share": 0.0,
            "n_steps": 4,
            # Most rollouts have no error at first, and normalising would blow their noise up.
            "normalize_advantage": False,
            "ent_coef": 0.0,
            "policy_kwargs": {"offset_speed": 10_000.0},
        },
    ),
    ("covariance", "attack"): Recipe(49_664, 64, {"n_steps": 8}),
    ("ppo", "matrix"): Recipe(
        300_000,
        16,
        PPO | {"learning_rate": 1e-3, "batch_size": 256, "n_epochs": 5, "policy_kwargs": {"log_std_init": -1.0}},
    ),
    ("ppo", "structured"): Recipe(100_000, 16, PPO),
    ("ppo", "attack"): Recipe(
        50_000,
        16,
        PPO | {"learning_rate": 1e-3, "batch_size": 512, "clip_range": 5.0, "policy_kwargs": {"log_std_init": -1.0}},
        # Otherwise the critic's noise on the last action drowns the rare rewards.
        bandit=True,
    ),
    ("sac", "matrix"): Recipe(300_000, 64, SAC | {"learning_rate": 3e-3, "ent_coef": "auto_0.001"}),
    ("sac", "structured"): Recipe(30_000, 8, SAC),
    ("sac", "attack"): Recipe(50_000, 8, SAC | {"learning_rate": 1e-3, "ent_coef": "auto_0.001"}),
}

# Table I: batches of 2000 in episodes of 20, and one rate for every parameter. The paper gives no budget, epochs
# or replay share, so those are from its authors' code.
PAPER = Recipe(
    6_000_000,
    100,
    {
        "learning_rate": 0.005,
        "ent_coef": 1e-4,
        "gamma": 0.0,
        "clip_range": 0.2,
        "n_steps": 20,
        "batch_size": 2000,
        "n_epochs": 10,
        "replay_share": 0.3,
        "replay_top_share": 0.2,
        "policy_kwargs": {"offset_speed": 1.0, "concentration_speed": 1.0},
    },
)


def default_algo(env: str) -> str:
    return "securecoder" if registered(env)[0] is CRACK else "covariance"


def recipe(algo: str, preset: str, config: Any) -> Recipe:
    if preset == "paper":
        if algo != "securecoder":
            raise ValueError(f"preset='paper' is Table I, which needs algo='securecoder', not {algo!r}.")
        return PAPER
    kind = "attack"
    if isinstance(config, CrackConfig):
        kind = "structured" if config.encoding == "structured" else "matrix"
    if (algo, kind) not in TUNED:
        raise ValueError(f"algo={algo!r} searches for perturbations, so it needs env='RisAutoencoderAttack-v0'.")
    tuned = TUNED[algo, kind]
    return tuned if preset == "tuned" else Recipe(tuned.steps, 1, {})
