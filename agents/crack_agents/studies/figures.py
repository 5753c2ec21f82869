"""A study's rows as a plot, as CSV, or as a page of tables."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from matplotlib import ticker
from matplotlib.axes import Axes

from crack_agents.evaluation.plots import draw_curve, draw_learning, plot, shared_legend
from crack_agents.evaluation.report import LEGEND, Report, metrics_of
from crack_agents.evaluation.scores import across_seeds
from crack_agents.evaluation.tables import as_csv, render
from crack_agents.studies.study import Panel, Row, Study
from gym_crack.core import storage
from gym_crack.core.task import Metric
from gym_crack.envs.setting import task_of

QUICK_MARK = "QUICK RUN, NOT A RESULT"


def grouped(rows: Iterable[Row], field: str) -> dict:
    """The rows by a field of their point."""
    groups = defaultdict(list)
    for row in rows:
        groups[getattr(row.point, field)].append(row)
    return groups


def lines(axes: Axes, panel: Panel, metric: Metric, rows: Sequence[Row], number: int) -> None:
    """One series along x."""
    series, places = rows[0].point.series, grouped(rows, "x")
    estimates = [across_seeds([row.result.scores[panel.metric] for row in own]) for own in places.values()]
    # An error rate without attack is a result of its own; any other line without attack is only a reference.
    reference = "no attack" in series and not metric.log_scale
    draw_curve(axes, list(places), estimates, series, number, panel.log_y, dashed=reference)
    if panel.log_x:
        axes.set_xscale("log", base=2)
        axes.set_xticks(list(places), [f"{value:g}" for value in places])
    if panel.log_y and not metric.log_scale:
        axes.yaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 3, 5, 7)))
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter("")


def histogram(axes: Axes, panel: Panel, metric: Metric, rows: Sequence[Row], number: int) -> None:
    """The spread of one series' means."""
    series, means = rows[0].point.series, [row.result.scores[panel.metric].mean for row in rows]
    if len(means) == 1:  # A line this far away would squeeze the histogram.
        axes.set_title(f"{panel.group} ({series}: {means[0]:.3g})")
    else:
        axes.hist(means, bins=15, label=series, color=f"C{number}")
    axes.set(xlabel=metric.title, ylabel="surfaces")


def learning(axes: Axes, panel: Panel, metric: Metric, rows: Sequence[Row], number: int) -> None:
    """One learner's curve over its seeds, or a baseline's level."""
    series, colour = rows[0].point.series, f"C{number}"
    if rows[0].curve:
        draw_learning(axes, [row.curve for row in rows], panel.metric, series, colour)
    else:
        axes.axhline(rows[0].result.scores[panel.metric].mean, linestyle="--", label=series, color=colour)


def write_plot(path: Path, study: Study, rows: Sequence[Row], quick: bool) -> None:
    """The study's figure."""
    draw = {"lines": lines, "histogram": histogram, "learning": learning}
    metrics = metrics_of(task_of(rows[0].point.measurement.env))
    with plot(path, f"{QUICK_MARK}\n" * quick + study.title, len(study.panels), study.columns) as panels:
        for axes, panel in zip(panels, study.panels, strict=True):
            axes.set(title=panel.group, xlabel=panel.x_label, ylabel=metrics[panel.metric].title)
            for number, own in enumerate(grouped(grouped(rows, "group")[panel.group], "series").values()):
                draw[panel.kind](axes, panel, metrics[panel.metric], own, number)
        if len({tuple(axes.get_legend_handles_labels()[1]) for axes in panels}) == 1:
            shared_legend(panels)
        else:
            for axes in panels:
                axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.18), ncols=2)


def write_page(path: Path, study: Study, rows: Sequence[Row], quick: bool) -> None:
    """A table for each group, after a summary that names each group's best policy."""
    reports = {}
    for group, own in grouped(rows, "group").items():
        first = own[0].point.measurement
        reports[group] = Report.of(first.env, first.keywords, first.seed, {r.point.series: r.result for r in own})
    parts = [
        f"# {study.title}" + f" ({QUICK_MARK})" * quick,
        "This page scores the shipped agents and the baselines in each scenario. The summary names the policy with the "
        "highest reward among those that read no hidden channels and stay within the paper's system.",
        "| scenario | best policy | its score |\n|---|---|---|\n"
        + "\n".join(f"| {group} | {' | '.join(winner(report))} |" for group, report in reports.items()),
        f"`gym-crack reproduce {path.stem}` generates this page, and `{path.stem}.json` holds the settings and seeds. "
        "The figures are means per step, with 95% intervals over episodes, and rates are in bit/s/Hz. The policies of "
        "a scenario meet the same draws. `agent:` marks a shipped agent, and `oracle-` a reference that reads hidden "
        f"channels. {render([LEGEND], 'md')}",
    ]
    for group, report in reports.items():
        parts += [f"## {group}", render(report.tables(), "md")]
    storage.write_bytes(path, ("\n\n".join(parts) + "\n").encode())


def winner(report: Report) -> tuple[str, str]:
    """The best policy that is no oracle and needs nothing more, with its headline metric."""
    fair = [name for name in report.scores if report.knows.get(name) != "oracle" and name not in report.outside]
    best = max(fair, key=lambda name: report[name]["reward"].mean)
    name, metric = next((name, metric) for name, metric in task_of(report.env).metrics.items() if metric.headline)
    return report.label(best), f"{metric.label} {report[best][name]} {metric.unit}".strip()


def write_data(path: Path, study: Study, rows: Sequence[Row]) -> None:
    """What the figure or the page shows, as CSV."""
    shown = list(dict.fromkeys(panel.metric for panel in study.panels))
    table: list[list[object]] = []
    for point, result, whole_curve in rows:
        curve = whole_curve if any(panel.kind == "learning" for panel in study.panels) else []
        seed, scores = point.measurement.options.get("seed", point.measurement.seed), result.scores
        for metric in shown or scores:
            table += [[point.group, point.series, p["steps"], seed, metric, p[metric], "", ""] for p in curve]
            table.append([point.group, point.series, "final" if curve else point.x, seed, metric, *scores[metric]])
    storage.write_bytes(path, as_csv(["group", "series", "x", "seed", "metric", "mean", "low", "high"], table))
