"""The one setting that all policies of a comparison meet. It comes from the policies and the user, never a guess."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from tqdm.auto import tqdm

from crack_agents.evaluation.play import ScoredEnv, play_all
from crack_agents.evaluation.policies import Scorable, resolve
from crack_agents.evaluation.scores import Result
from gym_crack.core.parts import as_data, parts_in
from gym_crack.core.policy import Policy, Predictor
from gym_crack.core.settings import Keywords, build, choice, keywords_of, names
from gym_crack.core.task import Task
from gym_crack.envs.setting import EnvSetting, find_spec, task_of, wrappers_of
from gym_crack.tasks import PRESETS


def flag(keyword: str) -> str:
    """How the command line spells a keyword."""
    return "--" + keyword.replace("_", "-")


def shipped_tasks() -> dict[str, Task]:
    """Each task of this package, by its first id."""
    first_ids: dict[Task, str] = {}
    for env_id in PRESETS:
        first_ids.setdefault(task_of(env_id), env_id)
    return {env_id: task for task, env_id in first_ids.items()}


def baselines_of(task: Task) -> dict[str, Policy]:
    """A task's baselines by name."""
    return {policy.name: policy for policy in task.baselines}


@dataclass(frozen=True)
class Contest:
    """Policies, and the keywords that they all meet."""

    policies: Mapping[str, Policy]
    env: str
    task: Task
    keywords: Keywords
    cases: list[Keywords]
    """The changes to `keywords` that each get a table. There are several if the policies learned on a mix."""
    given: Keywords
    """The keywords that the user chose."""
    through_wrappers: bool
    """Whether the user named the id, so that a function acts through any wrappers that the id adds."""

    @classmethod
    def of(cls, rows: Mapping[str, Scorable], env: str | None, keywords: Keywords, allow_pickle: bool) -> "Contest":
        """The setting is what the policies were made for, then the preset of `env`, then `keywords`."""
        tasks = [*shipped_tasks().values(), *([task_of(env)] if env else [])]
        known = {policy.name: policy for task in tasks for policy in task.baselines}
        resolved = resolve_all(rows, known, allow_pickle)
        env_id = env or choose_env(resolved, keywords)
        task = task_of(env_id)
        own = baselines_of(task)
        policies = {
            name: own[choice(f"For {env_id}, baseline", policy, own)] if isinstance(policy, str) else policy
            for name, policy in resolved.items()
        }
        given = {**find_spec(env).kwargs, **keywords} if env else dict(keywords)
        for name, policy in policies.items():
            require_known_setting(name, policy, env_id, task, bool(env) or bool(given.keys() & task.interface))
        policies = {name: with_whole_interface(name, policy, task, given) for name, policy in policies.items()}
        inherited = inherited_keywords(policies, task, given, inherit_length=not env)
        # The id may be one policy's, whose interface must not become that of a function beside it.
        defaults = keywords_of(task.config())
        plain_interface = {key: defaults[key] for key in task.interface if inherited}
        preset = as_data(find_spec(env_id).kwargs)
        mixed = {key: value for key, value in inherited.items() if as_data(value) != preset.get(key)}
        return cls(policies, env_id, task, plain_interface | inherited | given, task.cases(mixed), given, bool(env))

    def setting(self, **changes: object) -> EnvSetting:
        """The checked setting, with some keywords changed."""
        return EnvSetting.of(self.env, {**self.keywords, **changes})

    def notes(self, setting: EnvSetting) -> list[str]:
        """Say where the package's own content was replaced since a policy learned, and refuse where the user's was."""
        notes = []
        for key, digest in self.task.fingerprints(setting.config).items():
            shipped, place = self.task.is_shipped(setting.config, key), setting.keywords[key]
            for name, policy in self.policies.items():
                # Release 0.1.0 recorded nothing, and all that it shipped has been replaced.
                changed = shipped if policy.fingerprints is None else policy.fingerprints.get(key, digest) != digest
                if not changed or not self._scored_on_its_own(policy, key, setting):
                    continue
                if not shipped and key not in self.given:
                    raise ValueError(
                        f"{name} was trained with another {key} than the one that is now at {place}. To score it "
                        f"with the present one, pass {flag(key)} {place}."
                    )
                notes.append(f"{name} was trained against a {key} that has since been replaced.")
        return notes

    def _scored_on_its_own(self, policy: Policy, key: str, setting: EnvSetting) -> bool:
        """Whether the policy's own keywords lead to the content that is scored, and not the user's to another."""
        if not policy.keywords or as_data(policy.keywords.get(key)) != as_data(setting.keywords[key]):
            return False
        stored = {k: v for k, v in self.task.for_scoring(policy.keywords).items() if not parts_in(v)}
        own = build(self.task.config, {**setting.keywords, **stored})
        return self.task.fingerprints(own)[key] == self.task.fingerprints(setting.config)[key]

    def score(
        self, setting: EnvSetting, episodes: int, seed: int, options: Keywords | None = None, progress: bool = False
    ) -> dict[str, Result]:
        """Every policy, each with its own interface. `options` go to their `build`."""
        # Crafting an attack can take as long as scoring it, so the bar counts both.
        with tqdm(desc="scoring", total=2 * len(self.policies), leave=False, disable=not progress) as bar:
            players, results = {}, {}
            for name in self.policies:
                players[name] = self._player(name, setting, episodes, seed, options)
                bar.update()
            for name, result in play_all(players):
                results[name] = replace(result, knows=self.policies[name].knows)
                bar.update()
        return {name: results[name] for name in self.policies}

    def _player(
        self, name: str, setting: EnvSetting, episodes: int, seed: int, options: Keywords | None
    ) -> tuple[Predictor, ScoredEnv]:
        policy = self.policies[name]
        env = ScoredEnv(setting, episodes, seed, **policy.interface)
        options = dict(options or {})
        predictor = policy.build(env, options.pop("seed", seed), **options)
        made_for_no_env = not (policy.env or policy.interface or policy in self.task.baselines)
        if self.through_wrappers and made_for_no_env and wrappers_of(setting.env):
            from crack_agents.evaluation.wrapping import Wrapped, Wrapping

            predictor = Wrapped(predictor, Wrapping.of(setting.env))
        return predictor, env


def resolve_all(rows: Mapping[str, Scorable], known: dict[str, Policy], allow_pickle: bool) -> dict[str, Policy | str]:
    """Objects and folders go first, since they may bring a user's task, and with it more names of baselines."""
    resolved: dict[str, Policy | str] = {}
    for name, row in sorted(rows.items(), key=lambda item: isinstance(item[1], str) and not Path(item[1]).exists()):
        policy = resolved[name] = resolve(name, row, known, allow_pickle)
        if isinstance(policy, Policy) and policy.env:
            known = known | baselines_of(task_of(policy.env))
    return {name: resolved[name] for name in rows}


def choose_env(policies: Mapping[str, Policy | str], keywords: Keywords) -> str:
    """The id of the first policy that has one, or else that of the task whose baselines and keywords are named."""
    if made_for := [policy.env for policy in policies.values() if isinstance(policy, Policy) and policy.env]:
        return made_for[0]
    baselines = [policy for policy in policies.values() if isinstance(policy, str)]
    used = {*keywords, *(key for p in policies.values() if isinstance(p, Policy) for key in p.interface)}

    def fit(item: tuple[str, Task]) -> tuple[int, int]:
        return len(baselines_of(item[1]).keys() & baselines), len(used.intersection(names(item[1].config)))

    env_id, task = max(shipped_tasks().items(), key=fit)
    return next((p.env for p in task.baselines if p.name in baselines and p.env), env_id)


def require_known_setting(name: str, policy: Policy, env_id: str, task: Task, interface_given: bool) -> None:
    """Refuse a policy of another task, and a model whose interface nobody has named."""
    if policy.env and type(task_of(policy.env)).__qualname__ != type(task).__qualname__:
        raise ValueError(f"{name} was trained on {policy.env}, which is another task than {env_id}.")
    if not (policy.interface_known or interface_given):
        raise ValueError(
            f"{name} does not say which env it was made for, since wrappers replaced its spaces. Pass --env, and the "
            "keywords that it was trained with."
        )


def require_stored(name: str, key: str, value: object) -> None:
    """Ask for a user's own object, of which only the name was stored."""
    if needed := parts_in(value):
        raise ValueError(f"{name} was trained with {key}={needed[0]}, and files store no code. Pass it as {key}=.")


def with_whole_interface(name: str, policy: Policy, task: Task, given: Keywords) -> Policy:
    """The policy, with the user's objects in its interface. A keyword that is newer than a model has its default."""
    interface = {key: given.get(key, value) if parts_in(value) else value for key, value in policy.interface.items()}
    for key, value in interface.items():
        require_stored(name, key, value)
    if interface and policy.fingerprints is None:
        interface = {key: getattr(task.config, key) for key in task.interface} | interface
    return replace(policy, interface=interface)


def inherited_keywords(policies: Mapping[str, Policy], task: Task, given: Keywords, inherit_length: bool) -> dict:
    """What the policies were made for, where the user has not chosen. They must agree."""
    defaults = keywords_of(task.config())
    inherited: dict[str, object] = {}
    owners: dict[str, str] = {}
    for name, policy in policies.items():
        if not policy.keywords:
            continue
        made_for = dict(task.for_scoring(defaults | dict(policy.keywords)))
        if inherit_length and policy.episode_steps:
            made_for["max_episode_steps"] = policy.episode_steps
        for key, value in made_for.items():
            if key in given or key in task.interface:
                continue
            require_stored(name, key, value)
            if as_data(inherited.setdefault(key, value)) != as_data(value):
                raise ValueError(
                    f"{name} was trained with {key}={value!r} and {owners[key]} with {key}={inherited[key]!r}. All "
                    f"policies meet the same episodes, so choose one with {flag(key)}."
                )
            owners.setdefault(key, name)
    return inherited
