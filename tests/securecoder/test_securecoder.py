import gymnasium as gym
import numpy as np
import pytest
import torch
from scipy import stats
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import EvalCallback
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor

from crack_agents import BetaCnnPolicy, SecureCoder, evaluate
from crack_agents.securecoder.buffers import PrioritizedReplay, Samples
from crack_agents.securecoder.distributions import BetaDistribution
from gym_crack import baselines
from gym_crack.sb3 import make_vec_env

SMALL = {"num_antennas": 6, "num_users": 3, "num_elements": 16}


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


def test_it_learns_to_beat_zf_from_the_reward_alone():
    model = SecureCoder(env=make_vec_env("CrackMISO-v0", 128), seed=0).learn(60_000)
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


def test_other_action_spaces_are_refused():
    with pytest.raises(ValueError, match="flat box from -1 to 1"):
        SecureCoder(env=gym.make("Pendulum-v1"))
