"""Train a link end to end into a victim folder."""

from dataclasses import asdict
from pathlib import Path

import torch
from torch.utils.tensorboard import SummaryWriter
from tqdm.auto import tqdm

from crack_agents.training import runs
from crack_agents.training.victim_checks import check_victim, read_rates, write_rates
from crack_agents.training.victim_recipes import VictimRecipe, stored_recipe
from crack_agents.training.victim_trainer import CALIBRATION, Trainer
from gym_crack.autoencoder import victims
from gym_crack.autoencoder.config import LinkConfig
from gym_crack.autoencoder.error_rates import ErrorRate
from gym_crack.autoencoder.link import Link
from gym_crack.autoencoder.modes import victim_mode
from gym_crack.core import storage
from gym_crack.core.settings import Seed, check
from gym_crack.core.torch_state import plain_torch

LOG_EVERY = 100


@plain_torch()
def source_of_weights(config: LinkConfig, victim: str) -> Path:
    """The folder of the shipped victim or the user's that a link begins from, if its networks fit."""
    folder = victims.locate(victim)
    ours, theirs = Link(config).state_dict(), Link(victims.read_link(folder)).state_dict()
    if ours.keys() != theirs.keys() or any(ours[name].shape != theirs[name].shape for name in ours):
        raise ValueError(
            f"init_from={victim!r} has networks of other sizes. Keep its kind of link, its widths, and its numbers of "
            "antennas, elements and messages."
        )
    return folder


def run_steps(trainer: Trainer, checkpoint: runs.Checkpoint, folder: Path, progress: bool) -> None:
    """Take the recipe's remaining steps, with logs and checkpoints."""
    start, steps = checkpoint.restore() or 0, trainer.recipe.steps
    with SummaryWriter(folder / runs.TENSORBOARD, purge_step=start + 1, flush_secs=5) as writer:
        bar = tqdm(range(start, steps), "training", steps, initial=start, disable=not progress)
        recent = []
        for step in bar:
            recent.append(trainer.learn(step))
            if (step + 1) % LOG_EVERY == 0 or step + 1 == steps:
                means = {name: torch.stack([logged[name] for logged in recent]).mean().item() for name in recent[0]}
                recent.clear()
                for name, mean in means.items():
                    writer.add_scalar(f"train/{name}", mean, step + 1)
                bar.set_postfix(loss=f"{means['loss']:.2g}", ser=f"{means['ser']:.2g}", refresh=False)
            if checkpoint.due or step + 1 == steps:
                checkpoint.save(step + 1)


@plain_torch()
@victim_mode(gradients=True)
def train_victim(
    config: LinkConfig,
    recipe: VictimRecipe,
    folder: Path,
    seed: int = 0,
    resume: bool = False,
    device: str = "cpu",
    progress: bool = True,
    command: str | None = None,
) -> dict[str, ErrorRate]:
    """Train, or go on from the folder's checkpoint. Returns the error rates of `check_victim`."""
    seed = check("seed", seed, Seed)
    trainer = Trainer(config, recipe, seed, victims.torch_device(device))
    checkpoint = runs.Checkpoint(folder, trainer, [trainer.optimizer])
    settings = {"link": asdict(config), "recipe": asdict(recipe), "seed": seed}
    notes = {"command": command}
    if resume and runs.is_used(folder):
        stored = storage.read_config(folder, "victim", "recipe")["recipe"]
        if stored_recipe(stored) == recipe:
            settings["recipe"] = stored  # An older one has fewer settings.
    if recipe.init_from is not None and not (checkpoint.path.exists() or (folder / runs.RESULTS).exists()):
        storage.load_weights(trainer.link, source_of_weights(config, recipe.init_from))
        notes["init_from_fingerprint"] = victims.fingerprint(recipe.init_from)
    with runs.claim(folder, "victim", settings, resume, **notes):
        if (folder / runs.RESULTS).exists():
            return read_rates(folder / runs.RESULTS)
        run_steps(trainer, checkpoint, folder, progress)
        trainer.link.calibrate(trainer.generator(CALIBRATION), min(64, 1 + recipe.test_symbols // 8192))
        storage.write_tensors(folder / storage.WEIGHTS, trainer.link.state_dict())
        rates = check_victim(victims.load(folder, device=device), recipe.test_symbols, seed)
        write_rates(folder / runs.RESULTS, rates)
        checkpoint.path.unlink()
        return rates
