"""What `train` does when it is told nothing else."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from gym_crack.core.settings import Keywords

ALGORITHMS = {
    "securecoder": "crack_agents.securecoder.algorithm:SecureCoder",
    "gradient": "crack_agents.gradient:GradientLearner",
    "covariance": "crack_agents.covariance_search:CovarianceSearch",
    "ppo": "stable_baselines3:PPO",
    "sac": "stable_baselines3:SAC",
}
"""The class behind each `--algo`. They are imported on use, so that the command line starts without torch."""
POLICIES = {"beamformer": "BeamformerPolicy", "cnn": "CnnPolicy", "mlp": "MlpPolicy"}
"""The Stable-Baselines3 alias behind each `--policy`."""


@dataclass(frozen=True)
class Recipe:
    """One algorithm and policy, with a budget and hyperparameters that work on a task."""

    algo: str
    policy: str
    steps: int
    n_envs: int
    hyperparameters: Keywords = field(default_factory=dict)
    """JSON values. Beside the algorithm's keywords, `anneal` lowers the learning rate linearly."""
    preset: str = "tuned"
    keywords: Keywords = field(default_factory=dict)
    """Env keywords to train with, unless the user sets them."""
    beside: Mapping[str, str] = field(default_factory=dict)
    """Shipped agents, by the name of their row, that join the final table when they were made for the same setting."""
