"""`gym-crack train-victim`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from crack_agents.cli.command import Resumable
from crack_agents.training import runs
from crack_agents.training.victim_recipes import VictimRecipe, victim_recipe
from gym_crack.autoencoder.config import LinkConfig
from gym_crack.core import storage
from gym_crack.core.settings import Keywords, build, keywords_of, names


@dataclass(frozen=True)
class TrainVictim(Resumable):
    """Train a double-RIS autoencoder to attack."""

    groups: ClassVar[Mapping[str, type]] = {"the link": LinkConfig, "changes to the preset": VictimRecipe}

    preset: Literal["tuned", "paper"] = "tuned"
    """`paper` is binary cross-entropy at 15 dB, on 100,000 symbols for 1000 epochs."""
    device: str = "cpu"
    """Where torch trains it."""

    def run(self, given: Keywords, command: str) -> None:
        """Train, and print the victim's error rates."""
        from crack_agents.training.victim_checks import describe
        from crack_agents.training.victim_training import train_victim

        link = {name: value for name, value in given.items() if name in names(LinkConfig)}
        changes = {name: value for name, value in given.items() if name not in link}
        asked = build(LinkConfig, link)
        name = f"victim-{asked.link}-{asked.num_scatterers}-seed{self.seed or 0}"
        stored: dict[str, Any] = {"link": {}, "recipe": keywords_of(victim_recipe(self.preset, asked.link)), "seed": 0}
        if self.resume and runs.is_used(folder := runs.folder_to_resume(self.out, name)):
            stored = storage.read_config(folder, "victim", *stored)
        config, recipe = build(LinkConfig, stored["link"] | link), build(VictimRecipe, stored["recipe"] | changes)
        seed = stored["seed"] if self.seed is None else self.seed
        folder = runs.choose_folder(self.out, name, self.resume)
        results = train_victim(config, recipe, folder, seed, self.resume, self.device, command=command)
        print(f"\n{describe(results)}\n\nSaved in {folder}. To attack it, pass victim={str(folder)!r}.")
