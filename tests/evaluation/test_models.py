"""Users' own Stable-Baselines3 models are scored in their own setting, behind their own wrappers."""

from functools import partial

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import wrappers
from sb3_contrib import ARS, TQC, RecurrentPPO
from stable_baselines3 import PPO, SAC, TD3
from stable_baselines3.common.vec_env import SubprocVecEnv, VecFrameStack, VecNormalize

from crack_agents import evaluate
from crack_agents.cli import main
from gym_crack.sb3 import make_vec_env

ID = "gym_crack:CrackMISO-v0"
OWN = {"num_antennas": 4, "num_users": 2, "num_elements": 8, "user_disc_center": (-20, 0, 2), "encoding": "cartesian"}


def ppo(env):
    model = PPO("MlpPolicy", env, n_steps=32, batch_size=32, n_epochs=1, seed=0).learn(64)
    model.policy.action_net.weight.data *= 100  # So that the action depends on the observation.
    return model


def reward(policy, **keywords):
    return evaluate({"it": policy}, episodes=4, **keywords)["it"]["reward"].mean


def by_hand(model, see=lambda observation: observation, act=lambda action: action):
    """The right score: a plain function that does what the wrappers did, in the setting that is spelled out."""
    return pytest.approx(reward(lambda o: act(model.predict(see(o), deterministic=True)[0]), **OWN), rel=1e-4)


class Mirrored(gym.Wrapper):
    """A user's own, which changes the action inside `step` and keeps both spaces."""

    def reset(self, **keywords):
        observation, info = self.env.reset(**keywords)
        return -observation, info

    def step(self, action):
        observation, *rest = self.env.step(action[::-1])
        return -observation, *rest


@pytest.mark.parametrize("wrap", [lambda env: env, wrappers.FlattenObservation, wrappers.RecordEpisodeStatistics])
def test_a_model_brings_its_physics_and_encoding_live_saved_and_loaded(wrap):
    model = ppo(wrap(gym.make(ID, **OWN)))
    model.save("model")
    scores = [reward(model), reward("model.zip", allow_pickle=True), reward(PPO.load("model")), reward(model.policy)]
    assert scores == [by_hand(model)] * 4


def test_a_zip_file_is_unpickled_only_when_asked():
    ppo(gym.make(ID, **OWN)).save("model")
    with pytest.raises(SystemExit, match="--allow-pickle"):
        main(["evaluate", "model.zip"])


@pytest.mark.parametrize("algorithm", [SAC, TD3, TQC, RecurrentPPO, ARS])
def test_the_zip_file_of_any_algorithm_scores_as_its_model(algorithm):
    keywords = {
        SAC: {"buffer_size": 99},
        TD3: {"buffer_size": 99},
        TQC: {"buffer_size": 99},
        ARS: {"zero_policy": False},
    }
    policy = "MlpLstmPolicy" if algorithm is RecurrentPPO else "MlpPolicy"
    model = algorithm(policy, gym.make(ID, **OWN), seed=0, **keywords.get(algorithm, {}))
    if algorithm is SAC:
        model.learn(5)
    model.save("model")
    with torch.inference_mode():
        assert reward("model.zip", allow_pickle=True) == reward(model)


def test_normalisation_is_applied_and_left_as_it_was():
    env = VecNormalize(make_vec_env(ID, 2, **OWN))
    model, count = ppo(env), env.obs_rms.count
    assert reward(model) == by_hand(model, env.normalize_obs) != by_hand(model)
    assert (env.obs_rms.count, env.training) == (count, True)
    model.save("model")
    for saved in ("model.zip", PPO.load("model")):
        with pytest.raises(ValueError, match=r"behind VecNormalize.*load\(path, env="):
            reward(saved, allow_pickle=True)
    assert reward(PPO.load("model", env)) == reward(model)


def test_gymnasiums_normalisation_is_applied():
    env = wrappers.NormalizeObservation(gym.make(ID, **OWN))
    model = ppo(env)
    score, env.update_running_mean = reward(model), False
    assert score == by_hand(model, env.observation)


def test_both_kinds_of_frame_stack():
    class Stacker:
        def __init__(self, model):
            self.model = model

        def predict(self, observation, state, episode_start, deterministic):
            earlier = 0 * observation if episode_start.all() else state
            stack = np.stack([earlier, observation], 1).reshape(-1, *self.model.observation_space.shape)
            return self.model.predict(stack, deterministic=True)[0], observation

    stacked = wrappers.FrameStackObservation(gym.make(ID, **OWN), 2, padding_type="zero")
    for env in (VecFrameStack(make_vec_env(ID, 2, **OWN), 2), stacked):
        model = ppo(env)
        assert reward(model) == pytest.approx(reward(Stacker(model), **OWN), rel=1e-4)
        with pytest.raises(ValueError, match="Did its env have wrappers"):
            reward(model.policy)


def test_a_users_own_wrapper_is_applied_and_a_reward_wrapper_is_not():
    model = ppo(wrappers.TransformReward(Mirrored(gym.make(ID, **OWN)), lambda value: 100 * value))
    assert reward(model) == by_hand(model, np.negative, np.flip) != by_hand(model)


def test_a_wrapper_that_ends_some_episodes_early_is_refused():
    class Impatient(gym.Wrapper):
        def step(self, action):
            observation, reward, _, truncated, info = self.env.step(action)
            return observation, reward, self.np_random.random() < 0.2, truncated, info

    with pytest.raises(ValueError, match="cannot meet the same draws"):
        reward(ppo(Impatient(gym.make(ID, **OWN))))


def test_a_model_with_no_record_of_its_env_must_be_told():
    env = wrappers.ClipAction(wrappers.FlattenObservation(gym.make(ID, **OWN)))
    env.action_space = gym.spaces.Box(-1, 1, env.action_space.shape)
    model = ppo(env)
    with pytest.raises(ValueError, match="Pass --env"):
        reward(model.policy)
    assert reward(model.policy, env=ID, **OWN) == by_hand(model)


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
def test_a_model_on_worker_processes():
    plain, wrapped = partial(gym.make, ID, **OWN), lambda: Mirrored(gym.make(ID, **OWN))
    first, second = (ppo(SubprocVecEnv([make], "fork")) for make in (plain, wrapped))
    assert reward(first) == by_hand(first)
    with pytest.raises(ValueError, match="Mirrored in another process"):
        reward(second)
    first.env.close(), second.env.close()
    assert reward(first) == by_hand(first)


def test_a_model_brings_its_curriculum_and_its_episode_length():
    model = ppo(gym.make(ID, max_episode_steps=7, **OWN))
    model.env.envs[0].reset(options={"attack": "none"})
    keywords = evaluate(model, episodes=2).keywords
    assert (keywords["attack"], keywords["max_episode_steps"]) == ("none", 7)
