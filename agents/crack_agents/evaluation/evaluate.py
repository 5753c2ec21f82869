"""Any mix of policies on the same channel draws, each in its own encoding."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from tqdm.auto import tqdm

from crack_agents.evaluation.report import Report
from crack_agents.evaluation.scores import Estimate, play, require_same_spaces
from crack_agents.ids import ATTACKS, AUTOENCODER, CRACK, DEFENCES, EPISODE_STEPS, configure, preset
from gym_crack import baselines
from gym_crack.core.settings import integer, keywords_of
from gym_crack.miso.channels import bytes_per_interval
from gym_crack.tasks.crack.config import CrackConfig

MAX_BATCH, MAX_BATCH_BYTES, AUTOENCODER_BATCH = 250, 2**26, 50
AGENT_PREFIX = "agent:"
BASE_IDS = {CRACK: "CrackMISO-v0", AUTOENCODER: "RisAutoencoderAttack-v0"}
# These keywords say how a policy talks to the simulation. They leave the draws alone, so each policy has its own.
INTERFACE = {CRACK: ("encoding", "rate_splitting"), AUTOENCODER: ("observe", "bandit")}


def load_zip(path: Path) -> Any:
    from stable_baselines3.common.save_util import load_from_zip_file

    data, parameters, _ = load_from_zip_file(path, device="cpu")
    if data is None or "policy_class" not in data:
        raise ValueError(f"{path} does not hold a Stable-Baselines3 model.")
    keywords = data["policy_kwargs"] | ({"use_sde": True} if data.get("use_sde") else {})
    policy = data["policy_class"](data["observation_space"], data["action_space"], lambda _: 0.0, **keywords)
    policy.load_state_dict(parameters["policy"])
    return policy


def resolve(policy: Any, allow_pickle: bool) -> Any:
    """A baseline stays a name, since it needs its env; other names and paths are loaded."""
    if not isinstance(policy, str | os.PathLike):
        if not (hasattr(policy, "predict") or callable(policy)):
            raise TypeError(f"{policy!r} must be a name, a path, an object with predict, or a function.")
        return policy
    if policy in (names := DEFENCES | ATTACKS):
        return policy
    if os.fspath(policy).endswith(".zip"):
        if not allow_pickle:
            raise ValueError(
                f"Loading {policy} unpickles it, which can run code. If you trust it, pass --allow-pickle."
            )
        return load_zip(Path(policy))
    from crack_agents.training.agent import load

    try:
        return load(policy.removeprefix(AGENT_PREFIX) if isinstance(policy, str) else policy)
    except FileNotFoundError as error:
        raise FileNotFoundError(f"{error} The baselines are {', '.join(names)}.") from None


def named(policies: Any) -> dict[str, Any]:
    if isinstance(policies, Mapping):
        return dict(policies)
    result: dict[str, Any] = {}
    for policy in policies if isinstance(policies, Sequence) and not isinstance(policies, str) else [policies]:
        source = getattr(policy, "folder", policy)
        name = str(source) if isinstance(source, str | Path) else getattr(policy, "__name__", type(policy).__name__)
        result[f"{name} #{len(result) + 1}" if name in result else name] = policy
    return result


def shared_setting(policies: Mapping[str, Any], env: str | None, overrides: Mapping[str, Any]) -> tuple[str, Any]:
    """The task's id, and the configuration that all policies meet: what the runs among them were trained on,
    then the preset of `env`, then `overrides`."""
    runs = {name: policy for name, policy in policies.items() if hasattr(policy, "env_id")}
    attacks_only = any(isinstance(p, str) and p not in DEFENCES for p in policies.values())
    guess = next((run.env_id for run in runs.values()), BASE_IDS[AUTOENCODER if attacks_only else CRACK])
    task, defaults = preset(env or guess)
    overrides = {**(defaults if env else {}), **overrides}
    trained: dict[str, Any] = {}
    for name, run in runs.items():
        if preset(run.env_id)[0] != task:
            raise ValueError(f"{name} was trained on {run.env_id}, which is another task than {env or guess}.")
        for key, value in run.keywords.items():
            if key in overrides or key in INTERFACE[task] or trained.setdefault(key, value) == value:
                continue
            if key != "bandit":
                raise ValueError(
                    f"{name} was trained with {key}={value!r} and another run with {key}={trained[key]!r}. "
                    f"All policies meet the same channels, so choose one with --{key.replace('_', '-')}."
                )
            trained[key] = False
    return BASE_IDS[task], configure(BASE_IDS[task], trained | overrides)


def own_interface(policy: Any, config: Any) -> dict[str, Any]:
    if not isinstance(policy, str):
        return getattr(getattr(policy, "observation_space", None), "interface", {})
    if not isinstance(config, CrackConfig) or policy == "random":
        return {}
    return {"encoding": "cartesian", "rate_splitting": policy == "rate-splitting"}


def scoring_env(env_id: str, keywords: Mapping[str, Any], episodes: int, **face: Any) -> Any:
    """A vector env of bounded size. Its size depends on the physical setting alone, since the draws depend on it."""
    config, most = configure(env_id, keywords), AUTOENCODER_BATCH
    if isinstance(config, CrackConfig):
        most = int(np.clip(MAX_BATCH_BYTES // bytes_per_interval(config), 1, MAX_BATCH))
    rounds = -(-episodes // most)
    return gymnasium.make_vec(env_id, -(-episodes // rounds), max_episode_steps=-1, **keywords, **face)


def as_predict(policy: Any) -> Callable[..., Any]:
    if hasattr(policy, "predict"):
        return lambda observations, state, starts, deterministic: policy.predict(
            observations, state=state, episode_start=starts, deterministic=deterministic
        )
    return lambda observations, *_: (np.stack([policy(observation) for observation in observations]), None)


def score(
    name: str,
    policy: Any,
    env_id: str,
    config: Any,
    episodes: int,
    seed: int,
    steps: int = EPISODE_STEPS,
    **options: Any,
) -> dict[str, Estimate]:
    """One resolved policy. `options` go to a baseline."""
    env = scoring_env(env_id, keywords_of(config) | own_interface(policy, config), episodes)
    if isinstance(policy, str):
        policy = baselines.make(policy, env, seed, **options)
    require_same_spaces(name, policy, env.single_observation_space, env.single_action_space)
    return play(as_predict(policy), env, episodes, seed, steps)


def evaluate(
    policies: Any,
    env: str | None = None,
    *,
    episodes: int = 500,
    seed: int = 0,
    allow_pickle: bool = False,
    progress: bool = False,
    **keywords: Any,
) -> Report:
    """Score one policy, a list of them, or a dict of them by name.

    A policy is a baseline's name, a shipped agent's name, a run folder, an SB3 zip file (with `allow_pickle`), an
    object with `predict`, or a function from one observation to one action. `keywords` are the env's; they
    override what a run was trained on.
    """
    episodes, seed = integer("episodes", episodes, 2), integer("seed", seed, 0)
    resolved = {name: resolve(policy, allow_pickle) for name, policy in named(policies).items()}
    if not resolved:
        raise ValueError("Name at least one policy to evaluate.")
    env_id, config = shared_setting(resolved, env, keywords)
    bar = tqdm(resolved.items(), "evaluating", unit="policy", leave=False, disable=not progress)
    scores = {name: score(name, policy, env_id, config, episodes, seed) for name, policy in bar}
    return Report(env_id, keywords_of(config), episodes, seed, scores)
