"""Train an agent into a run folder."""

import os
import re
import shutil
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm

from crack_agents.evaluation.contest import Contest
from crack_agents.evaluation.names import locate_run
from crack_agents.evaluation.plots import LearningCurve, as_text, draw_learning, plot
from crack_agents.evaluation.report import Report, shown_metrics
from crack_agents.evaluation.scores import Result
from crack_agents.training import envs, runs
from crack_agents.training.agent import Agent, describe_spaces
from crack_agents.training.algorithms import algorithm_class, build_model, checked_hyperparameters, sized_to_the_job
from crack_agents.training.monitor import Monitor, log_levels
from crack_agents.training.options import MAX_SEED
from crack_agents.training.plan import RunSettings, plan
from gym_crack.core import storage
from gym_crack.core.parts import as_data, parts_in
from gym_crack.core.settings import Keywords
from gym_crack.core.torch_state import plain_torch
from gym_crack.envs.setting import EnvSetting, task_of

# All runs are scored on the same episodes, which are also those of `evaluate` with its default seed.
SCORING_SEED = 0
# Stable-Baselines3 draws from the process's generators, so runs in threads take turns, or their seeds would not hold.
ONE_AT_A_TIME = threading.RLock()


def train(
    env: str | None = None,
    *,
    out: str | os.PathLike | None = None,
    resume: bool = False,
    progress: bool = True,
    command: str | None = None,
    **keywords: object,
) -> Agent:
    """`gym-crack train` as a function: train an agent into a run folder, score it, and return it.

    :param env: a registered id. None means `CrackMISO-v0`.
    :param out: a new folder. None picks one under `runs/`.
    :param resume: go on from the folder's checkpoint. All that is not given is then the run's own.
    :param command: the command line, to be noted in the folder.
    :param keywords: the env's keywords, the fields of `Training`, `seed` and `wrappers`. The last is a list of
        functions from an env to a wrapped env, and of `VecEnvWrapper` classes or `functools.partial` of them.
    """
    if not resume:
        return run(plan(env, keywords), None if out is None else Path(out), resume, progress, command)
    # These name the folder, which then says what else the run needs.
    naming = {key: value for key, value in keywords.items() if key in ("algo", "preset", "seed", "init_from")}
    folder = runs.folder_to_resume(out, "" if out else folder_name(plan(env, naming)))
    settings = resumed(folder, env, keywords) if runs.is_used(folder) else plan(env, keywords)
    return run(settings, folder, resume, progress, command)


def folder_name(settings: RunSettings) -> str:
    """The name of a run's folder under `runs/`."""
    return re.sub(r"[^\w.-]", "-", f"{settings.env.rpartition(':')[2]}-{settings.algo_name}-seed{settings.seed}")


def resumed(folder: Path, env: str | None, given: Keywords) -> RunSettings:
    """The folder's settings, with the user's parts. Whatever else is given must agree with them."""
    stored = RunSettings.read(folder)
    settings = stored.changed(given)
    settings.require_parts(folder, "algo", "policy", "hyperparameters", "wrappers", "keywords")
    setting = EnvSetting.of(env or stored.env, settings.keywords)
    hyperparameters = checked_hyperparameters(algorithm_class(settings.algo), settings.hyperparameters)
    settings = replace(settings, env=setting.id, keywords=setting.described, hyperparameters=hyperparameters)
    if stored.fingerprints is not None:
        settings = replace(settings, fingerprints=setting.task.fingerprints(setting.config))
    # A keyword that is newer than the run had its default.
    started_with = replace(stored, keywords={**EnvSetting.of(stored.env, {}).keywords, **stored.keywords})
    try:
        runs.require_same_work(folder, as_data(vars(started_with)), as_data(vars(settings)))
    except ValueError as error:
        raise ValueError(f"{error} To go on from its weights with other settings, use --init-from.") from None
    return settings


def run(
    settings: RunSettings, out: Path | None, resume: bool = False, progress: bool = False, command: str | None = None
) -> Agent:
    """Train in the folder `out`, or else in a new one under `runs/`."""
    with ONE_AT_A_TIME, plain_torch():
        setting = EnvSetting.of(settings.env, settings.keywords)
        model = new_model(settings, setting)  # Before the folder is made, so that bad settings leave nothing behind.
        assert model.env is not None
        folder = runs.choose_folder(out, folder_name(settings), resume=False)
        is_new = not runs.is_used(folder)
        notes = {"spaces": describe_spaces(model.env), "command": command}
        # The settings of a folder in use were compared when they were read.
        with runs.claim(folder, "run", vars(settings) if is_new else {}, resume, **notes), closing(model.env):
            if not (folder / storage.RESULTS).exists():
                with removed_if_refused(folder, is_new):
                    learn_and_score(model, settings, setting, folder, progress)
        return trained_agent(folder, settings)


@contextmanager
def removed_if_refused(folder: Path, is_new: bool) -> Iterator[None]:
    """Some hyperparameters fail only in the first update. A folder with nothing to resume is then not left behind."""
    try:
        yield
    except Exception as error:
        if is_new and not isinstance(error, OSError) and not (folder / runs.CHECKPOINT).exists():
            shutil.rmtree(folder, ignore_errors=True)
        raise


def new_model(settings: RunSettings, setting: EnvSetting) -> BaseAlgorithm:
    """The model at its first step."""
    kind, env = algorithm_class(settings.algo), envs.batch_env(setting, settings.n_envs, settings.wrappers)
    spaces = env.observation_space, env.action_space
    hyperparameters = sized_to_the_job(kind, settings.hyperparameters, settings.steps, settings.n_envs, spaces)
    device = settings.keywords.get("device", "cpu")
    model = build_model(kind, settings.policy, hyperparameters, env, seed=settings.seed, device=device)
    if settings.init_from is not None:
        source = locate_run(settings.init_from)
        taught_in = RunSettings.read(source).keywords
        for key in setting.task.interface:
            if as_data(own := settings.keywords[key]) != taught_in.get(key, as_data(own)):
                raise ValueError(f"{settings.init_from} learned with {key}={taught_in[key]!r}, so it needs that here.")
        try:
            storage.load_weights(model.policy, source)
        except ValueError as error:
            raise ValueError(f"The weights of {settings.init_from} do not fit this run's policy. {error}") from None
        if (source / envs.STATISTICS).exists():
            envs.restore_statistics(env, storage.read_json(source / envs.STATISTICS))
    return model


def trained_agent(folder: Path, settings: RunSettings) -> Agent:
    """The folder's agent, with the parts that the settings hold."""
    parts = {name: getattr(settings, name) for name in ("algo", "policy", "hyperparameters", "wrappers")}
    objects = {key: value for key, value in settings.keywords.items() if parts_in(as_data(value))}
    return Agent(folder, **parts, **objects)


def learn_and_score(
    model: BaseAlgorithm, settings: RunSettings, setting: EnvSetting, folder: Path, progress: bool
) -> None:
    """Score the baselines, train, and write the weights, the curve and the results."""
    scoring = EnvSetting.of(setting.id, setting.task.for_scoring(setting.described))
    rivals = score_rivals(settings, scoring, progress) if settings.compare else {}
    # An oracle that sees each step's channels earns several times any other, and would flatten the curve.
    crafted = {policy.name for policy in setting.task.baselines if policy.crafted}
    levels = {name: result.scores for name, result in rivals.items() if result.knows != "oracle" or name in crafted}
    log_levels(folder, levels, settings.steps)
    with closing(Monitor(model, folder, settings, scoring, progress)) as monitor:
        if done := model.num_timesteps:
            # Fresh draws, not the first ones again.
            model.set_random_seed(int(np.random.default_rng([settings.seed, done]).integers(MAX_SEED)))
        # An off-policy algorithm would log after every episode; the monitor logs for it.
        logging: Keywords = {"log_interval": None if isinstance(model, OffPolicyAlgorithm) else 1}
        model.learn(settings.steps - done, callback=monitor, reset_num_timesteps=False, **logging)
    storage.write_tensors(folder / storage.WEIGHTS, model.policy.state_dict())
    if statistics := envs.statistics_of(monitor.training_env):
        storage.write_json(folder / envs.STATISTICS, statistics, indent=None)

    name = settings.algo_name
    contest = Contest.of({name: trained_agent(folder, settings)}, scoring.id, scoring.described, allow_pickle=False)
    results = contest.score(scoring, settings.episodes, SCORING_SEED) | rivals
    report = Report.of(scoring.id, scoring.described, SCORING_SEED, results)
    plot_curve(folder / "curve.png", monitor.curve, report, list(levels))
    storage.write_json(folder / storage.RESULTS, report.to_json() | {"curve": monitor.curve})
    (folder / runs.CHECKPOINT).unlink()


def score_rivals(settings: RunSettings, scoring: EnvSetting, progress: bool) -> dict[str, Result]:
    """The task's baselines, and those shipped agents of the recipe that were made for this very setting."""
    rows: dict[str, str | Path] = {name: f"baseline:{name}" for name in scoring.task.rivals(scoring.config)}
    physics = {key: value for key, value in as_data(scoring.described).items() if key not in scoring.task.interface}
    for row, shipped in settings.beside.items():
        theirs = RunSettings.read(folder := locate_run(f"agent:{shipped}"))
        if as_data(EnvSetting.of(theirs.env, theirs.keywords).described).items() >= physics.items():
            rows[row] = folder
    contest = Contest.of(rows, scoring.id, scoring.described, allow_pickle=False)
    return contest.score(scoring, settings.episodes, SCORING_SEED, progress=progress)


def plot_curve(path: Path, curve: LearningCurve, report: Report, levels: list[str]) -> None:
    """The learning curve of the report's first policy, with the baselines `levels` as flat lines."""
    agent = report.label(next(iter(report.scores)))
    metrics = shown_metrics(task_of(report.env), list(report.scores.values()))
    headlines = [name for name, metric in metrics.items() if metric.headline]
    with plot(path, f"{agent} on {report.title}", len(headlines), width=6) as panels:
        for axes, metric in zip(panels, headlines, strict=True):
            draw_learning(axes, [curve], metric, agent, "black")
            for number, name in enumerate(levels):
                dashes = "--" if number < 10 else ":"
                axes.axhline(report[name][metric].mean, color=f"C{number}", linestyle=dashes, label=as_text(name))
            axes.set_ylabel(metrics[metric].title)
        panels[-1].legend(loc="center left", bbox_to_anchor=(1, 0.5))
