"""`gym-crack train-victim`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Literal

from crack_agents.cli.command import Resumable
from crack_agents.training import runs
from crack_agents.training.victim_recipes import VictimRecipe, stored_recipe, victim_recipe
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
        from crack_agents.training.victim_training import source_of_weights, train_victim
        from gym_crack.autoencoder import victims

        link = {name: value for name, value in given.items() if name in names(LinkConfig)}
        changes = {name: value for name, value in given.items() if name not in link}
        source = changes.get("init_from")
        inherited = {} if source is None else keywords_of(victims.read_link(victims.locate(source)))
        config, seed = build(LinkConfig, inherited | link), self.seed or 0
        base = victim_recipe(self.preset, config.link)
        name = f"victim-{config.link}-{config.num_scatterers}-seed{seed}"
        if self.resume and runs.is_used(folder := runs.folder_to_resume(self.out, name)):
            stored = storage.read_config(folder, "victim", "link", "recipe", "seed")
            config, base = build(LinkConfig, stored["link"] | link), stored_recipe(stored["recipe"])
            seed = stored["seed"] if self.seed is None else seed
        recipe = build(VictimRecipe, keywords_of(base) | changes)
        # Whatever can be refused is, before the folder is made.
        victims.torch_device(self.device)
        if source is not None:
            source_of_weights(config, source)
        folder = runs.choose_folder(self.out, name, self.resume)
        rates = train_victim(config, recipe, folder, seed, self.resume, self.device, command=command)
        path = str(folder if folder.name not in storage.folders_in(victims.SHIPPED) else folder.absolute())
        print(f"\n{describe(config, rates)}\n\nSaved in {folder}. To attack it, pass victim={path!r}.")
