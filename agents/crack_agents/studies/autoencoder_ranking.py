"""The autoencoder's scenarios in the ranking."""

from collections.abc import Iterator
from typing import Any

from crack_agents.evaluation.measurements import Measurement
from crack_agents.studies import autoencoder
from crack_agents.studies.study import Effort, Point, heading

ATTACKS = ("none", "jamming", "rmaef", "rmaep", "universal-pgd")
AUTOENCODER_SCENARIOS: list[tuple[dict[str, Any], tuple[str, ...]]] = [
    ({"attack_channel": "ideal"}, (*ATTACKS, "agent:attacker")),
    ({"attack_channel": "double-scattering"}, ATTACKS),
    ({"victim": "hardened"}, (*ATTACKS, "agent:attacker")),
]


def contests(effort: Effort) -> Iterator[Point]:
    """Every attack in every scenario."""
    for keywords, policies in AUTOENCODER_SCENARIOS:
        env, group = autoencoder.ENV, heading(autoencoder.ENV, keywords)
        for policy in policies:
            episodes, options = 500, autoencoder.QUICK_OPTIONS.get(policy, {})
            sized = {"episodes": effort.of(episodes, 4), "options": effort.of({}, options)}
            yield Point(group, policy, 0, Measurement(env, policy, keywords, seed=effort.seed, **sized))
        if "agent:attacker" not in policies or "victim" in keywords:
            training = {"steps": effort.of(None, 512)}
            learner = Measurement(env, "covariance", keywords, effort.of(500, 4), effort.seed, training=training)
            yield Point(group, "adversary trained here", 0, learner)
