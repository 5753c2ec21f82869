"""Where channels come from, and how they follow each other in time.

A `ChannelModel` (`model`) draws the links: by the paper's model (`explicit`, or `rician` where that faster
sampler is exact), or from data (`data`, read by `files` and `layout`).
`cascade` joins the links through the surface, which
`holding` keeps or changes. `cohorts` gives each episode its attack, and `stream` hands the intervals out, with
`ahead` drawing the next ones on a second core.
"""

from gym_crack.miso.channels.cascade import Channels, Links
from gym_crack.miso.channels.cohorts import bytes_per_interval
from gym_crack.miso.channels.model import ChannelModel
from gym_crack.miso.channels.stream import ChannelStream, draw_channels

__all__ = ["ChannelModel", "ChannelStream", "Channels", "Links", "bytes_per_interval", "draw_channels"]
