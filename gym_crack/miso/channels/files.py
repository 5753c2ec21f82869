"""Reading named arrays from `.npz` files and `.mat` files of every version. Nothing is unpickled."""

import math
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from gym_crack.miso.sampling import Shape

MAX_FILE_BYTES = 2**31


class Variable(NamedTuple):
    """An array whose shape is known before it is read."""

    shape: Shape
    read: Callable[[], NDArray]


def in_mapping(arrays: Mapping[str, object]) -> dict[str, Variable]:
    """The entries of a mapping. One that is no array, such as a note or a ragged list, has no axes."""

    def variable(name: str) -> Variable:
        try:
            array = np.asarray(arrays[name])
        except ValueError:
            array = np.array(None)
        return Variable(array.shape, lambda: array)

    return {str(name): variable(name) for name in arrays}


@contextmanager
def in_npz(path: Path) -> Iterator[dict[str, Variable]]:
    """The arrays of a NumPy archive."""

    def variable(member: str) -> Variable:
        with archive.open(member) as file:
            read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
            shape, _, dtype = read_header(file)
        if dtype.kind not in "iufc":
            return Variable(shape, lambda: np.array(None))
        return Variable(shape, lambda: npy.read_array(archive.open(member), allow_pickle=False))

    with zipfile.ZipFile(path) as archive:
        yield {
            member.removesuffix(".npy"): variable(member) for member in archive.namelist() if member.endswith(".npy")
        }


@contextmanager
def in_mat(path: Path) -> Iterator[dict[str, Variable]]:
    """The variables of a MATLAB file, with their axes as MATLAB shows them."""
    import h5py
    from scipy import io

    def older(name: str, shape: Shape) -> Variable:
        return Variable(shape, lambda: np.asarray(io.loadmat(path, variable_names=[name])[name]))

    def hdf5(node: object) -> Variable:
        if not isinstance(node, h5py.Dataset):
            return Variable((), lambda: np.array(None))

        def read() -> NDArray:
            stored = np.asarray(node[()]).T  # HDF5 lists MATLAB's axes in reverse.
            return stored["real"] + 1j * stored["imag"] if stored.dtype.names == ("real", "imag") else stored

        return Variable(node.shape[::-1], read)

    if h5py.is_hdf5(path):  # Version 7.3.
        with h5py.File(path, "r") as file:
            yield {name: hdf5(file.get(name)) for name in file if not name.startswith("#")}
        return
    try:
        listed = io.whosmat(path)
    except (io.matlab.MatReadError, IndexError, TypeError, NotImplementedError) as error:
        raise ValueError(error) from None
    yield {name: older(name, shape) for name, shape, _ in listed}


READERS = {".npz": in_npz, ".mat": in_mat}


class DataError(ValueError):
    """Channel data that was read, but does not hold what is needed."""


@contextmanager
def in_file(path: Path) -> Iterator[dict[str, Variable]]:
    """The variables of a file, which can be read inside the `with` block."""
    if (size := path.stat().st_size) > MAX_FILE_BYTES:
        raise ValueError(
            f"{path} has {size / 2**30:.1f} GiB, and channel data may have {MAX_FILE_BYTES / 2**30:g} GiB. Save fewer "
            "positions or snapshots."
        )
    try:
        with READERS[path.suffix.lower()](path) as variables:
            yield variables
    except DataError:
        raise
    except (ValueError, OSError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(
            f"{path} is damaged, or is not a {path.suffix} file ({error}). Save it again with numpy.savez, or with "
            "save -v7 or -v7.3 in MATLAB or Octave."
        ) from None


def count_numbers(variables: Mapping[str, Variable]) -> int:
    """The entries of all the variables together."""
    return sum(math.prod(variable.shape) for variable in variables.values())
