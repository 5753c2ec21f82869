"""The batched simulation behind `RisAutoencoderAttack-v0`."""

import multiprocessing
import os
from collections import deque

import numpy as np
import torch
from numpy.typing import NDArray

from gym_crack.autoencoder import victims
from gym_crack.autoencoder.link import SYMBOLS_AT_ONCE, Symbols
from gym_crack.core.simulation import Info, Simulation
from gym_crack.core.spaces import squash, unit_box
from gym_crack.tasks.autoencoder.config import AutoencoderAttackConfig

DECIBEL_SCALE = 10
EPISODE_STEPS = 20

if hasattr(os, "register_at_fork"):
    # The parent's thread pool does not survive a fork, and a child that waits for it hangs.
    os.register_at_fork(after_in_child=lambda: torch.set_num_threads(1))


class AttackSimulation(Simulation):
    config: AutoencoderAttackConfig
    picture = "gym_crack.tasks.autoencoder.picture:AttackPicture"
    exposed = ("victim",)

    def __init__(self, config: AutoencoderAttackConfig, batch: int) -> None:
        if multiprocessing.current_process().daemon:
            torch.set_num_threads(1)  # A vector env's workers would fight over the cores.
        self.victim = victims.load(config.victim, config.num_scatterers, config.device)
        link = self.victim.config
        self.block, self.antennas = link.block_length, link.num_rx_antennas
        floats = link.decoder_width + 2 * self.antennas * (self.antennas + link.num_messages)
        super().__init__(config, batch, 4 * floats * self.block)
        self.radius = self.victim.budget(config.psr_db) ** 0.5
        self.action_space = unit_box(2 * self.antennas)
        channel_size = 2 * self.antennas**2 if config.observe == "channel" else 0
        self.observation_space = unit_box(3 + 2 * self.antennas + channel_size)
        self.terminated = config.bandit
        self.last_step: tuple[Symbols, torch.Tensor, NDArray] | None = None

    def seed(self, rng: np.random.Generator) -> None:
        self.generator = self.victim.generator(int(rng.integers(2**63)))
        self.steps_ahead = self.position = 0

    def _coming_block(self) -> Symbols:
        size = self.batch * self.block
        if self.position == self.steps_ahead:
            self.steps_ahead, self.position = max(1, min(2 * self.steps_ahead, SYMBOLS_AT_ONCE // size)), 0
            count = self.steps_ahead * size
            self.ahead = self.victim.draw(count, self.config.snr_db, self.generator, self.config.scattering)
        return self.ahead.select(slice(self.position * size, (self.position + 1) * size))

    def _observe(self, last_action: NDArray, last_error_rate: NDArray) -> NDArray:
        levels = squash(np.array([self.config.snr_db, self.config.psr_db]) / DECIBEL_SCALE)
        parts = [np.broadcast_to(levels, (self.batch, 2)), last_action, last_error_rate[:, None]]
        if self.config.observe == "channel" and (channel := self._coming_block().attack_channel) is not None:
            mean = channel.view(self.batch, self.block, -1).mean(1).numpy(force=True)
            mean = mean * (self.antennas * self.block) ** 0.5
            parts += [squash(mean.real), squash(mean.imag)]
        return np.concatenate(parts, 1, dtype=np.float32)

    def begin(self) -> NDArray:
        self.last_step = None
        self.recent_error_rates: deque[NDArray] = deque(maxlen=EPISODE_STEPS)
        return self._observe(np.zeros((self.batch, 2 * self.antennas)), np.zeros(self.batch))

    def confine(self, actions: NDArray) -> NDArray:
        # Shrinking keeps the direction, which is all that counts once the budget binds.
        return actions / np.maximum(1, np.abs(actions).max(-1, keepdims=True))

    def apply(self, actions: NDArray) -> tuple[NDArray, NDArray, Info]:
        length = np.linalg.norm(actions.astype(np.float64), axis=1)
        scaled = actions * (self.radius / np.maximum(1, length))[:, None]
        perturbation = (scaled[:, : self.antennas] + 1j * scaled[:, self.antennas :]).astype(np.complex64)
        symbols = self._coming_block()
        self.position += 1
        received = symbols.perturbed(torch.from_numpy(perturbation).to(symbols.received.device))
        logits = self.victim.decode(received, symbols.context)
        wrong = (logits.argmax(1) != symbols.messages).numpy(force=True).reshape(self.batch, -1)
        self.last_step = symbols, received, wrong
        errors = wrong.sum(1)
        self.recent_error_rates.append(errors / self.block)
        reward = errors / self.block
        if self.config.reward == "loss":
            right = logits.softmax(1).gather(1, symbols.messages[:, None])
            reward = 1 - right.view(self.batch, -1).mean(1).numpy(force=True)
        info = {
            "ser": errors / self.block,
            "symbol_errors": errors,
            "perturbation_power": np.minimum(1, length) ** 2 * 10 ** (self.config.psr_db / 10),
        }
        return self._observe(actions, info["ser"]), reward, info
