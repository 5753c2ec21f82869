"""Models built from a run's settings, and trained agents loaded without unpickling."""

import copy
import inspect
import os
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import gymnasium
import torch
from stable_baselines3 import PPO, SAC
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.utils import LinearSchedule

from crack_agents.covariance_search import CovarianceSearch
from crack_agents.evaluation.report import Report
from crack_agents.evaluation.scores import require_same_spaces
from crack_agents.securecoder.algorithm import SecureCoder
from crack_agents.training.runs import RESULTS
from gym_crack.core import storage
from gym_crack.core.settings import choice
from gym_crack.core.spaces import unit_box

SHIPPED = Path(__file__).parents[1] / "shipped"
ALGORITHMS: dict[str, type[BaseAlgorithm]] = {
    "securecoder": SecureCoder,
    "covariance": CovarianceSearch,
    "ppo": PPO,
    "sac": SAC,
}
# The run itself sets these.
RESERVED = ("self", "policy", "env", "seed", "device", "tensorboard_log", "kwargs", "_init_setup_model")


def check_hyperparameters(algo: str, hyperparameters: Mapping[str, Any]) -> None:
    """They are the algorithm's keywords, and `anneal`, which lowers the learning rate linearly to zero."""
    kind = ALGORITHMS[choice("algo", algo, ALGORITHMS)]
    owners = [kind, PPO] if kind is SecureCoder else [kind]
    known = {"anneal", *(name for owner in owners for name in inspect.signature(owner).parameters)} - set(RESERVED)
    for name in hyperparameters:
        choice("hyperparameter", name, sorted(known))


def build_model(algo: str, hyperparameters: Mapping[str, Any], env: Any, **kwargs: Any) -> BaseAlgorithm:
    check_hyperparameters(algo, hyperparameters)
    kind, keywords = ALGORITHMS[algo], copy.deepcopy(dict(hyperparameters))
    if keywords.pop("anneal", False):
        keywords["learning_rate"] = LinearSchedule(keywords.get("learning_rate", 3e-4), 0.0, 1.0)
    return kind("CnnPolicy" if kind is SecureCoder else "MlpPolicy", env, **keywords, **kwargs)


class Agent:
    """A trained policy that knows the environment it was trained on."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.config = storage.read_config(folder, "run", "env", "keywords", "algo", "hyperparameters", "spaces")
        """The run's `config.json`."""
        self.env_id: str = self.config["env"]
        self.keywords: dict[str, Any] = {k: v for k, v in self.config["keywords"].items() if k != "device"}
        spaces = self.config["spaces"]
        self.observation_space, self.action_space = (
            unit_box(spaces["observation_size"]),
            unit_box(spaces["action_size"]),
        )
        vars(self.observation_space).update(spaces["labels"])
        spaces_only = gymnasium.Env()
        spaces_only.observation_space, spaces_only.action_space = self.observation_space, self.action_space
        lean = {"buffer_size": 1} if self.config["algo"] == "sac" else {}
        # Building the model must not move the caller's seed, or warn about rollouts that it will never make.
        with torch.random.fork_rng(devices=[]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "You have specified a mini-batch size")
            model = build_model(self.config["algo"], self.config["hyperparameters"] | lean, spaces_only, device="cpu")
        self.policy = model.policy
        storage.load_weights(self.policy, folder)

    @property
    def report(self) -> Report:
        """The evaluation at the end of its training."""
        return Report.from_json(storage.read_json(self.folder / RESULTS))

    def predict(
        self, observation: Any, state: Any = None, episode_start: Any = None, deterministic: bool = True
    ) -> Any:
        return self.policy.predict(observation, state, episode_start, deterministic)

    def make_env(self, **overrides: Any) -> gymnasium.Env:
        """The environment that the agent was trained on, with some keywords changed."""
        if "encoding" in self.keywords:
            choice("encoding", overrides.get("encoding", self.keywords["encoding"]), [self.keywords["encoding"]])
        env = gymnasium.make(self.env_id, **self.keywords | overrides)
        require_same_spaces(str(self.folder), self, env.observation_space, env.action_space)
        return env


def describe_spaces(env: Any) -> dict[str, Any]:
    """What a run stores of its spaces, so that it loads without its environment, or its victim."""
    observations = env.observation_space
    labels = {name: getattr(observations, name) for name in ("planes", "interface") if hasattr(observations, name)}
    return {"observation_size": observations.shape[0], "action_size": env.action_space.shape[0], "labels": labels}


def load(name_or_folder: str | os.PathLike) -> Agent:
    """A shipped agent by name, or a run folder."""
    if name_or_folder in (shipped := storage.folders_in(SHIPPED)):
        return Agent(SHIPPED / name_or_folder)
    if not Path(name_or_folder).is_dir():
        raise FileNotFoundError(
            f"{os.fspath(name_or_folder)!r} is neither a run folder nor a shipped agent ({', '.join(shipped)})."
        )
    return Agent(Path(name_or_folder))
