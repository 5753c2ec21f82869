"""Attacks that know nothing of the victim's weights."""

from collections.abc import Callable

import torch
from torch import Tensor

from gym_crack.autoencoder.attacks.threat import Threat
from gym_crack.autoencoder.modes import victim_mode
from gym_crack.autoencoder.signals import gaussian, unit

Jammer = Callable[[int, torch.Generator], Tensor]
"""Draws one perturbation for each of a number of blocks, `[blocks, N_r]`."""
STATISTICS_SYMBOLS = 4096


def jamming(threat: Threat, blocks: int, generator: torch.Generator) -> Tensor:
    """A Gaussian vector at the full budget for each block, `[blocks, N_r]`."""
    return threat.radius * unit(gaussian((blocks, threat.target.num_rx_antennas), generator))


def strongest_direction(vectors: Tensor) -> Tensor:
    """The leading eigenvector of `sum_s x_s x_s^H`, `[S, n]` to `[n]`."""
    return torch.linalg.eigh(vectors.T @ vectors.conj()).eigenvectors[:, -1]


@victim_mode()
def beamed_jamming(threat: Threat, seed: int = 0) -> Jammer:
    """A jammer that spends the whole budget along one beam, at a new random phase in each block.

    With `u` the leading eigenvector of `E[r r^H]`, the beam is the unit vector `v` that maximises `E |u^H G v|^2`.
    Over the ideal channel that is `u` itself. It takes these statistics from draws, and never runs the decoder.
    """
    symbols = threat.draw(STATISTICS_SYMBOLS, threat.generator(seed))
    beam = strongest_direction(symbols.received)
    if symbols.attack_channel is not None:
        beam = strongest_direction(symbols.attack_channel.mH @ beam)
    return lambda blocks, generator: threat.radius * unit(gaussian((blocks, 1), generator)) * beam
