import os
import runpy
import sys
from pathlib import Path

os.environ["MPLBACKEND"] = "Agg"
# The tests run on two workers, and so do the processes that they start.
os.environ["OMP_NUM_THREADS"] = "1"

import pytest

import gym_crack  # noqa: F401


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def offline_ray(tmp_path, monkeypatch):
    """Any Ray that the test starts stays on loopback and reports nothing."""
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # On any system, this picks the loopback address.
    monkeypatch.setenv("RAY_worker_niceness", "0")  # Or the other test process starves its workers.
    # Without this file, Ray asks the clouds' metadata addresses where it runs, even with reporting off.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
    monkeypatch.setenv("HOME", str(tmp_path))


@pytest.fixture(scope="session")
def victim():
    from gym_crack.autoencoder import victims

    return victims.load()


@pytest.fixture
def example(monkeypatch, capsys):
    """Runs `examples/NAME.py ARGUMENTS`, and returns what it printed."""

    def run(command):
        name, *arguments = command.split()
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        runpy.run_path(str(Path(__file__).parents[1] / "examples" / name), run_name="__main__")
        return capsys.readouterr().out

    return run
