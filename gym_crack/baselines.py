"""Every policy that does not learn, by name, with Stable-Baselines3's `predict`."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gym_crack.core.settings import choice
from gym_crack.core.simulation import Face
from gym_crack.miso import precoders
from gym_crack.miso.optimal import best_constant_precoder
from gym_crack.miso.tracking import UplinkHistory
from gym_crack.tasks.crack.config import CrackConfig
from gym_crack.tasks.crack.simulation import REWARDS

State = tuple[NDArray, ...] | None
# Rate splitting. The link is limited by interference, so the private streams lose little at -33 dB.
SMOOTHING, PRIVATE_SHARE = 0.6, 5e-4


class Baseline:
    """Maps a batch of observations to actions. Memory lives in `predict`'s state, never in the policy."""

    def __init__(self, act: Callable[[NDArray], NDArray]) -> None:
        self.act = act

    def predict(
        self, observation: NDArray, state: State = None, episode_start: Any = None, deterministic: bool = False
    ) -> tuple[NDArray, State]:
        actions, state = self._predict(np.atleast_2d(observation), state, episode_start)
        return actions if np.ndim(observation) > 1 else actions[0], state

    def _predict(self, observations: NDArray, state: State, episode_start: Any) -> tuple[NDArray, State]:
        return self.act(observations), None


class NullSteering(Baseline):
    """ZF that avoids the direction in which this episode's uplink fluctuates most."""

    def __init__(self, env: Face, seed: int, common_stream: bool = False) -> None:
        if common_stream and not env.config.rate_splitting:
            raise ValueError("The baseline 'rate-splitting' needs an environment with rate_splitting=True.")
        self.encoding, self.common_stream = env.simulation.encoding, common_stream

    def _predict(self, observations: NDArray, state: State, episode_start: Any) -> tuple[NDArray, State]:
        uplink = self.encoding.decode_observation(observations)
        history = UplinkHistory.empty(uplink) if state is None else UplinkHistory(*state)
        if episode_start is not None:
            history = history.forget(np.asarray(episode_start, bool).reshape(-1))
        history = history.add(uplink)
        if self.common_stream:
            smoothed = history.smoothed(uplink, SMOOTHING)
            precoder = precoders.null_steering(smoothed, history.direction(), private_share=PRIVATE_SHARE)
        else:
            precoder = precoders.null_steering(uplink, history.direction())
        return self.encoding.encode_precoder(precoder), history


def constant(action: NDArray) -> Baseline:
    return Baseline(lambda observations: np.tile(action.astype(np.float32), (len(observations), 1)))


def random(env: Face, seed: int) -> Baseline:
    rng, size = np.random.default_rng(seed), env.simulation.action_space.shape[0]
    return Baseline(lambda observations: 2 * rng.random((len(observations), size), np.float32) - 1)


def on_uplink(precode: Callable[..., NDArray], env: Face, seed: int, knows_noise: bool = False) -> Baseline:
    levels = (env.config.tx_power_w, env.config.noise_power_w) if knows_noise else ()
    return Baseline(lambda observations: env.encode_precoder(precode(env.decode_observation(observations), *levels)))


def on_downlink(precode: Callable[..., NDArray], env: Face, seed: int, knows_noise: bool = False) -> Baseline:
    def act(observations: NDArray) -> NDArray:
        channels = env.simulation.channels
        levels = (env.config.tx_power_w, channels.noise[:, :-1]) if knows_noise else ()
        return env.encode_precoder(precode(channels.downlink.mT, *levels))

    return Baseline(act)


def oracle_constant(env: Face, seed: int) -> Baseline:
    config = env.config
    return constant(env.encode_precoder(best_constant_precoder(config, REWARDS[config.reward], seed)))


def as_action(perturbation: Any, radius: float) -> NDArray:
    scaled = perturbation.numpy(force=True) / radius
    return np.concatenate([scaled.real, scaled.imag], -1).clip(-1, 1)


def silent(env: Face, seed: int) -> Baseline:
    return constant(np.zeros(env.simulation.action_space.shape))


def perturbing(attack: str, env: Face, seed: int, **options: Any) -> Baseline:
    from gym_crack.autoencoder import attacks  # Loads torch, which the CRACK baselines do without.

    threat = attacks.Threat(env.victim, env.config.snr_db, env.config.psr_db, env.config.scattering)
    if attack != "jamming":
        return constant(as_action(getattr(attacks, attack)(threat, seed, **options), threat.radius))
    generator = threat.generator(seed)
    return Baseline(lambda seen: as_action(attacks.jamming(threat, len(seen), generator, **options), threat.radius))


DEFENCES: dict[str, Callable[..., Baseline]] = {
    "random": random,
    "mrt": partial(on_uplink, precoders.mrt),
    "zf": partial(on_uplink, precoders.zf),
    "rzf": partial(on_uplink, precoders.rzf, knows_noise=True),
    "wmmse": partial(on_uplink, precoders.wmmse, knows_noise=True),
    "single-user": partial(on_uplink, precoders.single_user),
    "null-steering": NullSteering,
    "rate-splitting": partial(NullSteering, common_stream=True),
    "oracle-constant": oracle_constant,
    "oracle-zf": partial(on_downlink, precoders.zf),
    "oracle-wmmse": partial(on_downlink, precoders.wmmse, knows_noise=True),
}
ATTACKS: dict[str, Callable[..., Baseline]] = {
    "none": silent,
    "random": random,
    "jamming": partial(perturbing, "jamming"),
    "rmaef": partial(perturbing, "rmaef"),
    "rmaep": partial(perturbing, "rmaep"),
    "universal-pgd": partial(perturbing, "universal_pgd"),
}


def for_task(config: Any) -> dict[str, Callable[..., Baseline]]:
    return DEFENCES if isinstance(config, CrackConfig) else ATTACKS


def make(name: str, env: Any, seed: int = 0, **options: Any) -> Baseline:
    """The baseline `name` for a (wrapped) env or a native vector env. `options` go to the attack's function."""
    face = getattr(env, "unwrapped", None)
    if not isinstance(face, Face):
        raise TypeError(f"env={env!r} must be a gym-crack env, wrapped or not, or one of its native vector envs.")
    known = for_task(face.config)
    choice("baseline", name, known)
    if getattr(face.config, "encoding", None) == "structured" and name != "random":
        raise ValueError(
            f"The baseline {name!r} reads the uplink and sets a precoder, so it needs encoding='polar' or "
            "'cartesian'. `crack_agents.evaluate` runs it beside structured agents on the same channels."
        )
    return known[name](face, seed, **options)
