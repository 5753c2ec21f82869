"""Sweeps and studies, on local processes and on Ray."""

import csv
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import pytest

from crack_agents import evaluate
from crack_agents.cli import main
from crack_agents.evaluation import measurements
from crack_agents.jobs import run_jobs
from crack_agents.studies import runner
from crack_agents.studies.claims import CLAIMS

SWEEP = (
    "sweep --num-antennas 4 --num-users 2 --steps 1024 --episodes 4 --seeds 0 1 "
    "--policy cnn --grid num_elements=8,16 replay_share=0.2,7"
)
IN_A_SESSION = """
import sys, ray
from crack_agents.cli import main
ray.init(sys.argv[-1].partition("=")[2], log_to_driver=False)
try:
    main()
finally:
    print("the session is open:", ray.is_initialized())
"""


def read_csv(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def test_a_worker_that_dies_loses_no_other_job_and_finished_jobs_are_kept():
    def crash_or_name(crash, folder):
        return os._exit(1) if crash else folder.name

    jobs = {Path(name): partial(crash_or_name, name == "b") for name in "abc"}
    results, errors = run_jobs(jobs, workers=1, progress=False)
    assert results == {Path("a"): "a", Path("c"): "c"} and "TerminatedWorkerError" in errors[Path("b")]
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

    assert Path("local/curves.png").stat().st_size > 10_000
    scored = evaluate("local", num_elements=16, episodes=4)
    assert len(scored.scores) == 4
    assert scored["local/cell2-seed1"]["reward"].mean == pytest.approx(float(rows[5]["reward"]), rel=1e-5)

    arguments = [*SWEEP.split(), "--out=ray", f"--ray-address={ray_address}"]
    outcome = subprocess.run([sys.executable, "-c", IN_A_SESSION, *arguments], capture_output=True, text=True)
    assert "4 failed" in outcome.stderr and outcome.stdout.endswith("the session is open: True\n")
    assert read_csv("ray/sweep.csv") == rows
    assert len({Path(side, "cell2-seed1/weights.safetensors").read_bytes() for side in ("local", "ray")}) == 1


def test_a_study_writes_its_files_and_goes_on_where_it_stopped(monkeypatch):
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
    monkeypatch.setattr(measurements, "code_digest", lambda: "other code")
    main(["reproduce", "crack-7", "--quick", "--workers=1"])
    assert len([*folder.glob("jobs/*/job.json")]) == 2 * (1 + len(kept))


def test_every_study_and_claim_runs():
    main(["reproduce", "--quick", "--out=all"])
    assert {path.stem for path in Path("all").glob("*.csv")} == set(runner.STUDIES)
    page = Path("all/claims.md").read_text()
    assert all(claim.statement in page for claim in CLAIMS) and page.count("\n| [") > 0.8 * len(CLAIMS)
    assert "agent:roaming" in Path("all/ranking.md").read_text()
