"""The numbers and orderings that the autoencoder paper states."""

from crack_agents.studies.autoencoder import CRAFTING_SEEDS, A, B, C, D
from crack_agents.studies.verdicts import Claim, descending, near

OVER_SEEDS = f"(8 dB, {CRAFTING_SEEDS} crafting seeds)"
NOT_STATED = "not stated"


def error_rate(group: str, series: str, snr_db: float, paper: float) -> Claim:
    """An error rate that the paper states."""
    statement = f"Error rate at {snr_db} dB: {series}"
    return Claim("autoencoder-2", statement, f"{paper:g}", lambda r: near(r(group, series, snr_db), paper))


def errs_more(statement: str, group: str, snr_db: float, *series: str, study: str = "autoencoder-2") -> Claim:
    """Each of the series has a higher error rate than the next."""
    return Claim(study, statement, "yes", lambda r: descending(*(r(group, s, snr_db) for s in series)))


# fmt: off
CLAIMS = [
    error_rate(A, "no attack", -8, 1),
    error_rate(A, "no attack", 8, 1e-5),
    error_rate(A, "jamming", 8, 3e-3),
    error_rate(A, "RMAEF", 8, 4e-2),
    error_rate(A, "RMAEP", 8, 0.2),
    error_rate(D, "jamming, ideal", 6, 1e-2),
    error_rate(D, "RMAEP, double-scattering", 6, 5e-3),
    errs_more("RMAEF beats jamming, which beats no attack (8 dB)", A, 8, "RMAEF", "jamming", "no attack"),
    errs_more("RMAEF beats beamed jamming too (8 dB)", A, 8, "RMAEF", "beamed jamming")._replace(paper=NOT_STATED),
    errs_more(f"RMAEP beats RMAEF, line 9 per symbol {OVER_SEEDS}", A, 8, "RMAEP", "RMAEF"),
    errs_more(f"RMAEP beats RMAEF, line 9 literal {OVER_SEEDS}", A, 8,
              "RMAEP, literal line 9", "RMAEF, literal line 9"),
    *(errs_more(f"RMAEP beats RMAEF with {n} scatterers {OVER_SEEDS}", C, 8, f"RMAEP, {n} scatterers",
                f"RMAEF, {n} scatterers") for n in (3, 5)),
    *(errs_more(f"Fewer scatterers give more errors: {s} (3, 5, 9; 6 dB)", B, 6,
                *(f"{s}, {n} scatterers" for n in (3, 5, 9))) for s in ("no attack", "RMAEP")),
    errs_more("RMAEP is stronger over the ideal channel than over double scattering (6 dB)", D, 6,
              "RMAEP, ideal", "RMAEP, double-scattering"),
    errs_more("RMAEP over double scattering beats jamming over the ideal channel (6 dB)", D, 6,
              "RMAEP, double-scattering", "jamming, ideal"),
    errs_more("RMAEP over double scattering beats beamed jamming over the ideal channel too (6 dB)", D, 6,
              "RMAEP, double-scattering", "beamed jamming, ideal")._replace(paper=NOT_STATED),
    errs_more("On the coherent link, RMAEP is stronger over the ideal channel than over double scattering (6 dB)", D, 6,
              "RMAEP, ideal", "RMAEP, double-scattering", study="autoencoder-2-coherent")._replace(paper=NOT_STATED),
]
# fmt: on
