"""The keywords of the CRACK task."""

from dataclasses import dataclass
from typing import Literal

from gym_crack.core.settings import choice
from gym_crack.miso.scenario import Scenario


@dataclass(frozen=True)
class CrackConfig(Scenario):
    encoding: Literal["polar", "cartesian", "structured"] = "polar"
    reward: Literal["fair", "sum-rate", "secrecy"] = "fair"
    rate_splitting: bool = False
    """Adds a common stream as the precoder's last column."""
    bandit: bool = False
    """Every step ends its episode, so that the agent's discount has no effect."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check(choice, "encoding", ("polar", "cartesian", "structured"))
        self._check(choice, "reward", ("fair", "sum-rate", "secrecy"))
        self._check(choice, "rate_splitting bandit", (False, True))
