"""A channel model of your own, without editing the package: scatter that neighbouring antennas partly share."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cholesky, toeplitz

from crack_agents import evaluate
from gym_crack import miso


@dataclass(frozen=True)
class SpatiallyCorrelated(miso.ChannelModel):
    """The Kronecker model: the scatter at antennas or elements i and j has the correlation `r ** |i - j|`."""

    r: float

    def draw(self, scenario, site, state, shape, rng):
        """`shape` is (intervals, episodes). Draw from `rng` alone, so that seeds keep working."""
        antennas, elements, receivers = scenario.num_antennas, scenario.num_elements, scenario.num_users + 1
        at_bs, at_ris = (cholesky(toeplitz(self.r ** np.arange(n, dtype=np.float32))) for n in (antennas, elements))
        bs_ris = at_bs.T @ miso.complex_normal(rng, (*shape, antennas, elements)) @ at_ris
        direct = miso.complex_normal(rng, (*shape, receivers, antennas)) @ at_bs  # The users, then the eavesdropper.
        incident = miso.complex_normal(rng, (*shape, receivers, elements)) @ at_ris
        return miso.Links.from_scatter(site, bs_ris, direct, incident), state


# The same keyword works in gym.make, gym.make_vec, make_vec_env and train.
print(evaluate(["zf", "null-steering", "subspace"], channel_model=SpatiallyCorrelated(r=0.9), episodes=20))
