"""Run studies into a folder: a plot, its data and its settings for each, and the page of claims."""

import json
from collections.abc import Sequence
from pathlib import Path

from crack_agents.evaluation.scores import Result
from crack_agents.jobs import check_pool, run_jobs
from crack_agents.studies import autoencoder, crack, figures, ranking
from crack_agents.studies.claims import write_claims
from crack_agents.studies.study import Effort, Point, Row, Study
from crack_agents.training import runs
from crack_agents.training.options import MAX_SEED
from gym_crack.core import storage
from gym_crack.core.parts import as_data
from gym_crack.core.settings import choice, integer
from gym_crack.core.storage import Json

STUDIES = crack.ATTACK_STUDIES | crack.DEFENCE_STUDIES | autoencoder.STUDIES | ranking.STUDIES
GROUPS = {"attacks": list(crack.ATTACK_STUDIES)}


def write_settings(path: Path, points: Sequence[Point]) -> None:
    """What was measured at each point, one to a line."""
    fields = ("env", "policy", "keywords", "episodes", "seed", "options", "training")
    entries = (
        {"group": p.group, "series": p.series, "x": p.x} | {name: getattr(p.measurement, name) for name in fields}
        for p in points
    )
    storage.write_bytes(path, ("[\n" + ",\n".join(json.dumps(as_data(entry)) for entry in entries) + "\n]\n").encode())


def write_study(path: Path, study: Study, results: Sequence[tuple[Point, Json]], quick: bool) -> None:
    """A finished study's files, which differ from `path` in their suffix."""
    rows = [Row(point, Result.from_json(result), result.get("curve", [])) for point, result in results]
    write_settings(path.with_suffix(".json"), [row.point for row in rows])
    figures.write_data(path.with_suffix(".csv"), study, rows)
    if study.panels:
        figures.write_plot(path.with_suffix(".png"), study, rows, quick)
    else:
        figures.write_page(path.with_suffix(".md"), study, rows, quick)


def reproduce(
    names: Sequence[str],
    folder: Path,
    quick: bool = False,
    seed: int = 0,
    workers: int | None = None,
    ray_address: str | None = None,
) -> dict[Path, str]:
    """Run what this code has not yet run of the named studies, or of all. Returns the errors of failed jobs."""
    for name in names:
        choice("study", name, [*STUDIES, *GROUPS])
    check_pool(workers, ray_address)
    effort = Effort(quick, integer("seed", seed, 0, MAX_SEED - 100))
    chosen = [study for name in names or STUDIES for study in GROUPS.get(name, [name])]
    places = {
        name: [(point, folder / "jobs" / point.measurement.key) for point in STUDIES[name].points(effort)]
        for name in chosen
    }
    jobs = {place: point.measurement for own in places.values() for point, place in own}
    with runs.claim(folder, "reproduction", effort._asdict(), resume=True):
        # Long jobs first, so that the workers finish together.
        done, errors = run_jobs(
            dict(sorted(jobs.items(), key=lambda job: job[1].training is None)), (), workers, ray_address
        )
        for name, own in places.items():
            if all(place in done for _, place in own):
                write_study(folder / name, STUDIES[name], [(point, done[place]) for point, place in own], quick)
        write_claims(folder, quick)
    return errors
