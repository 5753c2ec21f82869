"""One style for every plot."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from gym_crack.core import storage
from gym_crack.core.canvas import STYLE


@contextmanager
def plot(path: Path, title: str, panels: int = 1, columns: int = 3, width: float = 5.2) -> Iterator[list[Any]]:
    """Axes to draw on; the figure is saved when the block ends."""
    columns = min(columns, panels)
    rows = -(-panels // columns)
    with matplotlib.rc_context(STYLE):
        figure = Figure(figsize=(max(7.0, width * columns), 4.2 * rows + 0.4), layout="constrained")
        figure.suptitle(title, parse_math=False, fontweight="bold")
        yield [figure.add_subplot(rows, columns, number + 1) for number in range(panels)]
        image = io.BytesIO()
        figure.savefig(image, format="png", dpi=100)
    storage.write_bytes(path, image.getvalue())
