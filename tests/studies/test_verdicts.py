"""Every rule on a case that must hold, and on cases that must fail."""

from pathlib import Path

import pytest

from crack_agents.evaluation.scores import Estimate
from crack_agents.studies import verdicts
from crack_agents.studies.claims import CLAIMS, decide
from crack_agents.studies.verdicts import Claim, NotMeasuredError, Verdict

RESULTS = Path(__file__).parents[2] / "docs/results"
YES, NO = Verdict("", True), Verdict("", False)


def about(mean, half=0.0):
    return Estimate(mean, mean - half, mean + half)


@pytest.mark.parametrize(
    ("rule", "holds", "failing"),
    [
        ("descending", (about(3, 0.4), about(2, 0.4)), [(about(3, 0.6), about(2, 0.6)), (about(2), about(3))]),
        ("descending", (about(3), about(2), about(1)), [(about(3), about(1), about(2)), (about(1), about(1))]),
        ("at_least", (about(1, 0.01), about(1, 0.01)), [(about(0.9), about(1)), (about(0.9, 0.5), about(1))]),
        ("matching", (about(1), about(1.04)), [(about(1, 0.5), about(1.06, 0.5)), (about(1), about(1), about(2))]),
        ("below", (about(0.04, 0.005), 0.05), [(about(0.04, 0.02), 0.05), (about(0.06), 0.05)]),
        ("near", (about(1.5e-5, 4e-6), 1e-5), [(about(3e-6, 2.4e-6), 1e-5), (about(3e-5, 2e-5), 1e-5)]),
        ("near", (about(6e-6), 1e-5), [(about(1e-5, 1e-5), 1e-5), (Estimate(0, 0, 1e-5), 1e-5)]),
        ("drops_by", (about(1.1), about(10), 0.9), [(about(1.3), about(10), 0.9), (about(0.5), about(10), 0.9)]),
        ("gains", (about(3.9), about(1), 3.0), [(about(3.3), about(1), 3.0), (about(11), about(1), 3.0)]),
        ("all_of", ({"a": YES, "b": YES},), [({"a": YES, "b": NO},), ({},)]),
    ],
)
def test_each_rule_can_hold_and_can_fail(rule, holds, failing):
    decide = getattr(verdicts, rule)
    assert decide(*holds).holds
    assert [decide(*case).holds for case in failing] == [False] * len(failing)


def test_no_claim_vanishes():
    misspelled = Claim("crack-7", "", "", lambda results: verdicts.below(results("ZF", "NR-RlS"), 1))
    with pytest.raises(NotMeasuredError, match="NR-RlS"):
        decide(misspelled, RESULTS, quick=False)
    assert decide(misspelled, RESULTS, quick=True) == ("", "not measured")
    with pytest.raises(KeyError):
        decide(misspelled._replace(check=lambda results: {}["a bug"]), RESULTS, quick=True)


def test_the_published_page_of_claims_follows_from_the_published_data():
    rows = [line.split("|") for line in (RESULTS / "claims.md").read_text().splitlines() if line.startswith("| [")]
    assert [(row[4].strip(), row[5].strip()) for row in rows] == [decide(claim, RESULTS, False) for claim in CLAIMS]
