"""The page of claims: each statement of the papers, decided on the studies' data files."""

from pathlib import Path

from tabulate import tabulate

from crack_agents.studies import autoencoder_claims, crack_claims
from crack_agents.studies.figures import QUICK_MARK
from crack_agents.studies.verdicts import RULES, Claim, NotMeasuredError, Results
from gym_crack.core import storage

CLAIMS = [*crack_claims.CLAIMS, *autoencoder_claims.CLAIMS]
HOLDS, FAILS, NOT_MEASURED = "yes", "**no**", "not measured"


def decide(claim: Claim, folder: Path, quick: bool) -> tuple[str, str]:
    """What was measured, and the verdict. Only a quick run may lack a point of a study that it has run."""
    path = folder / f"{claim.study}.csv"
    if not path.exists():
        return "", NOT_MEASURED
    try:
        ours, holds = claim.check(Results(path))
    except NotMeasuredError:
        if not quick:
            raise
        return "", NOT_MEASURED
    return ours, HOLDS if holds else FAILS


def write_claims(folder: Path, quick: bool) -> None:
    """Write `claims.md`, with a row for every claim."""
    table = []
    for claim in CLAIMS:
        ours, verdict = decide(claim, folder, quick)
        study = claim.study if verdict == NOT_MEASURED else f"[{claim.study}]({claim.study}.png)"
        table.append([study, claim.statement, claim.paper, ours, verdict])
    holding, failing, missing = ([row[-1] for row in table].count(word) for word in (HOLDS, FAILS, NOT_MEASURED))
    parts = [
        "# The papers' claims" + f" ({QUICK_MARK})" * quick,
        f"Of the {len(table)} statements that are checked here, {holding} hold and {failing} do not."
        + f" The other {missing} have not been measured." * bool(missing)
        + " The manual's page on reproducing the papers explains each difference. Rates are in bit/s/Hz.",
        tabulate(table, ["study", "claim", "paper", "ours", "holds"], "github", disable_numparse=True),
        "## The rules",
        "`gym-crack reproduce` generates this page from the CSV files beside it.",
        RULES,
    ]
    storage.write_bytes(folder / "claims.md", ("\n\n".join(parts) + "\n").encode())
