"""Achievable rates of the users and the eavesdropper (Eqs. 6 and 7, Section III-B), in bit/s/Hz."""

import functools
import math
from typing import NamedTuple

import numpy as np

from gym_crack.miso.arrays import Array, diagonal, like, namespace, power
from gym_crack.miso.channels import Channels


class Rates(NamedTuple):
    private: Array
    """Each user's own stream, `[..., K]`."""
    eve: Array
    """The eavesdropper's rate on each of those streams, `[..., K]`."""
    common: Array | None = None
    """With rate splitting, the common stream, `[...]`."""

    @property
    def users(self) -> Array:
        """Each user's rate, with its equal share of any common stream."""
        if self.common is None:
            return self.private
        return self.private + self.common[..., None] / self.private.shape[-1]

    @property
    def sum_rate(self) -> Array:
        return self.users.sum(-1)

    @property
    def secrecy_rate(self) -> Array:
        """`sum_k max(0, r_k - r_e,k)`. The common stream earns none."""
        gap = self.private - self.eve
        return (gap * (gap > 0)).sum(-1)

    @property
    def secrecy_outage(self) -> Array:
        """The share of users whose stream the eavesdropper hears better than they do."""
        return (self.private < self.eve).sum(-1) / self.private.shape[-1]

    @property
    def fair_reward(self) -> Array:
        """Eq. 11: `sum_k ln(1 + r_k)`."""
        return namespace(self.private).log1p(self.users).sum(-1)


@functools.cache
def off_diagonal(size: int) -> np.ndarray:
    return 1 - np.eye(size, dtype=np.float32)


def compute_rates(channels: Channels, precoder: Array) -> Rates:
    """The rates under a `[..., M, K]` precoder in square-root watts. It may be a tensor, with gradients.

    One more column is a common stream. Every user decodes it first, so its rate is the weakest user's; users
    and eavesdropper then cancel it. Rates are averaged over the downlink's surface settings.
    """
    xp = namespace(precoder)
    users = channels.noise.shape[-1] - 1
    if precoder.shape[-2] != channels.receivers.shape[-1] or precoder.shape[-1] not in (users, users + 1):
        raise ValueError(
            f"A precoder of shape {tuple(precoder.shape)} does not fit: it must be [..., M, K] with "
            f"M={channels.receivers.shape[-1]} and K={users}, or have one more column for a common stream."
        )
    precoder = precoder if precoder.dtype in (xp.complex64, xp.complex128) else precoder + 0j
    heard = power(like(channels.receivers, precoder) @ precoder[..., None, :, :])
    private, noise = heard[..., :users], like(channels.noise, heard)[..., None, :, None]

    def mean_rate(sinr: Array) -> Array:
        nats = xp.log1p(sinr)
        return (nats[..., 0, :, :] if nats.shape[-3] == 1 else nats.mean(-3)) * (1 / math.log(2))

    # Summing the other streams, where "all minus the wanted" would cancel, keeps high SINRs accurate.
    rates = mean_rate(private / (private @ like(off_diagonal(users), heard) + noise))
    common = None
    if heard.shape[-1] > users:
        common_rates = mean_rate(heard[..., users:] / (private.sum(-1)[..., None] + noise))
        common = xp.min(common_rates[..., :users, 0], axis=-1)
    return Rates(diagonal(rates), rates[..., users, :], common)
