"""Symbol error rates with exact confidence intervals."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from scipy import stats
from torch import Tensor

from gym_crack.autoencoder.attacks import Threat
from gym_crack.autoencoder.link import SYMBOLS_AT_ONCE, gaussian


class ErrorRate(NamedTuple):
    errors: int
    symbols: int

    @property
    def rate(self) -> float:
        return self.errors / self.symbols

    @property
    def interval(self) -> tuple[float, float]:
        """Clopper-Pearson, at 95%."""
        low, high = stats.binomtest(self.errors, self.symbols).proportion_ci()
        return float(low), float(high)

    def __str__(self) -> str:
        low, high = self.interval
        return f"{self.rate:.3g} [{low:.3g}, {high:.3g}]" if self.errors else f"< {high:.2g}"


@torch.no_grad()
def measure(
    threat: Threat,
    perturbation: Tensor | Callable[[int, torch.Generator], Tensor] | None = None,
    symbols: int = 100_000,
    seed: int = 0,
    erased: bool = False,
) -> ErrorRate:
    """The error rate on at least `symbols` fresh symbols, under one perturbation, or under a function that draws
    one for each of a number of blocks. `erased` replaces the received signal by noise of the same power."""
    victim = threat.victim
    draws, extra = victim.generator(seed), victim.generator(seed + 2**31)
    blocks = max(1, SYMBOLS_AT_ONCE // victim.config.block_length)
    errors = sent = 0
    while sent < symbols:
        batch = threat.draw(blocks * victim.config.block_length, draws)
        if erased:
            batch = batch._replace(received=gaussian(batch.received.shape, extra))
        logits = victim.logits(batch, perturbation(blocks, extra) if callable(perturbation) else perturbation)
        errors += int((logits.argmax(1) != batch.messages).sum())
        sent += len(logits)
    return ErrorRate(errors, sent)
