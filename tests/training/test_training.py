"""Run folders and victim folders: what they hold, and what they survive."""

import errno
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import crack_agents
from crack_agents.cli import main
from crack_agents.evaluation.names import SHIPPED
from crack_agents.training import runs, victim_training
from crack_agents.training import train as training
from gym_crack.core import storage

TINY = {"num_antennas": 4, "num_users": 2, "num_elements": 8, "episodes": 4, "compare": False, "progress": False}
TINY_FLAGS = ["--num-antennas=4", "--num-users=2", "--num-elements=8", "--episodes=4"]
TINY_VICTIM = (
    "train-victim --num-tx-antennas 3 --num-rx-antennas 4 --surface-rows 2 --surface-columns 3 --num-messages 4 "
    "--num-scatterers 2 --block-length 5 --decoder-width 32 --batch-size 64 --steps 150 --test-symbols 4000"
)


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file() and path.name[0] != "."}


def test_a_run_holds_its_settings_weights_results_curve_and_logs(capsys):
    main(["train", *TINY_FLAGS, "--steps", "2048", "--attack", "nd-ris", "--hyperparameters", "n_epochs=1"])
    (folder,) = Path("runs").iterdir()
    assert {"securecoder", "zf", "null-steering", "oracle-constant"} <= set(capsys.readouterr().out.split())
    assert {"config.json", "weights.safetensors", "results.json", "curve.png"} < {p.name for p in folder.iterdir()}
    agent = crack_agents.load(folder)
    assert (agent.config["format_version"], agent.config["hyperparameters"]["n_epochs"]) == (1, 1)
    assert agent.make_env().unwrapped.config.attack == "nd-ris" and "torch" in agent.config["versions"]
    again = crack_agents.evaluate([folder, "zf"], episodes=4)
    assert (again[str(folder)], again["zf"]) == (agent.report["securecoder"], agent.report["zf"])

    tags = EventAccumulator(str(folder / "tensorboard/agent")).Reload().Tags()
    metrics = ["reward", "sum_rate", "min_rate", "secrecy_rate", "secrecy_outage"]
    assert {*(f"{kind}/{m}" for kind in ("eval", "rollout") for m in metrics), "replay/age"} <= {*tags["scalars"]}
    assert tags["images"] == ["eval/frame"] and "_hparams_/session_start_info" in str(contents(folder / "tensorboard"))
    level = EventAccumulator(str(folder / "tensorboard/baseline-zf")).Reload().Scalars("eval/sum_rate")
    assert level[-1].value == pytest.approx(again["zf"]["sum_rate"].mean)


@pytest.mark.parametrize(("given", "bandit"), [({}, True), ({"bandit": False}, False), ({"preset": "stock"}, False)])
def test_ppo_trains_its_adversary_as_a_bandit_unless_told_otherwise(given, bandit):
    settings = training.run_settings("RisAutoencoderAttack-v0", 0, {"algo": "ppo"} | given)
    assert settings["keywords"]["bandit"] is bandit


@pytest.mark.parametrize(
    "keywords",
    [
        {"algo": "ppo", "steps": 2048, "hyperparameters": {"n_epochs": 1}},
        {"algo": "sac", "steps": 1200},
        {"preset": "paper", "steps": 2000},
        {"algo": "sac", "preset": "stock", "steps": 120, "encoding": "structured"},
    ],
    ids=str,
)
def test_the_same_seed_trains_the_same_agent(keywords):
    first, second = (crack_agents.train(**TINY, **keywords) for _ in range(2))
    assert second.folder.name == f"{first.folder.name}-2"
    assert (first.folder / storage.WEIGHTS).read_bytes() == (second.folder / storage.WEIGHTS).read_bytes()


def test_a_run_is_never_overwritten():
    crack_agents.train(out="run", steps=1, **TINY)
    before = contents("run")
    with pytest.raises(FileExistsError, match="--resume"):
        crack_agents.train(out="run", steps=1, **TINY)
    with pytest.raises(ValueError, match="num_elements=8, so it cannot go on with num_elements=16"):
        crack_agents.train(out="run", resume=True, num_elements=16)
    with runs.claim(Path("run"), "run", {}, resume=True), pytest.raises(FileExistsError, match="another process"):
        crack_agents.train(out="run", resume=True)
    assert crack_agents.train(out="run", resume=True).config["steps"] == 1
    assert contents("run") == before


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--num-elements 7", "num_elements=7 must be even"),
        ("--snr-db 3", "Unknown keyword 'snr_db'"),
        ("--hyperparameters learning_rat=1", "hyperparameter='learning_rat'"),
        ("--env Nothing-v0", "env='Nothing-v0'"),
        ("--steps 0", "steps=0"),
    ],
)
def test_bad_flags_get_one_clear_line_and_leave_nothing(flags, message):
    with pytest.raises(SystemExit, match=message):
        main(["train", *flags.split()])
    assert not Path("runs").exists()


@pytest.mark.parametrize("interruption", [signal.SIGKILL, signal.SIGINT])
def test_an_interrupted_run_goes_on_from_its_checkpoint(interruption):
    code = (
        "from crack_agents import cli; from crack_agents.training import runs; runs.CHECKPOINT_SECONDS = 0; cli.main()"
    )
    command = [sys.executable, "-c", code, "train", *TINY_FLAGS, "--no-compare", "--steps=30000", "--out=run"]
    checkpoint = Path("run", runs.CHECKPOINT)

    def progress():
        return json.loads(storage.read_tensors(checkpoint)["progress/json"].numpy().tobytes())

    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None and not (checkpoint.exists() and progress()["steps"] > 5000):
            time.sleep(0.05)
        process.send_signal(interruption)
        assert ("--resume" in process.communicate()[1]) == (interruption == signal.SIGINT)
    saved = progress()
    assert saved["steps"] < 30_000
    main(["train", "--resume", "--out", "run"])
    curve = storage.read_json(Path("run/results.json"))["curve"]
    assert curve[: len(saved["curve"])] == saved["curve"] and 30_000 <= curve[-1]["steps"] < 31_024
    assert curve[len(saved["curve"])]["reward"] > curve[0]["reward"]


@pytest.mark.parametrize("algo", ["securecoder", "sac"])
def test_a_disk_that_fills_at_any_write_leaves_a_run_that_resumes(algo, monkeypatch):
    monkeypatch.setattr(runs, "CHECKPOINT_SECONDS", 0)
    settings, sync = {"out": "run", "algo": algo, "steps": 2048, "n_envs": 512, "resume": True, **TINY}, os.fsync
    for allowed in range(20):
        remaining = iter(range(allowed))

        def filling(descriptor, remaining=remaining):
            if next(remaining, None) is None:
                raise OSError(errno.ENOSPC, "No space left on device")
            sync(descriptor)

        monkeypatch.setattr(os, "fsync", filling)
        try:
            agent = crack_agents.train(**settings)
            break
        except OSError as error:
            assert error.errno == errno.ENOSPC and not list(Path("run").glob(".*.partial"))
    assert allowed > 3 and agent.report[algo]["reward"].mean > 0


@pytest.mark.parametrize(
    "flags", ["", "--link coherent --adversarial-psr-db -7", "--preset paper --dataset-symbols 640"]
)
def test_a_victim_of_any_size_trains_and_can_be_attacked(flags, capsys):
    main([*TINY_VICTIM.split(), *flags.split(), "--out", "mine"])
    assert {"clean", "erased", "probe"} <= set(capsys.readouterr().out.split())
    assert storage.read_json(Path("mine/results.json"))["clean"]["rate"] < 0.5
    assert gym.make("RisAutoencoderAttack-v0", victim="mine").action_space.shape == (8,)
    agent = crack_agents.train("RisAutoencoderAttack-v0", victim="mine", steps=256, episodes=2, compare=False)
    assert Path(agent.keywords["victim"]).is_absolute()


def test_a_resumed_victim_equals_an_uninterrupted_one(monkeypatch):
    command = [*TINY_VICTIM.split(), "--adversarial-psr-db=-7"]
    main([*command, "--out", "whole"])
    learn = victim_training.Trainer.learn

    def interrupted(self, step):
        if step == 10:
            raise KeyboardInterrupt
        return learn(self, step)

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(runs, "CHECKPOINT_SECONDS", 0)
        patch.setattr(victim_training.Trainer, "learn", interrupted)
        main([*command, "--out", "parts"])
    main(["train-victim", "--resume", "--out", "parts"])
    assert Path("whole", storage.WEIGHTS).read_bytes() == Path("parts", storage.WEIGHTS).read_bytes()


@pytest.mark.parametrize(
    ("name", "keywords", "metric", "floor"),
    [
        ("securecoder", {}, "sum_rate", 17.0),
        ("roaming", {"attack": "nr-ris"}, "sum_rate", 19.0),
        ("roaming", {"attack": "reciprocal-ris"}, "sum_rate", 0.9 * 71.0),
        ("roaming", {"attack": "none"}, "sum_rate", 0.9 * 68.2),
        ("rate-splitting", {"attack": "nr-ris"}, "sum_rate", 27.0),
        ("attacker", {}, "ser", 0.1),
    ],
)
def test_shipped_agents(name, keywords, metric, floor):
    agent = crack_agents.load(name)
    assert sum(len(content) for content in contents(SHIPPED / name).values()) < 2_000_000
    assert agent.config["command"].startswith("gym-crack train")
    env = agent.make_env(**keywords)
    assert np.array(agent.predict(env.reset(seed=0)[0])[0]) in env.action_space
    episodes = 20 if metric == "ser" else 500
    assert crack_agents.evaluate({name: agent}, episodes=episodes, **keywords)[name][metric].mean > floor
