"""Scores as a table, as JSON and as CSV."""

import csv
import io
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tabulate import tabulate

from crack_agents.evaluation.scores import LABELS, Estimate
from crack_agents.ids import configure, preset
from gym_crack.core import storage
from gym_crack.core.settings import keywords_of

Scores = Mapping[str, Estimate]
RATE_SPLITTING_NOTE = "With rate splitting, which is outside the paper's system:"


def score_tables(rows: Mapping[str, Scores], heading: str = "policy", style: str = "simple") -> str:
    """Policies ranked by reward. Those that split rates get a table of their own."""
    tables = []
    for splits in (False, True):
        group = {name: scores for name, scores in rows.items() if ("common_rate" in scores) == splits}
        metrics = [metric for metric in LABELS if any(metric in scores for scores in group.values())]
        if all(s["reward"].mean == s["ser"].mean if "ser" in s else False for s in group.values()):
            metrics = metrics[1:]  # The reward is the error rate.
        ranked = sorted(group.items(), key=lambda item: -item[1]["reward"].mean)
        body = [[name, *(scores.get(metric, "") for metric in metrics)] for name, scores in ranked]
        cells = [[str(cell) for cell in row] for row in body]
        table = tabulate(cells, [heading, *map(LABELS.__getitem__, metrics)], style, disable_numparse=True)
        if group:
            tables += [RATE_SPLITTING_NOTE] * splits + [table]
    return "\n\n".join(tables)


def scores_to_json(scores: Scores) -> dict[str, Any]:
    return {metric: estimate._asdict() for metric, estimate in scores.items()}


def scores_from_json(content: Mapping[str, Any]) -> dict[str, Estimate]:
    return {metric: Estimate(**estimate) for metric, estimate in content.items()}


@dataclass(frozen=True)
class Report:
    """`report[policy][metric]` is an `Estimate`: the mean per step, with its 95% interval over episodes."""

    env: str
    keywords: Mapping[str, Any]
    episodes: int
    seed: int
    scores: Mapping[str, Scores]

    def __getitem__(self, policy: str) -> Scores:
        return self.scores[policy]

    def __str__(self) -> str:
        usual = keywords_of(preset(self.env)[0].config())
        own = keywords_of(configure(self.env, self.keywords))
        changed = "".join(f", {name}={value!r}" for name, value in own.items() if value != usual[name])
        units = "" if "snr_db" in usual else "; rates in bit/s/Hz"
        title = f"{self.env}{changed}\nMeans per step with 95% intervals, on {self.episodes} unseen episodes{units}"
        return f"{title}\n\n{score_tables(self.scores)}"

    def to_json(self) -> dict[str, Any]:
        keywords = {name: describe(value) for name, value in self.keywords.items()}
        scores = {name: scores_to_json(scores) for name, scores in self.scores.items()}
        return {"env": self.env, "keywords": keywords, "episodes": self.episodes, "seed": self.seed, "scores": scores}

    @classmethod
    def from_json(cls, content: Mapping[str, Any]) -> "Report":
        scores = {name: scores_from_json(scores) for name, scores in content["scores"].items()}
        return cls(content["env"], content["keywords"], content["episodes"], content["seed"], scores)

    def save(self, path: str | os.PathLike) -> None:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        storage.write_json(Path(path), self.to_json())


def describe(value: Any) -> Any:
    """A keyword's value for JSON; a user's own attack becomes its `repr`."""
    if isinstance(value, tuple):
        return [describe(item) for item in value]
    return repr(value) if callable(value) else value


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    def inert(cell: Any) -> Any:
        # A spreadsheet would run text that starts like a formula.
        if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")):
            return f"'{cell}"
        return f"{cell:.6g}" if isinstance(cell, float) else cell

    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([inert(cell) for cell in row] for row in (header, *rows))
    storage.write_bytes(path, text.getvalue().encode())
