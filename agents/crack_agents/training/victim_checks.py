"""How good a victim is, and how much of that comes through its side channel."""

from collections.abc import Mapping
from pathlib import Path

import torch
from torch import Tensor

from gym_crack.autoencoder.attacks import Threat
from gym_crack.autoencoder.channels import effective_rank
from gym_crack.autoencoder.config import LinkConfig
from gym_crack.autoencoder.error_rates import ErrorRate, measure, measure_swapped
from gym_crack.autoencoder.link import Link
from gym_crack.autoencoder.networks import Network
from gym_crack.autoencoder.signals import as_real
from gym_crack.core import storage
from gym_crack.core.torch_state import plain_torch

PROBE_BATCH = 512
MEANINGS = {
    "clean": "at 8 dB, with no attack",
    "estimated": "the same, with the cascaded channel estimated from pilots at 8 dB",
    "erased": "with noise in place of the received signal: high if the decoder listens",
    "swapped": "with another message's cascaded channel: low if the decoder trusts the signal",
    "probe": "of a fresh decoder on the cascaded channel alone: low if the message leaks",
}


@plain_torch()
def probe(victim: Link, symbols: int, seed: int) -> ErrorRate:
    """Train a fresh network on `symbols` cascaded channels, and count its errors on a tenth as many new ones."""
    config, generator, codebook = victim.config, victim.generator(seed), victim.encoder()

    def draw() -> tuple[Tensor, Tensor]:
        messages = victim.draw_messages(PROBE_BATCH, generator)
        _, channel = victim.transmit(codebook[messages], victim.route(PROBE_BATCH, generator))
        return as_real(channel.cascade.flatten(1)), messages

    inputs, steps = 2 * config.num_rx_antennas * config.num_tx_antennas, 1 + symbols // PROBE_BATCH
    torch.default_generator.manual_seed(seed)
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


def check_victim(victim: Link, symbols: int, seed: int) -> dict[str, ErrorRate]:
    """The error rates of `MEANINGS`. The clean one takes `symbols` symbols, and the others fewer."""
    return {
        "clean": measure(Threat(victim), symbols=symbols, seed=seed),
        "estimated": measure(Threat(victim, estimate_snr_db=8), symbols=1 + symbols // 20, seed=seed),
        "erased": measure(Threat(victim), symbols=1 + symbols // 40, seed=seed, erased=True),
        "swapped": measure_swapped(victim, symbols=1 + symbols // 40, seed=seed),
        "probe": probe(victim, symbols // 8, seed),
    }


def write_rates(path: Path, rates: Mapping[str, ErrorRate]) -> None:
    """Save the rates, each with its interval and its counts."""
    storage.write_json(
        path, {name: {"rate": r.rate, "interval": r.interval, **r._asdict()} for name, r in rates.items()}
    )


def read_rates(path: Path) -> dict[str, ErrorRate]:
    """The rates that `write_rates` saved."""
    return {name: ErrorRate(entry["errors"], entry["symbols"]) for name, entry in storage.read_json(path).items()}


def describe(config: LinkConfig, rates: Mapping[str, ErrorRate]) -> str:
    """What `train-victim` prints of a finished victim."""
    return "\n".join(
        [
            f"The scatterers' correlation has an effective rank of {effective_rank(config)}, "
            f"of at most {config.num_scatterers}.",
            "Symbol error rates with 95% intervals",
            *(f"{name:11}{rate!s:33}{MEANINGS[name]}" for name, rate in rates.items()),
        ]
    )
