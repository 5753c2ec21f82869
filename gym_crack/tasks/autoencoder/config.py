"""The keywords of the autoencoder task."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from gym_crack.autoencoder.config import Decibels
from gym_crack.autoencoder.interface import Victim, check_interface
from gym_crack.core.settings import Checked, Count


@dataclass(frozen=True)
class AutoencoderAttackConfig(Checked):
    """The keywords of `RisAutoencoderAttack-v0`."""

    snr_db: Decibels = 8.0
    """The mean received signal power over the noise power, per antenna."""
    psr_db: Decibels = -7.0
    """The attacker's budget over the mean received signal power, per antenna."""
    num_scatterers: Count | None = None
    """Picks the shipped victim: 3, 5 or 9. None means 9, or the count of `victim`."""
    victim: str | Victim | None = None
    """`coherent`, `hardened`, a folder made by `gym-crack train-victim`, or in Python an object of your own."""
    attack_channel: Literal["ideal", "double-scattering"] = "ideal"
    """The perturbation arrives unchanged, or through fading channels and both surfaces."""
    estimate_snr_db: Decibels | None = None
    """The decoder estimates the cascaded channel from pilots at this SNR. None gives it the true one."""
    observe: Literal["feedback", "channel"] = "feedback"
    """`channel` adds the attack channel, averaged over the coming block."""
    reward: Literal["ser", "loss"] = "ser"
    """The block's symbol error rate, or the decoder's soft error."""
    bandit: bool = False
    """Every step ends its episode, so that the agent's discount has no effect."""
    device: str = "cpu"
    """Where torch runs the victim."""

    def __post_init__(self) -> None:
        if isinstance(self.victim, os.PathLike):
            # As bare text, a path could be taken for a shipped victim's name.
            object.__setattr__(self, "victim", str(Path(self.victim).absolute()))
        if self.victim_is_object:
            check_interface(self.victim)
            if self.num_scatterers is not None or self.device != "cpu":
                raise ValueError("A victim object has its own scatterers and device. Leave out those two keywords.")
        super().__post_init__()
        if self.observe == "channel" and not self.scattering:
            raise ValueError(
                "observe='channel' needs attack_channel='double-scattering': the ideal channel is constant."
            )

    @property
    def scattering(self) -> bool:
        """Whether the attack passes through the double-scattering channel."""
        return self.attack_channel == "double-scattering"

    @property
    def victim_is_object(self) -> bool:
        """Whether `victim` is an object, not a name or a folder."""
        return not isinstance(self.victim, str | None)
