"""One policy in one setting, as a job. `evaluate`'s curves and the papers' studies are both made of these."""

import functools
import hashlib
import json
import os
import re
from dataclasses import dataclass, field
from pathlib import Path

import cloudpickle

import crack_agents
import gym_crack
from crack_agents.evaluation.contest import Contest
from crack_agents.evaluation.policies import Scorable, name_of
from gym_crack.core import storage
from gym_crack.core.parts import as_data, parts_in
from gym_crack.core.settings import Keywords
from gym_crack.core.storage import Json


@functools.cache
def code_digest() -> str:
    """A fingerprint of both packages, with the agents, victims and sites that they ship."""
    roots = [Path(package.__file__ or "").parent for package in (gym_crack, crack_agents)]
    files = [path for root in roots for path in sorted(root.rglob("*")) if path.is_file() and path.suffix != ".pyc"]
    return storage.fingerprint(*files)


@dataclass(frozen=True)
class Measurement:
    """Score `policy` or, if `training` is set, train the algorithm of that name and score what it learned."""

    env: str
    policy: Scorable
    keywords: Keywords
    episodes: int
    seed: int
    options: Keywords = field(default_factory=dict)
    """For a baseline's `build`. The option `seed` crafts it from another seed than the one that scores it."""
    training: Keywords | None = None
    """Keywords of `train`."""
    allow_pickle: bool = False

    @functools.cached_property
    def key(self) -> str:
        """The name of its job. It changes with the code, and with the content of any file that is named."""
        fields = {name: getattr(self, name) for name in self.__dataclass_fields__}
        described = as_data(fields)
        paths = [Path(v) for v in (self.policy, *self.keywords.values()) if isinstance(v, str | os.PathLike)]
        files = [file for path in paths for file in (path, path / storage.WEIGHTS) if file.is_file()]
        identity = json.dumps([described, code_digest(), storage.fingerprint(*files)], sort_keys=True)
        digest = hashlib.sha256(identity.encode())
        if parts_in(described):
            digest.update(cloudpickle.dumps(fields))
        return f"{re.sub('[^a-z0-9]+', '-', name_of(self.policy).lower())[-40:].strip('-')}-{digest.hexdigest()[:12]}"

    def __call__(self, folder: Path) -> Json:
        """Do the work, and return the `Result` as plain data."""
        policy, learning = self.policy, {}
        if self.training is not None:
            from crack_agents.training.plan import plan  # These load torch.
            from crack_agents.training.train import run

            choices = {"algo": self.policy, "episodes": 2, "compare": False, "seed": self.seed}
            policy = agent = run(plan(self.env, {**self.keywords, **self.training, **choices}), folder, resume=True)
            learning = {"curve": agent.curve}
        contest = Contest.of({"": policy}, self.env, self.keywords, self.allow_pickle)
        return contest.score(contest.setting(), self.episodes, self.seed, self.options)[""].to_json() | learning
