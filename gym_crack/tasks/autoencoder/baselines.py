"""The attacks that do not learn, as policies."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gym_crack.core.policy import RANDOM, Baseline, Policy, constant
from gym_crack.envs.face import Face

if TYPE_CHECKING:
    from torch import Tensor


def as_action(perturbation: "Tensor", radius: float) -> NDArray:
    scaled = perturbation.numpy(force=True) / radius
    return np.concatenate([scaled.real, scaled.imag], -1).clip(-1, 1)


def silent(env: Face, seed: int) -> Baseline:
    return constant(np.zeros(env.simulation.action_space.shape))


def perturbing(attack: str, env: Face, seed: int, **options: Any) -> Baseline:
    from gym_crack.autoencoder import attacks  # Loads torch, which a list of the baselines' names does without.

    threat = attacks.Threat(env.victim, env.config.snr_db, env.config.psr_db, env.config.scattering)
    if attack != "jamming":
        return constant(as_action(getattr(attacks, attack)(threat, seed, **options), threat.radius))
    generator = threat.generator(seed)
    return Baseline(lambda seen: as_action(attacks.jamming(threat, len(seen), generator, **options), threat.radius))


BASELINES = (
    Policy(silent, "none"),
    RANDOM,
    Policy(partial(perturbing, "jamming"), "jamming"),
    Policy(partial(perturbing, "rmaef"), "rmaef", knows="white-box", crafted=True),
    Policy(partial(perturbing, "rmaep"), "rmaep", knows="white-box", crafted=True),
    Policy(partial(perturbing, "universal_pgd"), "universal-pgd", knows="white-box", crafted=True),
)
