"""`gym-crack evaluate` and `gym-crack reproduce`."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, ClassVar

from annotated_types import Interval

from crack_agents.cli.command import Parallel, exit_on_failures
from crack_agents.cli.flags import Alternatives
from crack_agents.training import runs
from gym_crack.core.settings import Keywords, Seed

TABLES, PLOTS = (".csv", ".json", ".md", ".tex"), (".png", ".pdf")


@dataclass(frozen=True)
class Evaluate(Parallel):
    """Compare baselines and trained agents on the same episodes, or draw their curves along a keyword."""

    takes_env_keywords = True
    after_interrupt: ClassVar[str] = "With --vary, the same command with --resume goes on from the finished points."

    policies: tuple[str, ...] = field(default=(), metadata={"positional": True})
    """Baselines, shipped agents, run or sweep folders, or SB3 zip files. Where a name is ambiguous, write
    `agent:NAME`, `baseline:NAME` or `./NAME`."""
    env: str | None = None
    """A registered id, or MODULE:ID for one of your own. None takes that of the runs."""
    vary: Alternatives = field(default_factory=dict)
    """One keyword and its values, such as `tx_power_dbm=0,10,20,30`."""
    episodes: Annotated[int, Interval(ge=2)] = 500
    """Unseen episodes for each policy."""
    seed: Seed = 0
    """Picks the episodes, and the draws that attacks are crafted on."""
    allow_pickle: bool = False
    """Load SB3 zip files, which can run code."""
    out: Path | None = None
    """A new folder, or a new .csv, .json, .md or .tex file. With --vary the plot is saved too, and this may name it
    as .png or .pdf. None picks a folder under runs/."""
    resume: bool = False
    """Go on with a --vary that was stopped."""

    def run(self, given: Keywords, command: str) -> None:
        """Score, save, and only then print."""
        from crack_agents.evaluation.evaluate import evaluate

        if not self.vary and (self.resume or (self.out and self.out.suffix.lower() in PLOTS)):
            raise ValueError("--resume, and a plot as --out, need --vary.")
        out = self.out or runs.choose_folder(None, "evaluation", self.resume)
        files, jobs = self._places(out)
        with reserved(files, jobs):
            result = evaluate(
                self.policies,
                self.env,
                episodes=self.episodes,
                seed=self.seed,
                vary=self.vary or None,
                jobs=jobs if self.vary else None,
                workers=self.workers,
                ray_address=self.ray_address,
                allow_pickle=self.allow_pickle,
                progress=True,
                **given,
            )
            for path in files:
                (result.plot if path.suffix.lower() in PLOTS else result.save)(path)
            shutil.rmtree(jobs, ignore_errors=True)
        print(f"{result}\n\nSaved in {', '.join(map(str, files))}")

    def _places(self, out: Path) -> tuple[list[Path], Path]:
        """The files to write, and the hidden folder that keeps finished points until then."""
        suffix = out.suffix.lower()
        if suffix in TABLES + PLOTS:
            beside = [out.with_suffix(".png" if suffix in TABLES else ".csv")] if self.vary else []
            return [out, *beside], out.with_name(f".{out.name}.jobs")
        if out.is_file() or runs.is_used(out):
            raise FileExistsError(f"{out} exists. Choose another --out.")
        if suffix[1:].isalpha() and not out.is_dir():
            raise ValueError(f"--out {out} must be a folder, or end in one of {', '.join(TABLES + PLOTS)}.")
        names = ["results.json", *(["results.csv", "curves.png", "curves.pdf"] if self.vary else [])]
        return [out / name for name in names], out / ".jobs"


@contextmanager
def reserved(files: list[Path], jobs: Path) -> Iterator[None]:
    """Keep other commands off the files, which must be new. A folder that was made for nothing is removed again."""
    lock = jobs.with_suffix(".lock")
    is_ours = jobs.name == ".jobs" or not jobs.parent.exists()
    with runs.locked(lock, files[0]):
        try:
            if taken := [path for path in files if path.exists()]:
                raise FileExistsError(f"{taken[0]} exists. Choose another --out.")
            yield
        finally:
            with suppress(OSError):
                lock.unlink()
                if is_ours:
                    jobs.parent.rmdir()


@dataclass(frozen=True)
class Reproduce(Parallel):
    """Compute the papers' figures, the page of claims and the ranking."""

    after_interrupt: ClassVar[str] = "Run the same command to go on."

    studies: tuple[str, ...] = field(default=(), metadata={"positional": True})
    """crack-4 to crack-13, autoencoder-2, ranking; or `attacks` for those that need no training. The default is all."""
    quick: bool = False
    """Few draws and little training: a check that everything runs, not a result."""
    out: Path | None = None
    """None means results/, or results-quick/."""
    seed: Seed = 0
    """The first seed of every study."""

    def run(self, given: Keywords, command: str) -> None:
        """Run the studies."""
        from crack_agents.studies.runner import reproduce

        folder = self.out or Path("results-quick" if self.quick else "results")
        errors = reproduce(self.studies, folder, self.quick, self.seed, self.workers, self.ray_address)
        print(f"Saved in {folder}")
        exit_on_failures(errors)
