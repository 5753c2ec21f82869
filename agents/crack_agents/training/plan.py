"""All that decides a run's result: from what the user chose, or from the folder that stored it."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeAlias

from crack_agents.evaluation.names import SHIPPED, locate_run
from crack_agents.recipes import choose_recipe, recipes_for
from crack_agents.recipes.recipe import ALGORITHMS, POLICIES, Recipe
from crack_agents.training.algorithms import algorithm_class, checked_hyperparameters
from crack_agents.training.options import Training
from gym_crack.core import storage
from gym_crack.core.parts import as_data, part_name, parts_in
from gym_crack.core.settings import Keywords, Seed, check, names
from gym_crack.envs.setting import EnvSetting, find_spec

Part: TypeAlias = str | type
"""An algorithm or a policy: its name, or a user's class."""

DEFAULT_ENV = "CrackMISO-v0"
CHOICES = (*names(Training), "seed", "wrappers")
"""The keywords of `train` that are not the env's."""
IN_EVERY_FORMAT = (
    "env",
    "keywords",
    "algo",
    "preset",
    "hyperparameters",
    "steps",
    "n_envs",
    "seed",
    "episodes",
    "compare",
)


@dataclass(frozen=True)
class RunSettings:
    """A run's `config.json`, with the preset written out. A user's own classes and functions are stored by name."""

    env: str
    keywords: Keywords
    algo: Part
    policy: Part
    preset: str
    hyperparameters: Keywords
    steps: int
    n_envs: int
    seed: int
    episodes: int
    compare: bool
    wrappers: Sequence[Callable] = ()
    init_from: str | None = None
    fingerprints: Mapping[str, str] | None = None
    beside: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def read(cls, folder: Path) -> "RunSettings":
        """The settings of a run folder of any format."""
        config = storage.read_config(folder, "run", *IN_EVERY_FORMAT)
        if config["format_version"] == 1:
            config = from_version_1(config)
        if "policy" not in config:
            raise ValueError(f"{folder / storage.CONFIG} lacks 'policy'.")
        return cls(**{name: config[name] for name in names(cls) if name in config})

    @property
    def algo_name(self) -> str:
        """The name of the run's row in its report."""
        return short_name(self.algo)

    def changed(self, given: Keywords) -> "RunSettings":
        """These settings with what a user has given in their place, the user's own parts included."""
        choices = {key: value for key, value in given.items() if key in CHOICES and value is not None}
        training = Training(**{key: value for key, value in choices.items() if key in names(Training)})
        fields = {key: getattr(training, key, value) for key, value in choices.items() if key in names(type(self))}
        fields["algo"] = known_name(training.algo or self.algo)
        fields["hyperparameters"] = with_changes(self.hyperparameters, training)
        fields["keywords"] = dict(self.keywords) | {key: value for key, value in given.items() if key not in CHOICES}
        if training.init_from is not None:
            fields["init_from"] = stored_source(training.init_from)
        return replace(self, **fields)

    def require_parts(self, folder: Path, *fields: str) -> None:
        """Say which of the user's own classes and functions must be handed over, among these fields."""
        settings = {name: getattr(self, name) for name in fields if name != "keywords"}
        settings |= dict(self.keywords) if "keywords" in fields else {}
        if needed := [f"{name}= with {', '.join(parts)}" for name, v in settings.items() if (parts := parts_in(v))]:
            raise ValueError(
                f"{folder} was trained with parts of your own, and a folder stores no code. Pass them in Python, as "
                f"you did to train: {'; '.join(needed)}."
            )


def from_version_1(config: storage.Json) -> storage.Json:
    """Write out what format 1 left to the defaults of its release: one policy for each algorithm, and two epochs."""
    if config["algo"] != "securecoder":
        return config | {"policy": "mlp"}
    own = config["hyperparameters"]
    defaults = {"n_epochs": 2} | ({} if "learning_rate" in own else {"learning_rate": 1e-4, "anneal": True})
    return config | {"policy": "cnn", "hyperparameters": defaults | own}


def short_name(part: object) -> str:
    """A name as it is, or that of a class or function without its module, stored or live."""
    return part if isinstance(part, str) else parts_in(as_data(part))[0].rpartition(".")[2]


def known_name(algo: Part) -> Part:
    """The name of an algorithm that this package knows, or else `algo` as it is."""
    if not isinstance(algo, type):
        return algo
    return next((name for name in ALGORITHMS if part_name(algorithm_class(name)) == part_name(algo)), algo)


def with_changes(hyperparameters: Keywords, training: Training) -> Keywords:
    """The hyperparameters, with those that `training` sets."""
    own: Keywords = training.hyperparameters
    switches = ({} if training.cnn else {"use_cnn": False}) | ({} if training.replay else {"replay_share": 0.0})
    merged = {**hyperparameters, **switches, **own}
    if isinstance(own.get("policy_kwargs"), Mapping):
        merged["policy_kwargs"] = {**hyperparameters.get("policy_kwargs", {}), **own["policy_kwargs"]}
    if callable(own.get("learning_rate")) and "anneal" not in own:
        merged.pop("anneal", None)  # The user's schedule replaces the preset's.
    return merged


def stored_source(init_from: str | os.PathLike) -> str:
    """A name for a run that holds from any working directory."""
    folder = locate_run(init_from)
    return f"agent:{folder.name}" if folder.parent == SHIPPED else str(folder.resolve())


def recipe_for(setting: EnvSetting, algo: Part | None, policy: Part | None, preset: str) -> Recipe:
    """The task's recipe. A user's class takes that of its nearest base class, or else keeps its own defaults."""
    offered = recipes_for(setting.task, setting.config)
    if isinstance(algo, type):
        bases = [known_name(kind) for kind in algorithm_class(algo).__mro__]
        base = next((recipe.algo for name in bases for recipe in offered if recipe.algo == name), None)
        if base is None:
            first = next(iter(algorithm_class(algo).policy_aliases), "MlpPolicy")
            return Recipe("", "mlp" if first == "MlpPolicy" else first, offered[0].steps, 1)
        algo = base
    if policy is None or (isinstance(policy, str) and policy in POLICIES):
        return choose_recipe(offered, algo, policy, preset)
    # A subclass of one of our policies takes its recipe. Any other would not know the recipe's `policy_kwargs`.
    algo = choose_recipe(offered, algo, None, preset).algo
    aliases = algorithm_class(algo).policy_aliases
    kind = aliases.get(policy, object) if isinstance(policy, str) else policy
    own = [recipe for recipe in offered if recipe.algo == algo]
    for ancestor in kind.__mro__:
        if fitting := [recipe for recipe in own if aliases.get(POLICIES[recipe.policy]) is ancestor]:
            return choose_recipe(fitting, algo, None, preset)
    recipe = choose_recipe(own[::-1], algo, None, preset)
    hyperparameters = {key: value for key, value in recipe.hyperparameters.items() if key != "policy_kwargs"}
    return replace(recipe, hyperparameters=hyperparameters)


def plan(env: str | None, given: Keywords) -> RunSettings:
    """The checked settings of a new run, from the keywords of `train`."""
    training = Training(**{key: value for key, value in given.items() if key in names(Training)})
    keywords = {key: value for key, value in given.items() if key not in CHOICES}
    algo, policy, wrappers, inherited = (
        training.algo and known_name(training.algo),
        training.policy,
        given.get("wrappers"),
        None,
    )
    if training.init_from is not None:
        folder = locate_run(training.init_from)
        source = RunSettings.read(folder).changed({"wrappers": wrappers, "algo": algo, "policy": policy})
        keywords = dict(source.keywords) | (find_spec(env).kwargs if env else {}) | keywords
        if algo is None or short_name(algo) == RunSettings.read(folder).algo_name:
            inherited = source
        env, algo, policy, wrappers = env or source.env, source.algo, source.policy, source.wrappers
        handed = source.changed({**keywords, "hyperparameters": training.hyperparameters})
        handed.require_parts(folder, "algo", "policy", "hyperparameters", "wrappers", "keywords")

    setting = EnvSetting.of(env or DEFAULT_ENV, keywords)
    if inherited and training.preset == "tuned":
        recipe = Recipe("", "", inherited.steps, inherited.n_envs, inherited.hyperparameters)
    else:
        recipe = recipe_for(setting, algo, policy, training.preset)
    if recipe.keywords:
        setting = EnvSetting.of(setting.id, {**recipe.keywords, **keywords})
    algo = algo or recipe.algo
    return RunSettings(
        env=setting.id,
        keywords=setting.described,
        algo=algo,
        policy=policy or recipe.policy,
        preset=training.preset,
        hyperparameters=checked_hyperparameters(algorithm_class(algo), with_changes(recipe.hyperparameters, training)),
        steps=training.steps or recipe.steps,
        n_envs=training.n_envs or recipe.n_envs,
        seed=check("seed", given.get("seed") or 0, Seed),
        episodes=training.episodes,
        compare=training.compare,
        wrappers=check("wrappers", wrappers or (), tuple[Callable, ...]),
        init_from=None if training.init_from is None else stored_source(training.init_from),
        fingerprints=dict(setting.task.fingerprints(setting.config)),
        beside=recipe.beside,
    )
