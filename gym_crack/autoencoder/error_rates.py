"""Symbol error rates with exact confidence intervals."""

from typing import NamedTuple

import torch
from numpy.typing import ArrayLike
from scipy import stats
from torch import Tensor

from gym_crack.autoencoder.attacks.jammers import Jammer
from gym_crack.autoencoder.attacks.threat import Threat
from gym_crack.autoencoder.link import Link
from gym_crack.autoencoder.modes import victim_mode
from gym_crack.autoencoder.signals import add_noise, gaussian, length
from gym_crack.autoencoder.target import SYMBOLS_AT_ONCE
from gym_crack.core.settings import integer


class ErrorRate(NamedTuple):
    """A count of wrong symbols."""

    errors: int
    symbols: int

    @property
    def rate(self) -> float:
        """The share of symbols that were wrong."""
        return self.errors / self.symbols

    @property
    def interval(self) -> tuple[float, float]:
        """Clopper-Pearson, at 95%."""
        low, high = stats.binomtest(self.errors, self.symbols).proportion_ci()
        return float(low), float(high)

    def __str__(self) -> str:
        low, high = self.interval
        return f"{self.rate:.3g} [{low:.3g}, {high:.3g}]" if self.errors else f"< {high:.2g}"


def admitted(threat: Threat, perturbation: ArrayLike | Tensor, blocks: int) -> Tensor:
    """The perturbation as `[1, N_r]` or `[blocks, N_r]`. It is an error if it exceeds the threat's budget."""
    target = threat.target
    vectors = torch.atleast_2d(torch.as_tensor(perturbation, dtype=torch.complex64, device=target.device))
    if vectors.shape not in ((1, target.num_rx_antennas), (blocks, target.num_rx_antennas)):
        raise ValueError(
            f"A perturbation is {target.num_rx_antennas} complex numbers, not an array of shape {list(vectors.shape)}."
        )
    longest = length(vectors.resolve_conj()).max().item()
    if not longest <= threat.radius * (1 + 1e-4):
        raise ValueError(
            f"The perturbation has length {longest:.4g}, and the budget at psr_db={threat.psr_db:g} allows "
            f"{threat.radius:.4g}. Scale it to `threat.radius`, or raise the threat's psr_db."
        )
    return vectors


@victim_mode()
def measure(
    threat: Threat,
    perturbation: ArrayLike | Tensor | Jammer | None = None,
    symbols: int = 100_000,
    seed: int = 0,
    erased: bool = False,
) -> ErrorRate:
    """The error rate on at least `symbols` fresh symbols.

    :param perturbation: one complex vector within the threat's budget, or a function `(blocks, generator)` that
        draws one for each block.
    :param erased: replace the received signal by noise of the same power.
    """
    symbols = integer("symbols", symbols, 1)
    target = threat.target
    draws, extra = target.generator(seed), target.generator(seed + 2**31)
    blocks = max(1, SYMBOLS_AT_ONCE // target.block_length)
    errors = sent = 0
    while sent < symbols:
        batch = threat.draw(blocks * target.block_length, draws)
        if erased:
            batch = batch._replace(received=gaussian(batch.received.shape, extra))
        chosen = perturbation(blocks, extra) if callable(perturbation) else perturbation
        logits = target.logits(batch, None if chosen is None else admitted(threat, chosen, blocks))
        errors += int((logits.argmax(1) != batch.messages).sum())
        sent += len(logits)
    return ErrorRate(errors, sent)


@victim_mode()
def measure_swapped(link: Link, snr_db: float = 8.0, symbols: int = 100_000, seed: int = 0) -> ErrorRate:
    """The error rate when the right signal is decoded with the cascaded channel that another message would have
    given on the same fading. It is high if the decoder follows the channel where that and the signal disagree."""
    symbols = integer("symbols", symbols, 1)
    generator, codebook = link.generator(seed), link.encoder()
    errors = sent = 0
    while sent < symbols:
        messages, paths = link.draw_messages(SYMBOLS_AT_ONCE, generator), link.route(SYMBOLS_AT_ONCE, generator)
        shifts = torch.randint(1, link.num_messages, messages.shape, generator=generator, device=link.device)
        signal, _ = link.transmit(codebook[messages], paths)
        _, other = link.transmit(codebook[(messages + shifts) % link.num_messages], paths)
        errors += int((link.decode(add_noise(signal, snr_db, generator), other.cascade).argmax(1) != messages).sum())
        sent += SYMBOLS_AT_ONCE
    return ErrorRate(errors, sent)
