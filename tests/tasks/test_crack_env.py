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
        {"encoding": "structured", "sounding": True},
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
        ({"encoding": "structured", "bandit": True}, "Pass bandit=False, and give the agent gamma=0"),
        ({"encoding": dict}, "encoding=<class 'dict'> must be one of 'polar'"),
        ({"sounding": True}, "Pass encoding='structured'"),
        ({"sounding_cost": 1}, "sounding_cost=1 must be .* below 1"),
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


@pytest.mark.parametrize("keywords", [{"bs_rows": 4}, {"channel_data": "munich-corner"}, {"num_users": 16}], ids=str)
def test_pictures_show_the_step_on_any_source(keywords):
    env = gym.make("CrackMISOSounding-v0", render_mode="rgb_array", **keywords)
    env.reset(seed=0)
    before = env.render()
    env.step(np.ones(env.action_space.shape))
    changed = (before != env.render()).any(-1)
    assert changed[:150, 300:600].any() and changed[200:280, 250:].any()  # The beams, and the mark of the sounding.
    assert not changed[-20:].any() and before[-20:].min() < 50  # Nothing is drawn over the legend.


def test_a_picture_of_data_without_positions():
    links = {name: miso.load_channel_data("munich-open")[name] for name in ("bs_ris", "bs_user", "ris_user")}
    env = gym.make(ID, channel_data=links, render_mode="rgb_array")
    env.reset(seed=0)
    before = env.render()
    env.step(env.action_space.sample())
    assert (before != env.render()).any()


def test_training_positions_are_scored_on_held_out_ones():
    task, trained = gym.make(ID).unwrapped.task, {"channel_data": "munich-open", "data_split": "train"}
    assert task.for_scoring(trained | {"users": "roaming"})["data_split"] == "test"
    assert task.for_scoring(trained | {"users": "fixed"})["data_split"] == "train"


def test_a_file_is_anchored_and_fingerprinted(tmp_path):
    np.savez("site.npz", **miso.load_channel_data("munich-open"))
    own, shipped = (gym.make(ID, channel_data=source).unwrapped for source in ("site.npz", "munich-open"))
    task = own.task
    assert task.anchored(own.config) == {"channel_data": str(tmp_path / "site.npz")}
    assert task.fingerprints(own.config) == task.fingerprints(shipped.config) != {}
    assert task.is_shipped(shipped.config, "channel_data") and not task.is_shipped(own.config, "channel_data")
