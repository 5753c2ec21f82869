"""The multi-user downlink under a channel reciprocity attack, usable without an environment."""

from gym_crack.miso.attacks import Attack
from gym_crack.miso.channels import ChannelModel, Channels, Links, draw_channels
from gym_crack.miso.channels.data import ChannelData, load_channel_data
from gym_crack.miso.geometry import Site
from gym_crack.miso.precoders import (
    anti_jamming,
    at_power,
    mrt,
    null_steering,
    rzf,
    single_user,
    wmmse,
    zf,
    zf_equal_power,
    zf_outside,
)
from gym_crack.miso.rates import Rates, compute_rates
from gym_crack.miso.sampling import complex_normal
from gym_crack.miso.scenario import Scenario
from gym_crack.miso.surfaces import Setting, Surface, element_scattering

__all__ = [
    "Attack",
    "ChannelData",
    "ChannelModel",
    "Channels",
    "Links",
    "Rates",
    "Scenario",
    "Setting",
    "Site",
    "Surface",
    "anti_jamming",
    "at_power",
    "complex_normal",
    "compute_rates",
    "draw_channels",
    "element_scattering",
    "load_channel_data",
    "mrt",
    "null_steering",
    "rzf",
    "single_user",
    "wmmse",
    "zf",
    "zf_equal_power",
    "zf_outside",
]
