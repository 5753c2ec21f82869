"""The CRACK task, and its env."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from gym_crack.core.settings import Keywords
from gym_crack.core.task import Metric, Task
from gym_crack.envs.single import SingleEnv
from gym_crack.miso.channels import bytes_per_interval
from gym_crack.miso.channels.data import SITES
from gym_crack.tasks.crack.baselines import BASELINES
from gym_crack.tasks.crack.config import CrackConfig
from gym_crack.tasks.crack.simulation import CrackSimulation

RATE = "bit/s/Hz"
SCORING_EPISODES, SCORING_BYTES = 250, 2**26


class CrackTask(Task[CrackConfig]):
    """A base station precodes while a surface breaks the reciprocity of its channels."""

    config = CrackConfig
    baselines = BASELINES
    interface = ("encoding", "rate_splitting", "sounding")
    metrics: ClassVar[Mapping[str, Metric]] = {
        "sum_rate": Metric("sum rate", RATE, headline=True),
        "min_rate": Metric("weakest user, per step", RATE),
        "min_user_rate": Metric("weakest user, over the episode", RATE, of_episode=lambda mean: mean["rates"].min(1)),
        "secrecy_rate": Metric("secrecy rate", RATE),
        "secrecy_outage": Metric("outage", trials=lambda simulation: simulation.config.num_users),
        "common_rate": Metric("common rate", RATE),
        "sounded": Metric("share of steps sounded"),
    }

    def simulate(self, config: CrackConfig, batch: int) -> CrackSimulation:
        return CrackSimulation(config, batch)

    def rivals(self, config: CrackConfig) -> list[str]:
        if config.sounding:
            return ["sound-never", "sound-always", "sound-periodic", "sound-threshold"]
        # On real sites the users' gains differ widely, and equal power is the stronger kind of zero forcing.
        formulas = ["mrt", "zf", *["zf-equal-power"] * (config.data is not None), "tdma", "null-steering", "subspace"]
        # A constant precoder can only serve users who stay where they are.
        oracles = ["oracle-constant"] * (config.users == "fixed") + ["oracle-zf"]
        return ["random", *formulas, *["rate-splitting"] * config.rate_splitting, *oracles]

    def scoring_batch(self, config: CrackConfig) -> int:
        return int(np.clip(SCORING_BYTES // bytes_per_interval(config), 1, SCORING_EPISODES))

    def for_scoring(self, keywords: Keywords) -> Keywords:
        # One-step episodes only take the discount out of training, and would rob other policies of their memory.
        scoring = {**keywords, "bandit": False}
        # Fixed users are the first of their split, so the other split would be other users than those served.
        if keywords.get("data_split") == "train" and keywords.get("users") == "roaming":
            scoring["data_split"] = "test"
        return scoring

    def cases(self, keywords: Keywords) -> list[Keywords]:
        attacks = keywords.get("attack")
        # An attack that is named twice has a weight: the mix is then the task itself, and is scored as one.
        if not isinstance(attacks, list | tuple) or any(attacks.count(attack) > 1 for attack in attacks):
            return [{}]
        return [{"attack": attack} for attack in attacks]

    def outside(self, config: CrackConfig) -> str:
        needs = {"rate splitting": config.rate_splitting, "downlink sounding": config.sounding}
        return " and ".join(need for need, needed in needs.items() if needed)

    def anchored(self, config: CrackConfig) -> Keywords:
        return {"channel_data": config.channel_data} if isinstance(config.channel_data, str) else {}

    def fingerprints(self, config: CrackConfig) -> Mapping[str, str]:
        return config.fingerprints()

    def is_shipped(self, config: CrackConfig, keyword: str) -> bool:
        return keyword == "channel_data" and isinstance(config.channel_data, str) and config.channel_data in SITES


class CrackEnv(SingleEnv):
    """A base station with M antennas serves K users, while a hostile surface makes its downlink differ from its
    uplink. Each step is one coherence interval.

    ## Observation space

    `Box(-1, 1, (2 M K,))`: the uplink estimate, as two planes `(2, M, K)`. With `encoding="polar"` they are amplitude
    and phase, and with `"cartesian"` real and imaginary part. `env.unwrapped.decode_observation` gives the complex
    matrix back. With `"structured"`, the observation is 3 + 3K statistics, and sounding adds 8.

    ## Action space

    `Box(-1, 1, (2 M K,))`: the precoder in the same form, which is scaled to full power.
    `env.unwrapped.encode_precoder` makes the action for a complex matrix. With `"structured"`, the action is 2 + 2K
    numbers that tune a formula, and sounding adds 2.

    ## Rewards

    By default `sum_k ln(1 + r_k)`, where `r_k` is user k's rate in bit/s/Hz. `info` holds `rates`, `eve_rates`,
    `sum_rate`, `min_rate`, `secrecy_rate` and `secrecy_outage`, and where they apply `common_rate` and `sounded`.

    ## Episode end

    An episode is truncated after 20 steps, or 100 in `CrackMISOSounding-v0`. Only a sounding changes later rewards,
    so without sounding use gamma 0, or `bandit=True`, which ends every step as terminated.

    ## Arguments

    The keywords are the fields of `CrackConfig`, and `docs/crack.md` explains each. `reset(options=...)` changes
    them from that episode on::

        env = gymnasium.make("CrackMISO-v0", num_elements=64, users="roaming")
        observation, info = env.reset(seed=0, options={"attack": "nd-ris"})
    """

    task = CrackTask()


CrackEnvVector = CrackEnv.vectorized
