"""Sweeps and studies, on local processes and on Ray."""

import csv
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import pytest

from crack_agents.cli import main
from crack_agents.jobs import run_jobs
from crack_agents.studies import runner
from crack_agents.studies.claims import CLAIMS

SWEEP = (
    "sweep --num-antennas 4 --num-users 2 --steps 1024 --episodes 4 --seeds 0 1 "
    "--grid num_elements=8,16 replay_share=0.2,7"
)


def read_csv(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def crash_or_name(crash, folder):
    return os._exit(1) if crash else folder.name


def test_a_worker_that_dies_loses_no_other_job_and_finished_jobs_are_kept():
    jobs = {Path(name): partial(crash_or_name, name == "b") for name in "abc"}
    results, errors = run_jobs(jobs, workers=1, progress=False)
    assert results == {Path("a"): "a", Path("c"): "c"} and "BrokenProcessPool" in errors[Path("b")]
    assert run_jobs({Path("a"): partial(crash_or_name, True)}, progress=False) == ({Path("a"): "a"}, {})


@pytest.fixture
def ray_address(offline_ray):
    code = (
        "import ray, sys; cluster = ray.init('local', num_cpus=1, include_dashboard=False, _temp_dir=sys.argv[1],"
        "object_store_memory=2**27); print(cluster.address_info['address'], flush=True);"
        "sys.stdin.read()"
    )
    with (
        tempfile.TemporaryDirectory() as scratch,
        subprocess.Popen([sys.executable, "-c", code, scratch], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as head,
    ):
        yield head.stdout.readline().decode().strip()


def test_a_sweep_gives_the_same_table_locally_and_on_ray(ray_address, capsys):
    assert ray_address.startswith("127.0.0.1:")
    with pytest.raises(SystemExit, match="4 failed"):
        main([*SWEEP.split(), "--out=local", "--workers=1"])
    assert "num_elements=16 replay_share=0.2 (2 seeds)" in capsys.readouterr().out
    rows = read_csv("local/sweep.csv")
    assert [bool(row["reward"]) for row in rows] == ["replay_share=7" not in row["error"] for row in rows]
    assert len({row["reward"] for row in rows}) == 5

    command = [sys.executable, "-c", "from crack_agents.cli import main; main()", *SWEEP.split(), "--out=ray"]
    assert (
        "4 failed" in subprocess.run([*command, f"--ray-address={ray_address}"], capture_output=True, text=True).stderr
    )
    assert read_csv("ray/sweep.csv") == rows
    assert len({Path(side, "cell2-seed1/weights.safetensors").read_bytes() for side in ("local", "ray")}) == 1


def test_a_study_writes_its_files_and_goes_on_where_it_stopped():
    main(["reproduce", "crack-7", "--quick", "--workers=1"])
    folder = Path("results-quick")
    table, (lost, *kept) = read_csv(folder / "crack-7.csv"), folder.glob("jobs/*/job.json")
    assert len(table) == 28 and (folder / "crack-7.png").stat().st_size > 10_000
    assert '"block_size": 128' in (folder / "crack-7.json").read_text()
    assert all(text in (folder / "claims.md").read_text() for text in ("QUICK", "Blocks of 8 match"))
    lost.unlink()
    times = [path.stat().st_mtime_ns for path in kept]
    main(["reproduce", "crack-7", "--quick", "--workers=1"])
    assert read_csv(folder / "crack-7.csv") == table and times == [path.stat().st_mtime_ns for path in kept]
    with pytest.raises(SystemExit, match="quick=True"):
        main(["reproduce", "crack-7", "--out", str(folder)])


def test_every_study_and_claim_runs():
    main(["reproduce", "--quick", "--out=all"])
    assert {path.stem for path in Path("all").glob("*.csv")} == set(runner.STUDIES)
    assert Path("all/claims.md").read_text().count("\n| [") > 0.9 * len(CLAIMS)
    assert "agent:roaming" in Path("all/ranking.md").read_text()
