"""The settings of each command. They load no torch, so that `--help` is quick."""

from dataclasses import dataclass, field
from typing import Any, get_args

from crack_agents.training.recipes import Algo, Preset
from gym_crack.core.settings import Checked, choice, integer

MAX_SEED = 2**31 - 1


@dataclass(frozen=True)
class Training(Checked):
    algo: Algo | None = None
    """None means SecureCoder for CRACK, and the covariance search for the autoencoder task."""
    preset: Preset = "tuned"
    """`paper` is Table I; `stock` is the algorithm's own defaults on one env."""
    steps: int | None = None
    """Env steps to train for. None takes the preset's."""
    n_envs: int | None = None
    """None takes the preset's."""
    cnn: bool = True
    """SecureCoder's convolution layers, where the preset has them."""
    replay: bool = True
    """SecureCoder's prioritized replay, where the preset has it."""
    hyperparameters: dict[str, Any] = field(default_factory=dict)
    """Keywords of the algorithm, such as `learning_rate=3e-4 gamma=0`."""
    episodes: int = 500
    """Unseen episodes in the final evaluation."""
    compare: bool = True
    """Score the baselines too."""

    def __post_init__(self) -> None:
        self._check(choice, "algo", (*get_args(Algo), None))
        self._check(choice, "preset", get_args(Preset))
        self._check(integer, "episodes", 2)
        for name in ("steps", "n_envs"):
            if getattr(self, name) is not None:
                self._check(integer, name, 1)
