"""The defences that do not learn. They read `env.config` as they act, since keywords may change between episodes."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gym_crack.core.policy import RANDOM, Baseline, Policy, State
from gym_crack.core.settings import integer, number
from gym_crack.envs.face import Face
from gym_crack.miso import precoders
from gym_crack.miso.optimal import best_constant_precoder
from gym_crack.miso.subspace import Fluctuation
from gym_crack.miso.tracking import UplinkHistory
from gym_crack.tasks.crack.config import CrackConfig
from gym_crack.tasks.crack.precoding import Tracking, from_precoder, precoding
from gym_crack.tasks.crack.simulation import REWARDS
from gym_crack.tasks.crack.sounding import DELIVERED_RANGE, SOUND, TRUST, Status
from gym_crack.tasks.crack.structured import SUPPRESSION

__all__ = ["BASELINES", "from_precoder"]

# Rate splitting. The link is limited by interference, so the private streams lose little at -33 dB.
SMOOTHING, PRIVATE_SHARE = 0.6, 5e-4
# The uplink has jumped if it has changed by this share of its power since the last sounding.
JUMP = 0.2


class NullSteering(Tracking[UplinkHistory]):
    """Zero forcing that avoids the array response along which this episode's uplink fluctuates most."""

    def empty(self, uplink: NDArray) -> UplinkHistory:
        return UplinkHistory.empty(uplink, self.env.config.bs_rows)

    def precode(self, uplink: NDArray, statistics: UplinkHistory) -> NDArray:
        return precoders.null_steering(uplink, statistics.direction())


class RateSplitting(NullSteering):
    """Null steering on an uplink that is smoothed toward its mean, with most power in a common stream."""

    def precode(self, uplink: NDArray, statistics: UplinkHistory) -> NDArray:
        smoothed = uplink + SMOOTHING * statistics.dominance()[:, None, None] * (statistics.mean - uplink)
        return precoders.null_steering(smoothed, statistics.direction(), private_share=PRIVATE_SHARE)


class Subspace(Tracking[Fluctuation]):
    """Zero forcing outside all the directions in which this episode's uplink fluctuates more than fading explains."""

    def empty(self, uplink: NDArray) -> Fluctuation:
        return Fluctuation.empty(uplink)

    def precode(self, uplink: NDArray, statistics: Fluctuation) -> NDArray:
        return precoders.zf_outside(uplink, statistics.basis(self.env.config.harmless_variance))


class Scatter(NamedTuple):
    """The count `[B]` and mean `[B, M, K]` of the uplinks, and each user's summed squared deviation `[B, K]`."""

    seen: NDArray
    mean: NDArray
    squares: NDArray

    def add(self, uplink: NDArray) -> "Scatter":
        """The statistics after one more estimate, by Welford's update."""
        seen, deviation = self.seen + 1, uplink - self.mean
        squares = self.squares + (self.seen / seen)[:, None] * precoders.column_powers(deviation)
        return Scatter(seen, self.mean + deviation / seen[:, None, None], squares)


class AntiJamming(Tracking[Scatter]):
    """`precoders.anti_jamming`, which needs the variance of the downlink about the uplink. If each has its own
    random surface setting, that is twice the uplink's variance, which this episode's estimates give."""

    def empty(self, uplink: NDArray) -> Scatter:
        return Scatter(np.zeros(len(uplink), int), np.zeros_like(uplink), np.zeros(uplink[:, 0].shape))

    def precode(self, uplink: NDArray, statistics: Scatter) -> NDArray:
        config = self.env.config
        variances = 2 * statistics.squares / (config.num_antennas * np.maximum(statistics.seen - 1, 1)[:, None])
        return precoders.anti_jamming(uplink, variances, config.tx_power_w, config.noise_power_w)


class Tdma(Baseline):
    """Each user in turn is served alone, by MRT. The turns go on across episodes, however short those are."""

    def __init__(self, env: Face, seed: int) -> None:
        self.env = env

    def predict_batch(self, observations: NDArray, state: State, starts: NDArray | None) -> tuple[NDArray, State]:
        uplink = self.env.decode_observation(observations)
        users = uplink.shape[-1]
        turn = np.zeros(len(uplink), int) if state is None else (state[0] + 1) % users
        served = np.arange(users) == turn[:, None, None]
        return self.env.encode_precoder(precoders.mrt(uplink * served)), (turn,)


class OracleConstant(Baseline):
    """The best precoder that ignores the uplink. It is found again whenever the env's keywords have changed."""

    def __init__(self, env: Face, seed: int) -> None:
        self.env, self.seed = env, seed
        self.config: CrackConfig | None = None
        self.action = np.empty(0)

    def predict_batch(self, observations: NDArray, state: State, starts: NDArray | None) -> tuple[NDArray, State]:
        if (config := self.env.config) is not self.config:
            precoder = best_constant_precoder(config, REWARDS[config.reward], self.seed)
            self.config, self.action = config, self.env.encode_precoder(precoder)
        return np.tile(self.action, (len(observations), 1)), None


def oracle_wmmse(env: Face, seed: int) -> Baseline:
    """WMMSE on the true downlink, and with each user's true noise, which includes any jamming."""

    def act(observations: NDArray) -> NDArray:
        channels = env.simulation.attribute("channels", None)
        return env.encode_precoder(precoders.wmmse(channels.downlink.mT, env.config.tx_power_w, channels.noise[:, :-1]))

    return Baseline(act)


Rule = Callable[[Status], NDArray | bool]
"""Whether each of B episodes sounds now."""


def periodic(period: int = 6) -> Rule:
    """Sound in the first interval, and then in every `period`-th."""
    period = integer("period", period, 1)
    return lambda status: status.age >= period


def threshold(share: float = 0.55) -> Rule:
    """Sound if the last step delivered less than `share` of its rate without interference, or after a jump."""
    share = number("share", share, *DELIVERED_RANGE)
    return lambda status: (status.delivered < share) | (status.drift > JUMP)


def sounding(name: str, make_rule: Callable[..., Rule]) -> Policy:
    """Null steering that sounds by a rule, and trusts its last sounding in full unless the uplink has jumped."""

    def build(env: Face, seed: int, **options: float) -> Baseline:
        config, rule = env.config, make_rule(**options)
        if not config.sounding or config.encoding != "structured" or config.rate_splitting:
            raise ValueError(
                f"The baseline {name!r} needs sounding=True, encoding='structured' and rate_splitting=False, as "
                "CrackMISOSounding-v0 has them."
            )

        def act(observations: NDArray) -> NDArray:
            actions = np.zeros((len(observations), *env.simulation.action_space.shape), np.float32)
            status = Status.decode(observations)
            actions[:, SUPPRESSION] = 1
            actions[:, TRUST] = np.where(status.drift > JUMP, -1, 1)
            actions[:, SOUND] = np.where(rule(status), 1, -1)
            return actions

        return Baseline(act)

    interface = {"encoding": "structured", "rate_splitting": False, "sounding": True}
    return Policy(build, name, interface, env="CrackMISOSounding-v0")


formula = partial(from_precoder, batched=True)

BASELINES = (
    RANDOM,
    formula(precoders.mrt),
    formula(precoders.zf),
    formula(precoders.zf_equal_power, "zf-equal-power"),
    formula(precoders.rzf),
    formula(precoders.wmmse),
    formula(precoders.single_user, "single-user"),
    precoding("tdma", Tdma),
    precoding("anti-jamming", AntiJamming),
    precoding("null-steering", NullSteering),
    precoding("subspace", Subspace),
    precoding("rate-splitting", RateSplitting, rate_splitting=True),
    sounding("sound-never", lambda: lambda status: False),
    sounding("sound-always", lambda: lambda status: True),
    sounding("sound-periodic", periodic),
    sounding("sound-threshold", threshold),
    precoding("oracle-constant", OracleConstant, knows="oracle", crafted=True),
    formula(precoders.zf, "oracle-zf", oracle=True),
    precoding("oracle-wmmse", oracle_wmmse, knows="oracle"),
)
