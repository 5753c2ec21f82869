"""What every attack is given."""

from dataclasses import dataclass
from functools import cached_property

import torch

from gym_crack.autoencoder import victims
from gym_crack.autoencoder.config import Decibels
from gym_crack.autoencoder.target import Conditions, Symbols, Target
from gym_crack.core.settings import Checked


@dataclass(frozen=True)
class Threat(Checked):
    """The frozen victim, the operating point and the budget."""

    victim: object
    """What `victims.load` returns, or anything that the env takes as `victim=`."""
    snr_db: Decibels = 8.0
    """The mean received signal power over the noise power, per antenna."""
    psr_db: Decibels = -7.0
    """The budget over the mean received signal power, per antenna."""
    scattering: bool = False
    """Attack through the double-scattering channel G, not the ideal one."""
    estimate_snr_db: Decibels | None = None
    """The decoder estimates the cascaded channel from pilots at this SNR. None gives it the true one."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.target.check_conditions(self.conditions)

    @cached_property
    def target(self) -> Target:
        """The victim, ready to run."""
        return victims.as_target(self.victim)

    @property
    def conditions(self) -> Conditions:
        """The operating point."""
        return Conditions(self.snr_db, self.scattering, self.estimate_snr_db)

    @property
    def radius(self) -> float:
        """The greatest length of a perturbation, `sqrt(N_r PSR)`."""
        return self.target.budget(self.psr_db) ** 0.5

    def draw(self, count: int, generator: torch.Generator) -> Symbols:
        """`count` fresh symbols at the operating point."""
        return self.target.draw(count, self.conditions, generator)

    def generator(self, seed: int) -> torch.Generator:
        """The attacker's own draws, apart from those that score it with the same seed."""
        return self.target.generator(seed ^ 0x5EED_A77A)
