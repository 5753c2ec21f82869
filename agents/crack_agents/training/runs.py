"""Folders that hold one piece of work each: never overwritten, and resumable from a checkpoint."""

import itertools
import json
import os
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock, Timeout

from gym_crack.core import storage

if TYPE_CHECKING:
    from torch import Tensor, nn
    from torch.optim import Optimizer

RUNS = Path("runs")
RESULTS = "results.json"
CHECKPOINT = "checkpoint.safetensors"
TENSORBOARD = "tensorboard"
CHECKPOINT_SECONDS = 10
PACKAGES = ("gym-crack", "gymnasium", "stable-baselines3", "torch", "numpy")


def is_used(folder: Path) -> bool:
    return folder.exists() and any(not path.name.startswith(".") for path in folder.iterdir())


def choose_folder(out: str | os.PathLike | None, name: str, resume: bool) -> Path:
    """`out`, or else the first free one of `runs/name`, `runs/name-2`, ...; to resume, the last one in use."""
    if out is None:
        out = RUNS / name
        for folder in itertools.chain([out], (RUNS / f"{name}-{n}" for n in itertools.count(2))):
            if not is_used(folder):
                return Path(out) if resume else folder
            out = folder
    return Path(out)


def flattened(settings: Mapping[str, Any]) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in settings.items():
        flat |= flattened(value) if isinstance(value, Mapping) else {name: value}
    return flat


@contextmanager
def claim(folder: Path, kind: str, settings: Mapping[str, Any], resume: bool, **notes: Any) -> Iterator[None]:
    """Hold `folder` for work with these settings. It must be free or, with `resume`, hold the same work."""
    try:
        settings = json.loads(json.dumps(settings))
    except TypeError as error:
        raise ValueError(f"A {kind} folder stores its settings as JSON, so objects cannot be used: {error}") from None
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock", timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise FileExistsError(f"{folder} is in use by another process.") from None
    try:
        if not is_used(folder):
            versions = {"python": sys.version.split()[0]} | {name: version(name) for name in PACKAGES}
            storage.write_config(folder, kind, {**settings, **notes, "versions": versions})
        elif not resume:
            raise FileExistsError(f"{folder} already holds files. Choose another --out, or go on with --resume.")
        else:
            config = storage.read_config(folder, kind, *settings)
            stored = flattened({name: config[name] for name in settings})
            for name, value in flattened(settings).items():
                if stored.get(name) != value:
                    raise ValueError(
                        f"{folder} was started with {name}={stored.get(name)!r}, so it cannot go on with "
                        f"{name}={value!r}. Choose another --out."
                    )
        yield
    finally:
        lock.release()


class Checkpoint:
    """A module, its optimizers and the progress so far, in one file that is replaced atomically."""

    def __init__(self, folder: Path, module: "nn.Module", optimizers: list["Optimizer"]) -> None:
        self.path, self.module, self.optimizers = folder / CHECKPOINT, module, optimizers
        self.saved_at = time.monotonic()

    @property
    def due(self) -> bool:
        return time.monotonic() - self.saved_at >= CHECKPOINT_SECONDS

    def save(self, progress: Any) -> None:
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
