"""From variables as people save them to clean arrays: finding the names, and telling the axes apart by their sizes."""

import itertools
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gym_crack.miso.channels.files import DataError, Variable, count_numbers
from gym_crack.miso.sampling import Shape

MAX_NUMBERS = 2**27
# Each array's axes: M antennas, N elements, P positions and 3 coordinates. A link may lead with T snapshots.
LINKS = {"bs_ris": "MN", "bs_user": "PM", "ris_user": "PN", "bs_eve": "M", "ris_eve": "N"}
EXTRAS = {"positions": "P3", "bs_position": "3", "ris_position": "3", "eve_position": "3", "bs_rows": ""}
AXES = LINKS | EXTRAS
WANTED = (
    "bs_ris [M, N], bs_user [P, M] and ris_user [P, N], and optionally bs_eve [M] with ris_eve [N], positions [P, 3], "
    "and bs_position, ris_position and eve_position [3]. Any link may lead with an axis of T snapshots"
)


class Reading(NamedTuple):
    """One way to name the axes of an array."""

    shape: Shape
    axes: str


def readings(shapes: Mapping[str, Shape], sizes: Mapping[str, int]) -> Iterator[dict[str, Reading]]:
    """Every way to name the arrays' axes so that each letter has one size, which agrees with `sizes`."""
    if not shapes:
        yield {}
        return
    (name, shape), *rest = shapes.items()
    letters = "T" + AXES[name] if name in LINKS and len(shape) > len(AXES[name]) else AXES[name]
    if len(letters) != len(shape):
        return
    for order in itertools.permutations(letters):
        claimed = dict(zip(order, shape, strict=True))
        if all(sizes.get(letter, size) == size for letter, size in claimed.items()):
            for others in readings(dict(rest), {**sizes, **claimed}):
                yield {name: Reading(shape, "".join(order)), **others}


def name_axes(shapes: Mapping[str, Shape]) -> dict[str, Reading]:
    """The documented order if it fits, or else the only one that does. Axes of length 1 are ignored, unless one
    stands for a pool of a single position."""
    squeezed = {name: tuple(size for size in shape if size != 1) for name, shape in shapes.items()}
    single_position = {name: shape if "P" in AXES[name] else squeezed[name] for name, shape in shapes.items()}
    for candidate in (single_position, squeezed):
        found = list(readings(candidate, {"3": 3}))
        for reading in found:
            if all(axes.removeprefix("T") == AXES[name] for name, (_, axes) in reading.items()):
                return reading
    if not found:
        raise DataError("has sizes that disagree")
    if len(found) > 1:
        raise DataError("has sizes that allow more than one reading of its axes. Put them in the wanted order")
    return found[0]


def pick(variables: Mapping[str, Variable]) -> dict[str, Variable]:
    """The variables that channel data may have, by their names in lower case."""
    picked = {}
    for name in AXES:
        spellings = [spelling for spelling in variables if spelling.lower() == name]
        if len(spellings) > 1:
            raise DataError(f"has both {' and '.join(spellings)}")
        if spellings:
            picked[name] = variables[spellings[0]]
    needed = list(LINKS) if "bs_eve" in picked or "ris_eve" in picked else ["bs_ris", "bs_user", "ris_user"]
    if missing := [name for name in needed if name not in picked]:
        raise DataError(f"lacks {', '.join(missing)}")
    if (count := count_numbers(picked)) > MAX_NUMBERS:
        raise DataError(f"holds {count:,} numbers, and at most {MAX_NUMBERS:,} are allowed")
    if empty := [name for name, variable in picked.items() if 0 in variable.shape]:
        raise DataError(f"has nothing in {empty[0]}")
    return picked


def tidy(name: str, array: NDArray, reading: Reading) -> NDArray:
    """One array with its axes in the documented order: a link in single precision, anything else in double."""
    kinds, dtype = ("iufc", np.complex64) if name in LINKS else ("iuf", np.float64)
    if array.dtype.kind not in kinds:
        raise DataError(f"has {name} as something other than an array of {'real ' * (name in EXTRAS)}numbers")
    order = [reading.axes.index(letter) for letter in "T" + AXES[name] if letter in reading.axes]
    with np.errstate(over="ignore"):
        array = np.array(array.reshape(reading.shape).transpose(order), dtype, order="C")
    if not np.isfinite(array).all():
        raise DataError(f"has NaN or infinity in {name}, first at {np.argwhere(~np.isfinite(array))[0].tolist()}")
    if name == "bs_user" and not array.any():
        raise DataError("has only zeros in bs_user, whose RMS must scale the observations")
    array = array[0] if "T" in reading.axes and len(array) == 1 else array
    array.flags.writeable = False
    return array


def clean_arrays(variables: Mapping[str, Variable], origin: str) -> dict[str, NDArray]:
    """The documented arrays among `variables`, or an error that lists what was found and what is wanted."""
    try:
        picked = pick(variables)
        reading = name_axes({name: variable.shape for name, variable in picked.items()})
        return {name: tidy(name, variable.read(), reading[name]) for name, variable in picked.items()}
    except DataError as problem:
        listed = sorted(variables, key=lambda name: name.lower() not in AXES)[:40]
        found = ", ".join(f"{name} {list(variables[name].shape)}" for name in listed) or "nothing"
        raise DataError(f"{origin} {problem}.\nFound: {found}.\nWanted: {WANTED}.") from None
