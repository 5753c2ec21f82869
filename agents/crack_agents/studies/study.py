"""What a study is made of: measurements, the points that they give, and the panels that show them."""

import hashlib
import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from crack_agents.evaluation.evaluate import resolve, score, shared_setting
from crack_agents.evaluation.report import scores_to_json
from crack_agents.evaluation.scores import Estimate
from crack_agents.ids import EPISODE_STEPS
from crack_agents.training.sweeps import train_job
from crack_agents.training.train import run_settings


@dataclass(frozen=True)
class Measurement:
    """One job: score a policy by name or, if `training` is set, train `policy` as an algorithm and score that."""

    env: str
    policy: str
    keywords: Mapping[str, Any]
    episodes: int
    seed: int
    steps: int = EPISODE_STEPS
    options: Mapping[str, Any] = field(default_factory=dict)
    """For a baseline."""
    training: Mapping[str, Any] | None = None
    """Fields of `Training`."""

    @property
    def key(self) -> str:
        """Equal measurements share one job, across studies too."""
        digest = hashlib.sha256(json.dumps(asdict(self), sort_keys=True).encode()).hexdigest()
        return f"{self.policy.replace(':', '-')}-{digest[:12]}"

    def __call__(self, folder: Path) -> dict[str, Any]:
        if self.training is not None:
            own = {"algo": self.policy, "episodes": self.episodes, "compare": False}
            return train_job(run_settings(self.env, self.seed, {**self.keywords, **self.training, **own}), folder)
        policy = resolve(self.policy, allow_pickle=False)
        env, config = shared_setting({self.policy: policy}, self.env, self.keywords)
        scores = score(self.policy, policy, env, config, self.episodes, self.seed, self.steps, **self.options)
        return {"scores": scores_to_json(scores)}


class Point(NamedTuple):
    group: str
    """Which panels show it."""
    series: str
    x: float
    measurement: Measurement


class Panel(NamedTuple):
    group: str
    metric: str
    x_label: str = ""
    kind: Literal["lines", "histogram", "learning"] = "lines"
    log_x: bool = False
    log_y: bool = False


class Effort(NamedTuple):
    quick: bool
    seed: int

    def of(self, full: Any, quick: Any) -> Any:
        return quick if self.quick else full


class Study(NamedTuple):
    title: str
    points: Callable[[Effort], Iterable[Point]]
    panels: tuple[Panel, ...] = ()
    """None gives a page of tables in place of a plot."""
    columns: int = 2


class Row(NamedTuple):
    """A point, measured."""

    group: str
    series: str
    x: float
    seed: int
    scores: Mapping[str, Estimate]
    curve: list[dict[str, float]]
