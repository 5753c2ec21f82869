from functools import partial

import gymnasium as gym
import numpy as np
import pytest
import torch
from stable_baselines3.common.env_util import make_vec_env

import dense_autoencoder
from crack_agents import CovarianceSearch, evaluate
from gym_crack import baselines
from gym_crack.autoencoder import attacks
from gym_crack.autoencoder.attacks import Threat, accumulating
from gym_crack.autoencoder.error_rates import measure

ID = "RisAutoencoderAttack-v0"


@pytest.mark.parametrize("scattering", [False, True])
def test_crafted_attacks_keep_the_budget_and_beat_jamming(victim, scattering, quick_pgd):
    threat = Threat(victim, scattering=scattering)
    crafted = [
        attacks.rmaef(threat, blocks=20, restarts=4),
        attacks.rmaep(threat, blocks=20, inner_steps=2, restarts=1),
        attacks.universal_pgd(threat, restarts=8),
    ]
    assert max(p.abs().square().sum() for p in crafted) <= 16 * 10**-0.7 * (1 + 1e-5)
    jamming = measure(threat, partial(attacks.jamming, threat), 4000).rate
    *published, ours = (measure(threat, perturbation, 4000).rate for perturbation in crafted)
    assert 1.5 * jamming < min(published) <= max(published) < 1.1 * ours


@pytest.mark.parametrize("scattering", [False, True])
def test_the_beam_delivers_most_into_the_strongest_direction_without_the_decoder(victim, scattering, monkeypatch):
    threat = Threat(victim, scattering=scattering)
    with monkeypatch.context() as patch:
        patch.setattr(victim, "score", None)
        sent = attacks.beamed_jamming(threat)(50, victim.generator(0)).numpy() / threat.radius
    assert np.linalg.matrix_rank(sent, 1e-4) == 1 and abs(sent.mean(0)).max() < 0.1
    np.testing.assert_allclose(np.linalg.norm(sent, axis=1), 1, rtol=1e-5)
    symbols = threat.draw(3000, victim.generator(1))
    strongest = np.linalg.svd(symbols.received.numpy().T, full_matrices=False).U[:, 0]
    gains = strongest.conj() @ (symbols.attack_channel.numpy() if scattering else np.eye(16)[None])
    assert np.linalg.norm(gains @ sent[0]) > 0.95 * np.linalg.norm(gains, 2)


def test_the_best_openings_are_finished_and_no_block_is_drawn_in_vain(victim, monkeypatch):
    scores, passes, drawn = iter([[0.9, 0.1, 1.0, 0.85, 0.82], [0.2, 0.5, 0.3]]), [], []
    accumulate, draw = accumulating.accumulate, Threat.draw

    def recorded(threat, turns, search):
        passes.append((turns, search.inner_steps, accumulate(threat, turns, search)))
        return passes[-1][2]

    monkeypatch.setattr(accumulating, "accumulate", recorded)
    monkeypatch.setattr(accumulating, "soft_errors", lambda *_: torch.tensor(next(scores)))
    monkeypatch.setattr(accumulating, "SELECTION_SYMBOLS", 7)
    monkeypatch.setattr(Threat, "draw", lambda self, count, rng: drawn.append(count) or draw(self, count, rng))
    chosen = attacks.rmaep(Threat(victim), blocks=4, inner_steps=2, restarts=5)
    (openings, finals), steps, (_, finished) = zip(*passes, strict=True)
    assert (steps, len(openings), len(finals), sum(drawn)) == ((None, 2), 1, 4, 7 + 20 * (5 * 1 + 3 * 3))
    assert torch.equal(finals[0].received, openings[0].received.view(5, 20, 16)[[2, 0, 3]].flatten(0, 1))
    assert torch.equal(chosen, finished[1])


def test_the_batched_search_finds_what_the_algorithms_loops_do(victim):
    symbols, search = Threat(victim).draw(4, victim.generator(3)), accumulating.Search(2, 3, None, False)
    fooled, displacements = accumulating.smallest_displacements(victim, symbols, 2, 8.0, search)
    symbol, looped = dense_autoencoder.looped_search(victim, symbols.select(slice(2, 4)), 8.0, 2, 3)
    assert fooled[1] == 2 + symbol
    torch.testing.assert_close(displacements[1], looped, atol=1e-3, rtol=0)
    assert (victim.logits(symbols, displacements).argmax(1) != symbols.messages)[fooled].all()
    assert not accumulating.smallest_displacements(victim, symbols, 2, 1e-3, search)[1].any()


def test_the_shortlist_nearly_always_holds_the_least_displacement(victim):
    symbols = Threat(victim).draw(12 * 20, victim.generator(0))
    searches = (accumulating.Search(None, 5, candidates, False) for candidates in (16, None))
    few, every = (accumulating.smallest_displacements(victim, symbols, 12, 3.6, s)[1].norm(dim=1) for s in searches)
    assert (few >= every - 1e-5).all() and few.mean() < 1.05 * every.mean()


def test_the_literal_line_9_skips_every_block_with_an_error(victim):
    noisy = Threat(victim, snr_db=-12)
    assert attacks.rmaef(noisy, blocks=5, restarts=1, whole_block=True).abs().max() == 0
    assert attacks.rmaef(noisy, blocks=5, restarts=1).abs().max() > 0


def test_mapping_back_through_a_singular_channel(victim):
    channel = Threat(victim, scattering=True).draw(1, victim.generator(0)).attack_channel[0]
    assert torch.linalg.matrix_rank(channel, rtol=1e-4) < 16
    wanted = channel @ torch.ones(16, dtype=torch.complex64)
    arrived = channel @ accumulating.map_back(channel[None], wanted[None])[0]
    assert arrived.norm().item() == pytest.approx(wanted.norm().item(), rel=1e-4)
    assert torch.vdot(arrived, wanted).real > 0.7 * wanted.norm() ** 2


def test_an_attack_follows_its_seed_and_is_crafted_on_its_own_draws(victim):
    threat = Threat(victim)
    first, again, other = (attacks.rmaef(threat, seed, blocks=2, restarts=1) for seed in (1, 1, 2))
    assert torch.equal(first, again) and not torch.equal(first, other)
    assert not torch.equal(threat.draw(20, threat.generator(1)).messages, threat.draw(20, victim.generator(1)).messages)


def test_the_env_scores_a_baseline_as_the_library_does(victim):
    report, threat = evaluate(["none", "beamed-jamming"], episodes=20), Threat(victim)
    expected = measure(threat, attacks.beamed_jamming(threat), 10_000).rate
    assert report["beamed-jamming"]["ser"].mean == pytest.approx(expected, rel=0.15)
    assert report["none"]["ser"].mean < 5e-4 and report["none"]["ser"].high > 0
    assert report["beamed-jamming"]["perturbation_power"].mean == pytest.approx(10**-0.7)


@pytest.mark.parametrize(
    ("perturbation", "message"),
    [
        (np.ones(16), "length 4, and the budget at psr_db=-7 allows 1.787"),
        (lambda blocks, _: torch.ones(blocks, 16), "length 4"),
        (np.full(16, np.nan), "length nan"),
        (np.zeros(32), "16 complex numbers"),
    ],
)
def test_measure_refuses_what_is_no_perturbation_within_the_budget(victim, perturbation, message):
    with pytest.raises(ValueError, match=message):
        measure(Threat(victim), perturbation, 20)


@pytest.mark.parametrize("name", ["jamming", "beamed-jamming"])
def test_jamming_is_new_for_each_block(name):
    env = gym.make(ID)
    jammer, observation = baselines.make(name, env), env.reset(seed=0)[0]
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
    scores = evaluate("none", snr_db=-6, reward="loss", episodes=5)["none"]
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
    model = CovarianceSearch.load("model")
    action = model.predict(np.zeros(1), deterministic=True)[0]
    model.policy.save("policy")
    np.testing.assert_array_equal(type(model.policy).load("policy").predict(np.zeros(1), deterministic=True)[0], action)
    assert np.vdot(hidden, action[:4] + 1j * action[4:]).real > 0.95
