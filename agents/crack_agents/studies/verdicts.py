"""Looking results up, and the rules by which a claim holds."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from crack_agents.evaluation.scores import Estimate, across_seeds
from crack_agents.studies.study import Row

RULES = (
    "An ordering holds when the 95% intervals are apart in the stated order, and the denial of one when they are not. "
    "Values match when they lie within 5% of each other. A percentage holds within 2 points of a drop or a tenth of a "
    "gain, and an error rate within a factor of 2. Brackets are 95% intervals, over episodes, or over seeds for Fig. "
    "11; those of a ratio come from the ends of its terms' intervals, so they are conservative."
)


class Verdict(NamedTuple):
    ours: str
    holds: bool


class Results:
    """One study's rows."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self.rows = rows

    def each(self, group: str, series: str, metric: str = "sum_rate", x: float | None = None) -> list[Estimate]:
        own = (row for row in self.rows if (row.group, row.series) == (group, series) and x in (None, row.x))
        return [row.scores[metric] for row in own]

    def __call__(self, group: str, series: str, x: float | None = None, metric: str | None = None) -> Estimate:
        metric = metric or ("ser" if "ser" in self.rows[0].scores else "sum_rate")
        return across_seeds(self.each(group, series, metric, x))


def bracket(estimate: Estimate, style: str = ".3g") -> str:
    if estimate.mean == 0:
        return f"< {estimate.high:.2g}"
    return "{} [{}, {}]".format(*(format(value, style) for value in estimate))


def ratio(top: Estimate, bottom: Estimate) -> Estimate:
    return Estimate(top.mean / bottom.mean, top.low / bottom.high, top.high / max(bottom.low, 1e-12))


def drop(after: Estimate, before: Estimate) -> Estimate:
    kept = ratio(after, before)
    return Estimate(1 - kept.mean, 1 - kept.high, 1 - kept.low)


def drops_by(after: Estimate, before: Estimate, share: float) -> Verdict:
    lost = drop(after, before)
    return Verdict(bracket(lost, ".1%"), abs(lost.mean - share) <= 0.02)


def gains(after: Estimate, before: Estimate, share: float) -> Verdict:
    gain = Estimate(*(value - 1 for value in ratio(after, before)))
    return Verdict(bracket(gain, ".0%"), gain.mean >= 0.9 * share)


def descending(*estimates: Estimate) -> Verdict:
    holds = all(higher.low > lower.high for higher, lower in pairwise(estimates))
    return Verdict(" against ".join(map(bracket, estimates)), holds)


def not_below(one: Estimate, other: Estimate) -> Verdict:
    return descending(one, other)._replace(holds=one.high >= other.low)


def matching(*estimates: Estimate) -> Verdict:
    means = [estimate.mean for estimate in estimates]
    return Verdict(", ".join(map(bracket, estimates)), max(means) <= 1.05 * min(means))


def below(estimate: Estimate, limit: float) -> Verdict:
    return Verdict(bracket(estimate), estimate.high < limit)


def near(estimate: Estimate, rate: float) -> Verdict:
    return Verdict(bracket(estimate), estimate.high >= rate / 2 and estimate.low <= 2 * rate)


def all_of(verdicts: Mapping[str, Verdict]) -> Verdict:
    text = "; ".join(f"{name}: {verdict.ours}" for name, verdict in verdicts.items())
    return Verdict(text, all(verdict.holds for verdict in verdicts.values()))
