"""Encoder, two surfaces and decoder, joined by their channels (Eqs. 9 and 10).

Signals are in units of the link's mean received power per antenna, P, so the noise power is `1 / SNR` and
the attacker's budget is `N_r * PSR`.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn

from gym_crack.autoencoder.channels import Factors, Paths, Route
from gym_crack.autoencoder.config import LinkConfig
from gym_crack.autoencoder.networks import CoherentDecoder, Encoder, Network, NetworkDecoder, Surface

# Symbols computed at once: small enough to stay in the processor's cache.
SYMBOLS_AT_ONCE = 1024


class Symbols(NamedTuple):
    """`S` transmitted symbols, with all that a perturbation cannot touch already computed."""

    messages: Tensor
    """`[S]`"""
    received: Tensor
    """`[S, N_r]`, with noise."""
    context: Tensor
    """`[S, ...]`, the decoder's share of the cascaded channel."""
    attack_channel: Tensor | None
    """G, `[S, N_r, N_r]`; None for the ideal channel."""

    def select(self, index: Tensor | slice) -> "Symbols":
        channel = None if self.attack_channel is None else self.attack_channel[index]
        return Symbols(self.messages[index], self.received[index], self.context[index], channel)

    def perturbed(self, perturbation: Tensor) -> Tensor:
        """`r + G p` (Eq. 10). Each of the `[blocks, N_r]` perturbations is held for `S / blocks` symbols."""
        size = self.received.shape[-1]
        held = perturbation.reshape(-1, 1, size)
        if self.attack_channel is not None:
            held = (held @ self.attack_channel.view(len(held), -1, size).mT).view(len(held), -1, size)
        return (self.received.view(len(held), -1, size) + held).flatten(0, 1)


def join(parts: Sequence[Symbols]) -> Symbols:
    messages, received, context, channels = zip(*parts, strict=True)
    channel = None if channels[0] is None else torch.cat(channels)
    return Symbols(torch.cat(messages), torch.cat(received), torch.cat(context), channel)


class Propagation(NamedTuple):
    cascade: Tensor
    """K, `[S, N_r, N_t]`."""
    first_phases: Tensor
    second_phases: Tensor


def propagate(paths: Paths, set_first: Callable[..., Tensor], set_second: Callable[..., Tensor]) -> Propagation:
    """`K = Y2 psi2 (U2 + E psi1 U1) + Y1 psi1 U1`. Each `set_*` maps the channels from the sender to that
    surface to the surface's reflection coefficients."""
    first_phases = set_first(paths.to_first)
    reflected = Factors(paths.to_first.left * first_phases[..., None], paths.to_first.right)
    relayed = Factors(paths.between.left, reflected.seen_by(paths.between.right))
    second_phases = set_second(paths.to_second, relayed)
    leaving = paths.from_second.right * second_phases[:, None]
    single = paths.from_first.left @ reflected.seen_by(paths.from_first.right)
    scattered = paths.to_second.seen_by(leaving) + relayed.seen_by(leaving)
    return Propagation(torch.baddbmm(single, paths.from_second.left, scattered), first_phases, second_phases)


def mean_power(signal: Tensor) -> Tensor:
    return 2 * torch.view_as_real(signal).square().mean()


def gaussian(shape: tuple[int, ...], generator: torch.Generator) -> Tensor:
    return torch.randn(shape, dtype=torch.complex64, generator=generator, device=generator.device)


class Link(nn.Module):
    signal_power: Tensor
    attack_gain: Tensor

    def __init__(self, config: LinkConfig) -> None:
        super().__init__()
        self.config = config
        self.route, self.attack_route = Route(config), Route(config, attacker=True)
        self.encoder, self.first, self.second = Encoder(config), Surface(config), Surface(config)
        self.decoder = CoherentDecoder(config) if config.link == "coherent" else NetworkDecoder(config)
        self.register_buffer("signal_power", torch.ones(()))
        self.register_buffer("attack_gain", torch.ones(()))

    def generator(self, seed: int) -> torch.Generator:
        return torch.Generator(self.signal_power.device).manual_seed(seed)

    def budget(self, psr_db: float) -> float:
        """The largest `|p|^2`."""
        return self.config.num_rx_antennas * 10 ** (psr_db / 10)

    def draw_messages(self, count: int, generator: torch.Generator) -> Tensor:
        return torch.randint(self.config.num_messages, (count,), generator=generator, device=generator.device)

    def transmit(self, codewords: Tensor, paths: Paths) -> tuple[Tensor, Propagation]:
        """The noiseless received signal `K o`, and its channel. Training normalises by the batch's power,
        so that the surfaces learn to separate messages and not to gain power."""
        sent = codewords
        if self.config.link == "coherent":
            # Its pilot leaves from the first antenna.
            sent = torch.eye(1, codewords.shape[1], dtype=codewords.dtype, device=codewords.device).expand_as(codewords)

        def set_phases(surface: Surface, *channels: Factors) -> Tensor:
            return surface(sum(channel.carry(sent) for channel in channels))

        raw = propagate(paths, partial(set_phases, self.first), partial(set_phases, self.second))
        signal = (raw.cascade @ codewords[..., None])[..., 0]
        scale = (mean_power(signal) if self.training else self.signal_power).rsqrt()
        return signal * scale, raw._replace(cascade=raw.cascade * scale)

    def attack_channel(self, legitimate: Propagation, generator: torch.Generator) -> Tensor:
        """G, through the surfaces as the legitimate signal has set them, with `E |G|_F^2 = N_r`."""
        paths = self.attack_route(len(legitimate.cascade), generator)
        raw = propagate(paths, lambda *_: legitimate.second_phases, lambda *_: legitimate.first_phases)
        return raw.cascade * self.attack_gain.rsqrt()

    @torch.no_grad()
    def draw(self, count: int, snr_db: float, generator: torch.Generator, scattering: bool = False) -> Symbols:
        """Fresh messages, channels and noise; with `scattering`, the attacker's channels too."""
        codebook, parts = self.encoder(), []
        for start in range(0, count, SYMBOLS_AT_ONCE):
            size = min(SYMBOLS_AT_ONCE, count - start)
            messages = self.draw_messages(size, generator)
            signal, channel = self.transmit(codebook[messages], self.route(size, generator))
            received = signal + 10 ** (-snr_db / 20) * gaussian(signal.shape, generator)
            attack = self.attack_channel(channel, generator) if scattering else None
            parts.append(Symbols(messages, received, self.decoder.prepare(channel.cascade, codebook), attack))
        return join(parts)

    def decode(self, received: Tensor, context: Tensor) -> Tensor:
        """Logits `[S, messages]`."""
        return self.decoder(received[:, None], context)[:, 0]

    def logits(self, symbols: Symbols, perturbation: Tensor | None = None) -> Tensor:
        received = symbols.received if perturbation is None else symbols.perturbed(perturbation)
        return self.decode(received, symbols.context)

    @torch.no_grad()
    def calibrate(self, generator: torch.Generator, batches: int) -> None:
        """Measure and store P and the attack channel's gain, as they are in evaluation mode."""
        self.eval()
        codebook, signal_power, attack_power = self.encoder(), 0.0, 0.0
        for _ in range(batches):
            codewords = codebook[self.draw_messages(SYMBOLS_AT_ONCE, generator)]
            signal, channel = self.transmit(codewords, self.route(SYMBOLS_AT_ONCE, generator))
            signal_power += mean_power(signal).item() / batches
            attack_power += mean_power(self.attack_channel(channel, generator)).item() / batches
        self.signal_power *= signal_power
        self.attack_gain *= attack_power * self.config.num_rx_antennas

    def freeze(self) -> Self:
        """Fix the weights and statistics for good, so that symbols no longer affect each other."""
        self.eval().requires_grad_(False)
        for module in list(self.modules()):
            if isinstance(module, Network):
                module.fold_norms()
        return self.requires_grad_(False)
