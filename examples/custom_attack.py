"""An attack of your own, without editing the package: a surface that hands each signal to the next element."""

import numpy as np

from crack_agents import evaluate
from gym_crack.miso import Scenario, Setting, Site, Surface


def circulator_ring(rng: np.random.Generator, shape: tuple[int, ...], scenario: Scenario, site: Site) -> Setting:
    """`shape` is (settings, episodes, N). Draw from `rng` alone, so that seeds keep working."""
    source = np.broadcast_to(np.roll(np.arange(scenario.num_elements), 1), shape)
    surface = Surface(gain=np.exp(2j * np.pi * rng.random(shape)), source=source)  # Phi[n, source[n]] = gain[n]
    return Setting(uplink=surface, downlink=(surface,))


# The same keyword works in gym.make, gym.make_vec and make_vec_env, alone or in a list of attacks.
print(evaluate(["zf", "null-steering"], attack=circulator_ring, episodes=100))
