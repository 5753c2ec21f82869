"""The autoencoder task, and its env. Torch is loaded only when a simulation is made."""

from collections.abc import Mapping
from typing import ClassVar

from gym_crack.core.settings import Keywords
from gym_crack.core.simulation import Simulation
from gym_crack.core.task import Metric, Task
from gym_crack.envs.single import SingleEnv
from gym_crack.tasks.autoencoder.baselines import BASELINES
from gym_crack.tasks.autoencoder.config import AutoencoderAttackConfig


class AutoencoderAttackTask(Task[AutoencoderAttackConfig]):
    """An adversary perturbs what a trained double-RIS autoencoder receives."""

    config = AutoencoderAttackConfig
    baselines = BASELINES
    interface = ("observe", "bandit")
    metrics: ClassVar[Mapping[str, Metric]] = {
        "ser": Metric("symbol error rate", trials=lambda simulation: simulation.block, headline=True, log_scale=True),
        "perturbation_power": Metric("PSR used"),
    }

    def simulate(self, config: AutoencoderAttackConfig, batch: int) -> Simulation:
        from gym_crack.tasks.autoencoder.simulation import AttackSimulation

        return AttackSimulation(config, batch)

    def rivals(self, config: AutoencoderAttackConfig) -> list[str]:
        return ["none", "jamming", "rmaef", "rmaep", "universal-pgd"]

    def scoring_batch(self, config: AutoencoderAttackConfig) -> int:
        return 50

    def for_scoring(self, keywords: Keywords) -> Keywords:
        return {**keywords, "device": "cpu"}

    def anchored(self, config: AutoencoderAttackConfig) -> Keywords:
        from gym_crack.autoencoder import victims

        folder = victims.locate(config.victim, config.num_scatterers)
        return {} if folder.parent == victims.SHIPPED else {"victim": str(folder.resolve())}

    def is_shipped(self, config: AutoencoderAttackConfig, keyword: str) -> bool:
        return not self.anchored(config)


class AutoencoderAttackEnv(SingleEnv):
    """The adversary of a double-RIS autoencoder; see `docs/autoencoder.md`."""

    task = AutoencoderAttackTask()


AutoencoderAttackEnvVector = AutoencoderAttackEnv.vectorized
