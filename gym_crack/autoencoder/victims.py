"""Trained links on disk: `config.json` and safetensors weights. Loading one runs no code from it."""

import hashlib
import json
import os
from pathlib import Path

import torch
from torch import nn

from gym_crack.autoencoder.adapter import Adapter
from gym_crack.autoencoder.config import LinkConfig
from gym_crack.autoencoder.interface import Victim, check_interface
from gym_crack.autoencoder.link import Link
from gym_crack.autoencoder.modes import victim_mode
from gym_crack.autoencoder.target import Conditions, Target
from gym_crack.core import storage
from gym_crack.core.settings import build
from gym_crack.core.torch_state import plain_torch

__all__ = ["SHIPPED", "Victim", "as_target", "fingerprint", "load", "locate", "read_link", "torch_device"]

SHIPPED = Path(__file__).parent / "shipped"
DEFAULT_SCATTERERS = 9


def locate(victim: str | os.PathLike | None, num_scatterers: int | None = None) -> Path:
    """The folder of a victim: a shipped one by name or by `num_scatterers`, or else the path itself."""
    shipped = storage.folders_in(SHIPPED)
    if victim is None:
        count = num_scatterers or DEFAULT_SCATTERERS
        if f"scatterers-{count}" not in shipped:
            raise ValueError(
                f"num_scatterers={count} has no shipped victim (3, 5 and 9 do). Train one with `gym-crack "
                f"train-victim --num-scatterers {count} --out FOLDER`, then pass victim='FOLDER'."
            )
        return SHIPPED / f"scatterers-{count}"
    if isinstance(victim, str) and (name := victim.removeprefix("shipped:")) in shipped:
        if name == victim and Path(name, storage.CONFIG).is_file():
            raise ValueError(
                f"victim={name!r} is both a shipped victim and a folder here. Pass './{name}' for the folder, or "
                f"'shipped:{name}'."
            )
        return SHIPPED / name
    if not Path(victim).is_dir():
        raise FileNotFoundError(
            f"victim={os.fspath(victim)!r} is neither a folder nor a shipped victim ({', '.join(shipped)})."
        )
    return Path(victim)


def read_link(folder: Path) -> LinkConfig:
    """The sizes and geometry that a victim folder stores."""
    return build(LinkConfig, storage.read_config(folder, "victim", "link")["link"])


def torch_device(name: str) -> torch.device:
    """The device of this name, or an error if it is not there."""
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError) as error:
        raise ValueError(f"device={name!r} is not available: {error}") from None


@victim_mode()
def load(victim: str | os.PathLike | None = None, num_scatterers: int | None = None, device: str = "cpu") -> Link:
    """A frozen link, by shipped name or folder, or else the shipped one for `num_scatterers`."""
    folder = locate(victim, num_scatterers)
    config = read_link(folder)
    if num_scatterers not in (None, config.num_scatterers):
        raise ValueError(
            f"num_scatterers={num_scatterers} does not match victim={victim!r}, which was trained for "
            f"{config.num_scatterers}."
        )
    with plain_torch():
        link = Link(config)
        storage.load_weights(link, folder)
        return link.freeze().to(torch_device(device))


def as_target(victim: object, num_scatterers: int | None = None, device: str = "cpu") -> Target:
    """Anything that `victim=` takes, ready to run."""
    if isinstance(victim, str | os.PathLike | None):
        return load(victim, num_scatterers, device)
    if isinstance(victim, nn.Module) and victim.training:
        raise ValueError("The victim is in training mode, where symbols can affect each other. Pass victim.eval().")
    return victim if isinstance(victim, Target) else Adapter(check_interface(victim))


@victim_mode()
def fingerprint(victim: object, num_scatterers: int | None = None) -> str:
    """A digest that changes when the victim does.

    A folder's covers its link and its weights, wherever it lies. An object's covers its decisions on fixed, noisy
    symbols, since only it knows what it holds.
    """
    if isinstance(victim, str | os.PathLike | None):
        folder = locate(victim, num_scatterers)
        link = json.dumps(storage.read_config(folder, "victim", "link")["link"], sort_keys=True)
        content = link.encode() + (folder / storage.WEIGHTS).read_bytes()
    else:
        target = as_target(victim)
        symbols = target.draw(256, Conditions(snr_db=-10), target.generator(0))
        content = target.logits(symbols).argmax(1).numpy(force=True).tobytes()
    return hashlib.sha256(content).hexdigest()[:16]
