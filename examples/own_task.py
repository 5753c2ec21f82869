"""A task of your own, which trains, evaluates and sweeps like ours: choose a power when the channel's gain is known.

From this folder, the command line finds it too: `gym-crack train --env own_task:PowerControl-v0`.
"""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from annotated_types import Interval

import gym_crack
from gym_crack.core.policy import RANDOM, Policy, constant
from gym_crack.core.settings import Checked
from gym_crack.core.simulation import Simulation
from gym_crack.core.spaces import squash, unit_box
from gym_crack.core.task import Metric, Task
from gym_crack.envs.single import SingleEnv


@dataclass(frozen=True)
class PowerConfig(Checked):
    """Each field is a keyword of `gym.make` and a flag of the command line."""

    price: Annotated[float, Interval(ge=0, le=10)] = 2.0
    """What full power costs, in bit/s/Hz."""


class PowerSimulation(Simulation):
    """A whole batch of episodes at once: every array leads with the batch axis."""

    def __init__(self, config: PowerConfig, batch: int) -> None:
        super().__init__(config, batch)
        self.observation_space, self.action_space = unit_box(1), unit_box(1)

    def seed(self, rng: np.random.Generator) -> None:
        self.rng = rng

    def begin(self) -> np.ndarray:
        self.gains = self.rng.exponential(4.0, self.batch)
        return squash(np.log(self.gains))[:, None].astype(np.float32)

    def apply(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray, dict]:
        power = (actions[:, 0] + 1) / 2
        rate = np.log2(1 + self.gains * power)
        return self.begin(), rate - self.config.price * power, {"rate": rate}


class PowerTask(Task[PowerConfig]):
    config = PowerConfig
    episode_steps = 10
    metrics: ClassVar = {"rate": Metric("rate", "bit/s/Hz", headline=True)}
    baselines = (RANDOM, Policy(lambda env, seed: constant(np.ones(1)), "full-power"))

    def simulate(self, config: PowerConfig, batch: int) -> PowerSimulation:
        return PowerSimulation(config, batch)


class PowerEnv(SingleEnv):
    task = PowerTask()


gym_crack.register("PowerControl-v0", PowerEnv)

if __name__ == "__main__":
    import crack_agents

    print(crack_agents.train("PowerControl-v0", steps=6000).report)
