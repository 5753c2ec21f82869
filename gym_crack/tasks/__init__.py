"""The tasks of this package, and their ids. A task is imported only when one of its envs is made."""

from typing import NamedTuple

CRACK_ENV = "gym_crack.tasks.crack.task:CrackEnv"
ATTACK_ENV = "gym_crack.tasks.autoencoder.task:AutoencoderAttackEnv"
SOUNDING_FADING = (0.9, 0.9999)


class Preset(NamedTuple):
    """What an id stands for."""

    env: str
    keywords: dict[str, object]
    episode_steps: int = 20


PRESETS = {
    "CrackMISO-v0": Preset(CRACK_ENV, {}),
    "CrackMISOBandit-v0": Preset(CRACK_ENV, {"encoding": "cartesian", "bandit": True}),
    "CrackMISORoaming-v0": Preset(CRACK_ENV, {"users": "roaming"}),
    "CrackMISOStructured-v0": Preset(CRACK_ENV, {"users": "roaming", "encoding": "structured"}),
    "CrackMISOSounding-v0": Preset(
        CRACK_ENV,
        {
            "users": "roaming",
            "encoding": "structured",
            "sounding": True,
            "attack": ("nr-ris", "nr-ris", "nr-ris", "nr-ris", "none"),
            "fading_correlation": SOUNDING_FADING,
            "reconfigure_probability": (1.0, 0.2, 0.05, 0.01),
        },
        episode_steps=100,
    ),
    "RisAutoencoderAttack-v0": Preset(ATTACK_ENV, {}),
}
