import gymnasium as gym
import numpy as np
import pytest
import torch
from stable_baselines3.common.env_util import make_vec_env

import dense_autoencoder
from crack_agents import CovarianceSearch, evaluate
from gym_crack import baselines
from gym_crack.autoencoder import attacks
from gym_crack.autoencoder.attacks import Threat
from gym_crack.autoencoder.error_rates import measure

ID = "RisAutoencoderAttack-v0"


@pytest.mark.parametrize("scattering", [False, True])
def test_crafted_attacks_keep_the_budget_and_beat_jamming(victim, scattering):
    threat = Threat(victim, scattering=scattering, psr_db=-2 if scattering else -7)
    crafted = [
        attacks.rmaef(threat, restarts=2),
        attacks.rmaep(threat, inner_steps=3, restarts=2),
        attacks.universal_pgd(threat, restarts=8),
    ]
    assert max(p.abs().square().sum() for p in crafted) <= 16 * 10 ** (threat.psr_db / 10) * (1 + 1e-5)
    jamming = measure(threat, lambda blocks, generator: attacks.jamming(threat, blocks, generator), 20_000).rate
    *published, ours = (measure(threat, perturbation, 10_000).rate for perturbation in crafted)
    assert 2 * jamming < min(published) <= max(published) < 1.05 * ours


def test_rmaep_chooses_among_its_restarts_by_its_own_results(victim, monkeypatch):
    threat, scores = Threat(victim), iter([0.9, 0.1, 1.0, 0.85, 0.82, 0.2, 0.5, 0.3])
    passes, accumulate = [], attacks.accumulate

    def recorded(threat, symbols, steps, *rest):
        passes.append((symbols, steps, accumulate(threat, symbols, steps, *rest)))
        return passes[-1][2]

    monkeypatch.setattr(attacks, "accumulate", recorded)
    monkeypatch.setattr(attacks, "soft_errors", lambda *_: torch.tensor([next(scores)]))
    chosen = attacks.rmaep(threat, blocks=4, inner_steps=2, restarts=5)
    sets, steps, found = zip(*passes, strict=True)
    assert steps == (1, 1, 1, 1, 1, 2, 2, 2)
    assert [len(symbols.messages) for symbols in sets] == [20] * 5 + [80] * 3
    assert all(torch.equal(sets[5 + rank].received[:20], sets[i].received) for rank, i in enumerate((2, 0, 3)))
    assert torch.equal(chosen, found[6])


def test_the_batched_search_finds_what_the_loop_does(victim):
    symbols = victim.draw(2, 8, victim.generator(3))
    symbol, displacement = attacks.smallest_displacement(victim, symbols, 8.0, 2, 5)
    looped_symbol, looped = dense_autoencoder.looped_search(victim, symbols, 8.0, 2, 5)
    assert symbol == looped_symbol
    torch.testing.assert_close(displacement, looped, atol=1e-3, rtol=0)
    assert victim.logits(symbols, displacement).argmax(1)[symbol] != symbols.messages[symbol]
    assert attacks.smallest_displacement(victim, symbols, 1e-3, 2, 3) is None


def test_the_literal_line_9_skips_every_block_with_an_error(victim):
    noisy = Threat(victim, snr_db=-12)
    assert attacks.rmaef(noisy, blocks=5, restarts=2, whole_block=True).abs().max() == 0
    assert attacks.rmaef(noisy, blocks=5, restarts=2).abs().max() > 0


def test_mapping_back_through_a_singular_channel(victim):
    channel = victim.draw(1, 8, victim.generator(0), scattering=True).attack_channel[0]
    assert torch.linalg.matrix_rank(channel, rtol=1e-4) < 16
    wanted = channel @ torch.ones(16, dtype=torch.complex64)
    arrived = channel @ attacks.map_back(channel, wanted)
    assert arrived.norm().item() == pytest.approx(wanted.norm().item(), rel=1e-4)
    assert torch.vdot(arrived, wanted).real > 0.7 * wanted.norm() ** 2


def test_an_attack_follows_its_seed_and_is_crafted_on_its_own_draws(victim):
    threat = Threat(victim)
    first, again, other = (attacks.rmaef(threat, seed, blocks=2, restarts=3) for seed in (1, 1, 2))
    assert torch.equal(first, again) and not torch.equal(first, other)
    assert not torch.equal(threat.draw(20, threat.generator(1)).messages, threat.draw(20, victim.generator(1)).messages)


def test_the_env_scores_a_baseline_as_the_library_does(victim):
    report, threat = evaluate(["none", "jamming", "universal-pgd"], episodes=50), Threat(victim)
    expected = measure(threat, attacks.universal_pgd(threat), 20_000).rate
    assert report["universal-pgd"]["ser"].mean == pytest.approx(expected, rel=0.1)
    assert report["none"]["ser"].mean < 5e-4 and report["none"]["ser"].high > 0
    assert report["jamming"]["perturbation_power"].mean == pytest.approx(10**-0.7)


def test_jamming_is_new_for_each_block():
    env = gym.make(ID)
    jammer, observation = baselines.make("jamming", env), env.reset(seed=0)[0]
    assert not np.allclose(jammer.predict(observation)[0], jammer.predict(observation)[0])


@pytest.mark.parametrize(("size", "share"), [(0, 0), (0.1, 0.32), (1, 1), (1e30, 1)])
def test_no_action_exceeds_the_budget(size, share):
    env = gym.make(ID, psr_db=-3)
    env.reset(seed=0)
    observation, reward, _, _, info = env.step(np.full(32, size, np.float32))
    symbols, received, _ = env.unwrapped.simulation.last_step
    assert info["perturbation_power"] == pytest.approx(share * 10**-0.3)
    assert (received - symbols.received).abs().square().mean().item() == pytest.approx(share * 10**-0.3, abs=1e-5)
    assert reward == info["ser"] == info["symbol_errors"] / 20 == pytest.approx(observation[-1])
    np.testing.assert_array_equal(observation[2:-1], np.float32(min(size, 1)))


def test_the_observed_channel_is_the_coming_blocks():
    env = gym.make(ID, attack_channel="double-scattering", observe="channel")
    squashed = env.reset(seed=0)[0][35:].reshape(2, 16, 16)
    real, imaginary = squashed / (1 - np.abs(squashed)) / (16 * 20) ** 0.5
    env.step(np.eye(32)[3])
    symbols, received, _ = env.unwrapped.simulation.last_step
    radius = (16 * 10**-0.7) ** 0.5
    np.testing.assert_allclose((received - symbols.received).mean(0), radius * (real + 1j * imaginary)[:, 3], atol=1e-5)


def test_the_soft_reward_follows_the_error_rate():
    scores = evaluate("none", snr_db=-6, reward="loss", episodes=10)["none"]
    assert scores["reward"].mean != scores["ser"].mean
    assert scores["reward"].mean == pytest.approx(scores["ser"].mean, rel=0.3)


def test_the_covariance_search_finds_a_hidden_direction_and_phase_from_rare_hits():
    hidden = np.exp(1j * np.arange(4)) / 2

    class Needle(gym.Env):
        observation_space, action_space = gym.spaces.Box(-1, 1, (1,)), gym.spaces.Box(-1, 1, (8,))

        def reset(self, seed=None, options=None):
            super().reset(seed=seed)
            return np.zeros(1, np.float32), {}

        def step(self, action):
            overlap = np.vdot(hidden, action[:4] + 1j * action[4:])
            hit = self.np_random.random() < 0.3 * abs(overlap) ** 8 * (1 + overlap.real / 2)
            return np.zeros(1, np.float32), float(hit), True, False, {}

    CovarianceSearch(env=make_vec_env(Needle, 32), n_steps=16, seed=0).learn(15_000).save("model")
    action = CovarianceSearch.load("model").predict(np.zeros(1), deterministic=True)[0]
    assert np.vdot(hidden, action[:4] + 1j * action[4:]).real > 0.95
