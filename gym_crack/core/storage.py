"""Files that are whole or absent, and folders that describe themselves in `config.json`."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from torch import Tensor

FORMAT_VERSION = 1
CONFIG = "config.json"
WEIGHTS = "weights.safetensors"


def write_bytes(path: Path, content: bytes) -> None:
    """Replace `path` atomically: after a kill or a full disk it holds the old content or the new."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_json(path: Path, content: Any) -> None:
    write_bytes(path, (json.dumps(content, indent=2) + "\n").encode())


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise ValueError(f"{path} is not valid JSON: {error}") from None


def write_config(folder: Path, kind: str, content: Mapping[str, Any]) -> None:
    write_json(folder / CONFIG, {"kind": kind, "format_version": FORMAT_VERSION, **content})


def read_config(folder: Path, kind: str, *required: str) -> dict[str, Any]:
    path = folder / CONFIG
    if not path.is_file():
        raise FileNotFoundError(f"{folder} is not a {kind} folder: it has no {CONFIG}.")
    config = read_json(path)
    found = config.get("kind") if isinstance(config, dict) else None
    if found != kind:
        raise ValueError(f"{path} does not describe a {kind}: its kind is {found!r}.")
    if config.get("format_version") != FORMAT_VERSION:
        raise ValueError(
            f"{path} has format version {config.get('format_version')!r}, and this gym-crack reads "
            f"version {FORMAT_VERSION}. Upgrade gym-crack."
        )
    if missing := [key for key in required if key not in config]:
        raise ValueError(f"{path} lacks {', '.join(map(repr, missing))}.")
    return config


def folders_in(parent: Path) -> list[str]:
    """The names of the described folders in `parent`."""
    return sorted(path.parent.name for path in parent.glob(f"*/{CONFIG}"))


def write_tensors(path: Path, tensors: Mapping[str, "Tensor"]) -> None:
    from safetensors.torch import save

    # The clone separates tensors that share memory, which safetensors refuses.
    write_bytes(path, save({name: t.detach().cpu().contiguous().clone() for name, t in tensors.items()}))


def read_tensors(path: Path) -> dict[str, "Tensor"]:
    from safetensors import SafetensorError
    from safetensors.torch import load

    try:
        return load(path.read_bytes())
    except SafetensorError as error:
        raise ValueError(f"{path} is truncated or not a safetensors file: {error}") from None


def load_weights(module: Any, folder: Path) -> None:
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
