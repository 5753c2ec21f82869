"""How strong the attack is on each source of channels: the table of docs/sites.md."""

import numpy as np
from tabulate import tabulate

from crack_agents import evaluate
from gym_crack import miso

# Free space at 3.5 GHz, with the paper's places and Rician factors.
LOSS = {"path_loss_at_1m_db": -43.3}
EXPONENTS = {f"{link}_exponent": 2 for link in ("user_bs", "user_ris", "eve_bs", "eve_ris")}
SOURCES = {
    "the paper's model": {},
    "the same, with the loss of free space at 1 m": LOSS,
    "the same, with the exponents of free space too": LOSS | EXPONENTS,
    "munich-open": {"channel_data": "munich-open"},
    "munich-corner": {"channel_data": "munich-corner"},
}
COLUMNS = {
    "no attack": ("zf-equal-power", {"attack": "none"}),
    "attacked": ("zf-equal-power", {}),
    "null-steering": ("null-steering", {}),
    "subspace": ("subspace", {}),
    "held, null-steering": ("null-steering", {"reconfigure_probability": 0}),
    "held, subspace": ("subspace", {"reconfigure_probability": 0}),
}


def mismatch_db(keywords: dict) -> float:
    """The mean power of the downlink's difference from the uplink under attack, over that of the direct link."""
    direct, attacked = (
        miso.draw_channels(miso.Scenario(users="roaming", attack=attack, **keywords), 5000, seed=0)
        for attack in ("none", "nr-ris")
    )
    return 20 * np.log10(np.linalg.norm(attacked.downlink.mT - attacked.uplink) / np.linalg.norm(direct.uplink))


def sum_rate(policy: str, keywords: dict) -> float:
    return evaluate(policy, users="roaming", **keywords)[policy]["sum_rate"].mean


rows = [
    [name, mismatch_db(source), *(sum_rate(policy, source | more) for policy, more in COLUMNS.values())]
    for name, source in SOURCES.items()
]
print(tabulate(rows, ["channels", "mismatch (dB)", *COLUMNS], "github", floatfmt=".1f"))
