"""What the subcommands share. Each imports its work only when it runs, so that `--help` is quick."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from gym_crack.core.settings import Checked, Count, Keywords, Seed


@dataclass(frozen=True)
class Command(Checked):
    """A subcommand. Its fields are its own flags, and its docstring is its help."""

    groups: ClassVar[Mapping[str, type]] = {}
    """Further settings whose fields are flags, by the title of their part of the help."""
    takes_env_keywords: ClassVar[bool] = False
    after_interrupt: ClassVar[str] = "Run the same command with --resume to go on."

    def run(self, given: Keywords, command: str) -> None:
        """Do the work. `given` holds the typed flags of the further settings, and `command` is the whole line."""
        raise NotImplementedError


@dataclass(frozen=True)
class Resumable(Command):
    """Work that fills a folder of its own."""

    out: Path | None = None
    """A new folder for the results. None picks one under runs/."""
    seed: Seed | None = None
    """None means 0, or the seed of the work that is resumed."""
    resume: bool = False
    """Go on from where this work stopped."""


@dataclass(frozen=True)
class Parallel(Command):
    """Work that is made of independent jobs."""

    workers: Count | None = None
    """Local processes. None means one for each core."""
    ray_address: str | None = None
    """Use the Ray cluster that is running at this HOST:PORT."""


def exit_on_failures(errors: Mapping[Path, str]) -> None:
    """End with an error that lists the jobs that failed."""
    if errors:
        sys.exit("\n".join([f"{len(errors)} failed; the others are saved.", *(f"{k}: {v}" for k, v in errors.items())]))
