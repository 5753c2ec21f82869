"""Trained links on disk: `config.json` and safetensors weights. Loading one runs no code from it."""

import os
from pathlib import Path

import torch

from gym_crack.autoencoder.config import LinkConfig
from gym_crack.autoencoder.link import Link
from gym_crack.core import storage
from gym_crack.core.settings import build

SHIPPED = Path(__file__).parent / "shipped"
DEFAULT_SCATTERERS = 9


def locate(victim: str | os.PathLike | None, num_scatterers: int | None) -> Path:
    shipped = storage.folders_in(SHIPPED)
    if victim is None:
        count = num_scatterers or DEFAULT_SCATTERERS
        victim = f"scatterers-{count}"
        if victim not in shipped:
            raise ValueError(
                f"num_scatterers={count} has no shipped victim (3, 5 and 9 do). Train one with `gym-crack "
                f"train-victim --num-scatterers {count} --out FOLDER`, then pass victim='FOLDER'."
            )
    if victim in shipped:
        return SHIPPED / victim
    if not Path(victim).is_dir():
        raise FileNotFoundError(
            f"victim={os.fspath(victim)!r} is neither a folder nor a shipped victim ({', '.join(shipped)})."
        )
    return Path(victim)


def torch_device(name: str) -> torch.device:
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError) as error:
        raise ValueError(f"device={name!r} is not available: {error}") from None


def load(victim: str | os.PathLike | None = None, num_scatterers: int | None = None, device: str = "cpu") -> Link:
    """A frozen link, by shipped name or folder, or else the shipped one for `num_scatterers`."""
    folder = locate(victim, num_scatterers)
    config = build(LinkConfig, storage.read_config(folder, "victim", "link")["link"])
    if num_scatterers not in (None, config.num_scatterers):
        raise ValueError(
            f"num_scatterers={num_scatterers} does not match victim={victim!r}, which was trained for "
            f"{config.num_scatterers}."
        )
    # Building the networks draws their initial weights, which must not move the caller's seed.
    with torch.random.fork_rng(devices=[]):
        link = Link(config)
        storage.load_weights(link, folder)
        return link.freeze().to(torch_device(device))
