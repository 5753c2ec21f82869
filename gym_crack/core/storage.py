"""Files that are whole or absent, and folders that describe themselves in `config.json`."""

import hashlib
import json
import os
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    from torch import Tensor, nn

FORMAT_VERSION = 2
"""Version 2 only adds keys, so a reader fills in what a folder of version 1 lacks."""
CONFIG = "config.json"
WEIGHTS = "weights.safetensors"
RESULTS = "results.json"

Json: TypeAlias = dict[str, Any]
"""The content of a JSON object."""


def write_bytes(path: Path, content: bytes) -> None:
    """Replace `path` atomically: after a kill or a full disk it holds the old content or the new."""
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_json(path: Path, content: object, indent: int | None = 2) -> None:
    """Write a JSON file atomically."""
    write_bytes(path, (json.dumps(content, indent=indent) + "\n").encode())


def read_json(path: Path) -> Any:
    """Read a JSON file in any of the encodings that JSON allows."""
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise ValueError(f"{path} is not valid JSON: {error}") from None


def write_config(folder: Path, kind: str, content: Mapping[str, object]) -> None:
    """Describe a folder as a `kind` of work, in the present format."""
    write_json(folder / CONFIG, {"kind": kind, "format_version": FORMAT_VERSION, **content})


def read_config(folder: Path, kind: str, *required: str) -> Json:
    """The description of a folder, which must be of this `kind` and have the `required` keys."""
    path = folder / CONFIG
    if not path.is_file():
        raise FileNotFoundError(f"{folder} is not a {kind} folder: it has no {CONFIG}.")
    config = read_json(path)
    found = config.get("kind") if isinstance(config, dict) else None
    if found != kind:
        raise ValueError(f"{path} does not describe a {kind}: its kind is {found!r}.")
    if config.get("format_version") not in range(1, FORMAT_VERSION + 1):
        raise ValueError(
            f"{path} has format version {config.get('format_version')!r}, and this gym-crack reads "
            f"versions 1 to {FORMAT_VERSION}. Upgrade gym-crack."
        )
    if missing := [key for key in required if key not in config]:
        raise ValueError(f"{path} lacks {', '.join(map(repr, missing))}.")
    return config


def folders_in(parent: Path) -> list[str]:
    """The names of the described folders in `parent`."""
    return sorted(path.parent.name for path in parent.glob(f"*/{CONFIG}"))


def fingerprint(*files: Path) -> str:
    """A digest of the files' contents."""
    digest = hashlib.sha256()
    for path in files:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:16]


def write_tensors(path: Path, tensors: Mapping[str, "Tensor"]) -> None:
    """Write a safetensors file atomically."""
    from safetensors.torch import save

    # The clone separates tensors that share memory, which safetensors refuses.
    write_bytes(path, save({name: t.detach().cpu().contiguous().clone() for name, t in tensors.items()}))


def read_tensors(path: Path) -> dict[str, "Tensor"]:
    """Read a safetensors file, which cannot run code."""
    from safetensors import SafetensorError
    from safetensors.torch import load

    try:
        return load(path.read_bytes())
    except SafetensorError as error:
        raise ValueError(f"{path} is truncated or not a safetensors file: {error}") from None


def load_weights(module: "nn.Module", folder: Path) -> None:
    """Fill a torch module from the folder's weights."""
    path = folder / WEIGHTS
    if not path.is_file():
        raise FileNotFoundError(f"{folder} has no {WEIGHTS}. If its training stopped early, use --resume.")
    weights = read_tensors(path)
    if broken := [name for name, tensor in weights.items() if not tensor.isfinite().all()]:
        raise ValueError(f"{path} holds NaN or infinity in {broken[0]}.")
    try:
        module.load_state_dict(weights)
    except RuntimeError as error:
        raise ValueError(f"{path} does not match the {CONFIG} beside it: {error}") from None
