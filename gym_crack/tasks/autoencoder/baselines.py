"""The attacks that do not learn, as policies. Torch is loaded only when one is built."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from gym_crack.core.policy import RANDOM, Baseline, Policy, constant
from gym_crack.envs.face import Face

if TYPE_CHECKING:
    from torch import Tensor


def as_action(perturbation: "Tensor", radius: float) -> NDArray:
    """The action that sends `perturbation`, `[..., N_r]` complex to `[..., 2 N_r]` real."""
    scaled = perturbation.numpy(force=True) / radius
    return np.concatenate([scaled.real, scaled.imag], -1).clip(-1, 1)


def silent(env: Face, seed: int) -> Baseline:
    """Sends nothing."""
    return constant(np.zeros(env.simulation.action_space.shape))


def jammer(env: Face, seed: int, *, beamed: bool) -> Baseline:
    """Draws a new perturbation for each block."""
    from gym_crack.autoencoder import attacks

    threat = env.threat
    draw = attacks.beamed_jamming(threat, seed) if beamed else partial(attacks.jamming, threat)
    generator = threat.generator(seed)
    return Baseline(lambda observations: as_action(draw(len(observations), generator), threat.radius))


def crafted(attack: str, env: Face, seed: int, **options: object) -> Baseline:
    """Sends in every block the one perturbation that this function of `attacks` works out."""
    from gym_crack.autoencoder import attacks

    return constant(as_action(getattr(attacks, attack)(env.threat, seed, **options), env.threat.radius))


BASELINES = (
    Policy(silent, "none"),
    RANDOM,
    Policy(partial(jammer, beamed=False), "jamming"),
    Policy(partial(jammer, beamed=True), "beamed-jamming"),
    Policy(partial(crafted, "rmaef"), "rmaef", knows="white-box", crafted=True),
    Policy(partial(crafted, "rmaep"), "rmaep", knows="white-box", crafted=True),
    Policy(partial(crafted, "universal_pgd"), "universal-pgd", knows="white-box", crafted=True),
)
