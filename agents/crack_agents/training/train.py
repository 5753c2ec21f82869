"""Train an agent into a run folder."""

import os
from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm

from crack_agents.evaluation.evaluate import evaluate
from crack_agents.evaluation.plots import plot
from crack_agents.evaluation.report import Scores
from crack_agents.evaluation.scores import LABELS
from crack_agents.ids import configure
from crack_agents.training import runs
from crack_agents.training.agent import Agent, build_model, check_hyperparameters, describe_spaces
from crack_agents.training.monitor import Monitor, log_levels
from crack_agents.training.options import MAX_SEED, Training
from crack_agents.training.recipes import default_algo, recipe
from gym_crack.autoencoder import victims
from gym_crack.core import storage
from gym_crack.core.settings import integer, keywords_of, names
from gym_crack.sb3 import make_vec_env
from gym_crack.tasks.crack.config import CrackConfig

DEFAULT_ENV = "CrackMISO-v0"
# The true downlink's rate is several times any other, and would flatten the curve; RZF hides ZF.
NOT_CHARTED = ("oracle-zf", "rzf")


def rivals(config: Any) -> list[str]:
    """The baselines that a run is printed beside."""
    if not isinstance(config, CrackConfig):
        return ["none", "jamming", "rmaef", "rmaep", "universal-pgd"]
    usual = ["random", "mrt", "zf", "rzf", "single-user", "null-steering", "oracle-constant", "oracle-zf"]
    return usual + ["rate-splitting"] * config.rate_splitting


def run_settings(env: str, seed: int, given: Mapping[str, Any]) -> dict[str, Any]:
    """All that decides a run's result, checked, with the preset written out."""
    training = Training(**{name: value for name, value in given.items() if name in names(Training)})
    config = configure(env, {name: value for name, value in given.items() if name not in names(Training)})
    algo = training.algo or default_algo(env)
    base = recipe(algo, training.preset, config)
    switches = ({} if training.cnn else {"use_cnn": False}) | ({} if training.replay else {"replay_share": 0.0})
    hyperparameters, keywords = base.hyperparameters | switches | training.hyperparameters, keywords_of(config)
    if base.bandit and "bandit" not in given:
        keywords["bandit"] = True
    check_hyperparameters(algo, hyperparameters)
    if keywords.get("victim") and (folder := victims.locate(config.victim, None)).parent != victims.SHIPPED:
        keywords["victim"] = str(folder.resolve())
    return {
        "env": env,
        "keywords": keywords,
        "algo": algo,
        "preset": training.preset,
        "hyperparameters": hyperparameters,
        "steps": training.steps or base.steps,
        "n_envs": training.n_envs or base.n_envs,
        "seed": integer("seed", seed, 0, MAX_SEED),
        "episodes": training.episodes,
        "compare": training.compare,
    }


def plot_curve(path: Path, curve: list[dict[str, float]], levels: Mapping[str, Scores], agent: str, env: str) -> None:
    metrics = ["ser"] if "ser" in curve[0] else ["reward", "sum_rate"]
    with plot(path, f"{agent} on {env}", len(metrics), width=6) as panels:
        for axes, metric in zip(panels, metrics, strict=True):
            axes.plot([point["steps"] for point in curve], [point[metric] for point in curve], "k.-", label=agent)
            for number, (name, scores) in enumerate(levels.items()):
                axes.axhline(scores[metric].mean, color=f"C{number}", linestyle="--", label=name)
            axes.set(xlabel="env steps", ylabel=LABELS[metric])
        panels[-1].legend(loc="center left", bbox_to_anchor=(1, 0.5))


def run(settings: Mapping[str, Any], folder: Path, resume: bool, progress: bool, command: str | None = None) -> Agent:
    """Train with `run_settings`, or go on from the folder's checkpoint."""
    env_id, keywords, seed, algo = settings["env"], settings["keywords"], settings["seed"], settings["algo"]
    env = make_vec_env(env_id, settings["n_envs"], **keywords)
    # Built before the folder is, so that bad settings leave nothing behind.
    model = build_model(algo, settings["hyperparameters"], env, seed=seed, device=keywords.get("device", "cpu"))
    with runs.claim(folder, "run", settings, resume, spaces=describe_spaces(env), command=command):
        if (folder / runs.RESULTS).exists():
            return Agent(folder)
        scoring = {"episodes": settings["episodes"], "seed": seed, **keywords}
        baselines = {}
        if settings["compare"]:
            baselines = dict(evaluate(rivals(env.config), env_id, progress=progress, **scoring).scores)
        levels = {name: scores for name, scores in baselines.items() if name not in NOT_CHARTED}
        log_levels(folder, levels, settings["steps"])
        with closing(Monitor(model, folder, settings, progress)) as monitor:
            off_policy, done = isinstance(model, OffPolicyAlgorithm), model.num_timesteps
            if done:
                # Fresh draws, not the first ones again.
                model.set_random_seed(int(np.random.default_rng([seed, done]).integers(MAX_SEED)))
            # An off-policy algorithm would log after every episode; the monitor logs for it.
            log_interval: Any = None if off_policy else 1
            model.learn(settings["steps"] - done, monitor, log_interval, reset_num_timesteps=False)
        storage.write_tensors(folder / storage.WEIGHTS, model.policy.state_dict())
        agent = Agent(folder)
        report = evaluate({algo: agent}, env_id, **scoring)
        report = replace(report, scores={**report.scores, **baselines})
        plot_curve(folder / "curve.png", monitor.curve, levels, algo, report.env)
        storage.write_json(folder / runs.RESULTS, report.to_json() | {"curve": monitor.curve})
        (folder / runs.CHECKPOINT).unlink()
        return agent


def train(
    env: str | None = None,
    *,
    out: str | os.PathLike | None = None,
    seed: int | None = None,
    resume: bool = False,
    progress: bool = True,
    command: str | None = None,
    **keywords: Any,
) -> Agent:
    """`gym-crack train` as a function. `keywords` are the fields of `Training` and the env's keywords.

    `env` and `seed` default to `CrackMISO-v0` and 0. On resuming, all that is not given is the run's own.
    """
    algo = keywords.get("algo") or default_algo(env or DEFAULT_ENV)
    name = f"{(env or DEFAULT_ENV).removeprefix('gym_crack:')}-{algo}-seed{seed or 0}"
    folder = runs.choose_folder(out, name, resume)
    stored: dict[str, Any] = {"env": DEFAULT_ENV, "seed": 0, "keywords": {}}
    if resume and runs.is_used(folder):
        stored = storage.read_config(folder, "run", *stored)
    given = {key: stored[key] for key in names(Training) if key in stored} | stored["keywords"] | keywords
    settings = run_settings(env or stored["env"], stored["seed"] if seed is None else seed, given)
    return run(settings, folder, resume, progress, command)
