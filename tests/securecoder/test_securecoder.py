import json
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import wrappers
from scipy import special, stats
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import EvalCallback
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.vec_env import VecFrameStack

from crack_agents import BetaCnnPolicy, BetaMlpPolicy, SecureCoder, evaluate
from crack_agents.recipes.crack import PAPER
from crack_agents.securecoder.buffers import PrioritizedReplay, Samples
from crack_agents.securecoder.distributions import BetaDistribution, LogGamma
from crack_agents.securecoder.policies import ChannelCnn
from crack_agents.securecoder.schedules import Annealing
from gym_crack import baselines
from gym_crack.core.spaces import unit_box
from gym_crack.sb3 import make_vec_env

SMALL = {"num_antennas": 6, "num_users": 3, "num_elements": 16}
# Release 0.1.0 saved these models, and their actions for one observation.
STORED = Path(__file__).parent / "version-1"


def convolutions(module):
    return [layer for layer in module.modules() if isinstance(layer, torch.nn.Conv2d)]


def test_the_distribution_is_a_beta_on_the_action_box():
    torch.manual_seed(0)
    modes, concentration = np.array([0.2, 0.5, 0.9]), np.array([3.0, 10.0, 200.0])
    ours = BetaDistribution(3).proba_distribution(
        torch.tensor(modes).logit().expand(4000, 3), torch.tensor(concentration)
    )
    reference = stats.beta(1 + concentration * modes, 1 + concentration * (1 - modes), loc=-1, scale=2)
    actions = ours.sample()
    np.testing.assert_allclose(ours.log_prob(actions), reference.logpdf(actions).sum(1), atol=1e-6)
    np.testing.assert_allclose(ours.entropy(), reference.entropy().sum(), atol=1e-5)
    np.testing.assert_allclose(ours.mode()[0], 2 * modes - 1)
    assert stats.kstest(reference.cdf(actions).ravel(), "uniform").pvalue > 1e-3
    assert ours.log_prob(torch.tensor([-1.0, 1.0, 1.0])).isfinite().all()


def test_the_series_gives_log_gamma_and_its_first_two_derivatives():
    x = torch.logspace(0, 4, 200, dtype=torch.float64, requires_grad=True)
    log_gamma, digamma = LogGamma.apply(x)
    ours = [log_gamma, digamma, *(torch.autograd.grad(y.sum(), x, retain_graph=True)[0] for y in (log_gamma, digamma))]
    points = x.detach().numpy()
    exact = [special.gammaln(points), special.digamma(points), special.digamma(points), special.polygamma(1, points)]
    for value, reference in zip(ours, exact, strict=True):
        np.testing.assert_allclose(value.detach(), reference, atol=2e-6, rtol=0)
    assert torch.autograd.gradgradcheck(LogGamma.apply, x[::40].detach().requires_grad_(), atol=1e-4)


@pytest.mark.parametrize("planes", [(2, 6, 3), (2, 5, 1), (1, 7, 1), (4, 3, 2)])
def test_the_cnn_computes_what_torchs_convolution_does(planes):
    cnn = ChannelCnn(unit_box(np.prod(planes)), planes=planes)
    picture = observations = torch.randn(128, *planes)
    for layer in convolutions(cnn):
        picture = torch.nn.functional.conv2d(picture, layer.weight, layer.bias).relu()
    torch.testing.assert_close(cnn(observations.flatten(1)), picture.flatten(1))


def test_replay_keeps_the_best_samples_as_they_were_for_a_bounded_time():
    replay = PrioritizedReplay(top_share=0.2, max_age=2)
    for number in range(5):
        rewards = torch.randperm(10) + 100.0 * number
        kept = replay.add(Samples(rewards, rewards, -rewards, 2 * rewards, rewards, rewards, torch.zeros(10)))
    assert kept.rewards.tolist() == [209, 208, 309, 308, 409, 408]
    assert kept.ages.tolist() == [2, 2, 1, 1, 0, 0]
    assert torch.equal(kept.log_probs, -kept.rewards) and torch.equal(kept.advantages, 2 * kept.rewards)


def test_the_ratio_of_a_stale_sample_is_bounded():
    model = SecureCoder(env=gym.make("CrackMISO-v0", **SMALL), n_steps=32, max_ratio=2, seed=0).learn(32)
    batch = model._rollout()
    statistics = model._update(batch._replace(log_probs=batch.log_probs - 500), 16, 0.2)
    assert statistics["replay/ratio"].item() == pytest.approx(2)
    assert all(parameter.isfinite().all() for parameter in model.policy.parameters())


@pytest.mark.parametrize("use_cnn", [True, False])
@pytest.mark.parametrize("share", [0, 0.25])
def test_cnn_and_replay_switch_off(use_cnn, share):
    env = make_vec_env("CrackMISO-v0", 32, **SMALL)
    model = SecureCoder(env=env, use_cnn=use_cnn, replay_share=share).learn(2048)
    assert model.logger.name_to_value["replay/share"] == pytest.approx(share, abs=0.01)
    for network in (model.policy.pi_features_extractor, model.policy.vf_features_extractor):
        assert len(convolutions(network)) == 2 * use_cnn
    assert len(convolutions(model.policy)) == 4 * use_cnn


def test_the_cnn_sees_the_planes_and_starts_orthogonal():
    policy = SecureCoder(env=gym.make("CrackMISO-v0", **SMALL)).policy
    assert policy.pi_features_extractor.planes == (2, 6, 3)
    weight = convolutions(policy)[0].weight.flatten(1)
    torch.testing.assert_close(weight @ weight.T, 2 * torch.eye(4), atol=1e-5, rtol=0)


@pytest.mark.parametrize(
    ("wrap", "planes"),
    [
        (wrappers.FlattenObservation, (2, 6, 3)),
        (wrappers.NormalizeObservation, (2, 6, 3)),
        (lambda env: wrappers.FrameStackObservation(env, 3), (6, 6, 3)),
        (lambda _: VecFrameStack(make_vec_env("CrackMISO-v0", 2, **SMALL), 2), (4, 6, 3)),
    ],
)
def test_the_cnn_keeps_its_planes_under_wrappers(wrap, planes):
    SecureCoder(env=wrap(gym.make("CrackMISO-v0", **SMALL)), n_steps=4).learn(1).save("model")
    assert SecureCoder.load("model").policy.pi_features_extractor.planes == planes


def test_wrappers_that_lose_the_planes_are_told_what_to_pass():
    timed = wrappers.TimeAwareObservation(gym.make("CrackMISO-v0", **SMALL))
    hidden = wrappers.FlattenObservation(gym.make("CrackMISO-v0", **SMALL))
    hidden.action_space = unit_box(36)
    for env, planes in ((timed, (1, 37, 1)), (hidden, (2, 6, 3))):
        with pytest.raises(ValueError, match="features_extractor_kwargs"):
            SecureCoder(env=env)
        model = SecureCoder(env=env, policy_kwargs={"features_extractor_kwargs": {"planes": planes}})
        assert model.policy.pi_features_extractor.planes == planes


def test_short_calls_of_learn_each_train_at_the_full_rate():
    model = SecureCoder(env=make_vec_env("CrackMISO-v0", 128, **SMALL), seed=0)
    for _ in range(3):
        before = model.policy.parameters_to_vector()
        model.learn(1000, reset_num_timesteps=False)
        assert model.logger.name_to_value["train/learning_rate"] == 2e-4
        assert np.abs(model.policy.parameters_to_vector() - before).max() > 2e-4


def test_a_given_schedule_goes_on_over_calls_of_learn():
    model = SecureCoder(env=make_vec_env("CrackMISO-v0", 128, **SMALL), learning_rate=Annealing(1e-3)).learn(3072)
    model.learn(1024, reset_num_timesteps=False)
    assert model.logger.name_to_value["train/learning_rate"] == pytest.approx(1e-3 / 4)


def test_annealing_moves_a_stock_algorithm_in_its_only_update():
    env = make_vec_env("CrackMISO-v0", 8, **SMALL)
    model = PPO("MlpPolicy", env, Annealing(1e-3), n_steps=8, n_epochs=1)
    before = model.policy.parameters_to_vector()
    assert np.abs(model.learn(50).policy.parameters_to_vector() - before).max() > 1e-5


@pytest.mark.parametrize(("given", "on_one_env"), [(None, 1024), (8, 8), (1024, 1024)])
def test_rollouts_keep_their_size_on_another_number_of_envs(given, on_one_env):
    model = SecureCoder(env=make_vec_env("CrackMISO-v0", 128, **SMALL), n_steps=given)
    assert model.n_steps == (given or 8)
    model.save("model")
    env = gym.make("CrackMISO-v0", **SMALL)
    assert SecureCoder.load("model", env).rollout_buffer.buffer_size == on_one_env
    assert SecureCoder.load("model", env, n_steps=64).rollout_buffer.buffer_size == 64


@pytest.mark.parametrize("kind", [BetaCnnPolicy, BetaMlpPolicy])
def test_weights_bring_their_speeds_along(kind):
    env = make_vec_env("CrackMISO-v0", 32, **SMALL)
    own = {"concentration": 6.0, "offset_speed": 1.0, "concentration_speed": 2.0}
    trained = SecureCoder(kind, env, 1e-2, n_steps=4, policy_kwargs=own).learn(1).policy
    default = SecureCoder(kind, env).policy
    default.load_state_dict(trained.state_dict())
    trained.save("policy")
    observations, actions = torch.rand(2, 4, 36)
    for other in (default, kind.load("policy")):
        torch.testing.assert_close(*(p.evaluate_actions(observations, actions) for p in (other, trained)))


@pytest.mark.parametrize("name", ["batched", "flattened"])
def test_a_zip_file_of_the_first_release_acts_the_same_and_trains_on(name):
    env = make_vec_env("CrackMISO-v0", 32, num_antennas=4, num_users=2, num_elements=8)
    model = SecureCoder.load(STORED / name, env)
    observation = np.linspace(-0.9, 0.9, 16, dtype=np.float32)
    expected = json.loads((STORED / "expected.json").read_text())[name]
    np.testing.assert_allclose(model.predict(observation, deterministic=True)[0], expected, atol=1e-6)
    assert model.n_steps == 32 and model.policy.optimizer.state
    model.learn(1000, reset_num_timesteps=False)
    assert np.abs(model.predict(observation, deterministic=True)[0] - expected).max() > 1e-4


def test_a_time_limit_is_bootstrapped_as_in_stock_ppo():
    returns = []
    for algorithm in (SecureCoder, PPO):
        env = make_vec_env("CrackMISO-v0", 4, **SMALL)
        model = algorithm(BetaMlpPolicy, env, n_steps=32, batch_size=64, gamma=0.9, seed=0)
        torch.nn.init.constant_(model.policy.value_net.bias, 5.0)
        returns.append(model.learn(1).rollout_buffer.returns)
    np.testing.assert_allclose(returns[0].T.ravel(), returns[1].ravel(), rtol=1e-5)


def test_the_papers_preset_follows_its_table_and_objective(monkeypatch):
    env = make_vec_env("CrackMISO-v0", PAPER.n_envs, **SMALL)
    model = SecureCoder(env=env, **PAPER.hyperparameters | {"n_epochs": 2}, seed=0)
    sizes, update = [], model._update
    monkeypatch.setattr(
        model, "_update", lambda b, fresh, clip: sizes.append((len(b.ages), fresh)) or update(b, fresh, clip)
    )
    model.learn(1)
    assert sizes == [(2000, 1400)] * 2

    batch = model._rollout()
    log_probs = model.policy.evaluate_actions(batch.observations, batch.actions)[1].detach()
    loss = update(batch._replace(log_probs=log_probs - np.log(50)), 2000, 0.2)["train/policy_gradient_loss"]
    torch.testing.assert_close(
        loss, -torch.minimum(50 * batch.advantages, 1.2 * batch.advantages).mean(), rtol=1e-3, atol=0
    )
    assert torch.nn.utils.get_total_norm([parameter.grad for parameter in model.policy.parameters()]) > 1


def test_it_learns_to_beat_zf_from_the_reward_alone():
    model = SecureCoder(env=make_vec_env("CrackMISO-v0", 128), seed=0).learn(45_000)
    report = evaluate({"agent": model, "zf": "zf"}, episodes=20)
    assert report["agent"]["reward"].low > 1.3 * report["zf"]["reward"].high


@pytest.mark.parametrize("algorithm", [SecureCoder, PPO])
def test_callbacks_evaluation_saving_and_loading(algorithm):
    def make():
        return Monitor(gym.make("CrackMISO-v0", **SMALL))

    callback = EvalCallback(make(), n_eval_episodes=1, eval_freq=64, best_model_save_path=".", verbose=0)
    model = algorithm(BetaCnnPolicy, make(), n_steps=64, batch_size=64, learning_rate=1e-4, seed=0).learn(128, callback)
    model.save("model")
    model.policy.save("policy")
    observation = make().reset(seed=0)[0]
    for loaded in (algorithm.load("model"), BetaCnnPolicy.load("policy")):
        np.testing.assert_array_equal(*(m.predict(observation, deterministic=True)[0] for m in (model, loaded)))
    resumed = algorithm.load("best_model", make_vec_env("CrackMISO-v0", 2, **SMALL)).learn(128)
    assert evaluate_policy(resumed, make(), 2)[0] > 0 < callback.best_mean_reward


def test_evaluate_policy_takes_baselines_on_any_face():
    for env in (Monitor(gym.make("CrackMISO-v0")), make_vec_env("CrackMISO-v0", 4)):
        assert evaluate_policy(baselines.make("null-steering", env), env, 4)[0] == pytest.approx(20 * 7.24, rel=0.05)
        assert evaluate_policy(baselines.make("oracle-zf", env), env, 4)[0] == pytest.approx(20 * 11.79, rel=0.01)


def test_a_users_gaussian_policy_gets_fresh_state_dependent_noise():
    model = SecureCoder(ActorCriticPolicy, make_vec_env("CrackMISO-v0", 4, **SMALL), n_steps=2, use_sde=True).learn(1)
    assert len(model.policy.action_dist.exploration_matrices) == 4


@pytest.mark.parametrize("env", ["Pendulum-v1", "CartPole-v1"])
def test_other_action_spaces_are_refused(env):
    with pytest.raises(ValueError, match="flat box from -1 to 1"):
        SecureCoder(env=gym.make(env))
