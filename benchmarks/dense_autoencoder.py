"""The autoencoder paper's equations as written, with dense matrices, and RMAEP as a plain loop.

The tests hold the package to them, and the benchmark times them. The link is batched and in single precision,
like the package's, and runs the same trained networks.
"""

import math

import numpy as np
import torch

from gym_crack.autoencoder.config import LinkConfig
from gym_crack.autoencoder.link import Link
from gym_crack.autoencoder.target import Symbols


def correlation(size: int, spacing: float, config: LinkConfig) -> np.ndarray:
    """Eqs. 5 to 8."""
    count, lags = config.num_scatterers, np.subtract.outer(np.arange(size), np.arange(size))
    angles = [k * config.angular_spread_rad / (1 - count) for k in np.arange(count) - (count - 1) / 2]
    return sum(np.exp(2j * np.pi * spacing * lags * np.sin(angle)) for angle in angles) / count


def root(matrix: np.ndarray) -> torch.Tensor:
    values, vectors = np.linalg.eigh(matrix)
    return torch.tensor(vectors * np.sqrt(values.clip(0)) @ vectors.conj().T, dtype=torch.complex64)


class DenseChannel:
    """Eqs. 1 to 4 between two of `encoder`, `ris1`, `ris2`, `decoder` and `attacker`."""

    def __init__(self, config: LinkConfig, source: str, target: str, gain: float = 1.0) -> None:
        def array(name: str, toward: str) -> tuple[np.ndarray, np.ndarray]:
            rows, columns = 1, config.num_tx_antennas if name == "encoder" else config.num_rx_antennas
            if name.startswith("ris"):
                rows, columns = config.surface_rows, config.surface_columns
            offset = np.subtract(getattr(config, f"{toward}_position"), getattr(config, f"{name}_position"))
            dx, _, dz = np.pi * offset / np.linalg.norm(offset)
            steering = np.kron(np.exp(1j * dz * np.arange(rows)), np.exp(1j * dx * np.arange(columns)))
            return steering, np.kron(correlation(rows, 0.5, config), correlation(columns, 0.5, config))

        (arrival, self.receive), (departure, self.transmit) = array(target, source), array(source, target)
        self.line_of_sight = torch.tensor(np.outer(arrival, departure), dtype=torch.complex64)
        among = correlation(config.num_scatterers, config.scatterer_spacing_wavelengths, config)
        self.roots, self.gain, self.config = [root(r) for r in (self.receive, among, self.transmit)], gain, config

    def draw(self, count: int) -> torch.Tensor:
        (receive, among, transmit), chi = self.roots, self.config.rician_factor
        q = torch.randn(count, len(receive), len(among), dtype=torch.complex64)
        p = torch.randn(count, len(among), len(transmit), dtype=torch.complex64)
        scattered = len(among) ** -0.5 * receive @ q @ among @ p @ transmit
        return self.gain**0.5 * (math.sqrt(chi / (chi + 1)) * self.line_of_sight + math.sqrt(1 / (chi + 1)) * scattered)


class DenseLink:
    def __init__(self, victim: Link) -> None:
        self.victim, config = victim, victim.config
        ends = [("encoder", "ris1"), ("encoder", "ris2"), ("ris1", "decoder"), ("ris2", "decoder")]
        self.channels = [DenseChannel(config, *pair) for pair in ends]
        self.channels.append(DenseChannel(config, "ris1", "ris2", 1 / config.num_elements))

    def cascade(self, codewords: torch.Tensor, *matrices: torch.Tensor) -> torch.Tensor:
        """Eq. 9."""
        (u1, u2, y1, y2, e), sent = matrices, codewords[..., None]
        psi1 = torch.diag_embed(self.victim.first((u1 @ sent)[..., 0]))
        psi2 = torch.diag_embed(self.victim.second(((u2 + e @ psi1 @ u1) @ sent)[..., 0]))
        return (y2 @ psi2 @ e @ psi1 @ u1 + y1 @ psi1 @ u1 + y2 @ psi2 @ u2) / self.victim.signal_power.sqrt()

    def errors(self, perturbations: torch.Tensor, snr_db: float) -> torch.Tensor:
        """One block for each perturbation `[blocks, N_r]`, over the ideal attack channel."""
        victim, block = self.victim, self.victim.config.block_length
        messages = torch.randint(victim.config.num_messages, (len(perturbations) * block,))
        codebook = victim.encoder()
        cascade = self.cascade(codebook[messages], *(channel.draw(len(messages)) for channel in self.channels))
        received = (cascade @ codebook[messages][..., None])[..., 0] + perturbations.repeat_interleave(block, 0)
        received += 10 ** (-snr_db / 20) * torch.randn_like(received)
        decided = victim.decode(received, cascade).argmax(1)
        return (decided != messages).view(-1, block).sum(1)


def looped_search(victim: Link, symbols: Symbols, max_radius: float, inner_steps: int, bisections: int) -> tuple | None:
    """Lines 18 to 39 for one symbol and one class at a time: the best symbol and its displacement."""

    def gradient(signal: torch.Tensor, context: torch.Tensor, target: int) -> torch.Tensor:
        signal = signal.clone().requires_grad_()
        (-victim.score(signal[None, None], context[None])[0, 0].log_softmax(0)[target]).backward()
        return signal.grad / signal.grad.norm()

    found = []
    for index, (message, w, context) in enumerate(zip(*symbols[:3], strict=True)):
        for target in set(range(victim.num_messages)) - {int(message)}:
            low, high, p_norm = 0.0, max_radius, gradient(w, context, target)
            for _ in range(bisections):
                radius, p_temp, w_adv = (low + high) / 2, p_norm, w
                for _ in range(inner_steps):
                    w_adv = w_adv - radius / inner_steps * p_temp
                    p_temp = gradient(w_adv, context, target)
                p_norm, logits = p_temp, victim.score(w_adv[None, None], context[None])[0, 0]
                if logits.argmax() != message:
                    high = radius
                    found.append((radius, (logits[message] - logits.max()).item(), index, w_adv - w))
                else:
                    low = radius
    return min(found, key=lambda entry: entry[:2])[2:] if found else None
