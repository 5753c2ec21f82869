"""The batched simulation behind every CRACK id."""

from collections import deque
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gym_crack.core.simulation import Info, Simulation
from gym_crack.core.spaces import unit_box
from gym_crack.miso import sampling
from gym_crack.miso.channels import Channels, ChannelStream, bytes_per_interval
from gym_crack.miso.channels.records import each_array
from gym_crack.miso.rates import Rates, unchecked_rates
from gym_crack.miso.tracking import energy
from gym_crack.tasks.crack.config import CrackConfig
from gym_crack.tasks.crack.encodings import Cartesian, Encoding, Polar
from gym_crack.tasks.crack.sounding import Sounding
from gym_crack.tasks.crack.structured import Structured

EPISODE_STEPS, SOUNDING_STEPS = 20, 100
REWARDS = {"fair": "fair_reward", "sum-rate": "sum_rate", "secrecy": "secrecy_rate"}
"""The property of `Rates` that each reward stands for."""


def encoding_of(config: CrackConfig) -> Encoding:
    """A new encoding of the kind that the keywords name."""
    structured = Sounding if config.sounding else Structured
    built_in: dict[str, type[Encoding]] = {"polar": Polar, "cartesian": Cartesian, "structured": structured}
    kind = built_in[config.encoding] if isinstance(config.encoding, str) else config.encoding
    encoding = kind(config)
    if encoding.action_space != unit_box(encoding.action_space.shape[-1]):
        raise ValueError(f"The action_space of encoding={config.encoding!r} must be a flat float32 box from -1 to 1.")
    return encoding


class Step(NamedTuple):
    """What a picture shows of the latest step."""

    precoder: NDArray
    rates: Rates


class CrackSimulation(Simulation):
    """In each step the encoding turns the action into a precoder, whose rates are found on the true downlink."""

    config: CrackConfig
    picture = "gym_crack.tasks.crack.picture:CrackPicture"
    exposed = ("channels", "decode_observation", "encode_precoder", "decode_action")

    def __init__(self, config: CrackConfig, batch: int) -> None:
        super().__init__(config, batch, bytes_per_interval(config))
        self.encoding = encoding_of(config)
        self.observation_space, self.action_space = self.encoding.observation_space, self.encoding.action_space
        self.terminated = config.bandit
        self.last_step: Step | None = None
        self.timeline: deque[tuple[NDArray, NDArray]] = deque(maxlen=SOUNDING_STEPS)
        """With sounding: the sum rates of the episode's latest steps, and who sounded in them."""
        self._users_own = config.encoding is type(self.encoding)
        self._chunk: Channels | None = None
        self._observations = np.empty(0)

    @property
    def channels(self) -> Channels:
        """The hidden channels of the coming step."""
        self.require_reset()
        return self.stream.channels

    def attribute(self, name: str, member: int | None) -> object:
        if name == "channels":
            return self.channels if member is None else each_array(lambda array: array[member], self.channels)
        return getattr(self.encoding, "precoder" if name == "decode_action" else name)

    def seed(self, rng: np.random.Generator) -> None:
        # An episode takes one more interval than steps, for its final observation.
        intervals = 1 if self.config.bandit else EPISODE_STEPS + 1
        self.stream = ChannelStream(self.config, self.batch, sampling.generator(rng), intervals)
        self.sounding_rng = sampling.generator(rng)

    def begin(self) -> NDArray:
        self.stream.begin_episode()
        self.encoding.begin(self.batch)
        self.last_step = None
        self.timeline.clear()
        return self._observe(first=True)

    def _observe(self, first: bool = False) -> NDArray:
        """The encoding is handed the whole chunk that was drawn ahead, as one large call beats many small ones."""
        uplinks, (row, members) = self.stream.chunk.uplink, self.stream.index
        new_chunk, self._chunk = self._chunk is not self.stream.chunk, self.stream.chunk
        if not self.encoding.stateless:
            if first or new_chunk:
                self.encoding.look_ahead(uplinks[row:, members])
            return self._observed(uplinks[row, members])
        if new_chunk:
            flat = self._observed(uplinks.reshape(-1, *uplinks.shape[2:]))
            self._observations = flat.reshape(*uplinks.shape[:2], *flat.shape[1:])
        return self._observations[row, members].copy()

    def _observed(self, uplink: NDArray) -> NDArray:
        if not self._users_own:
            return self.encoding.observe(uplink)
        observations = np.array(self.encoding.observe(uplink.copy()), self.observation_space.dtype)
        self._require("observe", observations, (len(uplink), *self.observation_space.shape))
        return observations

    def _precoder(self, actions: NDArray) -> NDArray:
        precoder, config = self.encoding.precoder(actions), self.config
        if self._users_own:
            streams = config.num_users + config.rate_splitting
            precoder = np.asarray(precoder, np.complex64)
            self._require("precoder", precoder, (self.batch, config.num_antennas, streams))
            if (used := energy(precoder).max()) > 1.001 * config.tx_power_w:
                raise ValueError(
                    f"{type(self.encoding).__name__}.precoder uses {used:.4g} W of {config.tx_power_w:.4g} W. Scale "
                    "it with miso.at_power(precoder, self.config.tx_power_w)."
                )
        return precoder

    def _require(self, method: str, result: NDArray, shape: tuple[int, ...]) -> None:
        if np.shape(result) != shape or not np.isfinite(result).all():
            raise ValueError(
                f"{type(self.encoding).__name__}.{method} must return finite numbers of shape {shape}, with the batch "
                f"axis first. It returned {'NaN or infinity' if np.shape(result) == shape else np.shape(result)}."
            )

    def _sound(self, channels: Channels, sounded: NDArray) -> Channels:
        """Hand the encoding its measurements, and return the channels that then carry the data."""
        config, members = self.config, np.flatnonzero(sounded)
        # Drawn for everyone, so that all policies meet the same errors.
        errors = sampling.complex_normal(self.sounding_rng, channels.uplink.shape)
        deviation = config.nominal_amplitude * 10 ** (-config.sounding_snr_db / 20)
        self.encoding.take_sounding(members, channels.receivers[members, 0, :-1].mT + deviation * errors[members])
        if channels.receivers.shape[1] == 1:
            return channels
        # A surface that changes within the downlink has left the setting that was measured before any data is sent.
        receivers = channels.receivers.copy()
        receivers[members, 0] = receivers[members, -1]
        return channels._replace(receivers=receivers)

    def apply(self, actions: NDArray) -> tuple[NDArray, NDArray, Info]:
        config, channels = self.config, self.stream.channels
        if config.sounding:
            sounded = self.encoding.sounds(actions)
            channels = self._sound(channels, sounded)
        precoder = self._precoder(actions)
        rates = unchecked_rates(channels, precoder)
        self.encoding.feed_back(precoder, rates.private)
        if config.sounding:
            rates = for_airtime(rates, 1 - config.sounding_cost * sounded)
        info = describe(rates)
        if config.sounding:
            info["sounded"] = sounded.copy()
            self.timeline.append((rates.sum_rate, sounded))
        self.last_step = Step(precoder, rates)
        if not config.bandit:  # A bandit's episode is over, and its reset draws the next interval.
            self.stream.advance()
        return self._observe(), getattr(rates, REWARDS[config.reward]), info


def for_airtime(rates: Rates, share: NDArray) -> Rates:
    """The rates when only the `share` of each member's interval, `[B]`, carries data."""
    common = None if rates.common is None else rates.common * share
    return Rates(rates.private * share[:, None], rates.eve * share[:, None], common)


def describe(rates: Rates) -> Info:
    """A step's `info`, in arrays that the caller may keep and change."""
    users = rates.users.copy()
    info = {
        "rates": users,
        "eve_rates": rates.eve.copy(),
        "sum_rate": users.sum(-1),
        "min_rate": users.min(-1),
        "secrecy_rate": rates.secrecy_rate,
        "secrecy_outage": rates.secrecy_outage,
    }
    if rates.common is not None:
        info["common_rate"] = rates.common.copy()
    return info
