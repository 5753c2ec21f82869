"""Every id, through gym.make, gym.make_vec and the SB3 VecEnv."""

import copy
import pickle
import subprocess
import sys
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.vector import AutoresetMode
from stable_baselines3.common.env_checker import check_env as sb3_check_env
from stable_baselines3.common.env_util import make_vec_env as stock_make_vec_env
from stable_baselines3.common.vec_env import SubprocVecEnv

from gym_crack.sb3 import make_vec_env
from gym_crack.tasks import PRESETS

CRACK, ATTACK = TASKS = ("CrackMISO-v0", "RisAutoencoderAttack-v0")
SETTINGS = [
    *((env_id, {}) for env_id in PRESETS),
    (CRACK, {"rate_splitting": True, "attack": ["jammer", "d-ris-3"], "pilot_power_dbm": 0}),
    ("CrackMISOStructured-v0", {"rate_splitting": True, "ris_disc_radius_m": 5}),
    (ATTACK, {"attack_channel": "double-scattering", "observe": "channel", "reward": "loss"}),
    (ATTACK, {"victim": "hardened", "bandit": True}),
]
every_setting = pytest.mark.parametrize(("env_id", "keywords"), SETTINGS, ids=str)
both_tasks = pytest.mark.parametrize("env_id", TASKS)
NOISY = {CRACK: {}, ATTACK: {"snr_db": -5, "reward": "loss"}}


def play(env, steps, seed=None):
    record, actions = [] if seed is None else [env.reset(seed=seed)], np.random.default_rng(0)
    for _ in range(steps):
        record.append(env.step(actions.uniform(-1, 1, env.action_space.shape).astype(np.float32)))
        if isinstance(env, gym.Env) and any(record[-1][2:4]):
            record.append(env.reset())
    return record


@every_setting
def test_both_checkers_pass_silently(env_id, keywords):
    check_env(gym.make(env_id, **keywords).unwrapped)
    sb3_check_env(gym.make(env_id, **keywords))


@every_setting
def test_seeds_and_copies(env_id, keywords):
    # At 8 dB a random perturbation leaves most episodes without any error, and so alike.
    env = gym.make(env_id, **keywords, **({"snr_db": -5} if env_id == ATTACK else {}))
    first = play(env, 25, seed=1)
    assert all(step[0] in env.observation_space for step in first)
    assert not data_equivalence(first, play(env, 25, seed=2))
    assert data_equivalence(first, play(env, 25, seed=1), exact=True)
    copies = [copy.deepcopy(env), pickle.loads(pickle.dumps(env))]
    future = play(env, 25)
    assert all(data_equivalence(future, play(twin, 25), exact=True) for twin in copies)


@both_tasks
def test_the_three_faces_are_one_simulation(env_id):
    single, keywords = gym.make(env_id, **NOISY[env_id]), NOISY[env_id]
    vector = gym.make_vec(env_id, 1, autoreset_mode=AutoresetMode.SAME_STEP, **keywords)
    sb3 = make_vec_env(env_id, 1, seed=3, **keywords)
    np.testing.assert_array_equal([vector.reset(seed=3)[0][0], sb3.reset()[0]], [single.reset(seed=3)[0]] * 2)
    total = 0
    for step in range(1, 42):
        action = single.action_space.sample()
        observation, reward, _, truncated, info = single.step(action)
        from_vector, from_sb3 = vector.step(action[None]), sb3.step(action[None])
        total += reward
        assert [from_vector[1][0], from_sb3[1][0]] == pytest.approx([reward] * 2)
        assert (
            truncated
            == from_vector[3][0]
            == from_sb3[2][0]
            == from_sb3[3][0]["TimeLimit.truncated"]
            == (step % 20 == 0)
        )
        assert data_equivalence(info, {name: from_sb3[3][0][name] for name in info})
        if truncated:
            finals = [from_vector[4]["final_obs"][0], from_sb3[3][0]["terminal_observation"]]
            np.testing.assert_array_equal(finals, [observation] * 2)
            assert (from_sb3[3][0]["episode"]["r"], from_sb3[3][0]["episode"]["l"]) == (pytest.approx(total), 20)
            observation, total = single.reset()[0], 0
        np.testing.assert_array_equal([from_vector[0][0], from_sb3[0][0]], [observation] * 2)


@both_tasks
@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
@pytest.mark.parametrize("keywords", [{"max_episode_steps": 3}, {"max_episode_steps": 33}, {"bandit": True}], ids=str)
def test_the_native_vector_env_resets_like_gymnasiums_own(env_id, mode, keywords):
    native = gym.make_vec(env_id, 2, autoreset_mode=mode, **keywords)
    stock = gym.make_vec(env_id, 2, "sync", {"autoreset_mode": mode}, **keywords)
    for ours, theirs in zip(play(native, 36, seed=0)[1:], play(stock, 36, seed=0)[1:], strict=True):
        np.testing.assert_array_equal(ours[2:4], theirs[2:4])
        assert ours[4].keys() == theirs[4].keys()
        assert ours[0] in native.observation_space


@both_tasks
def test_sb3_face_honours_the_episode_limit_and_bandit(env_id):
    for keywords, length in (({"max_episode_steps": 7}, 7), ({"bandit": True}, 1)):
        env = make_vec_env(env_id, 3, **keywords)
        env.reset()
        steps = [env.step(np.zeros((3, *env.action_space.shape))) for _ in range(14)]
        assert [dones.all() for _, _, dones, _ in steps] == [step % length == 0 for step in range(1, 15)]
        assert steps[-1][3][0]["TimeLimit.truncated"] == (length > 1)


@both_tasks
def test_members_are_independent(env_id):
    env = gym.make_vec(env_id, 4, max_episode_steps=-1, **NOISY[env_id])
    env.reset(seed=0)
    rewards = np.array([env.step(np.full(env.action_space.shape, 0.3))[1] for _ in range(400)])
    assert np.abs(np.corrcoef(np.concatenate([rewards[1:], rewards[:-1]], 1).T) - np.eye(8)).max() < 0.2


@both_tasks
@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
def test_subprocess_workers_match_the_parent(env_id, method):
    torch.set_num_threads(2)
    (torch.ones(600, 600) @ torch.ones(600, 600)).exp()  # Starts the thread pool, which a fork does not survive.
    make = partial(gym.make, f"gym_crack:{env_id}", **NOISY[env_id])
    expected = play(gym.vector.SyncVectorEnv([make]), 2, seed=5)
    asynchronous, subprocesses = gym.vector.AsyncVectorEnv([make], context=method), SubprocVecEnv([make], method)
    try:
        assert data_equivalence(play(asynchronous, 2, seed=5), expected)
        subprocesses.seed(5)
        np.testing.assert_array_equal(subprocesses.reset(), expected[0][0])
        assert subprocesses.step(expected[1][0][:, : subprocesses.action_space.shape[0]])[1] > 0
    finally:
        torch.set_num_threads(1)
        asynchronous.close()
        subprocesses.close()


@both_tasks
def test_sb3s_own_make_vec_env(env_id):
    env = stock_make_vec_env(env_id, 2, seed=0)
    assert env.reset().shape == (2, *env.observation_space.shape)


@both_tasks
def test_bad_actions_are_named_and_cost_no_step(env_id):
    env, twin = gym.make(env_id), gym.make(env_id)
    env.reset(seed=0), twin.reset(seed=0)
    good = env.action_space.sample()
    size = len(good)
    for bad, message in (
        (good[1:], rf"shape \({size - 1},\).*\({size},\)"),
        (good[None], r"shape \(1, "),
        (np.where(np.arange(size) == 3, np.nan, good), r"NaN at \(3,\)"),
        (good * np.inf, "inf"),
        (good + 1j, "real numbers"),
    ):
        with pytest.raises(ValueError, match=message):
            env.unwrapped.step(bad)
    assert data_equivalence(env.step(good), twin.step(good), exact=True)


def test_misuse_of_the_vector_faces():
    env = gym.make_vec(CRACK, 2)
    with pytest.raises(gym.error.ResetNeeded):
        env.step(env.action_space.sample())
    with pytest.raises(ValueError, match="reset_mask"):
        env.reset(options={"reset_mask": np.array([True, False])})
    with pytest.raises(ValueError, match="num_envs=1000000"):
        gym.make_vec(CRACK, 1_000_000)
    with pytest.raises(ValueError, match="must be a gym-crack"):
        make_vec_env("CartPole-v1")


def test_crack_loads_no_heavy_library():
    code = (
        "import sys, gymnasium, gym_crack.baselines as b; e = gymnasium.make('CrackMISO-v0');"
        "e.step(b.make('null-steering', e).predict(e.reset()[0])[0]); import crack_agents.cli;"
        "print(*{'torch', 'stable_baselines3', 'matplotlib'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


@every_setting
def test_frames_show_the_step_and_leave_the_draws_alone(env_id, keywords):
    env, plain = gym.make(env_id, render_mode="rgb_array", **keywords), gym.make(env_id, **keywords)
    env.reset(seed=0), plain.reset(seed=0)
    before, action = env.render(), env.action_space.sample()
    assert data_equivalence(env.step(action), plain.step(action), exact=True)
    assert (before.shape, before.dtype) == ((320, 960, 3), np.uint8)
    assert (before != env.render()).any()
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(env)).render(), env.render())


@both_tasks
def test_record_video(env_id, tmp_path):
    env = gym.wrappers.RecordVideo(gym.make(env_id, render_mode="rgb_array", max_episode_steps=3), "videos")
    play(env, 2, seed=0)
    env.close()
    assert (tmp_path / "videos/rl-video-episode-0.mp4").stat().st_size > 5000


def test_vector_faces_render_each_member():
    env = make_vec_env("CrackMISORoaming-v0", 2, seed=0, render_mode="rgb_array")
    env.reset()
    first, second = env.get_images()
    assert (first != second).any()
