"""What a name that a user types stands for: a baseline, a shipped agent or a folder. It is never a guess."""

import os
from pathlib import Path

from gym_crack.core import storage

SHIPPED = Path(__file__).parents[1] / "shipped"
AGENT_PREFIX, BASELINE_PREFIX = "agent:", "baseline:"


def refuse_if_also_a_folder(name: str, kind: str, prefix: str) -> None:
    """A name that is also a folder of results in the working directory could mean either."""
    if Path(name, storage.CONFIG).is_file():
        raise ValueError(
            f"{name!r} names both a {kind} and a folder here. Pass './{name}' for the folder, or '{prefix}{name}'."
        )


def locate_run(name_or_folder: str | os.PathLike) -> Path:
    """The folder of a shipped agent's name, or the folder itself. A `Path` is always a folder."""
    shipped = storage.folders_in(SHIPPED)
    if isinstance(name_or_folder, str) and (name := name_or_folder.removeprefix(AGENT_PREFIX)) in shipped:
        if name == name_or_folder:
            refuse_if_also_a_folder(name, "shipped agent", AGENT_PREFIX)
        return SHIPPED / name
    if not Path(name_or_folder).is_dir():
        raise FileNotFoundError(
            f"{os.fspath(name_or_folder)!r} is neither a run folder nor a shipped agent ({', '.join(shipped)})."
        )
    return Path(name_or_folder)
