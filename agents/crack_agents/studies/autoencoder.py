"""Fig. 2 of "Adversarial Attacks Against Double RIS-Assisted MIMO Systems-based Autoencoder in Finite-Scattering
Environments", and its panels (a) and (d) again on the coherent link, which has no side channel."""

from collections.abc import Iterator

from crack_agents.evaluation.measurements import Measurement
from crack_agents.studies.study import Effort, Panel, Point, Study
from gym_crack.core.settings import Keywords

ENV = "RisAutoencoderAttack-v0"
A, B, C, D = "(a) attacks", "(b) scatterers", "(c) RMAEP and RMAEF", "(d) attack channels"
CHANNELS = ("ideal", "double-scattering")
POLICIES = {
    "no attack": "none",
    "jamming": "jamming",
    "beamed jamming": "beamed-jamming",
    "RMAEF": "rmaef",
    "RMAEP": "rmaep",
    "universal PGD": "universal-pgd",
}
# The white-box attacks, with the options of a quick run.
QUICK_OPTIONS: dict[str, Keywords] = {
    "rmaep": {"blocks": 4, "restarts": 1, "inner_steps": 2},
    "rmaef": {"blocks": 4, "restarts": 1},
    "universal-pgd": {"restarts": 2},
}
# Crafting is the slow part, and the curves of crafted attacks are smooth, so they have fewer points.
SNRS_DB, CRAFTING_SNRS_DB = (-8, -4, 0, 4, 6, 8), (-8, 0, 6, 8)
# At 8 dB on the paper's link, where the claims compare them, RMAEP and RMAEF are each crafted this many times.
CRAFTING_SEEDS = 5


def episodes_for(policy: str, snr_db: float, setting: Keywords) -> int:
    """An episode is 400 symbols, and rare errors need more of them."""
    if policy not in ("none", "jamming") or snr_db <= 0 or "attack_channel" in setting:
        return 60
    return 2500 if (policy, snr_db, setting) == ("none", 8, {}) else 300


def curve(effort: Effort, group: str, series: str, attack: str, setting: Keywords, **options: bool) -> Iterator[Point]:
    """One attack's error rate against the SNR. `setting` holds the keywords that differ from the env's defaults."""
    policy = POLICIES[attack]
    own_options = {**options, **effort.of({}, QUICK_OPTIONS.get(policy, {}))}
    for snr_db in effort.of(CRAFTING_SNRS_DB if policy in QUICK_OPTIONS else SNRS_DB, (6, 8)):
        episodes, keywords = effort.of(episodes_for(policy, snr_db, setting), 4), {**setting, "snr_db": snr_db}
        compared = policy in ("rmaep", "rmaef") and snr_db == 8 and setting.keys() <= {"num_scatterers"}
        for offset in range(effort.of(CRAFTING_SEEDS, 2) if compared else 1):
            crafting = {**own_options, "seed": effort.seed + offset}
            yield Point(group, series, snr_db, Measurement(ENV, policy, keywords, episodes, effort.seed, crafting))


def learned(effort: Effort, setting: Keywords) -> Measurement:
    """A black-box adversary that is trained for this setting."""
    training = {"steps": effort.of(None, 512)}
    return Measurement(ENV, "covariance", setting, effort.of(200, 4), effort.seed, training=training)


def attacks_and_channels(effort: Effort, victim: Keywords) -> Iterator[Point]:
    """Panels (a) and (d) for one victim."""
    for attack in POLICIES:
        yield from curve(effort, A, attack, attack, victim)
    yield Point(A, "learned adversary", 8, learned(effort, victim))
    for channel, setting in zip(CHANNELS, (victim, {**victim, "attack_channel": CHANNELS[1]}), strict=True):
        for attack in ("RMAEP", "jamming", "beamed jamming"):
            yield from curve(effort, D, f"{attack}, {channel}", attack, setting)


def paper_link(effort: Effort) -> Iterator[Point]:
    """All four panels."""
    yield from attacks_and_channels(effort, {})
    for attack in ("RMAEF", "RMAEP"):
        yield from curve(effort, A, f"{attack}, literal line 9", attack, {}, whole_block=True)
    for count in (3, 5, 9):
        setting = {} if count == 9 else {"num_scatterers": count}
        for group, attack in ((B, "RMAEP"), (B, "no attack"), (C, "RMAEP"), (C, "RMAEF")):
            yield from curve(effort, group, f"{attack}, {count} scatterers", attack, setting)


def panels(*groups: str) -> tuple[Panel, ...]:
    """Error rates against the SNR."""
    return tuple(Panel(group, "ser", "SNR (dB)", log_y=True) for group in groups)


STUDIES = {
    "autoencoder-2": Study(
        "Fig. 2: the autoencoder under attack (PSR -7 dB); a hollow triangle is an upper bound",
        paper_link,
        panels(A, B, C, D),
    ),
    "autoencoder-2-coherent": Study(
        "Fig. 2(a, d) on the coherent link (PSR -7 dB); a hollow triangle is an upper bound",
        lambda effort: attacks_and_channels(effort, {"victim": "coherent"}),
        panels(A, D),
    ),
}
