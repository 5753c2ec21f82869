"""The structured encoding: the agent sets a few numbers, and null steering builds the precoder.

It uses this episode's uplink estimates and rate feedback alone.
"""

from typing import NoReturn

import numpy as np
from numpy.typing import NDArray

from gym_crack.core.spaces import squash
from gym_crack.miso.arrays import Array, like, namespace, power
from gym_crack.miso.channels import Channels
from gym_crack.miso.precoders import null_steering
from gym_crack.miso.rates import compute_rates
from gym_crack.miso.tracking import UplinkHistory
from gym_crack.tasks.crack.config import CrackConfig

# The action: suppression, smoothing, K regularisations, K powers, and with rate splitting the private power.
SUPPRESSION, SMOOTHING, PER_USER = 0, 1, 2
MAX_REGULARISATION = 0.25
MAX_AMPLITUDE_RATIO = 2.0
LOWEST_PRIVATE_SHARE_DB = -50.0
TYPICAL_RATE = 8.0


class Structured:
    history: UplinkHistory

    def __init__(self, config: CrackConfig) -> None:
        self.config, self.users = config, config.num_users
        self.action_size = PER_USER + 2 * self.users + config.rate_splitting
        self.observation_size = 3 + 3 * self.users

    def begin(self, uplink: NDArray) -> None:
        self.history = UplinkHistory.empty(uplink)
        self.last_rates = np.zeros((len(uplink), self.users))
        self.total_surprise = np.zeros(len(uplink))

    def feed_back(self, precoder: NDArray, rates: NDArray) -> None:
        """Compare the users' private rates with those that a reciprocal channel would have given."""
        receivers = np.zeros((len(rates), 1, self.users + 1, self.config.num_antennas), np.complex64)
        receivers[:, 0, :-1] = self.uplink.mT
        assumed = Channels(self.uplink, receivers, np.full(self.users + 1, self.config.noise_power_w))
        self.total_surprise += np.abs(compute_rates(assumed, precoder).private - rates).mean(1)
        self.last_rates = rates

    def observe(self, uplink: NDArray) -> NDArray:
        self.uplink, self.history = uplink, self.history.add(uplink)
        self.direction, self.dominance = self.history.direction(), self.history.dominance()
        # Each user's mean channel outside the dominant direction: its gain, and its overlap with the others.
        mean = self.history.mean / np.float32(self.config.nominal_amplitude)
        along = self.direction.conj()[:, None] @ mean
        gram = mean.conj().mT @ mean - along.conj().mT @ along
        gains = np.maximum(gram.diagonal(0, 1, 2).real, 1e-12)
        overlap = (power(gram) / gains[:, None] / gains[..., None]).sum(1) - 1
        count = self.history.seen
        features = (
            np.stack([2 / count - 1, 2 * self.dominance - 1], 1),
            2 * squash(self.total_surprise / np.maximum(count - 1, 1))[:, None] - 1,
            2 * squash(self.last_rates / TYPICAL_RATE) - 1,
            squash(np.log(gains / self.config.num_antennas)),
            2 * squash(2 * np.abs(overlap)) - 1,
        )
        return np.concatenate(features, 1, dtype=np.float32)

    def precoder(self, action: Array) -> Array:
        """Zero and below switch smoothing and regularisation off. Both also scale with the dominance, so they
        fade out when the uplink shows no surface."""
        xp, users, power_w = namespace(action), self.users, self.config.tx_power_w
        batch_shape, action = action.shape[:-1], xp.astype(action, xp.float64).reshape(-1, self.action_size)
        positive, per_user = action * (action > 0), slice(PER_USER, PER_USER + users)
        share_db = LOWEST_PRIVATE_SHARE_DB * (action[:, -1, None, None] + 1) / 2
        precoder = null_steering(
            self.history.smoothed(like(self.uplink, action + 0j), positive[:, SMOOTHING, None, None]),
            like(self.direction, action + 0j),
            power_w,
            leak=((1 - action[:, SUPPRESSION, None, None]) / 2) ** 4,
            regularisation=MAX_REGULARISATION * (positive[:, per_user] * like(self.dominance[:, None], action)) ** 2,
            amplitudes=MAX_AMPLITUDE_RATIO ** action[:, per_user.stop : per_user.stop + users],
            private_share=10 ** (share_db / 10) if self.config.rate_splitting else None,
        )
        return xp.astype(precoder, xp.complex64).reshape(*batch_shape, *precoder.shape[1:])

    def _refuse(self, _: Array) -> NoReturn:
        raise ValueError(
            "encoding='structured' neither shows the uplink nor takes a precoder; use 'polar' or 'cartesian'."
        )

    decode_observation = encode_precoder = _refuse
