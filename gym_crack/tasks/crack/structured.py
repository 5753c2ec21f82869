"""The structured encoding: the agent sets a few numbers, and a formula builds the precoder."""

from collections import deque
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gym_crack.core.spaces import squash, unit_box
from gym_crack.miso.arrays import Array, diagonal, like, namespace, power
from gym_crack.miso.precoders import zf_outside
from gym_crack.miso.rates import off_diagonal
from gym_crack.miso.subspace import NullFinder, Nulls
from gym_crack.tasks.crack.config import CrackConfig
from gym_crack.tasks.crack.encodings import Encoding

# The action begins with these two. Then come K regularisations, K powers, and with rate splitting the private power.
SUPPRESSION, SMOOTHING = 0, 1
# The observation begins with these three. Then come K last rates, K gains and K overlaps.
NOVELTY, DOMINANCE, SURPRISE = 0, 1, 2

MAX_REGULARISATION = 0.25
MAX_AMPLITUDE_RATIO = 2.0
LOWEST_PRIVATE_SHARE_DB = -50.0
TYPICAL_RATE = 8.0


def spread(values: NDArray, middle: float) -> NDArray:
    """From zero and above onto [-1, 1), with `middle` at 0."""
    return (values - middle) / (values + middle)


class View(NamedTuple):
    """All that the uplinks so far tell about one interval."""

    uplink: NDArray
    """`[B, M, K]`."""
    mean: NDArray
    """The uplink's mean in this episode, `[B, M, K]`."""
    basis: NDArray
    """The directions to avoid, `[B, M, any]`."""
    dominance: NDArray
    """The share of the uplink's fluctuation that lies in them, `[B, 1]`."""
    features: NDArray
    """The observation, without the entries that depend on feedback."""


class Structured(Encoding):
    """Zero forcing outside the directions in which the uplink fluctuates, tuned by 2 + 2K numbers.

    It uses this episode's uplink estimates and the rates fed back, and is never told the attacker's place or kind.
    `docs/defences.md` lists the entries of the action and the observation.
    """

    more_actions: ClassVar[int] = 0
    more_features: ClassVar[int] = 0
    """The entries that a subclass appends to the action, and to the observation."""

    def __init__(self, config: CrackConfig) -> None:
        super().__init__(config)
        users = config.num_users
        self.power_w, self.noise_w = config.tx_power_w, config.noise_power_w
        self.regularisations, self.powers = slice(2, 2 + users), slice(2 + users, 2 + 2 * users)
        self.last_rates, self.gains, self.overlaps = (slice(3 + n * users, 3 + (n + 1) * users) for n in range(3))
        self.action_space = unit_box(self.powers.stop + config.rate_splitting + self.more_actions)
        self.observation_space = unit_box(self.overlaps.stop + self.more_features)
        self.begin(0)

    def begin(self, batch: int) -> None:
        config = self.config
        blank = np.zeros((batch, config.num_antennas, config.num_users), np.complex64)
        self.finder = NullFinder(blank, config.bs_rows, config.harmless_variance)
        self.view = View(blank, blank, blank, np.zeros((batch, 1)), np.zeros((batch, 0)))
        self.coming: deque[View] = deque()
        self.steps, self.total_surprise, self.rates = 0, np.zeros(batch), np.zeros((batch, config.num_users))

    def look_ahead(self, uplinks: NDArray) -> None:
        nulls = self.finder.follow(uplinks)
        parts = uplinks, nulls.history.mean, nulls.basis, nulls.dominance[..., None], self._features(nulls)
        self.coming.extend(map(View, *parts))

    def _features(self, nulls: Nulls) -> NDArray:
        # The Gram matrix of the users' mean channels, outside the directions to avoid.
        mean = nulls.history.mean * np.float32(1 / self.config.nominal_amplitude)
        along = nulls.basis.conj().mT @ mean
        gram = mean.conj().mT @ mean - along.conj().mT @ along
        gains = np.maximum(diagonal(gram).real, 1e-12)
        overlaps = np.vecdot(power(gram), 1 / gains[..., None, :]) / gains - 1

        features = np.empty((*nulls.dominance.shape, *self.observation_space.shape), np.float32)
        features[..., NOVELTY] = 2 / nulls.history.seen - 1
        features[..., DOMINANCE] = 2 * nulls.dominance - 1
        features[..., self.gains] = squash(np.log(gains / self.config.num_antennas))
        features[..., self.overlaps] = spread(np.abs(overlaps), 0.5)
        return features

    def observe(self, uplink: NDArray) -> NDArray:
        if not self.coming:
            self.look_ahead(uplink[None])
        self.view = self.coming.popleft()
        observation = self.view.features.copy()
        observation[:, SURPRISE] = spread(self.total_surprise, max(self.steps, 1) * self.config.num_users)
        observation[:, self.last_rates] = spread(self.rates, TYPICAL_RATE)
        return observation

    def precoder(self, action: Array) -> Array:
        """The precoder that the action sets in the present interval. The action may be a tensor, with gradients.

        Zero and below switch smoothing and regularisation off. Both also scale with the dominance, so they fade out
        when the uplink shows no surface.
        """
        xp, batch_shape = namespace(action), action.shape[:-1]
        action = xp.astype(action, xp.float64).reshape(-1, self.action_space.shape[0])
        strengths = action * (action > 0) * like(self.view.dominance, action)
        estimate, doubt = self._estimate(action, strengths[:, SMOOTHING, None, None])
        private_share = None
        if self.config.rate_splitting:
            private_share = 10 ** (LOWEST_PRIVATE_SHARE_DB * (action[:, self.powers.stop, None, None] + 1) / 20)
        precoder = zf_outside(
            estimate,
            like(self.view.basis, estimate),
            self.power_w,
            leak=(0.5 - 0.5 * action[:, SUPPRESSION, None, None]) ** 4,
            regularisation=MAX_REGULARISATION * doubt * strengths[:, self.regularisations] ** 2,
            amplitudes=MAX_AMPLITUDE_RATIO ** action[:, self.powers],
            private_share=private_share,
        )
        return xp.astype(precoder, xp.complex64).reshape(*batch_shape, *precoder.shape[1:])

    def _estimate(self, action: Array, smoothing: Array) -> tuple[Array, Array | float]:
        """The downlink's transpose as the base station guesses it, and how far it doubts that guess, from 0 to 1."""
        smoothing = smoothing + 0j
        uplink = like(self.view.uplink, smoothing)
        return uplink + smoothing * (like(self.view.mean, smoothing) - uplink), 1.0

    def feed_back(self, precoder: NDArray, rates: NDArray) -> None:
        """Compare the users' rates with those that a reciprocal channel would have given."""
        users = self.config.num_users
        heard = power(self.view.uplink.mT @ precoder[..., :users])
        wanted, interference = diagonal(heard), np.vecdot(heard, off_diagonal(users))
        self._compare(wanted, interference, rates)

    def _compare(self, wanted: NDArray, interference: NDArray, rates: NDArray) -> None:
        assumed = np.log2(1 + wanted / (interference + self.noise_w))
        self.total_surprise += np.abs(assumed - rates).sum(1)
        self.steps, self.rates = self.steps + 1, rates
