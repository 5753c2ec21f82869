import os

os.environ["MPLBACKEND"] = "Agg"
os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
# The tests run on two workers, and so do the processes that they start.
os.environ["OMP_NUM_THREADS"] = "1"

import pytest

import gym_crack  # noqa: F401


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def victim():
    from gym_crack.autoencoder import victims

    return victims.load()
