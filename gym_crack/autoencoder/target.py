"""What the env and the attacks need of a victim: batches of symbols, and scores for them.

Signals are in units of the victim's mean received power per antenna, P, so the noise power is `1 / SNR` and the
attacker's budget is `N_r * PSR`.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from gym_crack.autoencoder.modes import victim_mode

# Symbols computed at once: small enough to stay in the processor's cache.
SYMBOLS_AT_ONCE = 1024


class Symbols(NamedTuple):
    """`S` transmitted symbols, with all that a perturbation cannot touch already computed."""

    messages: Tensor
    """`[S]`"""
    received: Tensor
    """`[S, N_r]`, with noise."""
    context: Tensor
    """`[S, ...]`, what the decoder knows of the channel."""
    attack_channel: Tensor | None
    """G, `[S, N_r, N_r]`; None for the ideal channel."""

    def select(self, index: Tensor | slice) -> "Symbols":
        """Some of the symbols."""
        channel = None if self.attack_channel is None else self.attack_channel[index]
        return Symbols(self.messages[index], self.received[index], self.context[index], channel)

    def perturbed(self, perturbation: Tensor) -> Tensor:
        """`r + G p` (Eq. 10). Each of the `[blocks, N_r]` perturbations is held for `S / blocks` symbols."""
        size = self.received.shape[-1]
        held = perturbation.reshape(-1, 1, size)
        if self.attack_channel is not None:
            held = (held @ self.attack_channel.reshape(len(held), -1, size).mT).view(len(held), -1, size)
        return (self.received.reshape(len(held), -1, size) + held).flatten(0, 1)


def join(parts: Sequence[Symbols]) -> Symbols:
    """Several batches as one."""
    if len(parts) == 1:
        return parts[0]
    messages, received, context, channels = zip(*parts, strict=True)
    channel = None if channels[0] is None else torch.cat(channels)
    return Symbols(torch.cat(messages), torch.cat(received), torch.cat(context), channel)


class Conditions(NamedTuple):
    """The operating point at which symbols are drawn."""

    snr_db: float
    scattering: bool = False
    """Draw the attacker's channel G too."""
    estimate_snr_db: float | None = None
    """The decoder gets an estimate of the cascaded channel, from pilots at this SNR. None gives it the truth."""


class Target(ABC):
    """A victim as the package runs it: a trained `Link`, or the `Adapter` around a victim of a user's own."""

    num_messages: int
    num_rx_antennas: int
    block_length: int

    @property
    @abstractmethod
    def device(self) -> torch.device:
        """Where its tensors are."""

    @abstractmethod
    def receive(self, messages: Tensor, conditions: Conditions, generator: torch.Generator) -> Symbols:
        """The `[S]` messages after fresh channels and noise."""

    @abstractmethod
    def score(self, received: Tensor, context: Tensor) -> Tensor:
        """Logits `[S, T, messages]` for `T` trial signals per symbol, `[S, T, N_r]`."""

    def check_conditions(self, conditions: Conditions) -> None:  # noqa: B027
        """Raise a ValueError if this victim cannot draw under `conditions`."""

    def has_gradients(self) -> bool:
        """Whether torch can differentiate `score` with respect to the received signal."""
        return True

    def require_gradients(self) -> None:
        """Refuse a white-box attack on a victim without gradients."""
        if not self.has_gradients():
            raise ValueError(
                "This attack needs a victim whose `decode` torch can differentiate. 'jamming', 'beamed-jamming' and "
                "the learned adversary need no gradients."
            )

    def generator(self, seed: int) -> torch.Generator:
        """A seeded generator on the victim's device."""
        return torch.Generator(self.device).manual_seed(seed)

    def budget(self, psr_db: float) -> float:
        """The largest `|p|^2`."""
        return self.num_rx_antennas * 10 ** (psr_db / 10)

    def draw_messages(self, count: int, generator: torch.Generator) -> Tensor:
        """`count` uniform messages."""
        return torch.randint(self.num_messages, (count,), generator=generator, device=generator.device)

    @victim_mode()
    def draw(self, count: int, conditions: Conditions, generator: torch.Generator) -> Symbols:
        """`count` symbols with fresh messages, channels and noise."""
        sizes = (min(SYMBOLS_AT_ONCE, count - start) for start in range(0, count, SYMBOLS_AT_ONCE))
        return join([self.receive(self.draw_messages(size, generator), conditions, generator) for size in sizes])

    def logits(self, symbols: Symbols, perturbation: Tensor | None = None) -> Tensor:
        """The decoder's scores `[S, messages]`, under the perturbation if there is one."""
        received = symbols.received if perturbation is None else symbols.perturbed(perturbation)
        return self.score(received[:, None], symbols.context)[:, 0]
