"""What release 0.1.0 stored. That release made the files in `version-1`, and `expected.json` from them."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from crack_agents import evaluate, load, train
from gym_crack.core import storage

STORED = Path(__file__).parent / "version-1"
EXPECTED = storage.read_json(STORED / "expected.json")


def test_a_run_acts_and_scores_the_same():
    agent = load(STORED / "finished")
    action = agent.predict(np.linspace(-0.9, 0.9, 16, dtype=np.float32))[0]
    np.testing.assert_allclose(action, EXPECTED["finished"], atol=1e-5)
    then, now = agent.report["securecoder"]["reward"], evaluate({"now": agent})["now"]["reward"]
    assert then.low < now.high and now.low < then.high
    assert "securecoder" in str(agent.report) and agent.curve[-1]["steps"] == 8192


def test_a_zip_file_scores_the_same():
    report = evaluate({"ppo": STORED / "ppo.zip"}, allow_pickle=True, num_antennas=4, num_users=2, episodes=2000)
    assert report["ppo"]["reward"].mean == pytest.approx(EXPECTED["ppo.zip"], rel=0.015)


@pytest.mark.parametrize("algo", ["securecoder", "sac"])
def test_a_checkpoint_resumes(algo):
    folder = shutil.copytree(STORED / f"stopped-{algo}", Path("run"))
    agent = train(out=folder, resume=True, progress=False)
    steps = [point["steps"] for point in agent.curve]
    assert steps == sorted(set(steps)) and steps[1] < 1100 and steps[-1] >= agent.config["steps"]
    assert (folder / storage.CONFIG).read_bytes() == (STORED / f"stopped-{algo}" / storage.CONFIG).read_bytes()


def test_training_goes_on_from_a_run():
    agent = train(init_from=STORED / "finished", steps=1, episodes=2, compare=False, progress=False)
    assert agent.curve[0]["reward"] == pytest.approx(load(STORED / "finished").curve[-1]["reward"], rel=0.1)


def test_an_adversary_says_that_its_shipped_victim_was_replaced():
    assert "has since been replaced" in str(evaluate(STORED / "adversary", episodes=2))
