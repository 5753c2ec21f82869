"""Train over seeds and a grid of settings, and gather one table and one plot."""

import itertools
import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from crack_agents.evaluation.plots import LearningCurve, draw_learning, plot, shared_legend
from crack_agents.evaluation.report import score_table, shown_metrics
from crack_agents.evaluation.scores import Estimate, Scores, across_seeds
from crack_agents.evaluation.tables import Table, as_csv, render
from crack_agents.jobs import check_pool, run_jobs
from crack_agents.training import runs
from crack_agents.training.plan import CHOICES, DEFAULT_ENV, RunSettings, plan
from crack_agents.training.train import run
from gym_crack.core import storage
from gym_crack.core.parts import as_data
from gym_crack.core.settings import Keywords, names
from gym_crack.core.storage import Json
from gym_crack.core.task import Task
from gym_crack.envs.setting import task_of

MAX_RUNS = 10_000


@dataclass(frozen=True)
class Finished:
    """One run of a sweep."""

    scores: Scores
    curve: LearningCurve
    label: str
    """What its row must say beside the cell's values."""
    outside: str


@dataclass(frozen=True)
class Sweep:
    """The result of `sweep`. It prints as a table."""

    folder: Path
    scores: Mapping[str, Scores]
    """Each cell's means, with intervals over its seeds."""
    errors: Mapping[Path, str]
    """The runs that failed, and why."""
    blocks: Sequence[str | Table]

    def __str__(self) -> str:
        return render(self.blocks, "text")


def train_job(settings: RunSettings, folder: Path) -> Json:
    """Train or resume one run, and return what the sweep needs of it."""
    agent = run(settings, folder, resume=True)
    report, name = agent.report, settings.algo_name
    about = {"label": report.knows.get(name, ""), "outside": report.outside.get(name, "")}
    return {"scores": report.to_json()["scores"][name], "curve": agent.curve, **about}


def finished(result: Json) -> Finished:
    """A job's result."""
    scores = {metric: Estimate(**values) for metric, values in result["scores"].items()}
    return Finished(scores, result["curve"], result.get("label", ""), result.get("outside", ""))


def plan_cell(env: str, common: Keywords, cell: Keywords) -> RunSettings:
    """A grid's key is an env keyword or a keyword of `train`. Any other is a hyperparameter."""
    known = (*names(task_of(env).config), *CHOICES, "max_episode_steps")
    hyperparameters = common.get("hyperparameters", {}) | {k: v for k, v in cell.items() if k not in known}
    given = {"compare": False, **common, "hyperparameters": hyperparameters}
    return plan(env, given | {key: value for key, value in cell.items() if key in known})


def sweep(
    env: str = DEFAULT_ENV,
    grid: Mapping[str, Sequence[object]] | None = None,
    seeds: Sequence[int] = (0, 1, 2),
    *,
    out: str | os.PathLike | None = None,
    resume: bool = False,
    workers: int | None = None,
    ray_address: str | None = None,
    progress: bool = True,
    **common: object,
) -> Sweep:
    """`gym-crack sweep` as a function: one run for each cell of `grid` and each seed, all scored on the same episodes.

    :param grid: a list of values for each of some env keywords, keywords of `train` or hyperparameters.
    :param common: keywords of `train` that all the runs share.
    """
    shared: Keywords = common
    grid, seeds = dict(grid or {}), list(dict.fromkeys(seeds))
    check_pool(workers, ray_address)
    if not 1 <= (count := len(seeds) * math.prod(map(len, grid.values()))) <= MAX_RUNS:
        raise ValueError(f"The grid and seeds make {count} runs; from 1 to {MAX_RUNS} are allowed.")
    if clash := grid.keys() & {"seed", *common, *shared.get("hyperparameters", ())}:
        raise ValueError(f"{clash.pop()} is both in the grid and set for all runs. Leave one of the two out.")
    cells = [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]
    plans = {
        (number, seed): plan_cell(env, {**common, "seed": seed}, cell)
        for number, cell in enumerate(cells)
        for seed in seeds
    }
    folder = runs.choose_folder(out, "sweep", resume)
    places = {(number, seed): folder / f"cell{number}-seed{seed}" for number, seed in plans}
    with runs.claim(folder, "sweep", {"env": env, "cells": cells, "seeds": seeds, "common": [common]}, resume):
        jobs = {place: partial(train_job, started_with(place, plans[key])) for key, place in places.items()}
        results, errors = run_jobs(jobs, [env], workers, ray_address, progress)
        done = {key: finished(results[place]) for key, place in places.items() if place in results}
        task = task_of(env)
        metrics = list(dict.fromkeys(metric for one in done.values() for metric in one.scores))
        rows = [
            [place.name, *as_data(cells[number]).values(), seed]
            + [done[number, seed].scores.get(metric, ("",))[0] if place in results else "" for metric in metrics]
            + [errors.get(place, "")]
            for (number, seed), place in places.items()
        ]
        storage.write_bytes(folder / "sweep.csv", as_csv(["run", *grid, "seed", *metrics, "error"], rows))
        groups = {}
        for number, cell in enumerate(cells):
            if own := [done[number, seed] for seed in seeds if (number, seed) in done]:
                words = [f"cell{number}", *(f"{key}={as_data(value)}" for key, value in cell.items())]
                groups[f"{' '.join(words)} ({', '.join(filter(None, [f'{len(own)} seeds', own[0].label]))})"] = own
        return summarise(folder, env, task, groups, errors)


def started_with(place: Path, planned: RunSettings) -> RunSettings:
    """A run that an earlier release began goes on with the recipe of that release."""
    if runs.is_used(place) and storage.read_config(place, "run")["format_version"] < storage.FORMAT_VERSION:
        return RunSettings.read(place)
    return planned


def summarise(
    folder: Path, env: str, task: Task, groups: Mapping[str, Sequence[Finished]], errors: Mapping[Path, str]
) -> Sweep:
    """The tables over seeds. This also draws `curves.png`."""
    scores = {
        label: {metric: across_seeds([one.scores[metric] for one in own]) for metric in own[0].scores}
        for label, own in groups.items()
    }
    blocks: list[str | Table] = ["Means with 95% intervals over seeds (over episodes for one seed)"]
    ranked = sorted(scores, key=lambda label: -scores[label]["reward"].mean)
    for needs in sorted({own[0].outside for own in groups.values()}):
        blocks += [f"With {needs}, which is outside the paper's system:"] * bool(needs)
        blocks.append(score_table(task, "runs", {n: scores[n] for n in ranked if groups[n][0].outside == needs}))
    if groups:
        headlines = {name: m for name, m in shown_metrics(task, list(scores.values())).items() if m.headline}
        with plot(folder / "curves.png", f"{env}; bands span the seeds", len(headlines), width=6) as panels:
            for axes, (name, metric) in zip(panels, headlines.items(), strict=True):
                for number, (label, own) in enumerate(groups.items()):
                    draw_learning(axes, [one.curve for one in own], name, label, f"C{number}")
                axes.set_ylabel(metric.title)
            shared_legend(panels)
    return Sweep(folder, scores, errors, blocks)
