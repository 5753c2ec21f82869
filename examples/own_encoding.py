"""An encoding of your own, without editing the package: the agent only blends two precoders, user by user."""

import numpy as np

from crack_agents import evaluate
from gym_crack import miso
from gym_crack.core.spaces import squash, unit_box
from gym_crack.tasks.crack.config import CrackConfig
from gym_crack.tasks.crack.encodings import Encoding


class Blend(Encoding):
    """The agent sees each user's gain. An action of -1 gives that user MRT's beam, and 1 gives ZF's."""

    def __init__(self, config: CrackConfig) -> None:
        super().__init__(config)
        self.observation_space = unit_box(config.num_users)
        self.action_space = unit_box(config.num_users)
        self.uplink = np.empty(0)

    def observe(self, uplink: np.ndarray) -> np.ndarray:
        """From the complex uplinks [B, M, K] to observations [B, K]."""
        self.uplink = uplink
        gains = np.mean(np.abs(uplink / self.config.nominal_amplitude) ** 2, axis=1)
        return squash(np.log(gains))

    def precoder(self, action: np.ndarray) -> np.ndarray:
        """From actions [B, K] to precoders [B, M, K]."""
        share = (action[:, None, :] + 1) / 2
        blend = share * miso.zf(self.uplink) + (1 - share) * miso.mrt(self.uplink)
        return miso.at_power(blend, self.config.tx_power_w)


# The same keyword works in gym.make, gym.make_vec, make_vec_env and train. "zf" keeps its own encoding.
policies = {"halfway": lambda seen: np.zeros(4), "all ZF": lambda seen: np.ones(4), "zf": "zf"}
print(evaluate(policies, "CrackMISO-v0", encoding=Blend, episodes=100))
