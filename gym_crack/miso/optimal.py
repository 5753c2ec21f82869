"""The best precoder that ignores the uplink: a reference for how much an agent gains by looking."""

from operator import itemgetter

import numpy as np
from numpy.typing import NDArray

from gym_crack.miso.channels import bytes_per_interval, draw_channels
from gym_crack.miso.channels.records import each_array
from gym_crack.miso.precoders import at_power, rzf
from gym_crack.miso.rates import unchecked_rates
from gym_crack.miso.scenario import Scenario

MAX_DRAWS, MAX_BYTES, BATCH, STEPS = 8192, 2**28, 256, 400


def best_constant_precoder(scenario: Scenario, objective: str = "fair_reward", seed: int = 0) -> NDArray:
    """Stochastic gradient ascent on the mean of a property of `Rates`, over draws of the true downlink."""
    import torch

    from gym_crack.core.torch_state import trainable

    rng = np.random.default_rng([seed, MAX_DRAWS])  # Apart from the draws of an env with this seed.
    count = int(np.clip(MAX_BYTES // bytes_per_interval(scenario), 16, MAX_DRAWS))
    channels = draw_channels(scenario, count, rng)
    start = rzf(channels.downlink.mean(0).T, noise_w=scenario.nominal_amplitude**2)
    with trainable():
        precoder = torch.tensor(start, dtype=torch.complex64, requires_grad=True)
        optimizer = torch.optim.Adam([precoder], maximize=True)
        for step in range(STEPS):
            optimizer.param_groups[0]["lr"] = 0.2 / start.size**0.5 * (1 - step / STEPS)
            batch = each_array(itemgetter(rng.integers(count, size=min(BATCH, count))), channels)
            rates = unchecked_rates(batch, at_power(precoder, scenario.tx_power_w))
            optimizer.zero_grad()
            getattr(rates, objective).mean().backward()
            optimizer.step()
    return at_power(precoder.numpy(force=True), scenario.tx_power_w)
