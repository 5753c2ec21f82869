"""How good a victim is, and how much of that comes through its side channel."""

from typing import Any

import torch
from torch import Tensor

from gym_crack.autoencoder.attacks import Threat
from gym_crack.autoencoder.error_rates import ErrorRate, measure
from gym_crack.autoencoder.link import Link
from gym_crack.autoencoder.networks import Network, as_real

PROBE_BATCH = 512
MEANINGS = {
    "clean": "at 8 dB, with no attack",
    "erased": "with noise in place of the received signal: high if the decoder listens",
    "probe": "of a fresh decoder on the cascaded channel alone: low if the message leaks",
}


def probe(victim: Link, symbols: int, seed: int) -> ErrorRate:
    """Train a fresh network on `symbols` cascaded channels, and count its errors on a tenth as many new ones."""
    config, generator, codebook = victim.config, victim.generator(seed), victim.encoder()

    def draw() -> tuple[Tensor, Tensor]:
        messages = victim.draw_messages(PROBE_BATCH, generator)
        _, channel = victim.transmit(codebook[messages], victim.route(PROBE_BATCH, generator))
        return as_real(channel.cascade.flatten(1)), messages

    inputs, steps = 2 * config.num_rx_antennas * config.num_tx_antennas, 1 + symbols // PROBE_BATCH
    network = Network(inputs, config.decoder_width, config.num_messages).to(generator.device)
    optimizer = torch.optim.Adam(network.parameters())
    for step in range(steps):
        optimizer.param_groups[0]["lr"] = 3e-3 * (1 - step / steps)
        channels, messages = draw()
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(network(channels), messages).backward()
        optimizer.step()
    network.eval().requires_grad_(False)
    tests = range(1 + steps // 10)
    errors = sum(int((network(channels).argmax(1) != messages).sum()) for channels, messages in (draw() for _ in tests))
    return ErrorRate(errors, len(tests) * PROBE_BATCH)


def check_victim(victim: Link, symbols: int, seed: int) -> dict[str, Any]:
    rates = {
        "clean": measure(Threat(victim), symbols=symbols, seed=seed),
        "erased": measure(Threat(victim), symbols=1 + symbols // 40, seed=seed, erased=True),
        "probe": probe(victim, symbols // 8, seed),
    }
    return {name: {"rate": r.rate, "interval": r.interval, **r._asdict()} for name, r in rates.items()}


def describe(results: dict[str, Any]) -> str:
    lines = (
        f"{name:7}{ErrorRate(results[name]['errors'], results[name]['symbols'])!s:33}{meaning}"
        for name, meaning in MEANINGS.items()
    )
    return "\n".join(["Symbol error rates with 95% intervals", *lines])
