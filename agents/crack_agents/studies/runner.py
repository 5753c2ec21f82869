"""Run studies into a folder: a plot, its data and its settings for each, and the page of claims."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from crack_agents.evaluation.report import scores_from_json
from crack_agents.jobs import DONE, run_jobs
from crack_agents.studies import autoencoder, crack, figures, ranking
from crack_agents.studies.claims import write_claims
from crack_agents.studies.study import Effort, Point, Row
from crack_agents.training import runs
from crack_agents.training.options import MAX_SEED
from gym_crack.core import storage
from gym_crack.core.settings import choice, integer

STUDIES = crack.ATTACK_STUDIES | crack.DEFENCE_STUDIES | autoencoder.STUDIES | ranking.STUDIES
GROUPS = {"attacks": list(crack.ATTACK_STUDIES)}


def job_folder(folder: Path, point: Point) -> Path:
    return folder / "jobs" / point.measurement.key


def measured(folder: Path, points: Sequence[Point]) -> list[Row] | None:
    """A study's rows, once all its jobs are done."""
    paths = [job_folder(folder, point) / DONE for point in points]
    if not all(path.exists() for path in paths):
        return None
    return [
        Row(*point[:3], point.measurement.seed, scores_from_json(result["scores"]), result.get("curve", []))
        for point, result in zip(points, map(storage.read_json, paths), strict=True)
    ]


def write_settings(path: Path, points: Sequence[Point]) -> None:
    entries = ({"group": p.group, "series": p.series, "x": p.x, **asdict(p.measurement)} for p in points)
    storage.write_bytes(path, ("[\n" + ",\n".join(map(json.dumps, entries)) + "\n]\n").encode())


def reproduce(names: Sequence[str], folder: Path, quick: bool = False, seed: int = 0, **pool: Any) -> dict[Path, str]:
    """Run what is missing of the named studies, or of all. Returns the errors of failed jobs."""
    for name in names:
        choice("study", name, [*STUDIES, *GROUPS])
    chosen = [study for name in names or STUDIES for study in GROUPS.get(name, [name])]
    effort = Effort(quick, integer("seed", seed, 0, MAX_SEED - 100))
    points = {name: list(study.points(effort)) for name, study in STUDIES.items()}
    with runs.claim(folder, "reproduction", effort._asdict(), resume=True):
        jobs = {job_folder(folder, point): point.measurement for name in chosen for point in points[name]}
        # Long jobs first, so that the workers finish together.
        _, errors = run_jobs(dict(sorted(jobs.items(), key=lambda job: job[1].training is None)), **pool)
        done = {name: rows for name in STUDIES if (rows := measured(folder, points[name]))}
        for name in done.keys() & chosen:
            study, path = STUDIES[name], folder / name
            write_settings(path.with_suffix(".json"), points[name])
            figures.write_data(path.with_suffix(".csv"), study, done[name])
            if study.panels:
                figures.write_plot(path.with_suffix(".png"), study, done[name], quick)
            else:
                figures.write_page(path.with_suffix(".md"), study, done[name], quick)
        write_claims(folder / "claims.md", done, quick)
    return errors
