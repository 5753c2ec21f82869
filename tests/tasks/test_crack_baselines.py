from functools import partial

import gymnasium as gym
import numpy as np
import pytest
import torch

from crack_agents import evaluate
from gym_crack import baselines, miso
from gym_crack.miso import optimal

ID = "CrackMISO-v0"


@pytest.mark.parametrize(
    ("policy", "keywords", "sum_rate"),
    [
        ("zf", {}, 6.0),
        ("mrt", {"attack": "none"}, 16.6),
        ("oracle-constant", {}, 18.3),
        ("null-steering", {}, 20.8),
        ("null-steering", {"users": "roaming"}, 18.5),
        ("null-steering", {"users": "roaming", "attack": "none"}, 68),
        ("subspace", {"users": "roaming"}, 16.9),
        ("subspace", {"users": "roaming", "attack": "none"}, 68.6),
        ("subspace", {"users": "roaming", "ris_bs_paths": 4, "ris_bs_rician_factor": 1}, 21.3),
        ("subspace", {"users": "roaming", "channel_data": "munich-corner"}, 31.3),
        ("tdma", {}, 18.0),
    ],
    ids=str,
)
def test_baselines_reach_their_reference_values(policy, keywords, sum_rate):
    assert evaluate(policy, episodes=200, **keywords)[policy]["sum_rate"].mean == pytest.approx(sum_rate, rel=0.03)


def test_baselines_rank_as_their_knowledge_does():
    order = ["random", "mrt", "zf", "subspace", "null-steering", "rate-splitting", "oracle-zf", "oracle-wmmse"]
    report = evaluate(order, episodes=20)
    assert sorted(order, key=lambda name: report[name]["sum_rate"].mean) == order


@pytest.mark.parametrize("name", ["null-steering", "subspace", "anti-jamming"])
def test_memory_lives_in_the_state(name):
    env = gym.make_vec("CrackMISORoaming-v0", 2)
    policy, first = baselines.make(name, env), env.reset(seed=0)[0]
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
        ("sound-never", "CrackMISOStructured-v0", "sounding=True"),
    ):
        with pytest.raises(ValueError, match=message):
            baselines.make(name, gym.make(env_id))


def test_one_user_served_alone_has_a_high_sum_rate_and_a_low_reward():
    scores = evaluate("single-user", users="roaming", episodes=100)["single-user"]
    assert scores["sum_rate"].mean > 18 and scores["reward"].mean < 3 and scores["min_rate"].mean == 0


def test_tdma_serves_everyone_over_an_episode_and_nobody_in_every_step():
    scores = evaluate("tdma", episodes=20)["tdma"]
    assert scores["min_rate"].mean == 0
    assert scores["min_user_rate"].mean > 0.9 * scores["sum_rate"].mean / 4


def test_baselines_refuse_wrappers_that_change_their_numbers():
    scaled = partial(gym.wrappers.RescaleAction, min_action=np.float32(0), max_action=np.float32(1))
    for wrap in (gym.wrappers.NormalizeObservation, partial(gym.wrappers.FrameStackObservation, stack_size=2), scaled):
        with pytest.raises(ValueError, match="changes observations or actions"):
            baselines.make("zf", wrap(gym.make(ID)))


@pytest.mark.parametrize("name", ["rzf", "wmmse", "anti-jamming", "null-steering", "oracle-constant", "oracle-wmmse"])
def test_baselines_follow_a_curriculum(name, monkeypatch):
    monkeypatch.setattr(optimal, "STEPS", 3)
    monkeypatch.setattr(optimal, "MAX_DRAWS", 16)
    later = {"tx_power_dbm": -30, "user_disc_center": (-20, 0, 2), "bs_rows": 4}
    changed, fresh = gym.make(ID), gym.make(ID, **later)
    policy = baselines.make(name, changed)
    _, state = policy.predict(changed.reset(seed=0)[0])
    with torch.inference_mode():
        action, _ = policy.predict(changed.reset(seed=1, options=later)[0], state, episode_start=True)
    np.testing.assert_array_equal(action, baselines.make(name, fresh).predict(fresh.reset(seed=1)[0])[0])


def test_from_precoder_takes_functions_as_people_write_them():
    def for_one_matrix(h, power_w, noise_w):
        return h.conj() @ np.linalg.inv(h.T @ h.conj() + h.shape[1] * noise_w / power_w * np.eye(h.shape[1]))

    functions = {"own": for_one_matrix, "miso": miso.rzf, "bound": partial(miso.rzf, noise_w=0.0)}
    policies = {name: baselines.from_precoder(function) for name, function in functions.items()}
    policies["oracle"] = baselines.from_precoder(miso.zf, oracle=True, batched=True)
    names = {name: name for name in ("rzf", "zf", "oracle-zf")}
    report = evaluate(policies | names, episodes=2, tx_power_dbm=-25)
    rates = {name: report[name]["sum_rate"].mean for name in policies | names}
    expected = [rates[name] for name in ("rzf", "rzf", "zf", "oracle-zf")]
    assert [rates[name] for name in policies] == pytest.approx(expected, rel=1e-5)
    assert rates["rzf"] != pytest.approx(rates["zf"], rel=1e-3)


def test_from_precoder_says_what_to_pass():
    with pytest.raises(TypeError, match="Name its parameters power_w and noise_w"):
        baselines.from_precoder(lambda h, power, sigma: h)
    for function, message in (
        (lambda h: h.T, r"shape \(M, K\) = \(32, 4\).* returned shape \(4, 32\)"),
        (lambda h: h * np.nan, "NaN"),
        (lambda h: np.einsum("bmk->bmk", h), "batched="),
    ):
        with pytest.raises(ValueError, match=message):
            evaluate([baselines.from_precoder(function)], episodes=2)


def test_the_rivals_work_on_data_with_users_who_have_no_direct_path():
    data = dict(miso.load_channel_data("munich-corner"))
    data["bs_user"] = data["bs_user"] * (np.arange(len(data["bs_user"])) % 2)[:, None]
    keywords = {"channel_data": data, "users": "roaming", "attack": ("none", "nr-ris"), "rate_splitting": True}
    env = gym.make(ID, **keywords).unwrapped
    rivals = env.task.rivals(env.config)
    report = evaluate(rivals, episodes=8, **keywords)
    assert all(0 < report[name]["reward"].mean < np.inf for name in rivals)
