"""The CRACK task, and its env."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from gym_crack.core.settings import Keywords
from gym_crack.core.task import Metric, Task
from gym_crack.envs.single import SingleEnv
from gym_crack.miso.channels import bytes_per_interval
from gym_crack.tasks.crack.baselines import BASELINES
from gym_crack.tasks.crack.config import CrackConfig
from gym_crack.tasks.crack.simulation import CrackSimulation

RATE = "bit/s/Hz"
SCORING_EPISODES, SCORING_BYTES = 250, 2**26


class CrackTask(Task[CrackConfig]):
    """A base station precodes while a surface breaks the reciprocity of its channels."""

    config = CrackConfig
    baselines = BASELINES
    interface = ("encoding", "rate_splitting")
    metrics: ClassVar[Mapping[str, Metric]] = {
        "sum_rate": Metric("sum rate", RATE, headline=True),
        "min_rate": Metric("weakest user, per step", RATE),
        "min_user_rate": Metric("weakest user, over the episode", RATE, of_episode=lambda mean: mean["rates"].min(1)),
        "secrecy_rate": Metric("secrecy rate", RATE),
        "secrecy_outage": Metric("outage", trials=lambda simulation: simulation.config.num_users),
        "common_rate": Metric("common rate", RATE),
    }

    def simulate(self, config: CrackConfig, batch: int) -> CrackSimulation:
        return CrackSimulation(config, batch)

    def rivals(self, config: CrackConfig) -> list[str]:
        usual = ["random", "mrt", "zf", "rzf", "single-user", "null-steering", "oracle-constant", "oracle-zf"]
        return usual + ["rate-splitting"] * config.rate_splitting

    def scoring_batch(self, config: CrackConfig) -> int:
        return int(np.clip(SCORING_BYTES // bytes_per_interval(config), 1, SCORING_EPISODES))

    def for_scoring(self, keywords: Keywords) -> Keywords:
        # One-step episodes only take the discount out of training, and would rob other policies of their memory.
        return {**keywords, "bandit": False}

    def cases(self, keywords: Keywords) -> list[Keywords]:
        attacks = keywords.get("attack")
        return [{"attack": attack} for attack in dict.fromkeys(attacks)] if isinstance(attacks, list | tuple) else [{}]

    def outside(self, config: CrackConfig) -> str:
        return "rate splitting" if config.rate_splitting else ""


class CrackEnv(SingleEnv):
    """The base station under a channel reciprocity attack; see `docs/crack.md`."""

    task = CrackTask()


CrackEnvVector = CrackEnv.vectorized
