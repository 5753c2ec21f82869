import tracemalloc

import gymnasium as gym
import numpy as np
import pytest
import torch

from crack_agents import evaluate
from gym_crack import baselines, miso
from gym_crack.sb3 import make_vec_env

ID = "CrackMISO-v0"
ENCODINGS = ["polar", "cartesian", "structured"]


@pytest.mark.parametrize("encoding", ENCODINGS[:2])
@pytest.mark.parametrize(
    "face", [gym.make, lambda *a, **k: gym.make_vec(*a, 3, **k), lambda *a, **k: make_vec_env(*a, 3, **k)]
)
def test_observations_decode_and_precoders_encode(encoding, face):
    env = face(ID, encoding=encoding, tx_power_dbm=33)
    observation = env.reset()
    observation, own = observation[0] if isinstance(observation, tuple) else observation, env.unwrapped
    uplink = own.decode_observation(observation)
    np.testing.assert_allclose(uplink, own.channels.uplink, rtol=1e-3, atol=1e-10)
    precoder = miso.zf(uplink, 10**0.3)
    action = own.encode_precoder(1e-3 * precoder)
    np.testing.assert_allclose(own.decode_action(action), precoder, atol=1e-6)
    expected = miso.compute_rates(own.channels, precoder).fair_reward
    np.testing.assert_allclose(env.step(action)[1], expected, rtol=1e-4)


def test_the_layout_of_actions():
    action = np.random.default_rng(0).uniform(-1, 1, 256)
    first, second = action.reshape(2, 32, 4)
    literal = {"polar": (first + 1) / 2 * np.exp(1j * np.pi * (second + 1)), "cartesian": first + 1j * second}
    for encoding, precoder in literal.items():
        decoded = gym.make(ID, encoding=encoding).unwrapped.decode_action(action)
        np.testing.assert_allclose(decoded, precoder / np.linalg.norm(precoder), atol=1e-9)


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("rate_splitting", [False, True])
def test_every_action_gives_full_power_and_a_gradient(encoding, rate_splitting):
    env = gym.make_vec(ID, 50, encoding=encoding, rate_splitting=rate_splitting)
    env.reset(seed=0)
    actions = np.random.default_rng(0).uniform(-1, 1, env.action_space.shape).astype(np.float32)
    for extreme in (np.sign(actions), 1e-30 * actions, actions):
        precoders = env.decode_action(extreme)
        np.testing.assert_allclose(np.linalg.norm(precoders, axis=(1, 2)), 1, rtol=1e-5)
    tensor = torch.tensor(actions, requires_grad=True)
    rewards = miso.compute_rates(env.channels, env.decode_action(tensor)).fair_reward
    rewards.sum().backward()
    assert tensor.grad.isfinite().all() and tensor.grad.abs().sum(1).min() > 0
    _, stepped, _, _, info = env.step(actions)
    np.testing.assert_allclose(rewards.detach(), stepped, rtol=2e-3)
    assert ("common_rate" in info) == rate_splitting


@pytest.mark.parametrize(("encoding", "zero"), [("polar", -1), ("cartesian", 0)])
def test_actions_are_clipped_and_zero_transmits_nothing(encoding, zero):
    env = gym.make(ID, encoding=encoding)

    def outcome(action):
        env.reset(seed=0)
        return env.step(action)

    wild = np.random.default_rng(0).normal(0, 3, 256)
    assert outcome(wild)[1] == outcome(wild.clip(-1, 1))[1] > 0
    _, reward, _, _, info = outcome(np.full(256, zero))
    assert reward == info["sum_rate"] == info["eve_rates"].max() == 0


def test_rewards_and_info():
    for reward, formula in {
        "fair": lambda users, eve: np.log(1 + users).sum(),
        "sum-rate": lambda users, eve: users.sum(),
        "secrecy": lambda users, eve: np.maximum(users - eve, 0).sum(),
    }.items():
        env = gym.make(ID, reward=reward)
        _, value, _, _, info = env.step(baselines.make("zf", env).predict(env.reset(seed=0)[0])[0])
        assert value == pytest.approx(formula(info["rates"], info["eve_rates"]))
        assert (info["sum_rate"], info["min_rate"]) == pytest.approx((info["rates"].sum(), info["rates"].min()))


def test_draws_do_not_depend_on_encoding_reward_or_actions():
    def downlinks(**keywords):
        env = gym.make_vec(ID, 2, users="roaming", **keywords)
        env.reset(seed=0)
        return [(env.step(env.action_space.sample()), env.channels.downlink)[1] for _ in range(70)]

    for keywords in (
        {"encoding": "cartesian", "reward": "secrecy"},
        {"encoding": "structured", "rate_splitting": True},
    ):
        np.testing.assert_array_equal(downlinks(**keywords), downlinks())


def test_the_observation_scale_tells_nothing_about_the_attack():
    observation = gym.make(ID).reset(seed=0)[0]
    others = [{}, {"attack": "none"}, {"num_elements": 8, "ris_position": (9, 9, 9)}]
    decoded = [gym.make(ID, **keywords).unwrapped.decode_observation(observation) for keywords in others]
    np.testing.assert_array_equal(decoded[1:], decoded[:-1])


def test_only_feedback_tells_a_reciprocal_surface_from_an_attack():
    surprises = {}
    for attack in ("nr-ris", "reciprocal-ris"):
        env = gym.make_vec("CrackMISOStructured-v0", 50, attack=attack)
        assert (env.reset(seed=0)[0][:, 2] == -1).all()
        surprises[attack] = env.step(np.zeros(env.action_space.shape))[0][:, 2]
    assert surprises["reciprocal-ris"].max() < -0.99 < 0.5 < surprises["nr-ris"].min()


def test_a_constant_structured_action_is_null_steering():
    report = evaluate(
        {"constant": lambda _: np.eye(10)[0], "baseline": "null-steering"}, "CrackMISOStructured-v0", episodes=10
    )
    assert report["constant"]["reward"].mean == pytest.approx(report["baseline"]["reward"].mean, rel=1e-4)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"num_antenas": 8}, "'num_antenas'. Did you mean 'num_antennas'"),
        ({"num_elements": 7}, "num_elements=7 must be even"),
        ({"block_size": 6}, "block_size=6 must be an even divisor of num_elements=128"),
        ({"num_users": 32}, "num_users=32 must be less than num_antennas=32"),
        ({"num_elements": 10**9}, "num_elements=1000000000 .* to 4096"),
        ({"num_antennas": 8.5}, "num_antennas=8.5 must be an integer"),
        ({"num_users": 1, "user_positions": [(5, 35, 20)]}, r"user_positions\[0\].* bs_position.* at least 1 m"),
        ({"ris_position": (5, 3, 2)}, "disc.* ris_position"),
        ({"user_positions": [(0, 0, 0)]}, "num_users=4 points"),
        ({"eve_position": (1, 2)}, r"eve_position=\(1, 2\) must be a point"),
        ({"attack": "nr_ris"}, "attack='nr_ris' must be one of .*'nr-ris'"),
        ({"attack": []}, "at least one"),
        ({"noise_power_dbm": float("nan")}, "noise_power_dbm=nan"),
        ({"reconfigure_every": 0}, "reconfigure_every=0"),
    ],
)
def test_bad_keywords(keywords, message):
    with pytest.raises((ValueError, TypeError), match=message):
        gym.make(ID, **keywords)


def test_a_users_own_attack():
    def mirror(rng, shape, scenario, site):
        surface = miso.Surface(np.ones(shape), np.broadcast_to(np.arange(shape[-1])[::-1], shape))
        return miso.Setting(surface, (surface,))

    assert evaluate("zf", attack=mirror, episodes=4)["zf"]["sum_rate"].mean > 65  # A mirror is symmetric.
    with pytest.raises(ValueError, match="finite gains of shape"):
        gym.make(ID, attack=lambda *_: miso.Setting(*[miso.Surface(np.ones(3))], (miso.Surface(np.ones(3)),))).reset()


@pytest.mark.parametrize(
    "keywords",
    [
        {"num_antennas": 2, "num_users": 1, "num_elements": 2},
        {"num_antennas": 5, "users": "roaming", "user_disc_radius_m": 0, "user_bs_rician_factor": 1e12},
        {"path_loss_at_1m_db": -120, "user_bs_exponent": 8, "ris_bs_exponent": 8, "noise_power_dbm": -180},
        {"path_loss_at_1m_db": 0, "user_ris_exponent": 0, "user_bs_exponent": 8, "tx_power_dbm": 100},
    ],
    ids=str,
)
@pytest.mark.parametrize("encoding", ENCODINGS)
def test_extreme_settings_stay_finite(keywords, encoding):
    env = gym.make_vec(ID, 8, encoding=encoding, attack=["nr-ris", "none"], **keywords)
    env.reset(seed=0)
    for _ in range(5):
        observations, rewards, *_ = env.step(np.sign(env.action_space.sample()))
        assert observations in env.observation_space and np.isfinite(rewards).all()


def test_1024_large_envs_fit_in_a_gigabyte():
    tracemalloc.start()
    env = gym.make_vec(ID, 1024, num_antennas=256, num_elements=256, users="roaming")
    env.step(env.reset(seed=0)[0])
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 2**29


@pytest.mark.parametrize(
    ("policy", "keywords", "sum_rate"),
    [
        ("zf", {}, 6.0),
        ("mrt", {"attack": "none"}, 16.6),
        ("oracle-constant", {}, 18.3),
        ("null-steering", {}, 20.8),
        ("null-steering", {"users": "roaming"}, 18.5),
        ("null-steering", {"users": "roaming", "attack": "none"}, 68),
    ],
    ids=str,
)
def test_baselines_reach_their_reference_values(policy, keywords, sum_rate):
    assert evaluate(policy, **keywords)[policy]["sum_rate"].mean == pytest.approx(sum_rate, rel=0.02)


def test_baselines_rank_as_their_knowledge_does():
    order = ["random", "mrt", "zf", "oracle-constant", "null-steering", "rate-splitting", "oracle-zf", "oracle-wmmse"]
    report = evaluate(order, episodes=20)
    assert sorted(order, key=lambda name: report[name]["sum_rate"].mean) == order


def test_null_steering_keeps_its_memory_in_the_state():
    env = gym.make_vec("CrackMISORoaming-v0", 2)
    policy, first = baselines.make("null-steering", env), env.reset(seed=0)[0]
    actions, state = policy.predict(first)
    second = env.step(actions)[0]
    fresh, (mixed, _) = policy.predict(second)[0], policy.predict(second, state, np.array([True, False]))
    np.testing.assert_allclose(mixed[0], fresh[0], atol=1e-5)
    assert not np.allclose(mixed[1], fresh[1], atol=1e-3)


def test_baselines_refuse_what_they_cannot_do():
    for name, env_id, message in (
        ("rmaep", ID, "must be one of .*'zf'"),
        ("zf", "CrackMISOStructured-v0", "needs encoding"),
        ("rate-splitting", ID, "rate_splitting=True"),
    ):
        with pytest.raises(ValueError, match=message):
            baselines.make(name, gym.make(env_id))


def test_one_user_served_alone_has_a_high_sum_rate_and_a_low_reward():
    scores = evaluate("single-user", users="roaming", episodes=100)["single-user"]
    assert scores["sum_rate"].mean > 18 and scores["reward"].mean < 3 and scores["min_rate"].mean == 0
