"""Channels over time: held surfaces, lasting fading, mixed attacks, and drawing ahead."""

import copy
import multiprocessing
import os
import pickle
import subprocess
import sys
import threading

import numpy as np
import pytest
from scipy import stats
from threadpoolctl import threadpool_limits

from gym_crack.miso import Scenario, attacks, draw_channels, sampling
from gym_crack.miso.channels import ChannelStream, ahead

SMALL = {"num_antennas": 4, "num_users": 2, "num_elements": 8}


def uplinks(scenario, batch, lengths):
    """`[intervals, batch, ...]` for each episode."""
    stream = ChannelStream(scenario, batch, sampling.generator(0), 21)
    for length in lengths:
        stream.begin_episode()
        episode = [stream.channels.uplink]
        for _ in range(length - 1):
            stream.advance()
            episode.append(stream.channels.uplink)
        yield np.array(episode)


STILL = {f"{link}_rician_factor": 1e12 for link in ("user_ris", "user_bs", "ris_bs")}
LENGTHS = [21, 21, 21, 3, 3, 3, 50, 1, 1, 2, 700, 21]


def changes(episode):
    return np.abs(np.diff(episode, axis=0)).max((-2, -1)) > 1e-3 * np.abs(episode).max()


@pytest.mark.parametrize("batch", [1, 3, 300])
@pytest.mark.parametrize(
    ("attack", "every", "hold"), [("nr-ris", 4, 4), (("nd-ris", "d-ris-3"), 7, 7), ("nr-ris", None, 1)]
)
def test_a_surface_is_held_for_its_intervals_whatever_the_episode_lengths(batch, attack, every, hold):
    scenario = Scenario(attack=attack, reconfigure_every=every, users="roaming", **SMALL | STILL | {"num_elements": 32})
    for episode in uplinks(scenario, batch, LENGTHS[: 12 if batch < 300 else 7]):
        expected = np.arange(1, len(episode)) % hold == 0
        np.testing.assert_array_equal(changes(episode), np.tile(expected[:, None], batch))


def test_the_heuristic_holds_for_five_intervals():
    (episode,) = uplinks(Scenario(attack="nr-ris-heuristic", **STILL), 1, [11])
    assert np.flatnonzero(changes(episode)).tolist() == [4, 9]


def test_a_static_surface_follows_its_own_seed_alone():
    def first(surface_seed, seed):
        return draw_channels(Scenario(reconfigure_every="never", surface_seed=surface_seed, **STILL), 2, seed).uplink

    assert not changes(np.array([first(0, 0), first(0, 1)])).any()
    assert changes(np.array([first(0, 0), first(1, 0)])).all()


def test_a_static_surface_is_the_one_that_stored_runs_were_trained_against():
    stream = ChannelStream(Scenario(reconfigure_every="never", surface_seed=3), 1, sampling.generator(0), 21)
    gain, source = stream.attackers[0].static.uplink
    assert source[0, 0, :4].tolist() == [14, 107, 116, 86]
    assert np.angle(gain[0, 0, :2]) == pytest.approx([1.3537, -0.7724], abs=1e-4)


@pytest.mark.parametrize("keywords", [{"users": "roaming"}, {"ris_disc_radius_m": 3}])
def test_places_change_between_episodes_and_not_within(keywords):
    episodes = list(uplinks(Scenario(reconfigure_every="never", **STILL | keywords), 2, LENGTHS))
    assert not any(changes(episode).any() for episode in episodes)
    assert changes(np.array([episode[0] for episode in episodes])).all()


def test_each_episode_keeps_one_attack_of_a_sequence():
    stream = ChannelStream(Scenario(attack=["none", "nr-ris"]), 400, sampling.generator(0), 21)
    stream.begin_episode()
    named = [stream.episode(member)[0] == "none" for member in range(400)]
    assert np.mean(named) == pytest.approx(0.5, abs=0.1)
    for _ in range(5):
        np.testing.assert_array_equal((stream.channels.downlink == stream.channels.uplink.mT).all((1, 2)), named)
        stream.advance()


def test_no_draw_comes_twice():
    draws = np.concatenate([episode.reshape(-1, 128) for episode in uplinks(Scenario(), 2, LENGTHS)])
    assert len(np.unique(draws[:, 0])) == len(draws)


@pytest.mark.parametrize("batch", [1, 200])
def test_a_surface_changes_with_the_probability_that_its_episode_drew(batch):
    scenario = Scenario(reconfigure_probability=(0, 0.2, 1), **SMALL | STILL | {"num_elements": 32})
    shares = np.concatenate([changes(episode).mean(0) for episode in uplinks(scenario, batch, [101] * (200 // batch))])
    never, always = shares == 0, shares == 1
    assert [never.mean(), always.mean()] == pytest.approx([1 / 3, 1 / 3], abs=0.1)
    assert shares[~never & ~always].mean() == pytest.approx(0.2, abs=0.02)
    assert shares[~never & ~always].std() == pytest.approx((0.2 * 0.8 / 100) ** 0.5, rel=0.3)


def lagged(episode, lag):
    """The correlation of each episode's draws with those `lag` intervals later, from the size of their change."""
    return 1 - np.mean(np.abs(episode[lag:] - episode[:-lag]) ** 2, (0, 2, 3)) / 2


# Each link in turn is all scatter and the only one that fades.
@pytest.mark.parametrize(
    "keywords",
    [
        {"attack": "none", "user_bs_rician_factor": 0},
        {"user_ris_rician_factor": 0, "user_bs_exponent": 8},
        {"ris_bs_rician_factor": 0, "user_bs_exponent": 8},
        {"ris_bs_rician_factor": 0, "user_bs_exponent": 8, "ris_bs_paths": 8},
    ],
    ids=str,
)
def test_every_links_scatter_decays_by_rho_and_keeps_its_power(keywords):
    scenario = Scenario(fading_correlation=0.8, reconfigure_every="never", **SMALL | STILL | keywords)
    (episode,) = uplinks(scenario, 1500, [40])  # Longer than expected, so it spans chunks.
    episode = episode / np.sqrt(np.mean(np.abs(episode) ** 2))
    assert [lagged(episode, lag).mean() for lag in (1, 2, 5)] == pytest.approx(0.8 ** np.array([1, 2, 5]), abs=0.015)
    np.testing.assert_allclose(np.mean(np.abs(episode) ** 2, (1, 2, 3)), 1, atol=0.12)
    np.testing.assert_allclose(np.mean(np.abs(np.diff(episode, axis=0)) ** 2, (1, 2, 3)), 0.4, rtol=0.12)


def test_a_pair_of_correlations_is_log_uniform_and_episodes_are_independent():
    scenario = Scenario(attack="none", fading_correlation=(0.9, 0.9999), user_bs_rician_factor=0, num_elements=2)
    episodes = list(uplinks(scenario, 2, [21, 3, 3, 30, 21] * 30))
    scale = np.sqrt(np.mean(np.abs(np.concatenate(episodes)) ** 2))
    exponents = np.log10(1 - np.concatenate([lagged(episode / scale, 1) for episode in episodes]))
    assert stats.kstest(exponents, stats.uniform(-4, 3).cdf).pvalue > 1e-3
    assert lagged(np.array([episode[0] for episode in episodes]) / scale, 1) == pytest.approx([0, 0], abs=0.05)


def test_few_paths_keep_an_episodes_fluctuation_in_few_directions():
    scenario = Scenario(ris_bs_paths=3, ris_bs_rician_factor=1, user_bs_rician_factor=1e12)
    first, second = (np.concatenate(list(e[:, 0] - e[:, 0].mean(0)), 1) for e in uplinks(scenario, 1, [30, 30]))
    for fluctuation, rank in ((first, 4), (np.concatenate([first, second], 1), 7)):
        assert np.linalg.matrix_rank(fluctuation, rtol=1e-4) == rank


@pytest.fixture
def with_helper(monkeypatch):
    monkeypatch.setattr(ahead.Helper, "is_welcome", lambda self: True)


def helper_threads():
    return [thread for thread in threading.enumerate() if thread.name.startswith("gym-crack")]


BUSY = Scenario(
    attack=("nr-ris", "none"), users="roaming", fading_correlation=0.9, reconfigure_probability=0.3, **SMALL
)


def test_draws_do_not_depend_on_the_second_core(monkeypatch):
    results = []
    for welcome in (False, True):
        monkeypatch.setattr(ahead.Helper, "is_welcome", lambda self, welcome=welcome: welcome)
        results.append([np.concatenate(list(uplinks(BUSY, batch, LENGTHS[:10]))) for batch in (32, 900)])
    assert helper_threads()
    for alone, helped in zip(*results, strict=True):
        np.testing.assert_array_equal(alone, helped)


def played_on(stream):
    for _ in range(30):
        stream.advance()
    return stream.channels.uplink


def test_copies_pickles_and_forks_go_on_alike_while_the_helper_draws(with_helper):
    stream = ChannelStream(BUSY, 900, sampling.generator(0), 21)
    stream.begin_episode()
    copies = [copy.deepcopy(stream), pickle.loads(pickle.dumps(stream))]
    context = multiprocessing.get_context("fork")
    results = context.Queue()
    child = context.Process(target=lambda: results.put(played_on(stream)), daemon=True)
    child.start()
    assert not helper_threads()
    expected = played_on(stream)
    for result in (results.get(timeout=60), *map(played_on, copies)):
        np.testing.assert_array_equal(result, expected)
    child.join()


def test_a_process_held_to_one_thread_or_core_gets_no_helper(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1}, raising=False)
    with threadpool_limits(1):
        assert not ahead.helper().is_welcome()
    with threadpool_limits(2):
        assert ahead.helper().is_welcome()
        monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0})
        assert not ahead.helper().is_welcome()


def test_a_users_attack_stays_on_the_callers_thread(with_helper):
    threads = set()

    def attack(*arguments):
        threads.add(threading.current_thread())
        return attacks.blind(*arguments)

    list(uplinks(Scenario(attack=attack, **SMALL), 900, [21, 21]))
    assert threads == {threading.current_thread()}


def test_a_stream_runs_on_when_the_main_thread_has_ended():
    program = """
import threading
from gym_crack.miso import Scenario, sampling
from gym_crack.miso.channels import ChannelStream, ahead
ahead.Helper.is_welcome = lambda self: True
stream = ChannelStream(Scenario(), 64, sampling.generator(0), 21)
stream.begin_episode()
threading.Thread(target=lambda: [threading.main_thread().join(), stream.begin_episode(), print("ran")]).start()
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "ran\n"


def test_importing_allocates_no_large_block_and_starts_no_thread():
    program = (
        "import threading, tracemalloc, numpy, gymnasium; tracemalloc.start(); import gym_crack.miso; "
        "print(tracemalloc.get_traced_memory()[1] < 2**23, threading.active_count())"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == ["True", "1"]
