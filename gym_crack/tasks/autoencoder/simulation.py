"""The batched simulation behind `RisAutoencoderAttack-v0`."""

from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from gym_crack.autoencoder import victims
from gym_crack.autoencoder.attacks import Threat
from gym_crack.autoencoder.modes import victim_mode
from gym_crack.autoencoder.target import SYMBOLS_AT_ONCE, Symbols
from gym_crack.core.simulation import Info, Simulation
from gym_crack.core.spaces import squash, unit_box
from gym_crack.tasks.autoencoder.config import AutoencoderAttackConfig

DECIBEL_SCALE = 10
BLOCKS_REMEMBERED = 20


@dataclass
class Supply:
    """The symbols of each step. Small batches are drawn several steps at once, which is much cheaper."""

    threat: Threat
    symbols_per_step: int
    generator: torch.Generator
    drawn: dict[int, Symbols] = field(default_factory=dict)
    steps_at_once: int = 0

    def at(self, step: int) -> Symbols:
        """A step's symbols. Steps are asked for in order, though a simulation that follows may be one behind."""
        if step not in self.drawn:
            size = self.symbols_per_step
            # Doubling wastes little when an env is reseeded after a few steps.
            self.steps_at_once = max(1, min(2 * self.steps_at_once, SYMBOLS_AT_ONCE // size))
            symbols = self.threat.draw(self.steps_at_once * size, self.generator)
            self.drawn = {step - 1: self.drawn[step - 1]} if step else {}
            for ahead in range(self.steps_at_once):
                self.drawn[step + ahead] = symbols.select(slice(ahead * size, (ahead + 1) * size))
        return self.drawn[step]


class Outcome(NamedTuple):
    """What became of a step's symbols."""

    symbols: Symbols
    attacked: torch.Tensor
    """The received signals with the perturbation, `[batch * block, N_r]`."""
    wrong: NDArray
    """`[batch, block]`"""


class AttackSimulation(Simulation):
    """Each step sends one block of symbols per episode, and decodes it under that episode's perturbation."""

    config: AutoencoderAttackConfig
    picture = "gym_crack.tasks.autoencoder.picture:AttackPicture"
    exposed = ("victim", "threat")

    def __init__(self, config: AutoencoderAttackConfig, batch: int) -> None:
        self.target = target = victims.as_target(config.victim, config.num_scatterers, config.device)
        self.victim = config.victim if config.victim_is_object else target
        self.threat = Threat(target, config.snr_db, config.psr_db, config.scattering, config.estimate_snr_db)
        self.block, self.antennas = target.block_length, target.num_rx_antennas
        floats_per_symbol = 2 * self.antennas * (self.antennas + target.num_messages)
        super().__init__(config, batch, 4 * floats_per_symbol * self.block)
        self.action_space = unit_box(2 * self.antennas)
        channel_size = 2 * self.antennas**2 if config.observe == "channel" else 0
        self.observation_space = unit_box(3 + 2 * self.antennas + channel_size)
        self.terminated = config.bandit
        self.supply = Supply(self.threat, self.batch * self.block, target.generator(0))
        self.leader: AttackSimulation | None = None
        self.steps_taken = 0
        self.last_step: Outcome | None = None
        self.recent_error_rates: deque[NDArray] = deque(maxlen=BLOCKS_REMEMBERED)

    def seed(self, rng: np.random.Generator) -> None:
        """Start all draws afresh from `rng`."""
        self.supply = Supply(self.threat, self.batch * self.block, self.target.generator(int(rng.integers(2**63))))
        self.steps_taken = 0

    def follow(self, leader: Simulation) -> bool:
        """Decode the leader's symbols, since drawing them is most of a step."""
        assert isinstance(leader, AttackSimulation)
        self.leader = leader
        return True

    def begin(self) -> NDArray:
        """Begin new episodes, and return their first observations."""
        self.last_step = None
        self.recent_error_rates.clear()
        return self._observe(np.zeros((self.batch, 2 * self.antennas)), np.zeros(self.batch))

    def confine(self, actions: NDArray) -> NDArray:
        """Shrink the actions, which keeps their direction: that is all that counts once the budget binds."""
        return actions / np.maximum(1, np.abs(actions).max(-1, keepdims=True))

    @victim_mode()
    def apply(self, actions: NDArray) -> tuple[NDArray, NDArray, Info]:
        """Perturb and decode the next block of each episode."""
        length = np.linalg.norm(actions.astype(np.float64), axis=1)
        scaled = actions * (self.threat.radius / np.maximum(1, length))[:, None]
        perturbation = (scaled[:, : self.antennas] + 1j * scaled[:, self.antennas :]).astype(np.complex64)
        symbols = self._coming_symbols()
        self.steps_taken += 1
        attacked = symbols.perturbed(torch.from_numpy(perturbation).to(self.target.device))
        logits = self.target.logits(symbols._replace(received=attacked))
        wrong = (logits.argmax(1) != symbols.messages).numpy(force=True).reshape(self.batch, -1)
        self.last_step = Outcome(symbols, attacked, wrong)
        self.recent_error_rates.append(wrong.mean(1))
        reward = wrong.mean(1)
        if self.config.reward == "loss":
            right = logits.softmax(1).gather(1, symbols.messages[:, None])
            reward = 1 - right.view(self.batch, -1).mean(1).numpy(force=True)
        info = {
            "ser": wrong.mean(1),
            "symbol_errors": wrong.sum(1),
            "perturbation_power": np.minimum(1, length) ** 2 * 10 ** (self.config.psr_db / 10),
        }
        return self._observe(actions, info["ser"]), reward, info

    def _coming_symbols(self) -> Symbols:
        return (self.leader or self).supply.at(self.steps_taken)

    def _observe(self, last_action: NDArray, last_error_rate: NDArray) -> NDArray:
        levels = squash(np.array([self.config.snr_db, self.config.psr_db]) / DECIBEL_SCALE)
        parts = [np.broadcast_to(levels, (self.batch, 2)), last_action, last_error_rate[:, None]]
        if self.config.observe == "channel":
            channel = self._coming_symbols().attack_channel
            assert channel is not None
            mean = channel.reshape(self.batch, self.block, -1).mean(1).numpy(force=True)
            mean = mean * (self.antennas * self.block) ** 0.5
            parts += [squash(mean.real), squash(mean.imag)]
        return np.concatenate(parts, 1, dtype=np.float32)
