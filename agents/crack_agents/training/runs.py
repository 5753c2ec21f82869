"""Folders that hold one piece of work each: never overwritten, and resumable from a checkpoint."""

import itertools
import json
import os
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock, Timeout

import gym_crack
from gym_crack.core import storage
from gym_crack.core.parts import PART, as_data

if TYPE_CHECKING:
    from torch import Tensor, nn
    from torch.optim import Optimizer

RUNS = Path("runs")
RESULTS = storage.RESULTS
CHECKPOINT = "checkpoint.safetensors"
LOCK = ".lock"
TENSORBOARD = "tensorboard"
CHECKPOINT_SECONDS = 10
PACKAGES = ("gymnasium", "stable-baselines3", "torch", "numpy")


def is_used(folder: Path) -> bool:
    """Whether a folder holds anything but hidden files."""
    return folder.exists() and any(not path.name.startswith(".") for path in folder.iterdir())


def numbered(name: str) -> Iterator[Path]:
    """`runs/name`, `runs/name-2`, and so on."""
    return itertools.chain([RUNS / name], (RUNS / f"{name}-{n}" for n in itertools.count(2)))


def folder_to_resume(out: str | os.PathLike | None, name: str) -> Path:
    """`out`, or else the last of the numbered folders. It must exist, so that a typing error starts nothing new."""
    existing = [*itertools.takewhile(Path.exists, numbered(name))] if out is None else [Path(out)]
    if not existing or not existing[-1].is_dir():
        raise FileNotFoundError(
            f"There is nothing to resume at {out or RUNS / name}. Pass the folder with --out, or leave --resume out "
            "to start anew."
        )
    return existing[-1]


def choose_folder(out: str | os.PathLike | None, name: str, resume: bool) -> Path:
    """The folder to resume, or `out`, or else a new numbered one. Making it here keeps other processes off it."""
    if resume:
        return folder_to_resume(out, name)
    if out is not None:
        return Path(out)
    RUNS.mkdir(exist_ok=True)
    for folder in numbered(name):
        with suppress(FileExistsError):
            folder.mkdir()
            break
    return folder


def flattened(settings: Mapping[str, object]) -> dict[str, object]:
    """Nested settings as one mapping."""
    flat: dict[str, object] = {}
    for name, value in settings.items():
        flat |= flattened(value) if isinstance(value, Mapping) and value.keys() != {PART} else {name: value}
    return flat


@contextmanager
def locked(path: Path, what: Path) -> Iterator[None]:
    """Hold the lock file `path`, which guards `what`, or stop at once."""
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path, timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise FileExistsError(f"{what} is in use by another process.") from None
    try:
        yield
    finally:
        lock.release()


def require_same_work(folder: Path, stored: Mapping[str, object], settings: Mapping[str, object]) -> None:
    """Refuse to go on in `folder` with other settings than it was started with."""
    started_with = flattened(stored)
    for name, value in flattened(settings).items():
        if started_with.get(name) != value:
            raise ValueError(
                f"{folder} was started with {name}={started_with.get(name)!r}, so it cannot go on with "
                f"{name}={value!r}. Choose another --out."
            )


@contextmanager
def claim(folder: Path, kind: str, settings: Mapping[str, object], resume: bool, **notes: object) -> Iterator[None]:
    """Hold `folder` for work with these settings. It must be free or, with `resume`, hold the same work."""
    settings = as_data(settings)
    with locked(folder / LOCK, folder):
        if not is_used(folder):
            versions = {"python": sys.version.split()[0], "gym-crack": gym_crack.__version__}
            versions |= {name: version(name) for name in PACKAGES}
            storage.write_config(folder, kind, {**settings, **as_data(notes), "versions": versions})
        elif not resume:
            raise FileExistsError(f"{folder} already holds files. Choose another --out, or go on with --resume.")
        else:
            config = storage.read_config(folder, kind, *settings)
            require_same_work(folder, {name: config[name] for name in settings}, settings)
        yield


class Checkpoint:
    """A module, its optimizers and the progress so far, in one file that is replaced atomically."""

    def __init__(self, folder: Path, module: "nn.Module", optimizers: list["Optimizer"]) -> None:
        self.path, self.module, self.optimizers = folder / CHECKPOINT, module, optimizers
        self.saved_at = time.monotonic()

    @property
    def due(self) -> bool:
        """Whether it is time to save again."""
        return time.monotonic() - self.saved_at >= CHECKPOINT_SECONDS

    def save(self, progress: object) -> None:
        """Write the checkpoint. `progress` is anything that JSON can hold."""
        import torch

        tensors = {f"module/{name}": tensor for name, tensor in self.module.state_dict().items()}
        for number, optimizer in enumerate(self.optimizers):
            for index, state in optimizer.state_dict()["state"].items():
                tensors |= {f"optimizer/{number}/{index}/{name}": tensor for name, tensor in state.items()}
        tensors["progress/json"] = torch.frombuffer(bytearray(json.dumps(progress).encode()), dtype=torch.uint8)
        storage.write_tensors(self.path, tensors)
        self.saved_at = time.monotonic()

    def restore(self) -> Any:
        """Load the checkpoint and return its progress, or None if there is none yet."""
        if not self.path.exists():
            return None
        tensors = storage.read_tensors(self.path)

        def under(prefix: str) -> dict[str, "Tensor"]:
            return {name.removeprefix(prefix): t for name, t in tensors.items() if name.startswith(prefix)}

        self.module.load_state_dict(under("module/"))
        for number, optimizer in enumerate(self.optimizers):
            state: dict[int, dict] = {}
            for key, tensor in under(f"optimizer/{number}/").items():
                index, name = key.split("/")
                state.setdefault(int(index), {})[name] = tensor
            optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
        return json.loads(tensors["progress/json"].numpy().tobytes())
