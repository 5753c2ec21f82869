"""Differences, files and curves."""

import csv
import json
from pathlib import Path

import pytest

from crack_agents import Report, evaluate
from crack_agents.cli import main
from crack_agents.evaluation.tables import as_csv
from gym_crack import baselines, miso

SMALL = {"num_antennas": 6, "num_elements": 8}
FLAGS = ["--num-antennas=6", "--num-elements=8", "--episodes=4", "--workers=1"]
AWKWARD = "=a|b *c* _d_ <e> $5 50% {f} \\g\n[h]"


def test_a_paired_difference_decides_what_separate_intervals_cannot():
    report = evaluate(["zf", "zf-equal-power", "baseline:zf"], attack="none", users="roaming", episodes=30)
    one, other = report["zf-equal-power"]["reward"], report["zf"]["reward"]
    gap = report.difference("zf-equal-power", "zf")["reward"]
    assert one.low < other.high and 0 < gap.low < gap.mean == one.mean - other.mean
    assert report.difference("zf", "zf-equal-power")["reward"] == pytest.approx((-gap.mean, -gap.high, -gap.low))
    assert report.difference("zf", "baseline:zf")["reward"] == (0, 0, 0)
    assert [line.rstrip().endswith("*") for line in str(report).splitlines() if "zf" in line] == [False, True, True]
    assert (
        Report.from_json(json.loads(json.dumps(report.to_json()))).difference("zf-equal-power", "zf")["reward"] == gap
    )


def test_the_best_is_no_oracle_and_a_users_oracle_is_labelled():
    table = str(evaluate([baselines.from_precoder(miso.zf, "mine", oracle=True), "mrt", "zf"], episodes=4))
    rows = {line.split("  ")[0]: line for line in table.splitlines()}
    assert rows["zf"].endswith("the best") and "  +" in rows["mine (oracle)"]


def test_what_needs_more_than_the_papers_system_is_kept_apart():
    table = str(evaluate(["rate-splitting", "zf"], episodes=2))
    assert table.index("\nzf") < table.index("outside the paper's system") < table.index("\nrate-splitting")


def test_names_stay_text_in_every_format():
    report = evaluate({AWKWARD: "zf"}, episodes=2, **SMALL)
    for suffix in ("csv", "json", "md", "tex"):
        report.save(f"table.{suffix}")
    with Path("table.csv").open(newline="") as file:
        first = next(csv.DictReader(file))
    assert (first["policy"], float(first["mean"])) == (
        f"'{AWKWARD}",
        pytest.approx(report[AWKWARD]["reward"].mean, 1e-5),
    )
    assert list(json.loads(Path("table.json").read_text())["scores"]) == [AWKWARD]
    assert r"| =a\|b \*c\* \_d\_ \<e> \$5 50% {f} \\g \[h\] " in Path("table.md").read_text()
    latex = Path("table.tex").read_text()
    assert r"=a\textbar{}b {*}c{*} \_d\_ \textless{}e\textgreater{} \$5 50\% \{f\} \textbackslash{}g {[}h]" in latex
    assert latex.isascii()
    with pytest.raises(ValueError, match=r"must be one of '\.csv'"):
        report.save("table.xlsx")


def test_text_in_a_csv_stays_text():
    assert as_csv(["name", "value"], [["=1+1", -2.5], ['a,"b', 3]]) == b'name,value\n\'=1+1,-2.5\n"a,""b",3\n'


def test_each_point_of_a_curve_is_a_plain_evaluation_and_finished_points_are_kept():
    policies, powers = ["zf", baselines.from_precoder(lambda uplink: uplink.conj(), "$mine_")], [-20, 10]
    curves = evaluate(policies, vary={"tx_power_dbm": powers}, jobs="jobs", workers=1, episodes=4, **SMALL)
    for power in powers:
        assert curves[power].scores == evaluate(policies, tx_power_dbm=power, episodes=4, **SMALL).scores
    curves.plot("curves.pdf")
    assert Path("curves.pdf").read_bytes().startswith(b"%PDF")
    times = {path: path.stat().st_mtime_ns for path in Path("jobs").glob("*/*")}
    again = evaluate("zf", vary={"tx_power_dbm": powers}, jobs="jobs", episodes=4, **SMALL)
    assert again.line("zf", "reward") == curves.line("zf", "reward")
    assert len(times) == 4 and times == {path: path.stat().st_mtime_ns for path in Path("jobs").glob("*/*")}


def test_the_command_writes_a_plot_and_its_data_for_each_attack_of_an_agent():
    main(["evaluate", "roaming", "zf", "--vary", "tx_power_dbm=-10,0", "--out", "power", *FLAGS])
    assert {path.name for path in Path("power").iterdir()} == {
        "curves.pdf",
        "curves.png",
        "results.csv",
        "results.json",
    }
    rows = list(csv.DictReader(Path("power/results.csv").read_text().splitlines()))
    assert len({(row["attack"], row["tx_power_dbm"], row["policy"]) for row in rows}) == 3 * 2 * 2


def test_an_attack_is_crafted_anew_at_each_point():
    curves = evaluate("beamed-jamming", vary={"psr_db": [-20, 0]}, episodes=2, workers=1)
    weak, strong = curves.line("beamed-jamming", "ser")
    assert weak.mean < 0.01 < 0.1 < strong.mean


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"vary": {"num_elements": [8, 7]}}, "num_elements=7"),
        ({"vary": {"tx_power": [1]}}, "Did you mean 'tx_power_dbm'"),
        ({"vary": {"encoding": ["polar"]}}, "no effect"),
        ({"vary": {"num_users": [2], "num_elements": [8]}}, "one keyword"),
        ({"vary": {"num_users": [2]}, "num_users": 3}, "both varied and set"),
    ],
)
def test_a_bad_curve_is_refused_before_any_job(keywords, message):
    with pytest.raises((ValueError, TypeError), match=message):
        evaluate("zf", jobs="jobs", **keywords)
    assert not Path("jobs").exists()
