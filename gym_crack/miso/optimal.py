"""The best precoder that ignores the uplink: a reference for how much an agent gains by looking."""

import numpy as np
from numpy.typing import NDArray

from gym_crack.miso.channels import Channels, bytes_per_interval, draw_channels
from gym_crack.miso.precoders import at_power, rzf
from gym_crack.miso.rates import compute_rates
from gym_crack.miso.scenario import Scenario

MAX_DRAWS, MAX_BYTES, BATCH, STEPS = 8192, 2**28, 256, 400


def best_constant_precoder(scenario: Scenario, objective: str = "fair_reward", seed: int = 0) -> NDArray:
    """Stochastic gradient ascent on the mean of a property of `Rates`, over draws of the true downlink."""
    import torch

    rng = np.random.default_rng([seed, MAX_DRAWS])  # Apart from the draws of an env with this seed.
    count = int(np.clip(MAX_BYTES // bytes_per_interval(scenario), 16, MAX_DRAWS))
    channels = draw_channels(scenario, count, rng)
    start = rzf(channels.downlink.mean(0).T, noise_w=scenario.nominal_amplitude**2)
    precoder = torch.tensor(start, dtype=torch.complex64, requires_grad=True)
    optimizer = torch.optim.Adam([precoder], maximize=True)
    with torch.enable_grad():
        for step in range(STEPS):
            optimizer.param_groups[0]["lr"] = 0.2 / start.size**0.5 * (1 - step / STEPS)
            index = rng.integers(count, size=min(BATCH, count))
            rates = compute_rates(Channels(*(a[index] for a in channels)), at_power(precoder, scenario.tx_power_w))
            optimizer.zero_grad()
            getattr(rates, objective).mean().backward()
            optimizer.step()
    return at_power(precoder.numpy(force=True), scenario.tx_power_w)
