"""What a user may choose about a training run. This loads no torch, so that `--help` is quick."""

import os
from dataclasses import dataclass, field
from typing import Annotated, Literal

from annotated_types import Interval

from gym_crack.core.settings import Checked, Count

MAX_SEED = 2**31 - 1


@dataclass(frozen=True)
class Training(Checked):
    """How to train."""

    algo: Literal["securecoder", "gradient", "covariance", "ppo", "sac"] | type | None = None
    """None takes the task's first recipe: SecureCoder for a base station, and the covariance search for the
    autoencoder's adversary. `gradient` is white-box. In Python, this may be your own Stable-Baselines3 class."""
    policy: str | type | None = None
    """`beamformer`, `cnn` (the paper's network) or `mlp`. None takes the algorithm's first. In Python, this may be
    your own policy class, or an alias that your algorithm knows."""
    preset: Literal["tuned", "paper", "stock"] = "tuned"
    """`paper` is Table I of the CRACK paper. `stock` is the algorithm's own defaults, on one env."""
    steps: Count | None = None
    """Env steps to train for. None takes the preset's."""
    n_envs: Count | None = None
    """Envs that step side by side. None takes the preset's."""
    cnn: bool = True
    """Keep SecureCoder's convolution layers, where the preset has them."""
    replay: bool = True
    """Keep SecureCoder's prioritized replay, where the preset has it."""
    hyperparameters: dict[str, object] = field(default_factory=dict)
    """Keywords of the algorithm, such as `learning_rate=3e-4 gamma=0`. `anneal=True` lowers the learning rate
    linearly. They are merged into the preset's, and so are `policy_kwargs`."""
    init_from: str | os.PathLike | None = None
    """A run or a shipped agent to go on from. Its settings hold, unless you give others."""
    episodes: Annotated[int, Interval(ge=2)] = 500
    """Unseen episodes in the final evaluation."""
    compare: bool = True
    """Score the baselines too."""
