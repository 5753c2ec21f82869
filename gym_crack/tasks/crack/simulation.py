"""The batched simulation behind `CrackMISO-v0`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gym_crack.core.simulation import Info, Simulation
from gym_crack.core.spaces import label, unit_box
from gym_crack.miso import sampling
from gym_crack.miso.channels import Channels, ChannelStream, bytes_per_interval
from gym_crack.miso.rates import Rates, compute_rates
from gym_crack.tasks.crack.config import CrackConfig
from gym_crack.tasks.crack.encodings import Cartesian, MatrixEncoding, Polar
from gym_crack.tasks.crack.structured import Structured

EPISODE_STEPS = 20
ENCODINGS: dict[str, type[Polar | Cartesian | Structured]] = {
    "polar": Polar,
    "cartesian": Cartesian,
    "structured": Structured,
}
REWARDS = {"fair": "fair_reward", "sum-rate": "sum_rate", "secrecy": "secrecy_rate"}


class CrackSimulation(Simulation):
    config: CrackConfig
    picture = "gym_crack.tasks.crack.picture:CrackPicture"
    exposed = ("channels", "decode_observation", "encode_precoder", "decode_action")

    def __init__(self, config: CrackConfig, batch: int) -> None:
        super().__init__(config, batch, bytes_per_interval(config))
        self.encoding = ENCODINGS[config.encoding](config)
        self.observation_space = unit_box(self.encoding.observation_size)
        if isinstance(self.encoding, MatrixEncoding):
            # Convolutional policies see only the space, and read the layout from it.
            label(self.observation_space, planes=(2, config.num_antennas, config.num_users))
        self.terminated = config.bandit
        self.action_space = unit_box(self.encoding.action_size)
        self.last_step: tuple[NDArray, Rates] | None = None
        self._observed_chunk: Channels | None = None

    @property
    def channels(self) -> Channels:
        self.require_reset()
        return self.stream.channels

    def attribute(self, name: str, member: int | None) -> Any:
        if name == "channels":
            return self.channels if member is None else Channels(*(array[member] for array in self.channels))
        return getattr(self.encoding, "precoder" if name == "decode_action" else name)

    def seed(self, rng: np.random.Generator) -> None:
        # An episode takes one more interval than steps, for its final observation.
        intervals = 1 if self.config.bandit else EPISODE_STEPS + 1
        self.stream = ChannelStream(self.config, self.batch, sampling.generator(rng), intervals)

    def begin(self) -> NDArray:
        self.stream.begin_episode()
        self.last_step = None
        if isinstance(self.encoding, Structured):
            self.encoding.begin(self.stream.channels.uplink)
        return self._observe()

    def _observe(self) -> NDArray:
        if not isinstance(self.encoding, MatrixEncoding):
            return self.encoding.observe(self.stream.channels.uplink)
        if self._observed_chunk is not self.stream.chunk:
            self._observed_chunk = self.stream.chunk
            self._observations = self.encoding.observe(self.stream.chunk.uplink)
        return self._observations[self.stream.index].copy()

    def apply(self, actions: NDArray) -> tuple[NDArray, NDArray, Info]:
        precoder = self.encoding.precoder(actions)
        rates = compute_rates(self.stream.channels, precoder)
        self.last_step = precoder, rates
        users = rates.users.copy()
        info = {
            "rates": users,
            "eve_rates": rates.eve.copy(),
            "sum_rate": rates.sum_rate,
            "min_rate": users.min(-1),
            "secrecy_rate": rates.secrecy_rate,
            "secrecy_outage": rates.secrecy_outage,
        }
        if rates.common is not None:
            info["common_rate"] = rates.common.copy()
        if isinstance(self.encoding, Structured):
            self.encoding.feed_back(precoder, rates.private)
        if not self.config.bandit:  # A bandit's episode is over, and its reset draws the next interval.
            self.stream.advance()
        return self._observe(), getattr(rates, REWARDS[self.config.reward]), info
