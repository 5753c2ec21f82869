"""Figs. 4 to 13 of "Nonreciprocal RIS-Aided Covert Channel Reciprocity Attacks and Countermeasures"."""

from collections.abc import Iterator
from typing import Literal

from crack_agents.evaluation.measurements import Measurement
from crack_agents.studies.study import Effort, Panel, Point, Study
from gym_crack.core.settings import Keywords

ENV = "CrackMISO-v0"
SIZES = (8, 16, 32, 64, 128, 256)
PRECODERS = {"MRT": "mrt", "ZF": "zf"}
M, N = "antennas M", "surface elements N"
SECURITY = ("secrecy_rate", "secrecy_outage")
ATTACKS: dict[str, Keywords] = {
    "NR-RIS": {},
    "NR-RIS, L = 8": {"block_size": 8},
    "heuristic": {"attack": "nr-ris-heuristic"},
    "ND-RIS": {"attack": "nd-ris"},
    "D-RIS 1": {"attack": "d-ris-1"},
    "D-RIS 2": {"attack": "d-ris-2"},
    "D-RIS 3": {"attack": "d-ris-3"},
}
# Fig. 11. The first four differ in the CNN and the replay alone. Each algorithm's learning rate was picked from three.
LEARNERS: dict[str, tuple[str, Keywords]] = {
    "SecureCoder": ("securecoder", {}),
    "CNN-PPO (no replay)": ("securecoder", {"replay": False}),
    "no CNN": ("securecoder", {"cnn": False}),
    "no CNN, no replay": ("securecoder", {"cnn": False, "replay": False}),
    "PPO": ("ppo", {}),
    "SAC": ("sac", {}),
}


def ergodic(effort: Effort, series: str, x: float, **keywords: object) -> Iterator[Point]:
    """MRT and ZF over independent draws, each with a user layout of its own."""
    keywords |= {"users": "roaming", "bandit": True, "max_episode_steps": 1}
    for group, policy in PRECODERS.items():
        yield Point(group, series, x, Measurement(ENV, policy, keywords, effort.of(3000, 100), effort.seed))


def per_precoder(
    metrics: tuple[str, ...], x_label: str, kind: Literal["lines", "histogram"] = "lines", log_y: bool = False
) -> tuple[Panel, ...]:
    """A panel for each precoder and metric."""
    return tuple(
        Panel(group, metric, x_label, kind, log_x=True, log_y=log_y) for group in PRECODERS for metric in metrics
    )


def static_surfaces(effort: Effort) -> Iterator[Point]:
    """Fig. 4: many surfaces that never change."""
    yield from ergodic(effort, "no attack", 0, attack="none")
    for surface in range(effort.of(100, 8)):
        yield from ergodic(effort, "NR-RIS", surface, reconfigure_every="never", surface_seed=surface)


def surface_size(effort: Effort) -> Iterator[Point]:
    """Figs. 5 and 9: along N, for two sizes of the array."""
    for antennas in (32, 128):
        for size in SIZES:
            yield from ergodic(effort, f"M = {antennas}", size, num_antennas=antennas, num_elements=size)
            yield from ergodic(effort, f"M = {antennas}, no attack", size, num_antennas=antennas, attack="none")


def array_size(effort: Effort) -> Iterator[Point]:
    """Fig. 6: along M, for three exponents of the path loss."""
    for size in SIZES:
        for exponent in (2, 2.5, 3):
            yield from ergodic(effort, f"exponent {exponent}", size, num_antennas=size, ris_bs_exponent=exponent)
        yield from ergodic(effort, "no attack", size, num_antennas=size, attack="none")


def block_size(effort: Effort) -> Iterator[Point]:
    """Fig. 7: along the size of the blocks that elements pair in."""
    for size in (2, 4, 8, 16, 32, 64, 128):
        yield from ergodic(effort, "NR-RIS", size, block_size=size)
        yield from ergodic(effort, "no attack", size, attack="none")


def all_attacks(effort: Effort) -> Iterator[Point]:
    """Fig. 8: every attack along N."""
    for size in SIZES:
        for series, keywords in ATTACKS.items():
            yield from ergodic(effort, series, size, num_elements=size, **keywords)


def jammer(effort: Effort) -> Iterator[Point]:
    """Fig. 10: the surface beside a jammer, along M."""
    for size in SIZES:
        for series, attack in {"NR-RIS": "nr-ris", "jammer": "jammer", "no attack": "none"}.items():
            yield from ergodic(effort, series, size, num_antennas=size, attack=attack)


def fixed_users(effort: Effort, policy: str, keywords: Keywords) -> Measurement:
    """A baseline, on the episodes that the trained agents are scored on."""
    return Measurement(ENV, policy, keywords, effort.of(150, 4), effort.seed)


def trained(effort: Effort, algo: str, keywords: Keywords, repeat: int = 0, **training: object) -> Measurement:
    """A learner. SecureCoder has the paper's network."""
    training |= {"steps": effort.of(300_000, 2048)} | ({"policy": "cnn"} if algo == "securecoder" else {})
    return Measurement(ENV, algo, keywords, effort.of(150, 4), effort.seed + repeat, training=training)


def convergence(effort: Effort) -> Iterator[Point]:
    """Fig. 11: the learners over several seeds."""
    keywords = {"attack": "nr-ris", "num_elements": 128}
    for series, (algo, training) in LEARNERS.items():
        for repeat in range(effort.of(3, 1)):
            yield Point("training", series, 0, trained(effort, algo, keywords, repeat, **training))
    for series, policy in {"best constant": "oracle-constant", "ZF": "zf"}.items():
        yield Point("training", series, 0, fixed_users(effort, policy, keywords))


def defences(effort: Effort, group: str, attack: str) -> Iterator[Point]:
    """SecureCoder and the baselines along N, under one attack."""
    rivals = {"null steering": "null-steering", "best constant": "oracle-constant", **PRECODERS}
    for size in effort.of(SIZES, (32, 256)):
        keywords = {"attack": attack, "num_elements": size}
        yield Point(group, "SecureCoder", size, trained(effort, "securecoder", keywords))
        for series, policy in rivals.items():
            yield Point(group, series, size, fixed_users(effort, policy, keywords))
        for series, policy in PRECODERS.items():
            yield Point(group, f"{series}, no attack", size, fixed_users(effort, policy, {"attack": "none"}))


def blind_defences(effort: Effort) -> Iterator[Point]:
    """Fig. 12."""
    yield from defences(effort, "blind CRACK", "nr-ris")
    yield from defences(effort, "D-RIS 2", "d-ris-2")


def informed_defences(effort: Effort) -> Iterator[Point]:
    """Fig. 13."""
    return defences(effort, "knowledge-driven CRACK", "nr-ris-heuristic")


ATTACK_STUDIES = {
    "crack-4": Study(
        "Fig. 4: static surfaces (M = 32, N = 128)",
        static_surfaces,
        per_precoder(("sum_rate", *SECURITY), "", kind="histogram"),
        columns=3,
    ),
    "crack-5": Study("Fig. 5: surface size", surface_size, per_precoder(("sum_rate",), N)),
    "crack-6": Study("Fig. 6: array size and BS-RIS path loss (N = 128)", array_size, per_precoder(("sum_rate",), M)),
    "crack-7": Study(
        "Fig. 7: block size (M = 32, N = 128)", block_size, per_precoder(("sum_rate",), "block size L", log_y=True)
    ),
    "crack-8": Study("Fig. 8: all attacks (M = 32)", all_attacks, per_precoder(("sum_rate",), N)),
    "crack-9": Study("Fig. 9: secrecy against surface size", surface_size, per_precoder(SECURITY, N)),
    "crack-10": Study("Fig. 10: secrecy against array size (N = 128)", jammer, per_precoder(SECURITY, M)),
}
DEFENCE_STUDIES = {
    "crack-11": Study(
        "Fig. 11: learning under blind CRACK; bands span the seeds",
        convergence,
        tuple(Panel("training", metric, "env steps", "learning") for metric in ("reward", "sum_rate")),
    ),
    "crack-12": Study(
        "Fig. 12: defences, with fixed users (M = 32)",
        blind_defences,
        tuple(Panel(group, "sum_rate", N, log_x=True, log_y=True) for group in ("blind CRACK", "D-RIS 2")),
    ),
    "crack-13": Study(
        "Fig. 13: defences against an eavesdropper, with fixed users (M = 32)",
        informed_defences,
        tuple(Panel("knowledge-driven CRACK", m, N, log_x=True, log_y=m == "secrecy_rate") for m in SECURITY),
    ),
}
