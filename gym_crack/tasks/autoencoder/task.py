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
        """A new simulation of `batch` episodes."""
        from gym_crack.tasks.autoencoder.simulation import AttackSimulation

        return AttackSimulation(config, batch)

    def rivals(self, config: AutoencoderAttackConfig) -> list[str]:
        """The jammers and, if the victim has gradients, the white-box attacks."""
        from gym_crack.autoencoder import victims

        white_box = not config.victim_is_object or victims.as_target(config.victim).has_gradients()
        return ["none", "jamming", "beamed-jamming", *["rmaef", "rmaep", "universal-pgd"] * white_box]

    def scoring_batch(self, config: AutoencoderAttackConfig) -> int:
        """Episodes whose blocks together stay in the processor's cache."""
        return 50

    def for_scoring(self, keywords: Keywords) -> Keywords:
        """Scores are taken on the CPU, since the draws depend on the device."""
        return {**keywords, "device": "cpu"}

    def anchored(self, config: AutoencoderAttackConfig) -> Keywords:
        """The absolute path of a user's victim folder."""
        from gym_crack.autoencoder import victims

        if not isinstance(config.victim, str) or self.is_shipped(config, "victim"):
            return {}
        return {"victim": str(victims.locate(config.victim).resolve())}

    def fingerprints(self, config: AutoencoderAttackConfig) -> Mapping[str, str]:
        """The victim's digest, whether it is shipped, a folder or an object."""
        from gym_crack.autoencoder import victims

        return {"victim": victims.fingerprint(config.victim, config.num_scatterers)}

    def is_shipped(self, config: AutoencoderAttackConfig, keyword: str) -> bool:
        """Whether the victim comes with the package."""
        from gym_crack.autoencoder import victims

        if not isinstance(config.victim, str | None):
            return False
        return victims.locate(config.victim, config.num_scatterers).parent == victims.SHIPPED


class AutoencoderAttackEnv(SingleEnv):
    """The agent is the adversary of a trained link: an encoder, two surfaces and a decoder.

    A step sends one block of symbols, with new messages, channels and noise, and adds the agent's perturbation to all
    of them. An episode has 20 steps.

    - **Action:** `2 N_r` numbers in [-1, 1], the real parts and then the imaginary parts. The perturbation is
      `sqrt(budget) a / max(1, |a|)`, so no action exceeds the budget.
    - **Observation:** the SNR and the PSR, the last action and the last block's error rate. It never holds a message.
    - **Reward:** the block's symbol error rate.
    - **Info:** `ser`, `symbol_errors` and `perturbation_power`, the last as a linear PSR.

    `env.unwrapped.threat` is what the functions of `gym_crack.autoencoder.attacks` take. The keywords are the fields of
    `AutoencoderAttackConfig`.
    """

    task = AutoencoderAttackTask()


AutoencoderAttackEnvVector = AutoencoderAttackEnv.vectorized
