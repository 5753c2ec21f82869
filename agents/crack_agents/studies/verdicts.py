"""Looking results up, and the rules by which a claim holds."""

import csv
from collections.abc import Callable, Mapping
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from crack_agents.evaluation.scores import Estimate, across_seeds

RULES = """\
- An ordering holds when the 95% intervals are apart in the stated order.
- "At least" holds when the interval of the first value stays above 95% of the second.
- Values match when their means lie within 5% of each other.
- A drop holds within 2 percentage points, and a gain within a tenth of its size.
- An error rate holds when its whole interval lies within a factor of 2 of the paper's.
- Brackets are 95% intervals over episodes, or over seeds where a point has several. Those of a ratio come from the ends
  of its terms' intervals, so they are conservative."""


class Verdict(NamedTuple):
    """What was measured, and whether the claim holds on it."""

    ours: str
    holds: bool


class NotMeasuredError(LookupError):
    """A study lacks a point that a claim needs."""


class Results:
    """One study's data file."""

    def __init__(self, path: Path) -> None:
        with path.open(encoding="utf-8", newline="") as file:
            # The points of a learning curve have no interval.
            self.rows = [row for row in csv.DictReader(file) if row["low"]]

    def each(self, group: str, series: str, metric: str | None = None, x: float | None = None) -> list[Estimate]:
        """The estimates of a series, at `x` or everywhere. The default metric is the study's first."""
        wanted = (group, series, metric or self.rows[0]["metric"])
        own = [row for row in self.rows if (row["group"], row["series"], row["metric"]) == wanted]
        if not (own := [row for row in own if x is None or float(row["x"]) == x]):
            raise NotMeasuredError(f"No result has the group, series and metric {wanted} at x={x}.")
        return [Estimate(*(float(row[end]) for end in Estimate._fields)) for row in own]

    def __call__(self, group: str, series: str, x: float | None = None, metric: str | None = None) -> Estimate:
        """One point, with its interval over seeds if it has several."""
        return across_seeds(self.each(group, series, metric, x))


class Claim(NamedTuple):
    """A statement of a paper, and how a study's results decide it."""

    study: str
    statement: str
    paper: str
    check: Callable[[Results], Verdict]


def bracket(estimate: Estimate, style: str = ".3g") -> str:
    """A mean with its interval."""
    if estimate.mean == 0:
        return f"< {estimate.high:.2g}"
    return "{} [{}, {}]".format(*(format(value, style) for value in estimate))


def ratio(top: Estimate, bottom: Estimate) -> Estimate:
    """`top / bottom`, for positive values."""
    return Estimate(top.mean / bottom.mean, top.low / bottom.high, top.high / max(bottom.low, 1e-12))


def drop(after: Estimate, before: Estimate) -> Estimate:
    """The share of `before` that was lost."""
    kept = ratio(after, before)
    return Estimate(1 - kept.mean, 1 - kept.high, 1 - kept.low)


def drops_by(after: Estimate, before: Estimate, share: float) -> Verdict:
    """The value falls by about `share`."""
    lost = drop(after, before)
    return Verdict(bracket(lost, ".1%"), abs(lost.mean - share) <= 0.02)


def gains(after: Estimate, before: Estimate, share: float) -> Verdict:
    """The value rises by about `share`."""
    gain = Estimate(*(value - 1 for value in ratio(after, before)))
    return Verdict(bracket(gain, ".0%"), abs(gain.mean - share) <= 0.1 * share)


def descending(first: Estimate, second: Estimate, *rest: Estimate) -> Verdict:
    """Each value is above the next."""
    estimates = (first, second, *rest)
    holds = all(higher.low > lower.high for higher, lower in pairwise(estimates))
    return Verdict(" against ".join(map(bracket, estimates)), holds)


def at_least(one: Estimate, other: Estimate) -> Verdict:
    """The first value is not below the second. An interval that is merely wide does not show that."""
    return descending(one, other)._replace(holds=one.low >= 0.95 * other.mean)


def matching(first: Estimate, second: Estimate, *rest: Estimate) -> Verdict:
    """The values are about equal."""
    estimates = (first, second, *rest)
    means = [estimate.mean for estimate in estimates]
    return Verdict(", ".join(map(bracket, estimates)), max(means) <= 1.05 * min(means))


def below(estimate: Estimate, limit: float) -> Verdict:
    """The value is under `limit`."""
    return Verdict(bracket(estimate), estimate.high < limit)


def near(estimate: Estimate, rate: float) -> Verdict:
    """The value is within a factor of 2 of `rate`."""
    return Verdict(bracket(estimate), rate / 2 <= estimate.low and estimate.high <= 2 * rate)


def all_of(verdicts: Mapping[str, Verdict]) -> Verdict:
    """Every one of several verdicts holds."""
    text = "; ".join(f"{name}: {verdict.ours}" for name, verdict in verdicts.items())
    return Verdict(text, bool(verdicts) and all(verdict.holds for verdict in verdicts.values()))
