import json
import tracemalloc
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from scipy import stats
from stable_baselines3 import PPO

import crack_agents
from crack_agents import evaluate
from crack_agents.cli import main

SMALL = {"num_antennas": 6, "num_elements": 8}


def test_intervals_are_students_over_episodes():
    values = np.random.default_rng(0).normal(5, 2, 30)
    estimate = Tally().add(values[:11]).add(values[11:]).estimate()
    assert estimate == pytest.approx((values.mean(), *stats.t.interval(0.95, 29, values.mean(), stats.sem(values))))
    assert str(Tally().add(np.zeros(250)).estimate(trials=400)) == "< 3.7e-05"


def test_intervals_cover_the_mean_when_steps_are_correlated():
    estimates = [evaluate("mrt", users="roaming", episodes=20, seed=s, **SMALL)["mrt"]["reward"] for s in range(100)]
    truth = np.mean([estimate.mean for estimate in estimates])
    assert 88 <= sum(estimate.low < truth < estimate.high for estimate in estimates) <= 99


def test_a_function_an_object_and_a_baseline_meet_the_same_draws():
    env = gym.make("CrackMISO-v0").unwrapped

    def matched(observation):
        return env.encode_precoder(env.decode_observation(observation).conj())

    class Matched:
        def predict(self, observation, state=None, episode_start=None, deterministic=False):
            return matched(observation), None

    report = evaluate([matched, Matched(), "mrt"], episodes=10, users="roaming")
    for name in ("matched", "Matched"):
        assert report[name]["reward"] == pytest.approx(report["mrt"]["reward"], rel=1e-5)


def test_an_sb3_model_is_run_in_its_own_encoding_and_unpickled_only_when_asked(capsys):
    model = PPO("MlpPolicy", gym.make("CrackMISO-v0", encoding="cartesian"), seed=0)
    model.save("model")
    own = evaluate(lambda o: model.predict(o, deterministic=True)[0], encoding="cartesian", episodes=4)["<lambda>"]
    with pytest.raises(SystemExit, match="--allow-pickle"):
        main(["evaluate", "model.zip"])
    command = ["evaluate", "model.zip", "zf", "rate-splitting", "--allow-pickle", "--episodes=4", "--out=a/table.json"]
    main(command)
    saved = json.loads(Path("a/table.json").read_text())
    assert saved["scores"]["model.zip"]["reward"]["mean"] == pytest.approx(own["reward"].mean, rel=1e-4)
    table = capsys.readouterr().out
    assert table.index("model.zip") < table.index("outside the paper's system") < table.index("rate-splitting")
    with pytest.raises(SystemExit, match="exists"):
        main(command)
    with pytest.raises(SystemExit, match="exists"):
        main(["evaluate", "zf", "--out=a"])


def test_a_run_brings_its_settings_unless_they_are_overridden():
    assert evaluate(["roaming", "zf"], episodes=2).keywords["users"] == "roaming"
    both = evaluate(["roaming", "securecoder"], episodes=2, users="fixed", attack="jammer")
    assert (both.keywords["users"], both.keywords["attack"]) == ("fixed", "jammer")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: evaluate(["roaming", "securecoder"]), "choose one with --attack"),
        (lambda: evaluate(["attacker", "securecoder"]), "another task"),
        (lambda: evaluate("securecoder", num_antennas=8), r"shape \(256,\), but this environment's is \(64,\)"),
        (lambda: evaluate("zff"), "neither a run folder nor a shipped agent.*baselines are"),
        (lambda: evaluate(lambda observation: observation[:3]), "The action has shape"),
        (lambda: evaluate([]), "at least one"),
        (lambda: crack_agents.load("securecoder").make_env(encoding="cartesian"), "encoding='cartesian'"),
    ],
)
def test_mismatches_are_named(call, message):
    with pytest.raises((ValueError, FileNotFoundError), match=message):
        call()


def test_memory_does_not_grow_with_the_episodes():
    peaks = []
    for episodes in (250, 2500):
        tracemalloc.start()
        evaluate("mrt", episodes=episodes, **SMALL)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.3 * peaks[0]


def test_text_in_a_csv_stays_text():
    write_csv(Path("a.csv"), ["name", "value"], [["=1+1", -2.5], ['a,"b', 3]])
    assert Path("a.csv").read_text() == 'name,value\n\'=1+1,-2.5\n"a,""b",3\n'
