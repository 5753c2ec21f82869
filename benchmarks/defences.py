"""The table of docs/defences.md: the formulas on several kinds of channels, with roaming users."""

import numpy as np
from tabulate import tabulate

import crack_agents
from gym_crack import baselines, miso

SETTINGS = {
    "no attack": {"attack": "none"},
    "the paper's model": {},
    "4 x 8 array": {"bs_rows": 4},
    "4 paths": {"ris_bs_paths": 4, "ris_bs_rician_factor": 1},
    "`munich-corner`": {"channel_data": "munich-corner"},
    "no line of sight": {"ris_bs_rician_factor": 0},
}
NAMES = ["mrt", "zf", "zf-equal-power", "tdma", "anti-jamming", "null-steering", "subspace", "roaming"]


def told_the_variances(env, seed: int) -> baselines.Baseline:
    """`anti-jamming` with each user's true mismatch, which shows what its estimate of that costs."""

    def act(observations):
        uplink = env.channels.uplink
        variances = np.mean(np.abs(env.channels.downlink.mT - uplink) ** 2, axis=-2)
        return env.encode_precoder(
            miso.anti_jamming(uplink, variances, env.config.tx_power_w, env.config.noise_power_w)
        )

    return baselines.Baseline(act)


if __name__ == "__main__":
    policies = {f"`{name}`": name for name in NAMES}
    policies["`anti-jamming`, told the variances"] = baselines.Policy(
        told_the_variances, interface={"encoding": "polar"}
    )
    settings = [{"attack": "nr-ris"} | keywords for keywords in SETTINGS.values()]
    reports = [crack_agents.evaluate(policies, "CrackMISORoaming-v0", **keywords) for keywords in settings]
    rows = [[name, *(report[name]["sum_rate"].mean for report in reports)] for name in policies]
    print(tabulate(rows, ["sum rate (bit/s/Hz)", *SETTINGS], "github", floatfmt=".1f"))
