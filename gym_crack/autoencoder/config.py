"""Sizes, geometry and networks of a link."""

import math
from dataclasses import dataclass
from itertools import combinations
from typing import Literal

from gym_crack.core.settings import Checked, Point, choice, integer, number, point

PLACES = ("encoder_position", "decoder_position", "ris1_position", "ris2_position", "attacker_position")


@dataclass(frozen=True)
class LinkConfig(Checked):
    """The defaults are those of "Adversarial Attacks Against Double RIS-Assisted MIMO Systems-based
    Autoencoder in Finite-Scattering Environments"."""

    link: Literal["paper", "coherent"] = "paper"
    """`coherent` sets the surfaces from a pilot and decodes by distance, so it has no side channel."""
    num_scatterers: int = 9
    num_tx_antennas: int = 16
    num_rx_antennas: int = 16
    """The attacker has as many antennas as the receiver."""
    surface_rows: int = 4
    surface_columns: int = 8
    num_messages: int = 64
    block_length: int = 20
    """Symbols for which one perturbation is held."""

    rician_factor: float = 0.2
    spacing_wavelengths: float = 0.5
    scatterer_spacing_wavelengths: float = 10.0
    angular_spread_rad: float = 2 * math.pi / 3
    path_loss_exponent: float | None = None
    """None gives the three paths equal mean power; a number applies distance ** -exponent to each link."""
    encoder_position: Point = (0.0, 100.0, 2.0)
    decoder_position: Point = (200.0, 100.0, 0.0)
    ris1_position: Point = (0.0, 0.0, 2.0)
    ris2_position: Point = (200.0, 0.0, 0.0)
    attacker_position: Point = (150.0, 60.0, 0.0)

    encoder_width: int = 128
    surface_width: int = 128
    decoder_width: int = 256

    def __post_init__(self) -> None:
        self._check(choice, "link", ("paper", "coherent"))
        self._check(integer, "num_scatterers num_tx_antennas num_rx_antennas", 1, 256)
        self._check(integer, "surface_rows surface_columns", 1, 32)
        self._check(integer, "num_messages encoder_width surface_width decoder_width", 2, 4096)
        self._check(integer, "block_length", 1, 1024)
        self._check(number, "rician_factor spacing_wavelengths scatterer_spacing_wavelengths", 0, 1e6)
        self._check(number, "angular_spread_rad", 0, 2 * math.pi)
        if self.path_loss_exponent is not None:
            self._check(number, "path_loss_exponent", 0, 6)
        self._check(point, " ".join(PLACES))
        for one, other in combinations(PLACES, 2):
            if math.dist(getattr(self, one), getattr(self, other)) < 1:
                raise ValueError(f"{one}={getattr(self, one)} must be at least 1 m from {other}.")

    @property
    def num_elements(self) -> int:
        return self.surface_rows * self.surface_columns
