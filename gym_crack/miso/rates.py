"""Achievable rates of the users and the eavesdropper (Eqs. 6 and 7, Section III-B), in bit/s/Hz."""

import functools
import math
from typing import NamedTuple

import numpy as np

from gym_crack.miso.arrays import Array, diagonal, like, namespace, power
from gym_crack.miso.channels import Channels

POWER_TOLERANCE = 1e-3


class Rates(NamedTuple):
    """The rates of one interval, with any leading batch axes."""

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
        """`sum_k r_k`."""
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
    """Ones, with zeros on the diagonal."""
    return 1 - np.eye(size, dtype=np.float32)


def compute_rates(channels: Channels, precoder: Array) -> Rates:
    """The rates under a `[..., M, K]` precoder in square-root watts. It may be a tensor, with gradients.

    A precoder of 1 W, as `zf` and the others give by default, is scaled to the scenario's transmit power, so the
    rates are those of the env. No precoder may exceed that power.

    One more column is a common stream. Every user decodes it first, so its rate is the weakest user's; users
    and eavesdropper then cancel it. Rates are averaged over the downlink's surface settings.
    """
    channels.check_shapes()
    xp, (antennas, users) = namespace(precoder), channels.uplink.shape[-2:]
    if tuple(precoder.shape[-2:]) not in ((antennas, users), (antennas, users + 1)):
        raise ValueError(
            f"A precoder of shape {tuple(precoder.shape)} does not fit: it must be [..., M, K] with "
            f"M={antennas} and K={users}, or have one more column for a common stream."
        )
    precoder = precoder if precoder.dtype in (xp.complex64, xp.complex128) else precoder + 0j
    return unchecked_rates(channels, precoder if channels.power_w is None else within(channels.power_w, precoder))


def within(budget_w: Array, precoder: Array) -> Array:
    """The precoder as the base station would send it, or an error if its power leaves that open."""
    spent = power(precoder).sum((-2, -1))
    budget = like(budget_w, spent)
    share = spent / budget
    if ((abs(share - 1) < POWER_TOLERANCE) | (spent == 0)).all():
        return precoder
    if ((abs(spent - 1) < POWER_TOLERANCE) | (spent == 0)).all():
        return precoder * budget[..., None, None] ** 0.5
    # Under a larger budget, a sweep over lower powers would pass through 1 W, and be scaled up just there.
    if not ((share > 1 + POWER_TOLERANCE) | (budget > 1)).any():
        return precoder
    raise ValueError(
        f"The precoder spends up to {spent.max().item():.4g} W, and the scenario's tx_power_dbm gives "
        f"{budget.max().item():.4g} W. Pass miso.at_power(precoder) to send at the scenario's power, or pass "
        "channels._replace(power_w=None) to send the precoder as it is."
    )


def unchecked_rates(channels: Channels, precoder: Array) -> Rates:
    """`compute_rates` for a complex precoder that is known to have the right shape and power."""
    xp, users = namespace(precoder), channels.noise.shape[-1] - 1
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
