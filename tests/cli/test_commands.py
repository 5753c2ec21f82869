"""Input as people type it, and results that are never lost."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from crack_agents import cli
from crack_agents.cli import main
from crack_agents.training import runs

EVALUATE = ["evaluate", "zf", "--num-antennas=6", "--num-elements=8", "--episodes=2"]


@pytest.fixture
def parse(monkeypatch):
    """All that a command line says, without running it."""

    def parsed(line):
        name, *words = line.split()
        seen = {}
        monkeypatch.setattr(cli.COMMANDS[name], "run", lambda self, given, command: seen.update(vars(self), **given))
        main([name, *words])
        return seen

    return parsed


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("train --steps 1e6 --n_envs=1_024", {"steps": 1_000_000, "n_envs": 1024}),
        ("train --hyperparameters a=1,b=2e-4 c=no", {"hyperparameters": {"a": 1, "b": 2e-4, "c": "no"}}),
        (
            "train --hyperparameters a=1 --hyperparameters b={'c':[2,3]}",
            {"hyperparameters": {"a": 1, "b": {"c": [2, 3]}}},
        ),
        ("train --attack none", {"attack": "none"}),
        ("train --attack nr-ris none --attack jammer", {"attack": ("nr-ris", "none", "jammer")}),
        ("train --attack nr-ris,none", {"attack": ("nr-ris", "none")}),
        (
            "train --user-disc-center -20 0 2 --bs-position -1,2,3",
            {"user_disc_center": (-20, 0, 2), "bs_position": (-1, 2, 3)},
        ),
        ("train --user-positions 0 0 2 1 1 2", {"user_positions": ((0, 0, 2), (1, 1, 2))}),
        ("train --noise-power-dbm -1e2 --pilot-power-dbm None", {"noise_power_dbm": -100, "pilot_power_dbm": None}),
        (
            "train --no-cnn --bandit --reconfigure-every never",
            {"cnn": False, "bandit": True, "reconfigure_every": "never"},
        ),
        ("train --victim 123 --reward loss --out 2024", {"victim": "123", "reward": "loss", "out": Path("2024")}),
        ("sweep --grid a=1,2 b=x --grid a=3,c=4,5", {"grid": {"a": [1, 2, 3], "b": ["x"], "c": [4, 5]}}),
        ("sweep --seeds 4 --seeds 5", {"seeds": (4, 5)}),
        ("evaluate zf --episodes 4 007 --vary psr-db=-10,0", {"policies": ("zf", "007"), "vary": {"psr_db": [-10, 0]}}),
    ],
)
def test_flags_as_people_type_them(parse, line, expected):
    given = parse(line)
    assert {name: given[name] for name in expected} == expected


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train --num-elements 7", "num_elements=7 must be even"),
        ("train --snr-db 3", "unexpected keyword argument 'snr_db'"),
        ("train --stpes 3", "unrecognized arguments: --stpes"),
        ("train --steps 5 --steps 6", "takes one value"),
        ("train --steps 0", "steps=0 must be an integer of at least 1"),
        ("train --steps 1.5", "steps=1.5 must be an integer"),
        ("train --env Nothing-v0", "env='Nothing-v0' is not registered"),
        ("train --algo covariance", "no recipe with algo='covariance'"),
        ("train --algo ppo --no-replay", "hyperparameter 'replay_share'"),
        ("train --hyperparameters learning_rat=1", "Did you mean 'learning_rate'"),
        ("train --hyperparameters learning_rate=fast", "learning_rate='fast' must be a finite number above 0"),
        ("train --hyperparameters n_epochs=0", "n_epochs=0"),
        ("train --hyperparameters anneal=perhaps", "anneal='perhaps' must be True or False"),
        ("train --hyperparameters gamma=0 gamma=1", "gamma twice"),
        ("train --hyperparameters gamma", "KEY=VALUE"),
        ("train --algo ppo --hyperparameters batch_size=1", "PPO refuses these settings"),
        ("train --algo ppo --hyperparameters policy_kwargs={'depth':3}", "depth"),
        ("train --algo sac --num-antennas 4096 --num-users 64 --steps 1e6 --n-envs 1", "GB.*buffer_size=N"),
        ("train --resume --out typo", "nothing to resume at typo"),
        ("train --resume", "nothing to resume"),
        ("sweep --grid steps=10 --steps 20", "both in the grid and set"),
        ("sweep --grid learning_rate=1e-3,-1", "learning_rate=-1"),
        ("sweep --ray-address local", "HOST:PORT of a running cluster"),
        ("sweep --seed 1 --seeds 2", "no effect"),
        ("evaluate zff", "neither a run folder"),
        ("evaluate zf --out table.xlsx", "must be a folder, or end in"),
        ("evaluate zf --out plot.pdf", "need --vary"),
    ],
)
def test_a_mistake_gets_a_message_and_leaves_no_folder(line, message):
    with pytest.raises(SystemExit, match=message):
        main(line.split())
    assert [path for path in Path().rglob("*") if path != Path("runs")] == []


def test_every_flag_has_help(capsys):
    for name in cli.COMMANDS:
        with pytest.raises(SystemExit):
            main([name, "--help"])
    text = " ".join(capsys.readouterr().out.split())
    assert "--psr-db X The attacker's" in text and "Env steps to train for" in text and " X --" not in text


def test_results_are_never_overwritten():
    for out in ("a/table.json", "folder"):
        main([*EVALUATE, "--out", out])
        with pytest.raises(SystemExit, match="exists"):
            main([*EVALUATE, "--out", out])
    assert json.loads(Path("a/table.json").read_text()) == json.loads(Path("folder/results.json").read_text())
    with runs.locked(Path("busy/.jobs.lock"), Path("busy")), pytest.raises(SystemExit, match="another process"):
        main([*EVALUATE, "--out", "busy"])


def test_commands_that_run_at_once_each_keep_their_results():
    command = [sys.executable, "-c", "from crack_agents.cli import main; main()", *EVALUATE]
    processes = [subprocess.Popen([*command, f"--seed={seed}"], stderr=subprocess.DEVNULL) for seed in range(3)]
    assert [process.wait() for process in processes] == [0] * 3
    assert {json.loads(path.read_text())["seed"] for path in Path("runs").glob("*/results.json")} == {0, 1, 2}


def test_results_are_saved_before_they_are_printed(monkeypatch):
    def closed_pipe(*_, **__):
        raise BrokenPipeError

    monkeypatch.setattr("builtins.print", closed_pipe)
    with pytest.raises(SystemExit):
        main([*EVALUATE, "--out", "table.csv"])
    assert "zf,sum_rate" in Path("table.csv").read_text()
