"""Trained agents, loaded without unpickling."""

import os
import warnings
from dataclasses import replace
from pathlib import Path

import gymnasium
from gymnasium import Space
from numpy.typing import NDArray
from stable_baselines3.common.type_aliases import GymEnv
from stable_baselines3.common.vec_env import VecEnv, VecNormalize

from crack_agents.evaluation.models import learned, require_same_layout
from crack_agents.evaluation.names import locate_run
from crack_agents.evaluation.plots import LearningCurve
from crack_agents.evaluation.report import Report
from crack_agents.evaluation.wrapping import Wrapping
from crack_agents.training import envs
from crack_agents.training.algorithms import algorithm_class, build_model, parameters_of
from crack_agents.training.plan import RunSettings, short_name
from gym_crack.core import storage
from gym_crack.core.parts import as_data, parts_in
from gym_crack.core.policy import Policy, State
from gym_crack.core.settings import Keywords, choice
from gym_crack.core.spaces import label, labels_of, unit_box
from gym_crack.core.torch_state import plain_torch
from gym_crack.envs.setting import EnvSetting, task_of


def describe_spaces(env: VecEnv) -> storage.Json | None:
    """What a run stores of its spaces, so that it loads without its env or its victim. Other spaces need the env."""
    spaces = env.observation_space, env.action_space
    sizes = [gymnasium.spaces.flatdim(space) for space in spaces]
    if Wrapping.of(env) or any(space != unit_box(size) for space, size in zip(spaces, sizes, strict=True)):
        return None
    labels = {name: value for name, value in labels_of(*spaces).items() if name != "setting"}
    return {"observation_size": sizes[0], "action_size": sizes[1], "labels": labels}


class Agent:
    """A trained policy that knows the env that it was trained on. `crack_agents.load` makes one."""

    def __init__(self, folder: Path, **parts: object) -> None:
        self.folder = folder
        self.config = storage.read_config(folder, "run", "spaces")
        """The run's `config.json`."""
        self.settings = handed_over(folder, parts)
        self.env_id = self.settings.env
        self.keywords = {key: value for key, value in self.settings.keywords.items() if key != "device"}
        """The env's keywords in training."""
        self._wrapping = Wrapping()
        env = self._env_to_build_on()
        self.observation_space, self.action_space = env.observation_space, env.action_space
        kind = algorithm_class(self.settings.algo)
        self.white_box: bool = getattr(kind, "white_box", False)
        lean = {"buffer_size": 1} if "buffer_size" in parameters_of(kind) else {}
        with plain_torch(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "You have specified a mini-batch size")  # It will make no rollouts.
            hyperparameters = {**self.settings.hyperparameters, **lean}
            self.policy = build_model(kind, self.settings.policy, hyperparameters, env, device="cpu").policy
            storage.load_weights(self.policy, folder)

    def _env_to_build_on(self) -> GymEnv:
        if (stored := self.config["spaces"]) is None:
            self.settings.require_parts(self.folder, "keywords")
            setting = EnvSetting.of(self.env_id, self.keywords)
            self._bare_spaces: tuple[Space, Space] = setting.face.bare_spaces
            env = self._frozen(envs.batch_env(setting, 1, self.settings.wrappers))
            self._wrapping = Wrapping.of(env)
            return env
        if missing := {"observation_size", "action_size", "labels"} - stored.keys():
            raise ValueError(f"The spaces in {self.folder / storage.CONFIG} lack {', '.join(map(repr, missing))}.")
        self._bare_spaces = unit_box(stored["observation_size"]), unit_box(stored["action_size"])
        label(*self._bare_spaces, **stored["labels"])
        spaces_only: gymnasium.Env = gymnasium.Env()
        spaces_only.observation_space, spaces_only.action_space = self._bare_spaces
        return spaces_only

    def _frozen(self, env: GymEnv) -> GymEnv:
        """`env`, with the statistics that its wrappers had learned by the end of training."""
        if (wrapping := Wrapping.of(env)).statistics():
            envs.restore_statistics(env, storage.read_json(self.folder / envs.STATISTICS))
        for wrapper in (*wrapping.each, *wrapping.whole):
            if isinstance(wrapper, VecNormalize):
                wrapper.training = wrapper.norm_reward = False
            elif isinstance(wrapper, gymnasium.wrappers.NormalizeObservation):
                wrapper.update_running_mean = False
        return env

    @property
    def report(self) -> Report:
        """The evaluation at the end of its training."""
        return Report.from_json(self._results())

    @property
    def curve(self) -> LearningCurve:
        """Its scores on fixed validation episodes, as training went."""
        return self._results()["curve"]

    def _results(self) -> storage.Json:
        return storage.read_json(self.folder / storage.RESULTS)

    def predict(
        self,
        observation: NDArray,
        state: State = None,
        episode_start: NDArray | None = None,
        deterministic: bool = True,
    ) -> tuple[NDArray, State]:
        """Stable-Baselines3's `predict`, for observations of `make_env`."""
        return self.policy.predict(observation, state, episode_start, deterministic)

    def make_env(self, render_mode: str | None = None, **overrides: object) -> GymEnv:
        """The env that the agent was trained on, inside its wrappers, with some keywords changed.

        It is a `gym.Env`, or a `VecEnv` of one env if the run has a `VecEnvWrapper`.
        """
        for key in overrides.keys() & self._interface:
            choice(key, overrides[key], [self.keywords[key]])
        self.settings.changed(overrides).require_parts(self.folder, "keywords")
        setting, wrappers = EnvSetting.of(self.env_id, self.keywords | overrides), self.settings.wrappers
        require_same_layout(str(self.folder), self._bare_spaces, setting.face.bare_spaces)
        if any(map(envs.wraps_whole_batch, wrappers)):
            return self._frozen(envs.batch_env(setting, 1, wrappers, render_mode))
        return self._frozen(envs.single_env(setting, wrappers, render_mode))

    @property
    def _interface(self) -> Keywords:
        task = task_of(self.env_id)
        return {key: self.keywords.get(key, getattr(task.config, key)) for key in task.interface}

    def as_policy(self, name: str) -> Policy:
        """The agent, with the setting and the interface that it was made for."""
        keywords = dict(self.keywords)
        return learned(
            name,
            self,
            self._bare_spaces,
            self._wrapping,
            env=self.env_id,
            interface=self._interface,
            episode_steps=keywords.pop("max_episode_steps", None),
            keywords=keywords,
            fingerprints=self.settings.fingerprints,
            knows="white-box" if self.white_box else "",
        )


def handed_over(folder: Path, parts: Keywords) -> RunSettings:
    """The run's settings, with the user's parts in place of their names. Only what acting needs must be there."""
    stored = RunSettings.read(folder)
    settings = stored.changed(parts)
    for name in ("algo", "policy", "wrappers"):
        named, handed = (as_data(getattr(one, name)) for one in (stored, settings))
        if [*map(short_name, as_list(named))] != [*map(short_name, as_list(handed))]:
            raise ValueError(f"{folder} was trained with {name}={named!r}, not with {handed!r}.")
    # A schedule or a buffer class only served the training.
    acting = {k: v for k, v in settings.hyperparameters.items() if k == "policy_kwargs" or not parts_in(v)}
    settings = replace(settings, hyperparameters=acting)
    settings.require_parts(folder, "algo", "policy", "hyperparameters", "wrappers")
    return settings


def as_list(value: object) -> list:
    """A list as it is, and anything else as a list of one."""
    return value if isinstance(value, list) else [value]


def load(name_or_folder: str | os.PathLike, **parts: object) -> Agent:
    """A shipped agent by name, or a run folder.

    A folder holds no code. If the run had parts of your own, pass them with the keywords that `train` took, such as
    `algo=MyPPO` or `wrappers=[MyWrapper]`. The error says which ones are needed.
    """
    return Agent(locate_run(name_or_folder), **parts)
