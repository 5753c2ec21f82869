"""Spaces that say what their numbers mean.

Stable-Baselines3 saves a model's spaces with it, so labels on them tell a loaded model's encoding and setting. A
wrapper that replaces one space leaves the other, so both carry every label. Labels are plain data, and a saved model
therefore loads where this package is not installed.

- `interface`: the keywords that say how a policy talks to the simulation, such as the encoding.
- `planes`: the shape that a flat observation folds into, if it is a picture.
- `setting`: the id and all keywords of the env.
"""

from typing import Any, TypeVar

import numpy as np
from gymnasium import spaces

LABELS = ("interface", "planes", "setting")

Values = TypeVar("Values", bound=Any)


def unit_box(size: int) -> spaces.Box:
    """`size` numbers from -1 to 1."""
    return spaces.Box(-1.0, 1.0, (size,), np.float32)


def squash(values: Values) -> Values:
    """The real line onto (-1, 1), invertibly: `x / (1 + |x|)`."""
    return values / (1 + abs(values))


def label(*labelled: spaces.Space, **labels: object) -> None:
    """Put the labels on each of the spaces."""
    for space in labelled:
        vars(space).update(labels)


def labels_of(*labelled: spaces.Space | None) -> dict[str, Any]:
    """The labels that any of the spaces carries."""
    return {name: getattr(space, name) for space in reversed(labelled) for name in LABELS if hasattr(space, name)}
