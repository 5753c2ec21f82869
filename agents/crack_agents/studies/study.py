"""What a study is made of: measurements, the points that they give, and the panels that show them."""

from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple, TypeVar

from crack_agents.evaluation.measurements import Measurement
from crack_agents.evaluation.plots import LearningCurve
from crack_agents.evaluation.scores import Result
from gym_crack.core.settings import Keywords

Full = TypeVar("Full")
Quick = TypeVar("Quick")


class Point(NamedTuple):
    """One measurement's place in a study. Points that share a place, with other seeds, are averaged."""

    group: str
    """Which panels show it."""
    series: str
    x: float
    measurement: Measurement


class Panel(NamedTuple):
    """One set of axes, which shows one metric of one group."""

    group: str
    metric: str
    x_label: str = ""
    kind: Literal["lines", "histogram", "learning"] = "lines"
    log_x: bool = False
    log_y: bool = False


class Effort(NamedTuple):
    """How thoroughly the studies are run."""

    quick: bool
    seed: int

    def of(self, full: Full, quick: Quick) -> Full | Quick:
        """The value that this effort calls for."""
        return quick if self.quick else full


class Study(NamedTuple):
    """A figure, or a page of tables."""

    title: str
    points: Callable[[Effort], Iterable[Point]]
    panels: tuple[Panel, ...] = ()
    """Without any, the study is a page of tables."""
    columns: int = 2


class Row(NamedTuple):
    """A point, measured."""

    point: Point
    result: Result
    curve: LearningCurve


def heading(env: str, keywords: Keywords) -> str:
    """The name of a scenario's group, in Markdown."""
    return ", ".join([env, *(f"`{key}={value!r}`" for key, value in keywords.items())])
