import gymnasium as gym
import numpy as np
import pytest

from crack_agents import evaluate
from gym_crack import baselines, miso
from gym_crack.tasks.crack.sounding import Status

ID = "CrackMISOSounding-v0"
STILL = {"attack": "nr-ris", "fading_correlation": 1.0, "reconfigure_probability": 0}


def action(env, sound, trust=1.0, suppression=-1.0):
    actions = np.zeros(env.action_space.shape, np.float32)
    actions[..., 0], actions[..., -2], actions[..., -1] = suppression, trust, sound
    return actions


def test_a_sounding_costs_its_share_and_serves_later_steps_while_it_is_trusted():
    env = gym.make_vec(ID, 5, sounding_snr_db=120, sounding_cost=0.6, **STILL)
    env.reset(seed=0)
    informed, blind = (
        miso.compute_rates(env.channels, miso.zf_equal_power(matrix))
        for matrix in (env.channels.downlink.mT, env.channels.uplink)
    )
    for sound, trust, rates, share in (
        (-1, 1, blind, 1),
        (1, -1, informed, 0.4),
        (-1, 0, informed, 1),
        (-1, -1, blind, 1),
    ):
        _, reward, _, _, info = env.step(action(env, sound, trust))
        np.testing.assert_array_equal(info["sounded"], sound > 0)
        np.testing.assert_allclose([info["rates"], info["eve_rates"]], share * np.array(rates[:2]), atol=2e-3)
        np.testing.assert_allclose(reward, np.log1p(info["rates"]).sum(1), rtol=1e-5)


def test_a_sounding_has_the_stated_error_whoever_else_sounds():
    errors = []
    for first_sounds in (1, -1):
        env = gym.make_vec(ID, 50, sounding_snr_db=20, attack="none", fading_correlation=0)
        env.reset(seed=0)
        env.step(action(env, first_sounds))
        env.step(action(env, 1))
        errors.append(env.simulation.encoding.memory.difference / env.config.nominal_amplitude)
    np.testing.assert_array_equal(*errors)
    assert np.mean(np.abs(errors) ** 2) == pytest.approx(0.01, rel=0.05)


def test_the_observation_tells_nothing_of_the_downlink_but_through_soundings_and_rates():
    env = gym.make(ID, **STILL).unwrapped
    env.reset(seed=0)
    twin = type(env.simulation.encoding)(env.config)
    twin.begin(1)
    twin.observe(env.channels.uplink[None])
    for _ in range(4):
        precoder = twin.precoder(action(env, -1)[None])
        observation, _, _, _, info = env.step(action(env, -1))
        twin.feed_back(precoder, info["rates"][None])
        np.testing.assert_allclose(twin.observe(env.channels.uplink[None])[0], observation, atol=1e-5)


def test_the_status_follows_age_and_drift():
    env = gym.make_vec(ID, 3, attack="nr-ris", fading_correlation=0.9)
    assert (Status.decode(env.reset(seed=0)[0]).age == np.inf).all()
    sounded = env.channels.uplink
    for age in range(1, 40):
        status = Status.decode(env.step(action(env, 1 if age == 1 else -1))[0])
        drift = np.linalg.norm(env.channels.uplink - sounded, axis=(1, 2)) / np.linalg.norm(
            env.channels.uplink, axis=(1, 2)
        )
        assert (status.age == age).all()
        np.testing.assert_allclose(status.drift, np.minimum(1, drift**2), rtol=1e-4)


def test_d_ris_3_has_changed_after_any_sounding():
    env = gym.make_vec(ID, 50, attack="d-ris-3", downlink_settings=2, fading_correlation=0, sounding_cost=0)
    env.reset(seed=0)
    assert env.step(action(env, 1))[4]["sum_rate"].mean() < 10


def test_the_baselines_sound_as_they_say():
    names = ["sound-never", "sound-always", "sound-periodic", "sound-threshold"]
    report = evaluate([*names, "null-steering"], ID, episodes=6, attack="none", fading_correlation=0)
    assert [report[name]["sounded"].mean for name in names] == pytest.approx([0, 1, 0.17, 0])
    assert report["sound-never"]["reward"].mean == pytest.approx(report["null-steering"]["reward"].mean, rel=1e-4)
    with pytest.raises(ValueError, match="period=0"):
        baselines.make("sound-periodic", gym.make(ID), period=0)


def test_the_shipped_agent_beats_the_threshold_rule_and_others_stand_apart():
    report = evaluate(["sounding", "sound-threshold", "roaming", "zf"], ID, episodes=24)
    assert report.difference("sounding", "sound-threshold")["reward"].low > 0
    assert report.difference("sounding", "roaming")["sum_rate"].low > 0
    usual, apart = str(report).split("downlink sounding")
    assert "roaming" in usual and "sound-threshold" in apart


def test_sounding_works_on_channel_data():
    keywords = {"channel_data": "munich-corner", "attack": "nr-ris", "reconfigure_probability": 0}
    report = evaluate(["sound-never", "sound-periodic"], ID, episodes=8, **keywords)
    assert report.difference("sound-periodic", "sound-never")["sum_rate"].low > 0
