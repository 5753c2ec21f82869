"""One style for every plot."""

import io
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from crack_agents.evaluation.scores import Estimate
from gym_crack.core import storage
from gym_crack.core.canvas import STYLE

MARKERS = "osD^PX*<>h"

LearningCurve = Sequence[Mapping[str, float]]
"""The `steps` and the metrics at each validation of a run."""


@contextmanager
def plot(path: Path, title: str, panels: int = 1, columns: int = 3, width: float = 5.2) -> Iterator[list[Axes]]:
    """Axes to draw on. When the block ends, the figure is saved in the format that the path's suffix names."""
    columns = min(columns, panels)
    rows, inches = -(-panels // columns), max(7.0, width * columns)
    # Journals refuse matplotlib's default Type 3 fonts.
    with matplotlib.rc_context(STYLE | {"pdf.fonttype": 42}):
        figure = Figure(figsize=(inches, 4.2 * rows + 0.4), layout="constrained")
        lines = (textwrap.fill(line, int(9 * inches)) for line in title.splitlines())
        figure.suptitle("\n".join(lines), parse_math=False, fontweight="bold")
        yield [figure.add_subplot(rows, columns, number + 1) for number in range(panels)]
        image = io.BytesIO()
        figure.savefig(image, format=path.suffix[1:].lower(), dpi=100)
    path.parent.mkdir(parents=True, exist_ok=True)
    storage.write_bytes(path, image.getvalue())


def as_text(label: str) -> str:
    """A user's name as a legend shows it. Matplotlib reads dollars as mathematics, and hides a leading underscore."""
    return " " * label.startswith("_") + label.replace("$", r"\$")


def shared_legend(panels: Sequence[Axes]) -> None:
    """One legend below all panels, where it covers no curve."""
    entries = {label: line for axes in panels for line, label in zip(*axes.get_legend_handles_labels(), strict=True)}
    panels[0].figure.legend(entries.values(), entries, loc="outside lower center", ncols=min(2 * len(panels), 4))


def draw_curve(
    axes: Axes,
    x: Sequence[float] | Sequence[str],
    y: Sequence[Estimate],
    label: str,
    number: int,
    log_y: bool,
    dashed: bool = False,
) -> None:
    """Means with their intervals. On a logarithmic axis, a mean of zero becomes a hollow mark at its upper bound."""
    places, (mean, low, high) = np.array(x), np.array(y).T
    if places.dtype.kind == "U":
        axes.set_xticks(range(len(x)), [as_text(str(name)) for name in x], rotation=20, ha="right")
        places, line = np.arange(len(x)), "none"
    else:
        order, line = places.argsort(), "--" if dashed else "-"
        places, mean, low, high = places[order], mean[order], low[order], high[order]
    seen, colour = mean > 0 if log_y else np.full(len(x), True), f"C{number}"
    marker = "" if dashed else MARKERS[number % len(MARKERS)]
    margins = np.array([mean - low, high - mean])[:, seen]
    style: dict[str, Any] = {"color": colour, "linestyle": line, "marker": marker, "markersize": 4}
    axes.errorbar(places[seen], mean[seen], margins, label=as_text(label), **style)
    axes.plot(places[~seen], high[~seen], "v", color=colour, markerfacecolor="none")
    if log_y:
        axes.set_yscale("log")


def draw_learning(axes: Axes, curves: Sequence[LearningCurve], metric: str, label: str, colour: str) -> None:
    """The mean of several runs' learning curves, in a band from the lowest to the highest."""
    steps = [point["steps"] for point in curves[0]]
    values = np.array([np.interp(steps, [p["steps"] for p in curve], [p[metric] for p in curve]) for curve in curves])
    axes.plot(steps, values.mean(0), color=colour, label=as_text(label))
    axes.fill_between(steps, values.min(0), values.max(0), color=colour, alpha=0.2, linewidth=0)
    axes.xaxis.set_major_formatter(ticker.EngFormatter(sep=""))
    axes.set_xlabel("env steps")
