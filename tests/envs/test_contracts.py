"""Curricula, and what Gymnasium and Stable-Baselines3 promise their users."""

import pickle
import pydoc
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import AutoresetMode
from stable_baselines3.common.env_util import make_vec_env as stock_make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

from gym_crack import baselines
from gym_crack.sb3 import make_vec_env

CRACK, ATTACK = "CrackMISO-v0", "RisAutoencoderAttack-v0"
CHANGES = [(CRACK, {"attack": "none", "num_elements": 8}), (ATTACK, {"psr_db": -20.0, "snr_db": -5.0})]


@pytest.mark.parametrize(("env_id", "changes"), CHANGES)
@pytest.mark.parametrize("make", [gym.make, lambda *args, **keywords: gym.make_vec(*args, 2, **keywords)])
def test_options_give_the_env_that_the_keywords_would(env_id, changes, make):
    changed, fresh = make(env_id), make(env_id, **changes)
    changed.reset(seed=1)
    assert data_equivalence(changed.reset(seed=0, options=changes), fresh.reset(seed=0), exact=True)
    changed = pickle.loads(pickle.dumps(changed))
    for _ in range(2):  # The change lasts beyond its first episode.
        action = fresh.action_space.sample()
        assert data_equivalence(changed.step(action), fresh.step(action), exact=True)
        changed.reset(), fresh.reset()


@pytest.mark.parametrize(
    ("make", "change"),
    [
        (make_vec_env, lambda env: env.set_attr("psr_db", -20)),
        (make_vec_env, lambda env: VecNormalize(env).set_options({"psr_db": -20})),
        (make_vec_env, lambda env: setattr(env, "psr_db", -20)),
        (make_vec_env, lambda env: env.env_method("set_wrapper_attr", "psr_db", -20)),
        (stock_make_vec_env, lambda env: env.env_method("set_wrapper_attr", "psr_db", -20)),
    ],
)
def test_a_change_holds_from_the_next_episode_on(make, change):
    env = make(ATTACK, 2)
    env.reset()
    change(env)
    powers = [env.step(np.ones((2, 32)))[3][1]["perturbation_power"] for _ in range(22)]
    assert powers == pytest.approx([10**-0.7] * 20 + [0.01] * 2)
    assert env.get_attr("psr_db") == [-20, -20]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"num_users": 3}, "would change the spaces"),
        ({"num_antennas": 16, "num_users": 8}, "would change the spaces"),
        ({"encoding": "cartesian"}, "what their numbers mean"),
        ({"atack": "none"}, "Did you mean 'attack'"),
        ({"tx_power_dbm": "loud"}, "must be a finite number"),
    ],
)
def test_any_other_change_is_an_error_and_changes_nothing(options, message):
    env, sb3 = gym.make(CRACK), make_vec_env(CRACK, 2)
    for call in (lambda: env.unwrapped.reset(options=options), lambda: sb3.set_options(options)):
        with pytest.raises((ValueError, TypeError), match=message):
            call()
    assert data_equivalence(env.reset(seed=0), gym.make(CRACK).reset(seed=0), exact=True)


def test_a_baseline_follows_the_curriculum():
    env = gym.make(CRACK)
    oracle = baselines.make("oracle-zf", env)
    observation, _ = env.reset(seed=0, options={"user_disc_center": (-20, 0, 2), "num_elements": 16})
    assert env.step(oracle.predict(observation)[0])[4]["sum_rate"] > 50


def test_a_baseline_refuses_wrappers_that_it_would_misread():
    for env in (gym.wrappers.NormalizeObservation(gym.make(CRACK)), VecNormalize(make_vec_env(CRACK))):
        with pytest.raises(ValueError, match="changes observations or actions"):
            baselines.make("zf", env)


def test_sb3_sees_members_and_not_the_batch():
    env = make_vec_env(CRACK, 3, seed=0)
    env.reset()
    assert env.get_attr("action_space") == [env.action_space] * 3
    assert env.get_attr("observation_space", 1) == [env.observation_space]
    np.testing.assert_array_equal(env.get_attr("channels", [2])[0].uplink, env.channels.uplink[2])
    observations = [observation for observation, _ in env.env_method("reset", seed=0)]
    np.testing.assert_array_equal(observations, gym.make_vec(CRACK, 3).reset(seed=0)[0])
    for call in (
        lambda: env.env_method("reset", indices=0),
        lambda: env.set_attr("attack", "none", indices=[0, 1]),
        lambda: env.set_options([{"attack": "none"}, {}, {}]),
    ):
        with pytest.raises(ValueError, match="every member"):
            call()
    with pytest.raises(TypeError, match="Did you mean 'attack'"):
        env.set_attr("atack", "none")


def test_lists_of_seeds():
    env = gym.make_vec(CRACK, 3)

    def first(seed):
        return env.reset(seed=seed)[0].tolist()

    assert first([5, 6, 7]) == first(np.arange(5, 8)) == first(5) != first([5, 9, 7]) == first([5, 9, 7])
    assert first([None] * 3) != first([None] * 3)
    for seeds, message in (([1, 2], "num_envs=3"), ([1, 1, 1], "repeats"), ([1, None, 2], "leaves out")):
        with pytest.raises(ValueError, match=message):
            first(seeds)


@pytest.mark.parametrize("env", [lambda: gym.make(CRACK), lambda: gym.make_vec(CRACK, 2)])
def test_an_assigned_generator_decides_the_next_episode(env):
    env = env()
    expected = env.reset(seed=3)[0]
    env.np_random = np.random.default_rng(3)
    np.testing.assert_array_equal(env.reset()[0], expected)


def test_with_autoreset_disabled_an_ended_episode_takes_no_step():
    env = gym.make_vec(CRACK, 2, autoreset_mode=AutoresetMode.DISABLED, max_episode_steps=1)
    env.reset(seed=0)
    ended = env.step(env.action_space.sample())[3]
    with pytest.raises(gym.error.ResetNeeded):
        env.step(env.action_space.sample())
    env.reset(options={"reset_mask": ended})
    assert env.step(env.action_space.sample())[3].all()


def test_an_unknown_keyword_has_pythons_own_wording_which_torchrl_reads():
    with pytest.raises(TypeError, match="unexpected keyword argument 'frameskip'"):
        gym.make(CRACK, frameskip=1)


def test_help_shows_the_keywords():
    assert "num_elements" in pydoc.render_doc(type(gym.make(CRACK).unwrapped)).partition("Method resolution")[0]


IMPORT_EVERYTHING = """
import importlib, os, pkgutil, threading, tracemalloc
import numpy as np, stable_baselines3, torch, torch.utils.tensorboard

def state():
    seeds = torch.get_rng_state().tolist(), np.random.get_state()[1].tolist()
    return dict(os.environ), torch.get_num_threads(), threading.active_count(), np.geterr(), seeds

before, hooks = state(), []
os.register_at_fork = lambda **given: hooks.extend(str(getattr(hook, "__module__", "")) for hook in given.values())
tracemalloc.start()
import gym_crack.tasks.crack.task
large_block = tracemalloc.get_traced_memory()[1] > 2**24  # Freeing one would retune the allocator.
tracemalloc.stop()
import crack_agents
for package in (gym_crack, crack_agents):
    for module in pkgutil.walk_packages(package.__path__, package.__name__ + "."):
        importlib.import_module(module.name)
print(state() == before, large_block, [hook for hook in hooks if "crack" in hook])
"""


def test_importing_changes_nothing_in_the_process():
    assert subprocess.check_output([sys.executable, "-c", IMPORT_EVERYTHING], text=True) == "True False []\n"
