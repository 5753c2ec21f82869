"""Reports along a keyword."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from crack_agents.evaluation.report import Printable, Report, shown_metrics
from crack_agents.evaluation.scores import Estimate
from crack_agents.evaluation.tables import Table
from gym_crack.core.parts import as_data
from gym_crack.core.settings import Keywords, choice
from gym_crack.core.storage import Json
from gym_crack.envs.setting import task_of

PLOT_SUFFIXES = (".png", ".pdf")


@dataclass(frozen=True)
class Curves(Printable):
    """One result for each value of `keyword`. `curves[value]` is a `Report`, or `Curves` along a second keyword."""

    keyword: str
    values: Sequence[object]
    parts: Sequence[Any]

    def __getitem__(self, value: object) -> Any:
        if as_data(value) not in as_data(self.values):
            raise KeyError(
                f"The policies were scored for each {self.keyword} of {list(self.values)}. Pick one result with "
                f"[{self.values[0]!r}], or pass {self.keyword}= to evaluate."
            )
        return self.parts[as_data(self.values).index(as_data(value))]

    def line(self, policy: str, metric: str) -> list[Estimate]:
        """One policy's estimate of one metric, at each value."""
        return [part[policy][metric] for part in self.parts]

    def reports(self) -> Iterator[tuple[Json, Report]]:
        """Every report, with the values that lead to it."""
        for value, part in zip(as_data(self.values), self.parts, strict=True):
            for place, report in part.reports() if isinstance(part, Curves) else [({}, part)]:
                yield {self.keyword: value, **place}, report

    @property
    def keywords(self) -> Keywords:
        """The keywords that all the reports share."""
        return {key: value for key, value in self.parts[0].keywords.items() if key != self.keyword}

    @property
    def _shared(self) -> Report:
        """The first report, with only the shared keywords, and the notes of all."""
        reports = [report for _, report in self.reports()]
        notes = dict.fromkeys(note for report in reports for note in report.notes)
        return replace(reports[0], keywords=self.keywords, notes=list(notes))

    def blocks(self) -> Iterator[str | Table]:
        """The tables for each value."""
        shared = self._shared
        yield from (shared.title, shared.method)
        for place, report in self.reports():
            yield ", ".join(f"{key}={value!r}" for key, value in place.items())
            yield from report.tables()
        yield from shared.footnotes

    def records(self) -> Iterator[dict[str, object]]:
        """One record for each value, policy and metric."""
        return (place | record for place, report in self.reports() for record in report.records())

    def to_json(self) -> Json:
        """All of it as plain data."""
        return {"keyword": self.keyword, "values": as_data(self.values), "parts": [p.to_json() for p in self.parts]}

    def plot(self, path: str | os.PathLike, metrics: Sequence[str] = ()) -> None:
        """Draw each policy's curve with its intervals, as `.png` or `.pdf`. The default is the headline metrics."""
        from crack_agents.evaluation.plots import as_text, draw_curve, plot, shared_legend  # These load matplotlib.

        choice(f"The suffix of {path}", Path(path).suffix.lower(), PLOT_SUFFIXES)
        shared = self._shared
        known = shown_metrics(task_of(shared.env), [own for _, r in self.reports() for own in r.scores.values()])
        wanted = [choice("metric", name, known) for name in metrics] or [n for n, m in known.items() if m.headline]
        columns = [("", self)]
        if isinstance(self.parts[0], Curves):
            columns = [(f"{self.keyword}={v!r}", part) for v, part in zip(self.values, self.parts, strict=True)]
        cells = [(metric, *column) for metric in wanted for column in columns]
        with plot(Path(path), shared.title, len(cells), len(columns) if len(columns) > 1 else 3) as panels:
            for axes, (metric, title, curves) in zip(panels, cells, strict=True):
                x = as_data(curves.values)
                x = x if all(isinstance(value, int | float) for value in x) else [str(value) for value in x]
                for number, name in enumerate(shared.scores):
                    label = shared.label(name) + (f", with {shared.outside[name]}" if name in shared.outside else "")
                    if metric in shared[name]:
                        draw_curve(axes, x, curves.line(name, metric), label, number, known[metric].log_scale)
                axes.set(title=as_text(title), xlabel=curves.keyword, ylabel=known[metric].title)
            shared_legend(panels)
