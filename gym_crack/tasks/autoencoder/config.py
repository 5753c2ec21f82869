"""The keywords of the autoencoder task."""

import os
from dataclasses import dataclass
from typing import Literal

from gym_crack.core.settings import Checked, choice, integer, number


@dataclass(frozen=True)
class AutoencoderAttackConfig(Checked):
    snr_db: float = 8.0
    """The mean received signal power over the noise power, per antenna."""
    psr_db: float = -7.0
    """The attacker's budget over the mean received signal power, per antenna."""
    num_scatterers: int | None = None
    """Picks the shipped victim: 3, 5 or 9. None means 9, or the count of `victim`."""
    victim: str | None = None
    """A shipped name, such as `hardened`, or a folder made by `gym-crack train-victim`."""
    attack_channel: Literal["ideal", "double-scattering"] = "ideal"
    observe: Literal["feedback", "channel"] = "feedback"
    """`channel` adds the attack channel, averaged over the coming block."""
    reward: Literal["ser", "loss"] = "ser"
    """The block's symbol error rate, or the decoder's soft error."""
    bandit: bool = False
    """Every step ends its episode, so that the agent's discount has no effect."""
    device: str = "cpu"
    """Where torch runs the victim."""

    def __post_init__(self) -> None:
        self._check(number, "snr_db psr_db", -100, 100)
        if self.num_scatterers is not None:
            self._check(integer, "num_scatterers", 1)
        if isinstance(self.victim, os.PathLike):
            object.__setattr__(self, "victim", os.fspath(self.victim))
        if not isinstance(self.victim, str | None):
            raise ValueError(f"victim={self.victim!r} must be a shipped victim's name or a folder.")
        self._check(choice, "attack_channel", ("ideal", "double-scattering"))
        self._check(choice, "observe", ("feedback", "channel"))
        self._check(choice, "reward", ("ser", "loss"))
        self._check(choice, "bandit", (False, True))
        if self.observe == "channel" and not self.scattering:
            raise ValueError(
                "observe='channel' needs attack_channel='double-scattering': the ideal channel is constant."
            )

    @property
    def scattering(self) -> bool:
        return self.attack_channel == "double-scattering"
