"""Sizes, geometry and networks of a link."""

import math
from dataclasses import dataclass
from itertools import combinations
from typing import Annotated, Literal

from annotated_types import Interval

from gym_crack.core.settings import Checked, Point

PLACES = ("encoder_position", "decoder_position", "ris1_position", "ris2_position", "attacker_position")

Decibels = Annotated[float, Interval(ge=-100, le=100)]
Width = Annotated[int, Interval(ge=2, le=4096)]


@dataclass(frozen=True)
class LinkConfig(Checked):
    """The defaults are those of "Adversarial Attacks Against Double RIS-Assisted MIMO Systems-based
    Autoencoder in Finite-Scattering Environments"."""

    link: Literal["paper", "coherent"] = "paper"
    """`coherent` sets the surfaces from a pilot and decodes by distance, so it has no side channel."""
    num_scatterers: Annotated[int, Interval(ge=1, le=256)] = 9
    """The scatterers of each of the five links."""
    num_tx_antennas: Annotated[int, Interval(ge=1, le=256)] = 16
    """The encoder's antennas."""
    num_rx_antennas: Annotated[int, Interval(ge=1, le=256)] = 16
    """The decoder's antennas. The attacker has as many."""
    surface_rows: Annotated[int, Interval(ge=1, le=32)] = 4
    """The rows of elements in each surface."""
    surface_columns: Annotated[int, Interval(ge=1, le=32)] = 8
    """The columns of elements in each surface."""
    num_messages: Width = 64
    """A symbol carries one of this many messages."""
    block_length: Annotated[int, Interval(ge=1, le=1024)] = 20
    """Symbols for which one perturbation is held."""

    rician_factor: Annotated[float, Interval(ge=0, le=1e6)] = 0.2
    """The power of each link's line of sight over that of its scattered part."""
    spacing_wavelengths: Annotated[float, Interval(ge=0, le=1e6)] = 0.5
    """The distance between neighbouring antennas or elements."""
    scatterer_spacing_wavelengths: Annotated[float, Interval(ge=0, le=1e6)] = 0.478
    """The distance between neighbouring scatterers. At most other values, some of them add nothing to the rank."""
    angular_spread_rad: Annotated[float, Interval(ge=0, le=2 * math.pi)] = 2 * math.pi / 3
    """The angle that the scatterers span."""
    path_loss_exponent: Annotated[float, Interval(ge=0, le=6)] | None = None
    """None gives the three paths equal mean power; a number applies distance ** -exponent to each link."""
    encoder_position: Point = (0.0, 100.0, 2.0)
    """In metres, like all positions."""
    decoder_position: Point = (200.0, 100.0, 0.0)
    ris1_position: Point = (0.0, 0.0, 2.0)
    ris2_position: Point = (200.0, 0.0, 0.0)
    attacker_position: Point = (150.0, 60.0, 0.0)

    encoder_width: Width = 128
    """The units in each hidden layer of the encoder."""
    surface_width: Width = 128
    """The units in each hidden layer of a surface's network."""
    decoder_width: Width = 256
    """The units in each hidden layer of the paper's decoder, and of the probe."""

    def __post_init__(self) -> None:
        super().__post_init__()
        for one, other in combinations(PLACES, 2):
            if math.dist(getattr(self, one), getattr(self, other)) < 1:
                raise ValueError(f"{one}={getattr(self, one)} must be at least 1 m from {other}.")

    @property
    def num_elements(self) -> int:
        """N, the elements of each surface."""
        return self.surface_rows * self.surface_columns
