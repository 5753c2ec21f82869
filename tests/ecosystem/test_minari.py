import re
import subprocess
import sys
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples/minari_cloning.py"


def test_a_clone_of_the_recorded_baseline_beats_zf(monkeypatch, tmp_path):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    table = subprocess.check_output([sys.executable, EXAMPLE, "--episodes=40", "--steps=400"], text=True)
    rewards = {name: float(reward) for name, reward in re.findall(r"^(clone|zf) +([\d.]+)", table, re.MULTILINE)}
    assert rewards["clone"] > 1.8 * rewards["zf"]
