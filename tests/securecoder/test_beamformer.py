import copy

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import wrappers
from scipy import stats
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import EvalCallback
from stable_baselines3.common.env_util import make_vec_env as stock_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize

from crack_agents import BeamformerPolicy, GradientLearner, SecureCoder, evaluate, load, train
from crack_agents.securecoder.buffers import against_episode
from crack_agents.securecoder.layer import Steering, beamform
from gym_crack.sb3 import make_vec_env

SMALL = {"num_antennas": 8, "num_users": 2, "num_elements": 64}
LEARNERS = [SecureCoder, GradientLearner]


def random_steering(antennas, spread=1.0, common_stream=False):
    sizes = [2 * antennas, 2, 4 * antennas, 1, 1, 1, int(common_stream)]
    return Steering(*(spread * torch.randn(16, size) for size in sizes))


def beats(model, rival, env="CrackMISO-v0", by=1.0, **keywords):
    report = evaluate({"agent": model, "rival": rival}, env, episodes=50, **keywords)
    return report["agent"]["sum_rate"].mean > by * report["rival"]["sum_rate"].mean


@pytest.mark.parametrize(("antennas", "users"), [(2, 1), (7, 3), (16, 4)])
def test_the_layer_is_its_equations(antennas, users):
    torch.manual_seed(0)
    uplinks, steering = torch.randn(16, antennas, users, dtype=torch.cfloat), random_steering(antennas)
    mean = torch.randn(antennas, users, dtype=torch.cfloat)
    responses = np.exp(1j * np.pi * np.outer(np.arange(antennas), np.arange(2 * antennas)) / antennas) / antennas**0.5
    for member, ours in enumerate(beamform(uplinks, mean, steering)):
        angles, weights, parts, smoothing, focus, loading, _ = (field[member].double().numpy() for field in steering)
        sites = (parts[: 2 * antennas] + 1j * parts[2 * antennas :]).reshape(2, antennas).T
        directions = np.hstack([responses, sites / np.linalg.norm(sites, axis=0)])
        covariance = np.eye(antennas) + directions * np.exp([*angles, *weights]) @ directions.conj().T
        share = 1 / (1 + np.exp(-smoothing))
        smoothed = (1 - share) * uplinks[member].numpy() + share * mean.numpy()
        spectrum = responses.conj().T @ np.linalg.solve(covariance, smoothed)
        lobes = responses @ (spectrum * abs(spectrum) ** 2 / (abs(spectrum) ** 2).max(0)) / 2
        estimate = smoothed + np.exp(focus) * lobes
        beams = np.linalg.solve(covariance, estimate).conj()
        gram = estimate.T @ beams
        precoder = beams @ np.linalg.inv(gram + np.exp(loading) * np.diag(gram.diagonal()))
        np.testing.assert_allclose(ours, precoder / np.linalg.norm(precoder, axis=0), atol=1e-4)


def test_extreme_inputs_and_silent_or_equal_users_give_a_finite_action_and_gradient():
    torch.manual_seed(0)
    policy = SecureCoder("BeamformerPolicy", gym.make("CrackMISO-v0", rate_splitting=True)).policy
    observations = torch.cat([-torch.ones(1, 256), torch.zeros(1, 256), torch.ones(1, 256), torch.rand(13, 256)])
    assert all(policy.action_space.contains(action) for action in policy.predict(observations.numpy())[0])
    steering = Steering(*(field.requires_grad_() for field in random_steering(32, 15.0, common_stream=True)))
    precoder = beamform(policy.uplink(observations), torch.zeros(32, 4, dtype=torch.cfloat), steering)
    np.testing.assert_allclose(precoder.detach().norm(dim=(1, 2)), 1, rtol=1e-4)
    assert all(gradient.isfinite().all() for gradient in torch.autograd.grad(precoder.real.sum(), steering))


def test_exploration_is_the_gaussian_that_the_update_assumes():
    policy = SecureCoder("BeamformerPolicy", gym.make("CrackMISO-v0", **SMALL), seed=0).policy
    observations = torch.rand(50, 32)
    with torch.no_grad():
        _, inputs, _, log_probs = policy.explore(observations)
        _, again, entropy = policy.evaluate_actions(observations, inputs)
        reference = stats.norm(policy.choose(policy.uplink(observations)), policy.log_noise().exp())
    for ours in (log_probs, again):
        np.testing.assert_allclose(ours, reference.logpdf(inputs).sum(1), rtol=1e-4)
    np.testing.assert_allclose(entropy, reference.entropy().sum(1), rtol=1e-4)
    assert stats.kstest(reference.cdf(inputs).ravel(), "uniform").pvalue > 1e-3


def test_a_step_is_judged_against_the_others_of_its_episode():
    advantages = np.array([[1.0, 10], [2, 20], [6, 30], [7, 4]])
    starts = np.array([[1, 0], [0, 0], [0, 1], [1, 0]])
    np.testing.assert_allclose(against_episode(advantages, starts), [[-3, -10], [-1.5, 10], [4.5, 26], [-3, -26]])


@pytest.mark.parametrize(("learner", "steps"), [(SecureCoder, 40_000), (GradientLearner, 6000)])
def test_it_passes_null_steering(learner, steps):
    model = learner("BeamformerPolicy", make_vec_env("CrackMISO-v0", 128, **SMALL), seed=0).learn(steps)
    assert beats(model, "null-steering")


def test_the_cnn_finds_a_surface_that_moves():
    env = make_vec_env("CrackMISORoaming-v0", 128, num_antennas=16, num_users=3, ris_disc_radius_m=5)
    models = [GradientLearner(env=env, use_cnn=use_cnn, batch_size=32, seed=0).learn(5000) for use_cnn in (True, False)]
    assert beats(*models, env="CrackMISORoaming-v0", by=1.1)


def test_the_reward_alone_finds_a_held_surface_on_a_traced_site():
    site = {"channel_data": "munich-corner", "reconfigure_every": 20}
    env = make_vec_env("CrackMISORoaming-v0", 128, data_split="train", **site)
    model = SecureCoder("BeamformerPolicy", env, seed=0).learn(35_000)
    assert beats(model, "subspace", "CrackMISORoaming-v0", by=1.25, data_split="test", **site)


def test_the_shipped_agent_passes_null_steering_with_roaming_users():
    assert beats(load("beamformer"), "null-steering", "CrackMISORoaming-v0", by=1.02)


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize("keywords", [{"encoding": "cartesian", "bandit": True}, {"rate_splitting": True}])
def test_callbacks_evaluation_saving_and_loading_on_a_plain_env(learner, keywords):
    def make():
        return Monitor(wrappers.FlattenObservation(gym.make("CrackMISO-v0", **SMALL, **keywords)))

    callback = EvalCallback(make(), n_eval_episodes=1, eval_freq=32, best_model_save_path=".", verbose=0)
    model = learner("BeamformerPolicy", make(), n_steps=32, seed=0).learn(64, callback)
    model.save("model")
    model.policy.save("policy")
    fresh = learner("BeamformerPolicy", make()).policy
    fresh.load_state_dict(model.policy.state_dict())
    observation = make().reset(seed=0)[0]
    for loaded in (learner.load("model"), BeamformerPolicy.load("policy"), copy.deepcopy(model.policy), fresh):
        np.testing.assert_array_equal(*(m.predict(observation, deterministic=True)[0] for m in (model, loaded)))
    resumed = learner.load("best_model", make_vec_env("CrackMISO-v0", 2, **SMALL, **keywords)).learn(64)
    assert evaluate_policy(resumed, make(), 1)[0] > 0 < callback.best_mean_reward


@pytest.mark.parametrize("reward", ["fair", "sum-rate", "secrecy"])
def test_the_gradient_learner_climbs_the_envs_own_reward(reward):
    keywords = SMALL | {"reward": reward, "attack": ("d-ris-3", "jammer"), "tx_power_dbm": 10, "max_episode_steps": 2}
    env = stock_vec_env(lambda: gym.make("CrackMISO-v0", **keywords), 3)
    model = GradientLearner(env=env, n_steps=8, seed=0).learn(1)
    assert -model.logger.name_to_value["train/loss"] == pytest.approx(model.rollout_buffer.rewards.mean(), rel=1e-3)


@pytest.mark.parametrize(
    ("learner", "policy"), [(SecureCoder, "CnnPolicy"), *((one, BeamformerPolicy) for one in LEARNERS)]
)
def test_the_callers_torch_state_changes_nothing(learner, policy):
    def action():
        env = make_vec_env("CrackMISO-v0", 8, **SMALL)
        learner(policy, env, n_steps=4, seed=0).learn(32).save("model")
        return learner.load("model", env).learn(32).predict(np.full(32, 0.1), deterministic=True)[0]

    expected = action()
    torch.set_default_dtype(torch.float64)
    try:
        with torch.inference_mode():
            np.testing.assert_array_equal(action(), expected)
            assert torch.is_inference_mode_enabled() and torch.get_default_dtype() == torch.float64
    finally:
        torch.set_default_dtype(torch.float32)


@pytest.mark.parametrize("algo", ["securecoder", "gradient"])
def test_a_short_run_trains_and_goes_on_in_another_setting(algo):
    quick = {"steps": 1000, "episodes": 2, "compare": False, "progress": False}
    agent = train(algo=algo, **SMALL, **quick)
    assert isinstance(agent.policy, BeamformerPolicy) and agent.white_box == (algo == "gradient")
    assert agent.curve[-1]["reward"] > 1.1 * agent.curve[0]["reward"]
    further = train(init_from=agent.folder, tx_power_dbm=35, **quick)
    assert further.curve[0]["reward"] == pytest.approx(agent.curve[-1]["reward"], rel=0.01)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: gym.make("CrackMISOStructured-v0"), "encoding='polar' or 'cartesian'"),
        (lambda: gym.make("Pendulum-v1"), "needs a CRACK env"),
        (lambda: wrappers.NormalizeObservation(gym.make("CrackMISO-v0")), "Remove the wrapper"),
        (lambda: VecFrameStack(make_vec_env("CrackMISO-v0", 2), 2), "Remove the wrapper"),
        (lambda: VecNormalize(make_vec_env("CrackMISO-v0", 2)), "norm_obs=False"),
        (lambda: gym.make("CrackMISO-v0", num_antennas=1024), "at most 512 antennas"),
    ],
)
def test_an_env_that_it_cannot_read_is_refused(make, message):
    with pytest.raises(ValueError, match=message):
        SecureCoder("BeamformerPolicy", make()).learn(1)


def test_learners_and_settings_that_do_not_fit_are_refused():
    env = gym.make("CrackMISO-v0", **SMALL)
    with pytest.raises(TypeError, match="needs SecureCoder or GradientLearner"):
        PPO(BeamformerPolicy, env).learn(1)
    with pytest.raises(ValueError, match="must be 'BeamformerPolicy'"):
        GradientLearner("CnnPolicy", env)
    with pytest.raises(ValueError, match=r"gamma=0\.9 must be 0"):
        SecureCoder("BeamformerPolicy", env, gamma=0.9)
