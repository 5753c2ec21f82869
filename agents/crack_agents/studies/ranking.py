"""The shipped agents and the baselines on each scenario."""

from collections.abc import Iterator
from typing import Any

from crack_agents.evaluation.measurements import Measurement
from crack_agents.studies import autoencoder_ranking, crack
from crack_agents.studies.study import Effort, Point, Study, heading

ROAMING = {"users": "roaming", "attack": "nr-ris"}
DEFENCES = ("zf", "mrt", "wmmse", "null-steering", "oracle-zf", "agent:roaming")
RATE_SPLITTING = ("rate-splitting", "agent:rate-splitting")
EVERYONE = (*DEFENCES, *RATE_SPLITTING, "random", "rzf", "single-user", "oracle-constant", "oracle-wmmse")
CORE = ("zf", "null-steering", "agent:roaming")
OTHER_ATTACKS = ("nr-ris-heuristic", "nd-ris", "d-ris-1", "d-ris-2", "d-ris-3", "jammer")

CHANGES: list[dict[str, Any]] = [
    *({"attack": attack} for attack in ("none", "reciprocal-ris", *OTHER_ATTACKS)),
    *({"num_elements": size} for size in (32, 512)),
    *({"block_size": size} for size in (2, 8)),
    *({"reconfigure_every": every} for every in (5, "never")),
    *({"ris_position": place} for place in ((12, 28, 15), (5, 20, 10))),
    {"ris_disc_radius_m": 10},
    *({"pilot_power_dbm": 0, "attack": attack} for attack in ("nr-ris", "none")),
]
CRACK_SCENARIOS: list[tuple[dict[str, Any], tuple[str, ...]]] = [
    ({"users": "fixed", "attack": "nr-ris"}, (*EVERYONE, "agent:securecoder")),
    (ROAMING, (*EVERYONE, "agent:securecoder")),
    (ROAMING | {"num_elements": 256}, (*DEFENCES, *RATE_SPLITTING)),
    *((ROAMING | change, CORE) for change in CHANGES),
]


def contests(effort: Effort) -> Iterator[Point]:
    for keywords, policies in CRACK_SCENARIOS:
        for policy in policies:
            measurement = Measurement(crack.ENV, policy, keywords, effort.of(1000, 4), effort.seed)
            yield Point(heading(crack.ENV, keywords), policy, 0, measurement)
    yield from autoencoder_ranking.contests(effort)


STUDIES = {"ranking": Study("Ranking", contests)}
