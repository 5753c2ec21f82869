"""Any mix of policies on the same draws, each through its own interface."""

import os
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from crack_agents.evaluation.contest import Contest
from crack_agents.evaluation.curves import Curves
from crack_agents.evaluation.policies import Scorable, named
from crack_agents.evaluation.report import Report
from crack_agents.evaluation.scores import Result
from gym_crack.core.settings import Keywords, integer

MAX_POINTS = 1000


def evaluate(
    policies: Scorable | Sequence[Scorable] | Mapping[str, Scorable],
    env: str | None = None,
    *,
    episodes: int = 500,
    seed: int = 0,
    vary: Mapping[str, Sequence[object]] | None = None,
    jobs: str | os.PathLike | None = None,
    workers: int | None = None,
    ray_address: str | None = None,
    allow_pickle: bool = False,
    progress: bool = False,
    **keywords: object,
) -> Any:
    """Score one policy, a list of them, or a dict of them by name, and return a `Report`.

    A policy is a baseline's name, a shipped agent's name, a run or sweep folder, a Stable-Baselines3 model or its zip
    file, a `Policy`, any object with `predict`, or a function from one observation to one action.

    The result is `Curves`, a report for each value of a keyword, if you `vary` that keyword, or if the agents were
    trained on a mix of attacks and you choose none.

    :param env: a registered id. None takes the one that the policies were made for.
    :param keywords: the env's. They override what the policies were made for, and the id's preset.
    :param vary: one keyword and its values, such as `{"tx_power_dbm": [0, 10, 20]}`. Each point is a job of its own.
    :param jobs: a folder that keeps the finished points of `vary`, so that a second call goes on from there.
    :param workers: the local processes for those jobs. None means one for each core.
    :param ray_address: an existing Ray cluster for those jobs.
    :param allow_pickle: load zip files, which can run code.
    """
    episodes, seed = integer("episodes", episodes, 2), integer("seed", seed, 0)
    rows = named(policies)
    if vary is not None:
        pool: Keywords = {"workers": workers, "ray_address": ray_address, "progress": progress}
        with tempfile.TemporaryDirectory() as scratch:
            return along(rows, env, keywords, vary, episodes, seed, allow_pickle, Path(jobs or scratch), pool)
    if jobs or workers or ray_address:
        raise ValueError("jobs, workers and ray_address serve the points of vary. Without it, leave them out.")
    contest = Contest.of(rows, env, keywords, allow_pickle)
    reports = []
    for case in contest.cases:
        setting = contest.setting(**case)
        notes = contest.notes(setting)
        results = contest.score(setting, episodes, seed, progress=progress)
        reports.append(Report.of(contest.env, setting.described, seed, results, notes))
    return by_case(contest, reports)


def along(
    rows: Mapping[str, Scorable],
    env: str | None,
    keywords: Keywords,
    vary: Mapping[str, Sequence[object]],
    episodes: int,
    seed: int,
    allow_pickle: bool,
    folder: Path,
    pool: Keywords,
) -> Report | Curves:
    """Score every policy at every value, as jobs."""
    from crack_agents.evaluation.measurements import Measurement
    from crack_agents.jobs import run_jobs

    if len(vary) != 1:
        raise ValueError(f"vary must name one keyword with its values, not {', '.join(vary) or 'none'}.")
    ((keyword, given_values),) = vary.items()
    values = [value.tolist() if hasattr(value, "tolist") else value for value in given_values]
    if isinstance(given_values, str) or not 1 <= len(values) <= MAX_POINTS:
        raise ValueError(f"vary must give {keyword} a list of 1 to {MAX_POINTS} values.")
    if keyword in keywords:
        raise ValueError(f"{keyword} is both varied and set. Leave one of the two out.")
    contest = Contest.of(rows, env, {**keywords, keyword: values[0]}, allow_pickle)
    if keyword in contest.task.interface and all(keyword in p.interface for p in contest.policies.values()):
        raise ValueError(f"Varying {keyword} would have no effect, since each of these policies has its own.")
    # Every point is checked before the first is scored.
    points = [{**case, keyword: value} for case in contest.cases for value in values]
    settings = [contest.setting(**point) for point in points]
    notes = [contest.notes(setting) for setting in settings]
    measured = [
        {
            name: Measurement(
                contest.env, row, {**contest.keywords, **point}, episodes, seed, allow_pickle=allow_pickle
            )
            for name, row in rows.items()
        }
        for point in points
    ]
    done, errors = run_jobs({folder / job.key: job for own in measured for job in own.values()}, [contest.env], **pool)
    if errors:
        raise ValueError(f"{len(errors)} points failed. The first: {next(iter(errors.values()))}")
    reports = []
    for own, setting, own_notes in zip(measured, settings, notes, strict=True):
        results = {name: Result.from_json(done[folder / job.key]) for name, job in own.items()}
        reports.append(Report.of(contest.env, setting.described, seed, results, own_notes))
    starts = range(0, len(reports), len(values))
    return by_case(contest, [Curves(keyword, values, reports[start : start + len(values)]) for start in starts])


def by_case(contest: Contest, results: Sequence[Report | Curves]) -> Report | Curves:
    """The results of all the contest's cases, or the result of its only one."""
    if len(results) == 1:
        return results[0]
    (keyword,) = contest.cases[0]
    return Curves(keyword, [case[keyword] for case in contest.cases], results)
