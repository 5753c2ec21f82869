"""The keywords of the CRACK task."""

from dataclasses import dataclass
from typing import Annotated, Literal

from annotated_types import Interval

from gym_crack.core.parts import as_data
from gym_crack.miso.scenario import Scenario
from gym_crack.tasks import SOUNDING_FADING
from gym_crack.tasks.crack.encodings import Encoding


@dataclass(frozen=True)
class CrackConfig(Scenario):
    """The physical `Scenario`, and how an agent meets it."""

    encoding: Literal["polar", "cartesian", "structured"] | type[Encoding] = "polar"
    """What observations and actions mean. Polar and cartesian hold the uplink and the precoder. Structured holds a
    few numbers that steer a formula. In Python it may be an Encoding class of your own."""
    reward: Literal["fair", "sum-rate", "secrecy"] = "fair"
    """The sum over users of ln(1 + rate), of the rate, or of the rate's lead over the eavesdropper's."""
    rate_splitting: bool = False
    """Adds a common stream as the precoder's last column."""
    bandit: bool = False
    """Every step ends its episode, so that the agent's discount has no effect."""
    sounding: bool = False
    """The structured action may spend airtime to measure the downlink."""
    sounding_cost: Annotated[float, Interval(ge=0, lt=1)] = 0.7
    """The share of an interval that a sounding takes."""
    sounding_snr_db: Annotated[float, Interval(ge=-30, le=120)] = 40.0
    """How far the error of a sounding lies below the direct link's nominal gain."""

    def __post_init__(self) -> None:
        # The sounding id's fading belongs to the paper's model. Other channels bring their own course in time.
        unused = getattr(self.channel_model, "unused_keywords", ())
        fades_itself = self.channel_data is not None or "fading_correlation" in unused
        if fades_itself and as_data(self.fading_correlation) == as_data(SOUNDING_FADING):
            self._set("fading_correlation", 0.0)
        super().__post_init__()
        if isinstance(self.encoding, str):
            remembers = can_sound = self.encoding == "structured"
        else:
            remembers, can_sound = not self.encoding.stateless, self.encoding.sounds is not Encoding.sounds
        if self.bandit and remembers:
            raise ValueError(
                f"bandit=True ends every episode after one step, but encoding={self.encoding!r} learns from the "
                "episode so far. Pass bandit=False, and give the agent gamma=0 for the same effect."
            )
        if self.sounding and not can_sound:
            raise ValueError(
                f"sounding=True needs an action that asks for soundings, and encoding={self.encoding!r} has none. "
                "Pass encoding='structured', or sounding=False."
            )

    @property
    def harmless_variance(self) -> float:
        """A fluctuation of the channel below this brings a user less interference than noise."""
        return self.noise_power_w / self.tx_power_w
