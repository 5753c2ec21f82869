"""Victims of a user's own, in NumPy and in torch."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from scipy import stats

from crack_agents import CovarianceSearch, evaluate
from gym_crack import baselines
from gym_crack.autoencoder import attacks, victims
from gym_crack.autoencoder.error_rates import measure
from gym_crack.sb3 import make_vec_env

ID = "RisAutoencoderAttack-v0"


class Bpsk:
    """Two antennas hear +-h in volts, where h turns at random. In NumPy, so it has no gradients."""

    num_messages, num_rx_antennas, block_length = 2, 2, 10

    def send(self, messages, seed):
        channel = 1e-4 * np.exp(2j * np.pi * np.random.default_rng(seed).random((len(messages), 1))) * np.ones(2)
        return channel * (2 * messages[:, None] - 1), channel

    def decode(self, received, channel):
        assert isinstance(received, np.ndarray) and isinstance(channel, np.ndarray)
        return 1e8 * np.outer((channel.conj() * received).sum(1).real, [-1, 1])


class TorchBpsk(torch.nn.Module):
    """The same in double-precision torch, with a weight, and with an attack channel that swaps the antennas."""

    num_messages, num_rx_antennas, block_length = 2, 2, 10

    def __init__(self):
        super().__init__()
        self.signs = torch.nn.Parameter(torch.tensor([-1e8, 1e8], dtype=torch.float64))

    def send(self, messages, seed):
        swap = 7 * torch.eye(2).flip(0).expand(len(messages), 2, 2)
        return *map(torch.from_numpy, Bpsk().send(messages, seed)), swap

    def decode(self, received, channel):
        return (channel.conj() * received).sum(1, keepdim=True).real * self.signs


def bpsk_error_rate(snr_db, psr_db):
    """Under the best perturbation, which adds sqrt(PSR) cos(angle) to the combined signal."""
    shifts = 10 ** (psr_db / 20) * np.cos(np.linspace(0, np.pi, 1000))
    return stats.norm.sf((1 + shifts) * (4 * 10 ** (snr_db / 10)) ** 0.5).mean()


def test_a_numpy_victim_meets_the_snr_and_the_budget_in_its_own_units():
    report = evaluate(["none", "beamed-jamming"], ID, victim=Bpsk(), snr_db=-3, psr_db=-3, episodes=200)
    assert report["none"]["ser"].mean == pytest.approx(bpsk_error_rate(-3, -np.inf), rel=0.06)
    assert report["beamed-jamming"]["ser"].mean == pytest.approx(bpsk_error_rate(-3, -3), rel=0.06)


def test_the_black_box_adversary_needs_no_gradients_and_the_others_say_that_they_do():
    victim = Bpsk()
    model = CovarianceSearch(env=make_vec_env(ID, 64, victim=victim, psr_db=-1), n_steps=8, seed=0).learn(4000)
    action = model.predict(np.zeros(7), deterministic=True)[0]
    assert abs((action[:2] + 1j * action[2:]).sum()) > 0.97 * 2**0.5
    env = gym.make(ID, victim=victim)
    assert env.unwrapped.victim is victim
    assert env.unwrapped.task.rivals(env.unwrapped.config) == ["none", "jamming", "beamed-jamming"]
    for name in ("rmaef", "rmaep", "universal-pgd"):
        with pytest.raises(ValueError, match="torch can differentiate"):
            baselines.make(name, env)


@pytest.mark.parametrize("scattering", [False, True])
def test_every_attack_finds_the_best_perturbation_of_a_torch_victim(scattering, quick_pgd):
    victim = TorchBpsk().eval()
    threat = attacks.Threat(victim, snr_db=3, psr_db=-1, scattering=scattering)
    for perturbation in (
        attacks.rmaef(threat, blocks=20, restarts=4),
        attacks.rmaep(threat, blocks=20, inner_steps=2, restarts=4),
        attacks.universal_pgd(threat, restarts=4),
    ):
        assert measure(threat, perturbation, 20_000).rate == pytest.approx(bpsk_error_rate(3, -1), rel=0.15)
    assert victim.signs.grad is None


def test_a_victim_built_from_a_links_parts_is_that_link(victim):
    class Same:
        num_messages, num_rx_antennas, block_length = 64, 16, 20
        send, decode = victim.send, victim.decode

    rates = [measure(attacks.Threat(one, snr_db=-6), symbols=5000).rate for one in (victim, Same())]
    assert rates[0] == pytest.approx(rates[1], rel=0.15)


def test_an_objects_fingerprint_follows_what_it_decides():
    victim = TorchBpsk().eval()
    before = victims.fingerprint(victim)
    assert before == victims.fingerprint(TorchBpsk().eval())
    victim.signs.data *= -1
    assert victims.fingerprint(victim) != before


def altered(**changes):
    victim = Bpsk()
    vars(victim).update(changes)
    return victim


@pytest.mark.parametrize(
    ("victim", "keywords", "message"),
    [
        (Bpsk, {}, "is a class"),
        (object(), {}, "lacks num_messages, num_rx_antennas, block_length, send, decode"),
        (TorchBpsk(), {}, r"victim.eval\(\)"),
        (altered(block_length=0), {}, "block_length=0 must be an integer"),
        (altered(num_rx_antennas=3), {}, r"shape \[1024, 3\], not \[1024, 2\]"),
        (altered(num_messages=3), {}, r"decode must have the shape \[\d+, 3\]"),
        (altered(send=lambda messages, seed: np.ones((len(messages), 2))), {}, r"return \(signal, channel\)"),
        (altered(send=lambda messages, seed: [np.ones((len(messages), 2))] * 2), {}, "complex and finite"),
        (altered(send=lambda messages, seed: [np.zeros((len(messages), 2), complex)] * 2), {}, "only zeros"),
        (altered(decode=lambda received, channel: received.real * np.nan), {}, "no NaN"),
        (Bpsk(), {"attack_channel": "double-scattering"}, "third array"),
        (Bpsk(), {"estimate_snr_db": 8}, "return an estimated channel"),
        (Bpsk(), {"num_scatterers": 3}, "its own scatterers"),
    ],
)
def test_a_faulty_victim_is_named(victim, keywords, message):
    with pytest.raises(ValueError, match=message):
        env = gym.make(ID, victim=victim, **keywords)
        env.reset(seed=0)
        env.step(env.action_space.sample())


def test_the_example_prints_a_table_of_transfer(example):
    *_, header, clean, mine, coherent, paper = example(
        "own_victim.py --steps 40 --symbols 1000 --restarts 1"
    ).splitlines()
    assert header.split() == ["mine", "coherent", "paper"]
    rates = np.array([row.split()[-3:] for row in (clean, mine, coherent, paper)], float)
    assert rates[0, 0] < 0.5 and (rates[1:].diagonal() > rates[0]).all()
