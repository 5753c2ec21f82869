"""A figure whose fixed parts are drawn once, so that each frame draws only what moves."""

import time
from abc import ABC, abstractmethod
from typing import Any, Generic, TypeVar

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.image import FigureImage
from numpy.typing import NDArray

from gym_crack.core.simulation import Simulation

# Okabe and Ito's colours, which colour-blind readers can tell apart, then three more.
COLOURS = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#7F7F7F", "#B8A900", "#5D3A9B", "#8C564B"]
HOSTILE = "#C1121F"
STYLE: dict[Any, Any] = {
    "axes.prop_cycle": matplotlib.rcsetup.cycler(color=COLOURS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.titlesize": "medium",
    "grid.alpha": 0.3,
    "legend.frameon": False,
    "legend.fontsize": "small",
    "savefig.bbox": "standard",
}
SIZE_INCHES, DPI = (12, 4), 80


Shown = TypeVar("Shown", bound=Simulation)
Moving = TypeVar("Moving", bound=Artist)


class Picture(ABC, Generic[Shown]):
    """What `render` draws of a simulation. A subclass writes `lay_out` and `update`."""

    def __init__(self, simulation: Shown) -> None:
        self.moving: list[Artist] = []
        with matplotlib.rc_context(STYLE):
            self.figure = Figure(SIZE_INCHES, DPI, layout="constrained")
            self.canvas = FigureCanvasAgg(self.figure)
            self.lay_out(simulation)
            self.canvas.draw()
        self.background = self.canvas.copy_from_bbox(self.figure.bbox)
        self.window: FigureImage | None = None
        self.shown_at = 0.0

    @abstractmethod
    def lay_out(self, simulation: Shown) -> None:
        """Draw the fixed parts on `figure`, and pass each part that will change through `moves`."""

    @abstractmethod
    def update(self, simulation: Shown, member: int) -> None:
        """Set the moving parts to one member's latest step."""

    def moves(self, artist: Moving) -> Moving:
        """Mark a part as one that is drawn anew for each frame."""
        artist.set_animated(True)
        self.moving.append(artist)
        return artist

    def draw(self, simulation: Shown, member: int) -> NDArray:
        """One member's latest step as an RGB image."""
        self.update(simulation, member)
        self.canvas.restore_region(self.background)
        for artist in self.moving:
            self.figure.draw_artist(artist)
        return np.asarray(self.canvas.buffer_rgba())[..., :3].copy()

    def show(self, frame: NDArray, fps: float) -> None:
        """Put a frame in a window, at most `fps` times a second."""
        from matplotlib import pyplot

        if self.window is None:
            self.window = pyplot.figure(figsize=SIZE_INCHES, dpi=DPI).figimage(frame, resize=True)
            if (canvas := self.window.figure.canvas).required_interactive_framework:
                canvas.figure.show()
        self.window.set_data(frame)
        time.sleep(max(0.0, self.shown_at + 1 / fps - time.monotonic()))
        self.shown_at = time.monotonic()
        self.window.figure.canvas.draw_idle()
        self.window.figure.canvas.flush_events()

    def close(self) -> None:
        """Close the window, if there is one."""
        if self.window is not None:
            from matplotlib import pyplot

            pyplot.close(self.window.figure.canvas.figure)
