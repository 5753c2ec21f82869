"""Channels from measurements or ray tracing: a pool of positions, from which each episode takes its users."""

from __future__ import annotations

import functools
import hashlib
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gym_crack.miso.channels import files
from gym_crack.miso.channels.cascade import Links
from gym_crack.miso.channels.layout import LINKS, clean_arrays
from gym_crack.miso.channels.model import ChannelModel
from gym_crack.miso.geometry import Site

if TYPE_CHECKING:
    from gym_crack.miso.scenario import Scenario

SITES = {name: Path(__file__).parent / "sites" / f"{name}.npz" for name in ("munich-open", "munich-corner")}
# `data_split="test"` is the last of every so many positions.
HOLD_OUT_EVERY = 5
SETTLING_S = 2.0


class ChannelData(Mapping[str, NDArray]):
    """Checked channel data: a read-only mapping of arrays in the documented order. `load_channel_data` makes it."""

    def __init__(self, arrays: dict[str, NDArray]) -> None:
        self._arrays = arrays
        self.num_antennas, self.num_elements = arrays["bs_ris"].shape[-2:]
        self.num_positions = arrays["bs_user"].shape[-2]
        self.num_snapshots = max(len(self.snapshots(name)) for name in LINKS if name in arrays)
        self.rms_amplitude = float(np.sqrt(np.mean(np.abs(arrays["bs_user"]) ** 2, dtype=np.float64)))
        digest = hashlib.sha256()
        for name in filter(arrays.__contains__, LINKS):
            digest.update(f"{name}{arrays[name].shape}".encode())
            digest.update(arrays[name] + 0)  # Adding turns a negative zero into a plain one.
        self.fingerprint = digest.hexdigest()[:16]
        """A digest of the links. It does not depend on how they were saved."""

    def snapshots(self, link: str) -> NDArray:
        """A link with its leading axis of snapshots, whose length is 1 if it has none."""
        return self[link].reshape(-1, *self[link].shape[-len(LINKS[link]) :])

    def __getitem__(self, name: str) -> NDArray:
        return self._arrays[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._arrays)

    def __len__(self) -> int:
        return len(self._arrays)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ChannelData) and self.fingerprint == other.fingerprint

    def __hash__(self) -> int:
        return hash(self.fingerprint)

    def __repr__(self) -> str:
        sizes = f"M={self.num_antennas}, N={self.num_elements}, P={self.num_positions}, T={self.num_snapshots}"
        return f"ChannelData({sizes}, fingerprint={self.fingerprint})"


def load_channel_data(source: str | Path | Mapping[str, object]) -> ChannelData:
    """Read and check what the keyword `channel_data` takes: the name of a shipped site, the path of a `.npz` or
    `.mat` file, or a mapping of arrays."""
    if isinstance(source, ChannelData):
        return source
    if isinstance(source, Mapping):
        return ChannelData(clean_arrays(files.in_mapping(source), "channel_data"))
    path = SITES[source] if source in SITES else Path(source).expanduser().absolute()
    if path.suffix.lower() not in files.READERS:
        raise ValueError(
            f"channel_data={str(source)!r} must be a shipped site ({', '.join(map(repr, SITES))}), the path of a .npz "
            "or .mat file, or a mapping of arrays."
        )
    if not path.is_file():
        raise FileNotFoundError(f"channel_data={str(source)!r} names no file: {path} does not exist.")
    status = path.stat()
    # A file system's clock is coarse, so a file that was just written could change again and keep its stamp.
    load = _load_file if time.time() - status.st_ctime > SETTLING_S else _load_file.__wrapped__
    return load(path, (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))


@functools.lru_cache(maxsize=2)
def _load_file(path: Path, version: tuple[int, ...]) -> ChannelData:
    """Every env of a run asks for the same file. `version` makes a changed one be read again."""
    with files.in_file(path) as variables:
        return ChannelData(clean_arrays(variables, str(path)))


def distinct(rng: np.random.Generator, pool: int, episodes: int, count: int) -> NDArray:
    """`count` different numbers below `pool` for each episode, in random order. This is Floyd's algorithm, whose
    cost does not grow with the pool."""
    chosen = np.empty((episodes, count), np.intp)
    for column, top in enumerate(range(pool - count, pool)):
        drawn = rng.integers(top + 1, size=episodes)
        chosen[:, column] = np.where((chosen[:, :column] == drawn[:, None]).any(1), top, drawn)
    return rng.permuted(chosen, axis=1)


class Visit(NamedTuple):
    """Where episodes are in the data."""

    positions: NDArray
    """The users' places in the pool, then the eavesdropper's if the data gives it none: `[episodes, K or K + 1]`."""
    snapshot: NDArray
    """The next snapshot, `[episodes]`."""


class DataModel(ChannelModel[Visit]):
    """Fixed users are the first K of the pool, and roaming users are K distinct ones for each episode. An episode
    steps through any snapshots from a random start, and goes on from the first after the last."""

    unused_keywords = (
        *("fading_correlation", "ris_bs_paths", "ris_rows", "path_loss_at_1m_db"),
        *("user_positions", "user_disc_center", "user_disc_radius_m", "ris_disc_radius_m"),
        *("bs_position", "ris_position", "eve_position"),
        *(
            f"{link}_{quantity}"
            for link in ("user_ris", "user_bs", "eve_ris", "eve_bs", "ris_bs")
            for quantity in ("exponent", "rician_factor")
        ),
    )

    def __init__(self, data: ChannelData, split: str, users: int) -> None:
        self.data = data
        everyone = np.arange(data.num_positions)
        held_out = everyone % HOLD_OUT_EVERY == HOLD_OUT_EVERY - 1
        self.pool = {"all": everyone, "train": everyone[~held_out], "test": everyone[held_out]}[split]
        self.needed = users + ("bs_eve" not in data)
        if len(self.pool) < self.needed:
            raise ValueError(
                f"channel_data has {len(self.pool)} positions{f' in data_split={split!r}' * (split != 'all')}, with "
                f"bs_user of shape {list(data['bs_user'].shape)} read as [..., P, M]. num_users={users} needs "
                f"{self.needed}{', one of them for the eavesdropper' * (self.needed > users)}."
            )

    def begin(self, scenario: Scenario, episodes: int, rng: np.random.Generator) -> tuple[Site, Visit]:
        """Choose each episode's positions and first snapshot."""
        positions = self.pool[None, : self.needed]
        if scenario.users == "roaming":
            positions = self.pool[distinct(rng, len(self.pool), episodes, self.needed)]
        return self._site(positions), Visit(positions, rng.integers(self.data.num_snapshots, size=episodes))

    def draw(
        self, scenario: Scenario, site: Site, state: Visit, shape: tuple[int, int], rng: np.random.Generator
    ) -> tuple[Links, Visit]:
        """Look the links up."""
        times = (state.snapshot + np.arange(shape[0])[:, None]) % self.data.num_snapshots

        def whole(link: str) -> NDArray:
            snapshots = self.data.snapshots(link)
            return snapshots[0] if len(snapshots) == 1 else snapshots[times]

        def at_positions(link: str) -> NDArray:
            snapshots = self.data.snapshots(link)
            return (
                snapshots[0, state.positions[None]]
                if len(snapshots) == 1
                else snapshots[times[..., None], state.positions]
            )

        shared = whole("bs_ris"), at_positions("bs_user"), at_positions("ris_user")
        links = (
            Links(*shared, whole("bs_eve"), whole("ris_eve"))
            if "bs_eve" in self.data
            else Links.from_receivers(*shared)
        )
        return links, state._replace(snapshot=times[-1] + 1)

    def nominal_amplitude(self, scenario: Scenario) -> float:
        """The RMS of `bs_user` over the whole pool, so that every split has the same scale."""
        return self.data.rms_amplitude

    def fixed_site(self, scenario: Scenario) -> Site:
        """The site of the first positions."""
        return self._site(self.pool[None, : self.needed])

    def _site(self, positions: NDArray) -> Site:
        def place(name: str) -> NDArray:
            return self.data.get(name, np.full(3, np.nan))[None]

        receivers = np.full((*positions.shape, 3), np.nan)
        if "positions" in self.data:
            receivers = self.data["positions"][positions]
        if "bs_eve" in self.data:
            receivers = np.concatenate([receivers, np.tile(place("eve_position"), (len(positions), 1, 1))], 1)
        return Site(receivers, place("ris_position"), place("bs_position"))
