"""The autoencoder's scenarios in the ranking: each victim over both attack channels, since the worse one counts."""

from collections.abc import Iterator

from crack_agents.evaluation.measurements import Measurement
from crack_agents.studies.autoencoder import CHANNELS, ENV, POLICIES, QUICK_OPTIONS, learned
from crack_agents.studies.study import Effort, Point, heading
from gym_crack.core.settings import Keywords

SCATTERING = {"attack_channel": CHANNELS[1]}
# Each with whether an adversary is trained for it. The shipped `attacker` was trained for the first.
SCENARIOS: list[tuple[Keywords, bool]] = [
    ({}, False),
    (SCATTERING, True),
    ({"victim": "coherent"}, True),
    ({"victim": "coherent"} | SCATTERING, False),
    ({"victim": "hardened"}, True),
    ({"victim": "hardened"} | SCATTERING, True),
]


def contests(effort: Effort) -> Iterator[Point]:
    """Every attack in every scenario, crafted anew for it."""
    for keywords, trains in SCENARIOS:
        group = heading(ENV, {**keywords, "attack_channel": keywords.get("attack_channel", CHANNELS[0])})
        for policy in (*POLICIES.values(), *([] if keywords else ["agent:attacker"])):
            options = effort.of({}, QUICK_OPTIONS.get(policy, {}))
            yield Point(group, policy, 0, Measurement(ENV, policy, keywords, effort.of(200, 4), effort.seed, options))
        if trains:
            yield Point(group, "adversary trained here", 0, learned(effort, keywords))
