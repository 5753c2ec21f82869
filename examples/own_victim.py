"""A victim of your own: train a different decoder, attack it, and see how perturbations transfer between victims.

The new victim borrows the shipped coherent link's encoder, surfaces and channels. Its decoder is a small network on the
output of a matched filter. Any object with these three sizes and two methods would do, in torch or in NumPy.
"""

import argparse

import gymnasium as gym
import torch
from torch import nn

from gym_crack.autoencoder import attacks, error_rates, victims

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--steps", type=int, default=600, help="gradient steps for the new decoder")
parser.add_argument("--symbols", type=int, default=20_000, help="symbols behind each error rate")
parser.add_argument("--restarts", type=int, default=48, help="restarts of the attack")
args = parser.parse_args()


class MatchedFilterVictim(nn.Module):
    """For each codeword o, one small network scores the correlation of r with K o, and the energy of K o."""

    num_messages, num_rx_antennas, block_length = 64, 16, 20

    def __init__(self) -> None:
        super().__init__()
        self.link = victims.load("coherent")
        self.network = nn.Sequential(nn.Linear(3, 16), nn.ReLU(), nn.Linear(16, 1))

    def send(self, messages, seed):
        """The noiseless signal [S, 16], and what the decoder knows: here the cascaded channel K, [S, 16, 16]."""
        return self.link.send(messages, seed)

    def decode(self, received, channel):
        """A score for each message, [S, 64]."""
        expected = channel @ self.link.encoder().T
        correlation = (received[:, None].conj() @ expected)[:, 0]
        energy = (expected.real.square() + expected.imag.square()).sum(1)
        return self.network(torch.stack([correlation.real, correlation.imag, energy], -1))[..., 0]


torch.manual_seed(0)
mine = MatchedFilterVictim()
optimizer = torch.optim.Adam(mine.network.parameters(), lr=0.02)
schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, args.steps)
for step in range(args.steps):
    messages = torch.randint(64, (128,))
    signal, channel = mine.send(messages, seed=step)
    received = signal + 10 ** (-2 / 20) * torch.randn_like(signal)  # The link's mean power is 1, so this is 2 dB.
    optimizer.zero_grad()
    nn.functional.cross_entropy(mine.decode(received, channel), messages).backward()
    optimizer.step()
    schedule.step()
mine.eval()

# The env takes the object as it takes a name, and so do `make_vec_env`, `evaluate` and `train`.
env = gym.make("gym_crack:RisAutoencoderAttack-v0", victim=mine)
env.reset(seed=0)
print("One block under a random action:", env.step(env.action_space.sample())[4])

threats = {
    "mine": attacks.Threat(mine),
    "coherent": attacks.Threat("coherent"),
    "paper": attacks.Threat("scatterers-9"),
}
perturbations = {name: attacks.rmaef(threat, restarts=args.restarts) for name, threat in threats.items()}
print("\nSymbol error rate of each victim (columns) under RMAEF crafted against each victim (rows)")
print(" " * 10, *(f"{name:>10}" for name in threats))
for source, perturbation in {"no attack": None, **perturbations}.items():
    rates = [error_rates.measure(threat, perturbation, args.symbols).rate for threat in threats.values()]
    print(f"{source:10}", *(f"{rate:10.4f}" for rate in rates))
