"""Encoder, two surfaces and decoder, joined by their channels (Eqs. 9 and 10)."""

from functools import partial
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from gym_crack.autoencoder.cascade import Propagation, propagate
from gym_crack.autoencoder.channels import Factors, Paths, Route
from gym_crack.autoencoder.config import LinkConfig
from gym_crack.autoencoder.networks import CoherentDecoder, Encoder, Network, NetworkDecoder, Surface
from gym_crack.autoencoder.signals import add_noise, mean_power
from gym_crack.autoencoder.target import SYMBOLS_AT_ONCE, Conditions, Symbols, Target


class Link(nn.Module, Target):
    """The double-RIS autoencoder. Its `send` and `decode` are those of `Victim`, so that a victim of your own can
    be built from its parts."""

    signal_power: Tensor
    """P, the mean received power per antenna before it is scaled to 1."""
    attack_gain: Tensor
    """The mean `|G|_F^2 / N_r` before it is scaled to 1."""

    def __init__(self, config: LinkConfig) -> None:
        super().__init__()
        self.config = config
        self.num_messages, self.block_length = config.num_messages, config.block_length
        self.num_rx_antennas = config.num_rx_antennas
        self.route, self.attack_route = Route(config), Route(config, attacker=True)
        self.encoder, self.first, self.second = Encoder(config), Surface(config), Surface(config)
        self.decoder = CoherentDecoder(config) if config.link == "coherent" else NetworkDecoder(config)
        self.register_buffer("signal_power", torch.ones((), dtype=torch.float32))
        self.register_buffer("attack_gain", torch.ones((), dtype=torch.float32))

    @property
    def device(self) -> torch.device:
        """Where its tensors are."""
        return self.signal_power.device

    def transmit(self, codewords: Tensor, paths: Paths) -> tuple[Tensor, Propagation]:
        """The noiseless received signal `K o`, `[S, N_r]`, and its channel. Training normalises by the batch's
        power, so that the surfaces learn to separate messages and not to gain power."""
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

    def attack_channel(self, legitimate: Propagation, paths: Paths) -> Tensor:
        """G, `[S, N_r, N_r]`: the attacker's `paths` through the surfaces as the legitimate signal has set them,
        with `E |G|_F^2 = N_r`."""
        raw = propagate(paths, lambda *_: legitimate.second_phases, lambda *_: legitimate.first_phases).cascade
        return raw * (mean_power(raw) * self.num_rx_antennas if self.training else self.attack_gain).rsqrt()

    def receive(self, messages: Tensor, conditions: Conditions, generator: torch.Generator) -> Symbols:
        """The `[S]` messages after fresh channels and noise."""
        codebook, attack_channel = self.encoder(), None
        signal, channel = self.transmit(codebook[messages], self.route(len(messages), generator))
        received = add_noise(signal, conditions.snr_db, generator)
        if conditions.scattering:
            attack_channel = self.attack_channel(channel, self.attack_route(len(messages), generator))
        known = channel.cascade
        if conditions.estimate_snr_db is not None:
            # Least squares on N_t orthogonal pilots, each at a codeword's power, leaves their noise on every entry.
            known = add_noise(known, conditions.estimate_snr_db, generator)
        return Symbols(messages, received, self.decoder.prepare(known, codebook), attack_channel)

    def score(self, received: Tensor, context: Tensor) -> Tensor:
        """Logits `[S, T, messages]` for `T` trial signals per symbol, `[S, T, N_r]`."""
        return self.decoder(received, context)

    def send(self, messages: NDArray[np.int64] | Tensor, seed: int, scattering: bool = False) -> tuple[Tensor, ...]:
        """The noiseless signal `[S, N_r]` and the cascaded channel `[S, N_r, N_t]`; with `scattering`, G too."""
        generator, count = self.generator(seed), len(messages)
        signal, channel = self.transmit(self.encoder()[messages], self.route(count, generator))
        if scattering:
            return signal, channel.cascade, self.attack_channel(channel, self.attack_route(count, generator))
        return signal, channel.cascade

    def decode(self, received: Tensor, channel: Tensor) -> Tensor:
        """Logits `[S, messages]` from the received signal and the cascaded channel."""
        return self.score(received[:, None], self.decoder.prepare(channel, self.encoder()))[:, 0]

    @torch.no_grad()
    def calibrate(self, generator: torch.Generator, batches: int) -> None:
        """Measure and store P and the attack channel's gain, as they are in evaluation mode."""
        self.eval()
        codebook, signal_power, attack_power = self.encoder(), 0.0, 0.0
        for _ in range(batches):
            codewords = codebook[self.draw_messages(SYMBOLS_AT_ONCE, generator)]
            signal, channel = self.transmit(codewords, self.route(SYMBOLS_AT_ONCE, generator))
            attack_channel = self.attack_channel(channel, self.attack_route(SYMBOLS_AT_ONCE, generator))
            signal_power += mean_power(signal).item() / batches
            attack_power += mean_power(attack_channel).item() / batches
        self.signal_power *= signal_power
        self.attack_gain *= attack_power * self.num_rx_antennas

    def freeze(self) -> Self:
        """Fix the weights and statistics for good, so that symbols no longer affect each other."""
        self.eval().requires_grad_(False)
        for module in list(self.modules()):
            if isinstance(module, Network):
                module.fold_norms()
        return self.requires_grad_(False)
