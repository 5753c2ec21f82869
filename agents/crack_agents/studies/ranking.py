"""The shipped agents and the baselines on each scenario."""

from collections.abc import Iterator, Sequence

from crack_agents.evaluation.measurements import Measurement
from crack_agents.studies import autoencoder_ranking, crack
from crack_agents.studies.study import Effort, Point, Study, heading
from gym_crack.core.settings import Keywords

ROAMING = {"users": "roaming", "attack": "nr-ris"}
CORE = ("zf", "null-steering", "subspace", "agent:roaming", "agent:beamformer")
DEFENCES = (*CORE, "mrt", "zf-equal-power", "wmmse", "tdma", "anti-jamming", "oracle-zf")
RATE_SPLITTING = ("rate-splitting", "agent:rate-splitting")
EVERYONE = (*DEFENCES, *RATE_SPLITTING, "random", "rzf", "single-user", "oracle-constant", "oracle-wmmse")
SOUNDING = ("sound-never", "sound-always", "sound-periodic", "sound-threshold", "agent:sounding")
OTHER_ATTACKS = ("nr-ris-heuristic", "nd-ris", "d-ris-1", "d-ris-2", "d-ris-3", "jammer")

CHANGES: list[Keywords] = [
    *({"attack": attack} for attack in ("none", "reciprocal-ris", *OTHER_ATTACKS)),
    *({"num_elements": size} for size in (32, 512)),
    *({"block_size": size} for size in (2, 8)),
    *({"reconfigure_every": every} for every in (5, "never")),
    *({"ris_position": place} for place in ((12, 28, 15), (5, 20, 10))),
    {"ris_disc_radius_m": 10},
    *({"pilot_power_dbm": 0, "attack": attack} for attack in ("nr-ris", "none")),
]
CRACK_SCENARIOS: list[tuple[Keywords, tuple[str, ...]]] = [
    ({"users": "fixed", "attack": "nr-ris"}, (*EVERYONE, "agent:securecoder")),
    (ROAMING, (*EVERYONE, "agent:securecoder")),
    ({"users": "fixed", "attack": "nr-ris-optimised"}, (*EVERYONE, "agent:securecoder")),
    (ROAMING | {"attack": "nr-ris-optimised"}, EVERYONE),
    (ROAMING | {"num_elements": 256}, (*CORE, *RATE_SPLITTING)),
    *(({**ROAMING, **change}, CORE) for change in CHANGES),
]
LEARNERS = ("securecoder", "gradient")
# Scenarios that no shipped agent was made for, with the learners that are trained for each.
OTHER_CHANNELS: list[tuple[Keywords, tuple[str, ...]]] = [
    ({"ris_bs_paths": 4, "ris_bs_rician_factor": 1}, ()),
    ({"fading_correlation": 0.99}, ()),
    ({"bs_rows": 4}, ()),
    ({"channel_data": "munich-open"}, ()),
    ({"channel_data": "munich-corner", "attack": "none"}, ()),
    ({"channel_data": "munich-corner"}, ()),
    ({"channel_data": "munich-corner", "data_split": "test", "attack": "none"}, ()),
    ({"channel_data": "munich-corner", "data_split": "test", "reconfigure_probability": 0}, LEARNERS),
]
ON_OTHER_CHANNELS = (*CORE, "zf-equal-power", "anti-jamming", "tdma")


def contest(
    effort: Effort, env: str, keywords: Keywords, policies: Sequence[str], learners: Sequence[str] = ()
) -> Iterator[Point]:
    """The policies in one scenario, and the learners trained for it."""
    group, episodes = heading(env, keywords), effort.of(500, 4)
    for policy in policies:
        yield Point(group, policy, 0, Measurement(env, policy, keywords, episodes, effort.seed))
    held_out = {"data_split": "train"} if keywords.get("data_split") == "test" else {}
    training = {"steps": effort.of(None, 512), **held_out}
    for algo in learners:
        measurement = Measurement(env, algo, keywords, episodes, effort.seed, training=training)
        yield Point(group, f"{algo}, trained here", 0, measurement)


def contests(effort: Effort) -> Iterator[Point]:
    """Every scenario of both tasks."""
    for keywords, policies in CRACK_SCENARIOS:
        # The shipped beamformer learned with roaming users, so fixed ones get learners of their own.
        yield from contest(effort, crack.ENV, keywords, policies, LEARNERS if keywords["users"] == "fixed" else ())
    for change, learners in OTHER_CHANNELS:
        yield from contest(effort, crack.ENV, {**ROAMING, **change}, ON_OTHER_CHANNELS, learners)
    yield from contest(effort, "CrackMISOSounding-v0", {}, (*SOUNDING, "zf", "null-steering"))
    yield from autoencoder_ranking.contests(effort)


STUDIES = {"ranking": Study("Ranking", contests)}
