import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples/rllib_ppo.py"


@pytest.mark.parametrize("env_id", ["CrackMISOStructured-v0", "RisAutoencoderAttack-v0"])
def test_rllib_trains_with_two_workers(env_id, offline_ray):
    command = [sys.executable, EXAMPLE, "--env-id", env_id, "--iterations=2", "--batch-size=512"]
    last_line = subprocess.check_output(command, text=True).splitlines()[-1]
    assert last_line.startswith("1 episode return") and float(last_line.split()[-1]) > 0
