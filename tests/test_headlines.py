"""The README's headline figures are those of the generated results."""

import csv
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
README = (ROOT / "README.md").read_text(encoding="utf-8")
RANKING = list(csv.DictReader((ROOT / "docs/results/ranking.csv").read_text(encoding="utf-8").splitlines()))
FIXED, ROAMING = (f"CrackMISO-v0, `users='{users}'`, `attack='nr-ris'`" for users in ("fixed", "roaming"))
CORNER = f"{ROAMING}, `channel_data='munich-corner'`, `data_split='test'`, `reconfigure_probability=0`"


def measured(group, metric):
    return {row["series"]: float(row["mean"]) for row in RANKING if (row["group"], row["metric"]) == (group, metric)}


def figures(title):
    (line,) = (line for line in README.splitlines() if line.startswith(f"| {title}"))
    return [re.match(r"[\d.e-]+", cell.strip())[0] for cell in line.split("|")[2:5]]


@pytest.mark.parametrize(
    ("title", "group", "learner", "page"),
    [
        ("Users who stay", FIXED, "securecoder, trained here", "beamformer"),
        ("Users who move", ROAMING, "agent:beamformer", "beamformer"),
        ("A ray-traced corner", CORNER, "securecoder, trained here", "beamformer"),
        ("With downlink sounding", "CrackMISOSounding-v0", "agent:sounding", "sounding"),
    ],
)
def test_the_defences(title, group, learner, page):
    (worst_seed, formula, zf), rates = figures(title), measured(group, "sum_rate")
    others = r"agent:|oracle-|rate-splitting|.*trained here"
    rewards = {name: reward for name, reward in measured(group, "reward").items() if not re.match(others, name)}
    assert (formula, zf) == (f"{rates[max(rewards, key=rewards.get)]:.1f}", f"{rates['zf']:.1f}")
    # The ranking has one seed, and the page has all of them.
    assert 0.98 * rates[learner] < float(worst_seed) <= round(rates[learner], 1)
    assert f"| {worst_seed} " in (ROOT / f"docs/{page}.md").read_text(encoding="utf-8")


def test_the_papers_network():
    rates = measured(FIXED, "sum_rate")
    assert f"reaches {rates['agent:securecoder']:.1f} bit/s/Hz" in README and f"the {rates['tdma']:.1f} of" in README


@pytest.mark.parametrize(
    ("title", "victim"), [("The paper's link", ""), ("The hardened link", "`victim='hardened'`, ")]
)
def test_the_victims(title, victim):
    groups = [f"RisAutoencoderAttack-v0, {victim}`attack_channel='{name}'`" for name in ("ideal", "double-scattering")]

    def worst(*attacks):
        return max(measured(group, "ser")[attack] for group in groups for attack in attacks)

    white_box = worst("rmaef", "rmaep", "universal-pgd")
    assert figures(title) == [f"{worst('none'):.0e}", f"{white_box:.3f}", f"{worst('beamed-jamming'):.3f}"]


def test_the_speeds_are_the_benchmarks():
    (claim,) = re.findall(r"\*\*Speed\.\*\*(.*?)\n\n", README, re.DOTALL)
    page = (ROOT / "docs/speed.md").read_text(encoding="utf-8")
    measured_factors = {round(float(factor)) for factor in re.findall(r"([\d.]+)x the peer", page)}
    claimed = {int(factor) for factor in re.findall(r"(\d+) times", claim)}
    assert claimed and claimed <= measured_factors
