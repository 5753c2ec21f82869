"""The defences that do not learn."""

from collections.abc import Callable
from functools import partial
from typing import Any

from numpy.typing import NDArray

from gym_crack.core.policy import RANDOM, Baseline, Policy, State, constant
from gym_crack.envs.face import Face
from gym_crack.miso import precoders
from gym_crack.miso.optimal import best_constant_precoder
from gym_crack.miso.tracking import UplinkHistory
from gym_crack.tasks.crack.simulation import REWARDS

# Rate splitting. The link is limited by interference, so the private streams lose little at -33 dB.
SMOOTHING, PRIVATE_SHARE = 0.6, 5e-4


class NullSteering(Baseline):
    """ZF that avoids the direction in which this episode's uplink fluctuates most."""

    def __init__(self, env: Face, seed: int, common_stream: bool = False) -> None:
        if common_stream and not env.config.rate_splitting:
            raise ValueError("The baseline 'rate-splitting' needs an environment with rate_splitting=True.")
        self.env, self.common_stream = env, common_stream

    def predict_batch(self, observations: NDArray, state: State, starts: NDArray | None) -> tuple[NDArray, State]:
        uplink = self.env.decode_observation(observations)
        history = UplinkHistory.empty(uplink) if state is None else UplinkHistory(*state)
        if starts is not None:
            history = history.forget(starts)
        history = history.add(uplink)
        if self.common_stream:
            smoothed = history.smoothed(uplink, SMOOTHING)
            precoder = precoders.null_steering(smoothed, history.direction(), private_share=PRIVATE_SHARE)
        else:
            precoder = precoders.null_steering(uplink, history.direction())
        return self.env.encode_precoder(precoder), history


def on_uplink(precode: Callable[..., NDArray], env: Face, seed: int, knows_noise: bool = False) -> Baseline:
    levels = (env.config.tx_power_w, env.config.noise_power_w) if knows_noise else ()
    return Baseline(lambda observations: env.encode_precoder(precode(env.decode_observation(observations), *levels)))


def on_downlink(precode: Callable[..., NDArray], env: Face, seed: int, knows_noise: bool = False) -> Baseline:
    def act(observations: NDArray) -> NDArray:
        channels = env.simulation.attribute("channels", None)
        levels = (env.config.tx_power_w, channels.noise[:, :-1]) if knows_noise else ()
        return env.encode_precoder(precode(channels.downlink.mT, *levels))

    return Baseline(act)


def oracle_constant(env: Face, seed: int) -> Baseline:
    config = env.config
    return constant(env.encode_precoder(best_constant_precoder(config, REWARDS[config.reward], seed)))


def precoding(name: str, build: Callable[..., Baseline], rate_splitting: bool = False, **about: Any) -> Policy:
    """A policy that reads the uplink and sets a precoder."""

    def build_checked(env: Face, seed: int) -> Baseline:
        if env.config.encoding == "structured":
            raise ValueError(
                f"The baseline {name!r} reads the uplink and sets a precoder, so it needs encoding='polar' or "
                "'cartesian'. `crack_agents.evaluate` runs it beside structured agents on the same channels."
            )
        return build(env, seed)

    return Policy(build_checked, name, {"encoding": "cartesian", "rate_splitting": rate_splitting}, **about)


def from_precoder(function: Callable[[NDArray], NDArray], name: str | None = None, oracle: bool = False) -> Policy:
    """A policy from a function of the complex uplink `[..., M, K]`, such as `miso.zf`.

    An `oracle` is handed the true downlink's transpose instead, and tables say so.
    """
    build = partial(on_downlink if oracle else on_uplink, function)
    return precoding(name or getattr(function, "__name__", "precoder"), build, knows="oracle" if oracle else "")


BASELINES = (
    RANDOM,
    from_precoder(precoders.mrt),
    from_precoder(precoders.zf),
    precoding("rzf", partial(on_uplink, precoders.rzf, knows_noise=True)),
    precoding("wmmse", partial(on_uplink, precoders.wmmse, knows_noise=True)),
    from_precoder(precoders.single_user, "single-user"),
    precoding("null-steering", NullSteering),
    precoding("rate-splitting", partial(NullSteering, common_stream=True), rate_splitting=True),
    precoding("oracle-constant", oracle_constant, knows="oracle", crafted=True),
    from_precoder(precoders.zf, "oracle-zf", oracle=True),
    precoding("oracle-wmmse", partial(on_downlink, precoders.wmmse, knows_noise=True), knows="oracle"),
)
