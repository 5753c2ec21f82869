import subprocess
import sys
from pathlib import Path

import pytest

HYPERPARAMETERS = Path(__file__).parents[2] / "examples/rl_zoo3.yml"


@pytest.mark.parametrize("env_id", ["CrackMISOBandit-v0", "CrackMISOStructured-v0", "RisAutoencoderAttack-v0"])
def test_the_zoo_trains_from_the_example_file(env_id):
    command = (
        f"-m rl_zoo3.train --algo ppo --env {env_id} --gym-packages gym_crack -n 2048 --eval-freq 2000 --device cpu"
    )
    subprocess.run([sys.executable, *command.split(), "--conf-file", HYPERPARAMETERS], check=True)
    assert Path(f"logs/ppo/{env_id}_1/best_model.zip").exists()
