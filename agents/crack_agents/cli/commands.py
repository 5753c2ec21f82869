"""The subcommands. Each imports its work when it runs, so that `--help` is quick."""

import shlex
import sys
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, Literal

from tyro.conf import Positional

from crack_agents.cli.flags import EnvFlags, Grid, LinkFlags, RecipeFlags, TrainingFlags
from crack_agents.training import runs
from crack_agents.training.victim_recipes import VictimRecipe, victim_recipe
from gym_crack.autoencoder.config import LinkConfig
from gym_crack.core import storage
from gym_crack.core.settings import build, keywords_of


def exit_on_failures(errors: dict[Path, str]) -> None:
    if errors:
        sys.exit("\n".join([f"{len(errors)} failed; the others are saved.", *(f"{k}: {v}" for k, v in errors.items())]))


@dataclass(frozen=True)
class Resumable:
    after_interrupt: ClassVar[str] = "Run the same command with --resume to go on."

    out: Path | None = None
    """A new folder for the results. None picks one under runs/."""
    seed: int | None = None
    """None means 0, or the seed of the work that is resumed."""
    resume: bool = False
    """Go on from where this work stopped."""


@dataclass(frozen=True)
class Parallel:
    workers: int | None = None
    """Local processes. None means one for each core."""
    ray_address: str | None = None
    """Use this existing Ray cluster."""


@dataclass(frozen=True)
class Train(Resumable):
    """Train an agent, and print it beside the baselines."""

    env: str | None = None
    """A registered id. None means CrackMISO-v0."""
    training: TrainingFlags = field(default_factory=TrainingFlags)
    keywords: EnvFlags = field(default_factory=EnvFlags)

    def run(self, words: list[str]) -> None:
        import torch

        from crack_agents.training.train import train

        torch.set_num_threads(1)  # The networks are small: more threads only wait for each other.
        given = self.training.typed(words) | self.keywords.typed(words)
        agent = train(self.env, out=self.out, seed=self.seed, resume=self.resume, command=shlex.join(words), **given)
        print(f"\n{agent.report}\n\nSaved in {agent.folder}. To see its logs: tensorboard --logdir", end=" ")
        print(shlex.quote(str(agent.folder)))


@dataclass(frozen=True)
class TrainVictim(Resumable):
    """Train a double-RIS autoencoder to attack."""

    preset: Literal["tuned", "paper"] = "tuned"
    """`paper` is binary cross-entropy at 15 dB, on 100,000 symbols for 1000 epochs."""
    device: str = "cpu"
    config: LinkFlags = field(default_factory=LinkFlags)
    recipe: RecipeFlags = field(default_factory=RecipeFlags)

    def run(self, words: list[str]) -> None:
        from crack_agents.training.victim_checks import describe
        from crack_agents.training.victim_training import train_victim

        name = f"victim-{self.config.link}-{self.config.num_scatterers}-seed{self.seed or 0}"
        folder = runs.choose_folder(self.out, name, self.resume)
        stored: dict[str, Any] = {
            "link": {},
            "recipe": keywords_of(victim_recipe(self.preset, self.config.link)),
            "seed": 0,
        }
        if self.resume and runs.is_used(folder):
            stored = storage.read_config(folder, "victim", *stored)
        config = build(LinkConfig, stored["link"] | self.config.typed(words))
        recipe = build(VictimRecipe, stored["recipe"] | self.recipe.typed(words))
        seed = stored["seed"] if self.seed is None else self.seed
        results = train_victim(config, recipe, folder, seed, self.resume, self.device, command=shlex.join(words))
        print(f"\n{describe(results)}\n\nSaved in {folder}. To attack it, pass victim={str(folder)!r}.")


@dataclass(frozen=True)
class Evaluate:
    """Compare baselines and trained agents on the same channel draws."""

    after_interrupt: ClassVar[str] = "Nothing was written."

    policies: Positional[tuple[str, ...]]
    """Baselines, shipped agents, run folders or SB3 zip files. `agent:NAME` is the shipped agent, not the baseline."""
    env: str | None = None
    """A registered id. None takes that of the runs."""
    episodes: int = 500
    allow_pickle: bool = False
    """Load SB3 zip files, which can run code."""
    out: Path | None = None
    """A new JSON file, or a new folder for results.json. None picks a folder under runs/."""
    seed: int = 0
    keywords: EnvFlags = field(default_factory=EnvFlags)

    def run(self, words: list[str]) -> None:
        from crack_agents.evaluation.evaluate import evaluate

        out = runs.choose_folder(self.out, "evaluation", resume=False)
        if out.is_file() or runs.is_used(out):
            raise FileExistsError(f"{out} exists. Choose another --out.")
        path = out if out.suffix == ".json" else out / runs.RESULTS
        options: dict[str, Any] = {"episodes": self.episodes, "seed": self.seed, "allow_pickle": self.allow_pickle}
        report = evaluate(self.policies, self.env, progress=True, **options, **self.keywords.typed(words))
        print(report)
        report.save(path)
        print(f"\nSaved in {path}")


@dataclass(frozen=True)
class Reproduce(Parallel):
    """Compute the papers' figures, the page of claims and the ranking."""

    after_interrupt: ClassVar[str] = "Run the same command to go on."

    studies: Positional[tuple[str, ...]] = ()
    """crack-4 to crack-13, autoencoder-2, ranking; or `attacks` for those that need no training. None runs all."""
    quick: bool = False
    """Few draws and little training: a check that everything runs, not a result."""
    out: Path | None = None
    """None means results/, or results-quick/."""
    seed: int = 0

    def run(self, words: list[str]) -> None:
        from crack_agents.studies.runner import reproduce

        folder = self.out or Path("results-quick" if self.quick else "results")
        errors = reproduce(
            self.studies, folder, self.quick, self.seed, workers=self.workers, ray_address=self.ray_address
        )
        print(f"Saved in {folder}")
        exit_on_failures(errors)


@dataclass(frozen=True)
class Sweep(Parallel, Resumable):
    """Train over seeds and a grid of settings, and gather one table."""

    grid: Grid = field(default_factory=dict)
    """Env keywords, training options or hyperparameters, such as `num_elements=64,128 algo=securecoder,ppo`."""
    seeds: tuple[int, ...] = ()
    """None means three, from --seed on."""
    env: str = "CrackMISO-v0"
    training: TrainingFlags = field(default_factory=lambda: replace(TrainingFlags(), compare=False))
    keywords: EnvFlags = field(default_factory=EnvFlags)

    def run(self, words: list[str]) -> None:
        from crack_agents.training.sweeps import sweep

        folder, seeds = runs.choose_folder(self.out, "sweep", self.resume), self.seeds
        seeds = seeds or tuple(range(self.seed or 0, (self.seed or 0) + 3))
        common = self.training.typed(words) | self.keywords.typed(words)
        pool: dict[str, Any] = {"workers": self.workers, "ray_address": self.ray_address}
        table, errors = sweep(self.env, self.grid, seeds, folder, common, self.resume, **pool)
        print(f"\n{table}\n\nSaved in {folder}")
        exit_on_failures(errors)


COMMANDS: dict[str, Any] = {
    "train": Train,
    "train-victim": TrainVictim,
    "evaluate": Evaluate,
    "reproduce": Reproduce,
    "sweep": Sweep,
}
