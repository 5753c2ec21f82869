"""Run folders: what they hold, and what they survive."""

import errno
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from stable_baselines3 import PPO
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import crack_agents
from crack_agents.cli import main
from crack_agents.evaluation.names import SHIPPED
from crack_agents.training import runs
from crack_agents.training.plan import plan
from crack_agents.training.train import new_model
from gym_crack.core import storage
from gym_crack.envs.setting import EnvSetting

TINY = {"num_antennas": 4, "num_users": 2, "num_elements": 8, "episodes": 4, "compare": False, "progress": False}
TINY_FLAGS = ["--num-antennas=4", "--num-users=2", "--num-elements=8", "--episodes=4"]


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file() and path.name[0] != "."}


def test_a_run_holds_its_settings_weights_results_curve_and_logs(capsys):
    main(["train", *TINY_FLAGS, "--steps", "2048", "--attack", "nd-ris", "--hyperparameters", "n_epochs=1"])
    (folder,) = Path("runs").iterdir()
    assert {"securecoder", "zf", "null-steering", "oracle-constant"} <= set(capsys.readouterr().out.split())
    assert {"config.json", "weights.safetensors", "results.json", "curve.png"} < {p.name for p in folder.iterdir()}
    agent = crack_agents.load(folder)
    assert (agent.config["format_version"], agent.config["hyperparameters"]["n_epochs"]) == (2, 1)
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
    settings = plan("RisAutoencoderAttack-v0", {"algo": "ppo"} | given)
    assert settings.keywords["bandit"] is bandit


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


def test_resuming_keeps_the_runs_hyperparameters_and_refuses_others(monkeypatch):
    hyperparameters = {"learning_rate": 2e-4, "n_epochs": 3, "policy_kwargs": {"net_arch": [8]}}
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(PPO, "train", Mock(side_effect=KeyboardInterrupt))
        crack_agents.train(out="run", algo="ppo", steps=1, hyperparameters=hyperparameters, **TINY)
    with pytest.raises(SystemExit, match=r"learning_rate=0.0002, so it cannot go on .*--init-from"):
        main(["train", "--resume", "--out=run", "--hyperparameters", "learning_rate=1e-3"])
    epochs = []
    monkeypatch.setattr(PPO, "train", lambda model: epochs.append(model.n_epochs))
    main(["train", "--resume", "--out=run", "--hyperparameters", "learning_rate=2e-4"])
    assert epochs == [3]


def test_hyperparameters_mean_what_they_say():
    given = {"anneal": "no", "normalize_advantage": "off", "n_steps": 1e3, "policy_kwargs": {"net_arch": [8]}}
    planned = plan(None, {"algo": "ppo", "hyperparameters": given, "steps": 1e3})
    assert planned.hyperparameters["anneal"] is planned.hyperparameters["normalize_advantage"] is False
    assert repr((planned.hyperparameters["n_steps"], planned.steps)) == "(1000, 1000)"
    assert planned.hyperparameters["policy_kwargs"] == {"log_std_init": -1, "net_arch": [8]}


@pytest.mark.parametrize(
    "keywords", [{}, {"policy": "cnn"}, {"algo": "ppo", "hyperparameters": {"anneal": True}}], ids=str
)
def test_even_a_single_update_moves_the_weights_whatever_the_callers_torch_state(keywords):
    settings = plan(None, {k: v for k, v in TINY.items() if k != "progress"} | keywords)
    start = new_model(settings, EnvSetting.of(settings.env, settings.keywords)).policy.state_dict()
    with torch.inference_mode():
        end = crack_agents.train(steps=1000, **TINY, **keywords).policy.state_dict()
    assert any((start[name] - end[name]).abs().max() > 1e-5 for name in start if start[name].is_floating_point())


def test_a_failure_in_the_first_update_leaves_no_folder(monkeypatch):
    monkeypatch.setattr(PPO, "train", Mock(side_effect=ValueError("bad setting")))
    with pytest.raises(ValueError, match="bad setting"):
        crack_agents.train(algo="ppo", out="run", steps=1, **TINY)
    assert not Path("run").exists()


def test_a_replay_buffer_is_no_longer_than_the_run():
    settings = plan(None, {"algo": "sac", "num_antennas": 64, "num_users": 16, "steps": 1100})
    buffer = new_model(settings, EnvSetting.of(settings.env, settings.keywords)).replay_buffer
    assert 1100 <= buffer.buffer_size * buffer.n_envs < 1200


def test_runs_in_threads_get_folders_of_their_own_and_keep_their_seeds():
    with ThreadPoolExecutor(3) as threads:
        agents = list(threads.map(lambda _: crack_agents.train(steps=1, **TINY), range(3)))
    assert len({agent.folder for agent in agents}) == 3
    assert len({(agent.folder / storage.WEIGHTS).read_bytes() for agent in agents}) == 1


@pytest.mark.parametrize("key", ["env", "algo", "policy", "steps", "keywords", "spaces"])
def test_a_config_with_a_key_missing_is_named(key):
    config = storage.read_json(shutil.copytree(SHIPPED / "roaming", Path("run")) / storage.CONFIG)
    config |= {"format_version": 2, "policy": "mlp"}
    storage.write_json(Path("run", storage.CONFIG), {name: value for name, value in config.items() if name != key})
    for command in (["evaluate", "run"], ["train", "--resume", "--out=run"]):
        with pytest.raises(SystemExit, match=f"lacks '{key}'"):
            main(command)


@pytest.mark.parametrize("interruption", [signal.SIGKILL, signal.SIGINT])
def test_an_interrupted_run_goes_on_from_its_checkpoint(interruption):
    code = (
        "from crack_agents import cli; from crack_agents.training import runs; runs.CHECKPOINT_SECONDS = 0; cli.main()"
    )
    command = [
        sys.executable,
        "-c",
        code,
        "train",
        *TINY_FLAGS,
        "--no-compare",
        "--steps=20000",
        "--policy=cnn",
        "--out=run",
    ]
    checkpoint = Path("run", runs.CHECKPOINT)

    def progress():
        return json.loads(storage.read_tensors(checkpoint)["progress/json"].numpy().tobytes())

    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None and not (checkpoint.exists() and progress()["steps"] > 5000):
            time.sleep(0.05)
        process.send_signal(interruption)
        assert ("--resume" in process.communicate()[1]) == (interruption == signal.SIGINT)
    saved = progress()
    assert saved["steps"] < 20_000
    main(["train", "--resume", "--out", "run"])
    curve = storage.read_json(Path("run/results.json"))["curve"]
    assert curve[: len(saved["curve"])] == saved["curve"] and 20_000 <= curve[-1]["steps"] < 21_024
    assert curve[len(saved["curve"])]["reward"] > curve[0]["reward"]


@pytest.mark.parametrize("algo", ["securecoder", "sac"])
def test_a_disk_that_fills_at_any_write_leaves_a_run_that_resumes(algo, monkeypatch):
    monkeypatch.setattr(runs, "CHECKPOINT_SECONDS", 0)
    settings, sync = {"out": "run", "algo": algo, "steps": 2048, "n_envs": 512, "resume": True, **TINY}, os.fsync
    Path("run").mkdir()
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
