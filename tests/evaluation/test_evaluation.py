"""Which setting a comparison has, and what its names stand for."""

import shutil
import tracemalloc
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from scipy import stats

import crack_agents
from crack_agents import evaluate
from crack_agents.evaluation.names import SHIPPED
from crack_agents.evaluation.scores import estimate
from gym_crack import baselines, miso
from gym_crack.autoencoder import victims
from gym_crack.core import storage

SMALL = {"num_antennas": 6, "num_elements": 8}
QUICK = {"steps": 1, "episodes": 2, "compare": False, "progress": False}
ATTACK = "RisAutoencoderAttack-v0"


def test_intervals_are_students_over_episodes():
    values = np.random.default_rng(0).normal(5, 2, 30)
    expected = values.mean(), *stats.t.interval(0.95, 29, values.mean(), stats.sem(values))
    assert estimate(values) == pytest.approx(expected)
    assert str(estimate(np.zeros(250), trials=400)) == "< 3.7e-05"


def test_intervals_cover_the_mean_and_the_difference_when_steps_are_correlated():
    reports = [evaluate(["mrt", "zf"], users="roaming", episodes=20, seed=seed, **SMALL) for seed in range(60)]
    for estimates in ([r["mrt"]["reward"] for r in reports], [r.difference("zf", "mrt")["reward"] for r in reports]):
        truth = np.mean([each.mean for each in estimates])
        assert 52 <= sum(each.low < truth < each.high for each in estimates) <= 60


def test_a_function_an_object_a_precoder_and_a_baseline_meet_the_same_draws():
    env = gym.make("CrackMISO-v0").unwrapped

    def matched(observation):
        return env.encode_precoder(env.decode_observation(observation).conj())

    class Matched:
        def predict(self, observation, state=None, episode_start=None, deterministic=False):
            return matched(observation), None

    own = baselines.from_precoder(miso.mrt, "own")
    # The shipped agent has the structured encoding, which must not become the function's.
    report = evaluate(["roaming", matched, Matched(), own, "mrt"], episodes=4, attack="nr-ris")
    for name in ("matched", "Matched", "own"):
        assert report[name]["reward"] == pytest.approx(report["mrt"]["reward"], rel=1e-4)


@pytest.mark.parametrize("name", ["null-steering", "oracle-zf"])
def test_a_baseline_object_is_scored_as_its_name_is_in_the_setting_that_it_was_made_for(name):
    env = gym.make("CrackMISO-v0", encoding="cartesian", **SMALL)
    env.reset(seed=5)
    assert evaluate(baselines.make(name, env), episodes=4)[name] == evaluate(name, episodes=4, **SMALL)[name]


def test_a_run_brings_its_settings_unless_they_are_overridden():
    assert evaluate(["roaming", "zf"], episodes=2).keywords["users"] == "roaming"
    both = evaluate(["roaming", "agent:securecoder"], episodes=2, users="fixed", attack="jammer")
    assert (both.keywords["users"], both.keywords["attack"]) == ("fixed", "jammer")


def test_an_agent_of_several_attacks_gets_a_table_for_each():
    tables = evaluate(["roaming", "zf"], episodes=10)
    assert list(tables.values) == ["nr-ris", "none", "reciprocal-ris"]
    assert tables["none"]["zf"] == evaluate("zf", users="roaming", attack="none", episodes=10)["zf"]
    assert str(tables).count("\nzf ") == 3
    with pytest.raises(KeyError, match="pass attack="):
        tables["zf"]


def test_a_bandit_run_leaves_the_others_their_whole_episodes():
    run = crack_agents.train("CrackMISOBandit-v0", algo="ppo", hyperparameters={"n_epochs": 1}, **QUICK, **SMALL)
    alone = evaluate("null-steering", episodes=4, **SMALL)["null-steering"]
    assert evaluate([run, "null-steering"], episodes=4)["null-steering"] == alone


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: evaluate(["roaming", "securecoder"]), "choose one with --attack"),
        (lambda: evaluate(["attacker", "securecoder"]), "another task"),
        (lambda: evaluate("securecoder", num_antennas=16, num_users=8), r"\(2, 32, 4\), but .* \(2, 16, 8\)"),
        (lambda: evaluate("roaming", num_users=3, attack="none"), r"\(15,\).*\(12,\)"),
        (lambda: evaluate("roaming", "CrackMISOBandit-v0"), "bandit"),
        (lambda: evaluate(["zf", "rmaep"]), "baseline='rmaep' must be one of"),
        (lambda: evaluate("zff"), "neither a run folder nor a shipped agent.*baselines are"),
        (lambda: evaluate(lambda observation: observation[:3]), "The action has shape"),
        (lambda: evaluate([]), "at least one"),
        (lambda: evaluate("zf", "Nothing-v0"), "is not registered"),
        (lambda: evaluate("zf", "CartPole-v1"), "must be a gym-crack"),
        (lambda: evaluate("zf", workers=2), "vary"),
        (lambda: crack_agents.load("securecoder").make_env(encoding="cartesian"), "encoding='cartesian'"),
        (lambda: crack_agents.load("securecoder").make_env(num_antennas=16, num_users=8), "laid out"),
    ],
)
def test_mismatches_are_named(call, message):
    with pytest.raises((ValueError, FileNotFoundError), match=message):
        call()


@pytest.mark.parametrize(("name", "prefix"), [("securecoder", "agent:"), ("zf", "baseline:")])
def test_a_name_that_is_also_a_folder_is_never_guessed(name, prefix):
    shutil.copytree(SHIPPED / "roaming", name)
    with pytest.raises(ValueError, match=f"'./{name}'.*'{prefix}{name}'"):
        evaluate(name)
    policies = {"text": f"./{name}", "path": Path(name), "folder's": "roaming", "named": prefix + name}
    report = evaluate(policies, episodes=2, attack="nr-ris", users="fixed")
    assert report["text"] == report["path"] == report["folder's"] != report["named"]


def test_attacks_that_share_their_draws_score_as_they_do_alone():
    def reading(observation):
        return observation[35:67]

    policies = {"jamming": "jamming", "reading": reading, "agent": "attacker", "none": "none"}
    setting = {"attack_channel": "double-scattering", "observe": "channel", "snr_db": 0, "episodes": 3}
    together = evaluate(policies, **setting)
    assert together.scores == {name: evaluate({name: own}, **setting)[name] for name, own in policies.items()}


def test_a_replaced_victim_is_noticed():
    shutil.copytree(victims.SHIPPED / "scatterers-9", "mine")
    run = crack_agents.train(ATTACK, victim="mine", **QUICK)
    assert not evaluate(run.folder, episodes=2, psr_db=-3).notes
    shutil.copytree(victims.SHIPPED / "scatterers-3", "mine", dirs_exist_ok=True)
    with pytest.raises(ValueError, match=r"trained with another victim.*pass --victim"):
        evaluate(run.folder, episodes=2, psr_db=-3)
    assert "has since been replaced" in str(evaluate(run.folder, episodes=2, victim="mine"))
    assert not evaluate(run.folder, episodes=2, victim="hardened").notes


def test_a_replaced_shipped_victim_is_mentioned():
    run = crack_agents.train(ATTACK, **QUICK)
    assert not evaluate(run.folder, episodes=2).notes
    storage.write_json(run.folder / storage.CONFIG, run.config | {"fingerprints": {"victim": "another"}})
    assert "has since been replaced" in str(evaluate(run.folder, episodes=2))
    assert not evaluate(run.folder, episodes=2, num_scatterers=3).notes


def test_memory_hardly_grows_with_the_episodes():
    peaks = []
    for episodes in (250, 2500):
        tracemalloc.start()
        evaluate("mrt", episodes=episodes, **SMALL)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.3 * peaks[0]
