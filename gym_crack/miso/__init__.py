"""The multi-user downlink under a channel reciprocity attack, usable without an environment."""

from gym_crack.miso.attacks import Attack, Setting
from gym_crack.miso.channels import Channels, draw_channels
from gym_crack.miso.geometry import Site
from gym_crack.miso.precoders import at_power, mrt, null_steering, rzf, single_user, wmmse, zf
from gym_crack.miso.rates import Rates, compute_rates
from gym_crack.miso.scenario import Scenario
from gym_crack.miso.surfaces import Surface, element_scattering

__all__ = [
    "Attack",
    "Channels",
    "Rates",
    "Scenario",
    "Setting",
    "Site",
    "Surface",
    "at_power",
    "compute_rates",
    "draw_channels",
    "element_scattering",
    "mrt",
    "null_steering",
    "rzf",
    "single_user",
    "wmmse",
    "zf",
]
