"""`gym-crack train` and `gym-crack sweep`."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar

from crack_agents.cli.command import Parallel, Resumable, exit_on_failures
from crack_agents.cli.flags import Alternatives
from crack_agents.training.options import Training
from gym_crack.core.settings import Keywords, Seed


@dataclass(frozen=True)
class Train(Resumable):
    """Train an agent, and print it beside the baselines."""

    groups: ClassVar[Mapping[str, type]] = {"training": Training}
    takes_env_keywords = True

    env: str | None = None
    """A registered id, or MODULE:ID for one of your own. None means CrackMISO-v0."""

    def run(self, given: Keywords, command: str) -> None:
        """Train, and print the report."""
        import torch

        from crack_agents.training.train import train

        torch.set_num_threads(1)  # The networks are small: more threads only wait for each other.
        agent = train(self.env, out=self.out, seed=self.seed, resume=self.resume, command=command, **given)
        print(f"\n{agent.report}\n\nSaved in {agent.folder}. To see its logs: tensorboard --logdir", end=" ")
        print(shlex.quote(str(agent.folder)))


@dataclass(frozen=True)
class Sweep(Parallel, Resumable):
    """Train over seeds and a grid of settings, and gather one table and one plot."""

    groups: ClassVar[Mapping[str, type]] = {"training": Training}
    takes_env_keywords = True

    grid: Alternatives = field(default_factory=dict)
    """Env keywords, training flags or hyperparameters, such as `num_elements=64,128 algo=securecoder,ppo`."""
    seeds: tuple[Seed, ...] = ()
    """The default is three, from --seed on."""
    env: str = "CrackMISO-v0"
    """A registered id, or MODULE:ID for one of your own."""

    def run(self, given: Keywords, command: str) -> None:
        """Sweep, and print the table."""
        from crack_agents.training.sweeps import sweep

        if self.seeds and self.seed is not None:
            raise ValueError("--seed has no effect beside --seeds. Pass one of the two.")
        seeds = self.seeds or range(self.seed or 0, (self.seed or 0) + 3)
        pool: Keywords = {"workers": self.workers, "ray_address": self.ray_address}
        result = sweep(self.env, self.grid, seeds, out=self.out, resume=self.resume, **pool, **given)
        print(f"\n{result}\n\nSaved in {result.folder}")
        exit_on_failures(result.errors)
