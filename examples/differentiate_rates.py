"""The rates are differentiable: climb the secrecy rate of one constant precoder with torch."""

import torch

from gym_crack import miso

scenario = miso.Scenario(num_elements=64)
training, test = miso.draw_channels(scenario, 1000, seed=0), miso.draw_channels(scenario, 1000, seed=1)
precoder = torch.tensor(miso.mrt(training.uplink.mean(0)), requires_grad=True)
optimizer = torch.optim.Adam([precoder], lr=0.01, maximize=True)

for _ in range(150):
    optimizer.zero_grad()
    miso.compute_rates(training, miso.at_power(precoder)).secrecy_rate.mean().backward()
    optimizer.step()

for name, candidate in {"ZF": miso.zf(test.uplink), "climbed": miso.at_power(precoder.detach())}.items():
    print(f"{name}: secrecy rate {miso.compute_rates(test, candidate).secrecy_rate.mean():.1f} bit/s/Hz")
