"""Time whole commands and training loops, each in a new process.

python benchmarks/training.py --earlier PATH_TO_RELEASE_0.1.0 --peer PATH_TO_SecureCoder-NR-RIS
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import tyro
from tabulate import tabulate

HERE = Path(__file__).parents[1]
COMMANDS = {"`python train.py`": [], "the same, on the autoencoder": ["--env", "RisAutoencoderAttack-v0"]}
PAPERS_NETWORK = """
import time, torch
from crack_agents import SecureCoder
from gym_crack.sb3 import make_vec_env

torch.set_num_threads(1)
model = SecureCoder("CnnPolicy", make_vec_env("CrackMISO-v0", 128), seed=0).learn(1024)
start = time.perf_counter()
print(model.learn(51_200).num_timesteps / (time.perf_counter() - start))
"""
# The authors' loop updates once in this many steps, in episodes of 20.
PEER_STEPS = 4000


def run(checkout: Path, *arguments: object) -> tuple[float, str]:
    """The seconds that Python takes on `arguments`, with the packages of `checkout`, and what it prints."""
    paths = os.pathsep.join(str(path.resolve()) for path in (checkout, checkout / "agents"))
    environment = os.environ | {"PYTHONPATH": paths, "MPLBACKEND": "Agg"}
    with tempfile.TemporaryDirectory() as scratch:
        command, start = [sys.executable, *map(str, arguments)], time.perf_counter()
        printed = subprocess.check_output(command, cwd=scratch, env=environment, stderr=subprocess.DEVNULL, text=True)
        return time.perf_counter() - start, printed


def peer_steps_per_second(peer: Path) -> float:
    """The authors' training script as it is, but on the CPU, through one update and without its start-up."""
    with tempfile.TemporaryDirectory() as folder:
        for source in peer.glob("*.py"):
            Path(folder, source.name).write_bytes(source.read_bytes().replace(b'"cuda"', b'"cpu"'))
        script = Path(folder, "main.py")
        short, long = (run(Path(folder), script, "--max_train_episode", n)[0] for n in (1, 1 + PEER_STEPS // 20))
    return PEER_STEPS / (long - short)


def main(earlier: Path | None = None, peer: Path | None = None) -> None:
    """`earlier` is a checkout of another release of this package, and `peer` one of the authors' code."""
    checkouts = {"this release": HERE} | ({"the earlier one": earlier} if earlier else {})
    rows = [
        [f"{name}, in seconds", *(run(root, root.resolve() / "train.py", *flags)[0] for root in checkouts.values())]
        for name, flags in COMMANDS.items()
    ]
    speeds = (float(run(root, "-c", PAPERS_NETWORK)[1]) for root in checkouts.values())
    rows.append(["the paper's network, in steps a second", *speeds])
    if peer:
        rows.append(["the authors' training loop, in steps a second", peer_steps_per_second(peer)])
    print(tabulate(rows, ["what", *checkouts], "github", floatfmt=",.0f"))


if __name__ == "__main__":
    tyro.cli(main)
