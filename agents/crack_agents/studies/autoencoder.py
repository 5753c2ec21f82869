"""Fig. 2 of "Adversarial Attacks Against Double RIS-Assisted MIMO Systems-based Autoencoder in Finite-Scattering
Environments"."""

from collections.abc import Iterator
from typing import Any

from crack_agents.evaluation.measurements import Measurement
from crack_agents.studies.study import Effort, Panel, Point, Study

ENV = "RisAutoencoderAttack-v0"
A, B, C, D = "(a) attacks", "(b) scatterers", "(c) RMAEP and RMAEF", "(d) attack channels"
QUICK_OPTIONS: dict[str, dict[str, Any]] = {
    "rmaep": {"blocks": 4, "restarts": 1, "inner_steps": 2},
    "rmaef": {"blocks": 4, "restarts": 1},
    "universal-pgd": {"restarts": 2},
}


def attacked(
    effort: Effort, policy: str, snr_db: float, scatterers: int = 9, channel: str = "ideal", **options: Any
) -> Measurement:
    # An episode is 400 symbols, and rare errors need more of them.
    episodes = 100
    if policy in ("none", "jamming") and snr_db > 0:
        episodes = 5000 if (policy, snr_db, scatterers) == ("none", 8, 9) else 1000
    keywords = {"snr_db": snr_db, "num_scatterers": scatterers, "attack_channel": channel}
    options |= effort.of({}, QUICK_OPTIONS.get(policy, {}))
    return Measurement(ENV, policy, keywords, effort.of(episodes, 4), effort.seed, options=options)


def error_rates(effort: Effort) -> Iterator[Point]:
    for snr in effort.of((-8, -4, 0, 4, 6, 8), (6, 8)):
        attacks = {"no attack": "none", "jamming": "jamming", "RMAEF": "rmaef", "RMAEP": "rmaep"}
        for series, policy in (attacks | {"universal PGD": "universal-pgd"}).items():
            yield Point(A, series, snr, attacked(effort, policy, snr))
        training = {"steps": effort.of(None, 512)}
        learner = Measurement(ENV, "covariance", {"snr_db": snr}, effort.of(100, 4), effort.seed, training=training)
        yield Point(A, "learned adversary", snr, learner)
        for series in ("RMAEF", "RMAEP"):
            yield Point(A, f"{series}, literal line 9", snr, attacked(effort, attacks[series], snr, whole_block=True))
        for count in (3, 5, 9):
            for group, series in ((B, "RMAEP"), (B, "no attack"), (C, "RMAEP"), (C, "RMAEF")):
                yield Point(group, f"{series}, {count} scatterers", snr, attacked(effort, attacks[series], snr, count))
        for channel in ("ideal", "double-scattering"):
            for series in ("RMAEP", "jamming"):
                yield Point(D, f"{series}, {channel}", snr, attacked(effort, attacks[series], snr, channel=channel))


STUDIES = {
    "autoencoder-2": Study(
        "Fig. 2: the autoencoder under attack (PSR -7 dB); a hollow triangle is an upper bound",
        error_rates,
        tuple(Panel(group, "ser", "SNR (dB)", log_y=True) for group in (A, B, C, D)),
    )
}
