"""Where channels come from, and how they follow each other in time."""

from gym_crack.miso.channels.rician import Channels
from gym_crack.miso.channels.stream import ChannelStream, bytes_per_interval, draw_channels

__all__ = ["ChannelStream", "Channels", "bytes_per_interval", "draw_channels"]
