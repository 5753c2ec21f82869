"""The scores of several policies on the same episodes."""

import itertools
import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from crack_agents.evaluation.scores import Estimate, Result, Scores, estimate
from crack_agents.evaluation.tables import Style, Table, as_csv, render
from gym_crack.core import storage
from gym_crack.core.parts import as_data, parts_in
from gym_crack.core.settings import Keywords, choice, keywords_of
from gym_crack.core.storage import Json
from gym_crack.core.task import Metric, Task
from gym_crack.envs.setting import find_spec, task_of

TABLE_SUFFIXES = (".csv", ".json", ".md", ".tex")
REAL = "*"
LEGEND = f"{REAL} marks a real difference: on the same episodes, its 95% interval excludes zero."


def metrics_of(task: Task) -> dict[str, Metric]:
    """The reward, then the task's own metrics."""
    return {"reward": Metric("reward", headline=True), **task.metrics}


def shown_metrics(task: Task, scores: Sequence[Scores]) -> dict[str, Metric]:
    """The metrics that any of the policies has, without the reward where it only repeats a headline metric."""
    metrics = {name: metric for name, metric in metrics_of(task).items() if any(name in own for own in scores)}
    headlines = [name for name, metric in task.metrics.items() if metric.headline and name in metrics]
    if any(all(abs(own[name].mean - own["reward"].mean) < 1e-9 for own in scores) for name in headlines):
        del metrics["reward"]
    return metrics


def score_table(task: Task, heading: str, rows: Mapping[str, Scores]) -> Table:
    """A row for each policy, in the given order."""
    metrics = shown_metrics(task, list(rows.values()))
    cells = [[name, *(str(scores.get(metric, "")) for metric in metrics)] for name, scores in rows.items()]
    return Table([heading, *(metric.label for metric in metrics.values())], cells)


class Printable(ABC):
    """Results that print as tables, and save as `.csv`, `.json`, `.md` or `.tex`."""

    @abstractmethod
    def blocks(self) -> Iterator[str | Table]:
        """Its paragraphs and tables."""

    @abstractmethod
    def records(self) -> Iterator[dict[str, object]]:
        """One record for each estimate."""

    @abstractmethod
    def to_json(self) -> Json:
        """All of it as plain data."""

    def __str__(self) -> str:
        return render(self.blocks(), "text")

    def save(self, path: str | os.PathLike) -> None:
        """Write a file, in the format that its suffix names."""
        path = Path(path)
        suffix = choice(f"The suffix of {path}", path.suffix.lower(), TABLE_SUFFIXES)
        path.parent.mkdir(parents=True, exist_ok=True)
        if suffix == ".json":
            storage.write_json(path, self.to_json())
        elif suffix == ".csv":
            records = list(self.records())
            storage.write_bytes(path, as_csv(list(records[0]), (list(record.values()) for record in records)))
        else:
            style: Style = "md" if suffix == ".md" else "tex"
            storage.write_bytes(path, (render(self.blocks(), style) + "\n").encode())


@dataclass(frozen=True)
class Report(Printable):
    """`report[policy][metric]` is an `Estimate`: the mean per step, with its 95% interval over episodes."""

    env: str
    keywords: Keywords
    episodes: int
    seed: int
    scores: Mapping[str, Scores]
    margins: Mapping[str, Mapping[str, Mapping[str, float]]] = field(default_factory=dict)
    """`margins[a][b][metric]` is half the interval of the paired difference, for `a` listed before `b`."""
    knows: Mapping[str, str] = field(default_factory=dict)
    """The policies that are oracles or white-box."""
    outside: Mapping[str, str] = field(default_factory=dict)
    """The policies that need more than the task's usual system, and what they need."""
    notes: Sequence[str] = ()

    @classmethod
    def of(
        cls, env: str, keywords: Keywords, seed: int, results: Mapping[str, Result], notes: Sequence[str] = ()
    ) -> "Report":
        """The report on results from the same episodes."""
        margins: dict[str, dict[str, dict[str, float]]] = {}
        for (a, first), (b, second) in itertools.combinations(results.items(), 2):
            shared = [metric for metric in first.episodes if metric in second.episodes]
            gaps = {metric: estimate(first.episodes[metric] - second.episodes[metric]) for metric in shared}
            margins.setdefault(a, {})[b] = {metric: gap.high - gap.mean for metric, gap in gaps.items()}
        return cls(
            env,
            keywords,
            len(next(iter(results.values())).episodes["reward"]),
            seed,
            {name: result.scores for name, result in results.items()},
            margins,
            {name: result.knows for name, result in results.items() if result.knows},
            {name: result.outside for name, result in results.items() if result.outside},
            list(notes),
        )

    def __getitem__(self, policy: str) -> Scores:
        return self.scores[policy]

    def difference(self, a: str, b: str) -> dict[str, Estimate]:
        """Policy `a` minus policy `b`, episode by episode, for each metric.

        Both met the same draws, so this interval is much narrower than their own two suggest.
        """
        first, second = (self[choice("policy", name, self.scores)] for name in (a, b))
        margins = self.margins.get(a, {}).get(b) or self.margins.get(b, {}).get(a)
        if a == b:
            margins = dict.fromkeys(first, 0.0)
        elif margins is None:
            raise ValueError("This report was saved without paired differences. Score the policies with `evaluate`.")
        gaps = {metric: first[metric].mean - second[metric].mean for metric in margins}
        return {metric: Estimate(gap, gap - margins[metric], gap + margins[metric]) for metric, gap in gaps.items()}

    def label(self, policy: str) -> str:
        """A policy's name, with what it knows if the name does not say so."""
        knows = self.knows.get(policy, "")
        return policy if knows in policy else f"{policy} ({knows})"

    @property
    def title(self) -> str:
        """The id, and the keywords that differ from its preset."""
        task = task_of(self.env)
        preset = find_spec(self.env).kwargs
        usual, own = as_data(keywords_of(task.config()) | preset), as_data(self.keywords)
        changed = [key for key in own if own[key] != usual.get(key) and key not in task.interface]
        words = (f"your own {key}" if parts_in(own[key]) else f"{key}={own[key]!r}" for key in changed)
        return ", ".join([self.env, *words])

    def tables(self) -> Iterator[str | Table]:
        """The policies ranked by reward. Those that need more than the usual system have tables of their own."""
        task = task_of(self.env)
        for needs in sorted({self.outside.get(name, "") for name in self.scores}):
            group = [name for name in self.scores if self.outside.get(name, "") == needs]
            group.sort(key=lambda name: -self[name]["reward"].mean)
            table = score_table(task, "policy", {self.label(name): self[name] for name in group})
            if self.margins and len(group) > 1:
                best = next((name for name in group if self.knows.get(name) != "oracle"), group[0])
                rows = [[*row, self._against(name, best)] for name, row in zip(group, table.rows, strict=True)]
                table = Table([*table.header, "reward gap to the best"], rows)
            if needs:
                yield f"With {needs}, which is outside the paper's system:"
            yield table

    def _against(self, policy: str, best: str) -> str:
        if policy == best:
            return "the best"
        gap = self.difference(policy, best)["reward"]
        return f"{gap.mean:+.3g} ± {gap.high - gap.mean:.2g}" + f" {REAL}" * gap.excludes_zero

    @property
    def method(self) -> str:
        """How to read the tables."""
        metrics = shown_metrics(task_of(self.env), list(self.scores.values()))
        units = " and ".join(dict.fromkeys(metric.unit for metric in metrics.values() if metric.unit))
        text = f"Means per step with 95% intervals, on {self.episodes} unseen episodes."
        return text + f" Units: {units}." * bool(units)

    @property
    def footnotes(self) -> list[str]:
        """What stands below the tables."""
        return [*self.notes, LEGEND] if self.margins else list(self.notes)

    def blocks(self) -> Iterator[str | Table]:
        """The title, the tables and the notes."""
        yield from (self.title, self.method, *self.tables(), *self.footnotes)

    def records(self) -> Iterator[dict[str, object]]:
        """One record for each policy and metric."""
        metrics = metrics_of(task_of(self.env))
        for name, scores in self.scores.items():
            about = {"knows": self.knows.get(name, ""), "needs": self.outside.get(name, "")}
            for metric, value in scores.items():
                yield {"policy": name, "metric": metric, **value._asdict(), "unit": metrics[metric].unit, **about}

    def to_json(self) -> Json:
        """All of it as plain data."""
        scores = {name: {metric: e._asdict() for metric, e in own.items()} for name, own in self.scores.items()}
        return vars(self) | {"keywords": as_data(self.keywords), "scores": scores}

    @classmethod
    def from_json(cls, content: Json) -> "Report":
        """The inverse of `to_json`."""
        scores = {name: {metric: Estimate(**e) for metric, e in own.items()} for name, own in content["scores"].items()}
        # Format 1 showed rate splitting only through the metric that it adds.
        outside = {name: "rate splitting" for name, own in scores.items() if "common_rate" in own}
        fields = {name: content[name] for name in cls.__dataclass_fields__ if name in content}
        fields["scores"] = scores
        fields.setdefault("outside", outside)
        return cls(**fields)
