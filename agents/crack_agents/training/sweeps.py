"""Train over seeds and a grid of settings, and gather one table."""

import itertools
import math
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from crack_agents.evaluation.report import score_tables, scores_from_json, write_csv
from crack_agents.evaluation.scores import LABELS, Estimate, across_seeds
from crack_agents.ids import preset
from crack_agents.jobs import run_jobs
from crack_agents.training import runs
from crack_agents.training.options import Training
from crack_agents.training.train import run, run_settings
from gym_crack.core import storage
from gym_crack.core.settings import names

MAX_RUNS = 10_000


def train_job(settings: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """The agent's final scores and its learning curve."""
    run(settings, folder, resume=True, progress=False)
    results = storage.read_json(folder / runs.RESULTS)
    return {"scores": results["scores"][settings["algo"]], "curve": results["curve"]}


def cell_settings(env: str, seed: int, common: Mapping[str, Any], cell: Mapping[str, Any]) -> dict[str, Any]:
    """A grid's key is an env keyword or a field of `Training`; any other is a hyperparameter."""
    known = (*names(preset(env)[0].config), *names(Training))
    hyperparameters = common.get("hyperparameters", {}) | {k: v for k, v in cell.items() if k not in known}
    given = {"compare": False, **common, "hyperparameters": hyperparameters}
    return run_settings(env, seed, given | {k: v for k, v in cell.items() if k in known})


def sweep(
    env: str,
    grid: Mapping[str, Sequence[Any]],
    seeds: Sequence[int],
    folder: Path,
    common: Mapping[str, Any],
    resume: bool = False,
    **pool: Any,
) -> tuple[str, dict[Path, str]]:
    """Returns the table and the failed runs' errors, and writes `sweep.csv`. `pool` goes to `run_jobs`."""
    seeds = list(dict.fromkeys(seeds))
    if not 1 <= (count := len(seeds) * math.prod(map(len, grid.values()))) <= MAX_RUNS:
        raise ValueError(f"The grid and seeds make {count} runs; from 1 to {MAX_RUNS} are allowed.")
    cells = [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]
    plan = {folder / f"cell{n}-seed{seed}": (n, seed) for n in range(len(cells)) for seed in seeds}
    jobs = {out: partial(train_job, cell_settings(env, seed, common, cells[n])) for out, (n, seed) in plan.items()}
    with runs.claim(folder, "sweep", {"env": env, "cells": cells, "seeds": seeds, "common": [common]}, resume):
        results, errors = run_jobs(jobs, **pool)
        scores = {out: scores_from_json(result["scores"]) for out, result in results.items()}
        metrics = [metric for metric in LABELS if any(metric in own for own in scores.values())]
        rows = [
            [out.name, *cells[n].values(), seed]
            + [scores[out][metric].mean if metric in scores.get(out, ()) else "" for metric in metrics]
            + [errors.get(out, "")]
            for out, (n, seed) in plan.items()
        ]
        write_csv(folder / "sweep.csv", ["run", *grid, "seed", *metrics, "error"], rows)

    table: dict[str, dict[str, Estimate]] = {}
    for number, cell in enumerate(cells):
        if done := [own for out, own in scores.items() if plan[out][0] == number]:
            label = " ".join([f"cell{number}", *(f"{key}={value}" for key, value in cell.items())])
            table[f"{label} ({len(done)} seeds)"] = {m: across_seeds([own[m] for own in done]) for m in done[0]}
    return f"Means with 95% intervals over seeds (over episodes for one seed)\n\n{score_tables(table, 'runs')}", errors
