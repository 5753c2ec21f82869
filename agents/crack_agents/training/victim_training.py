"""Train a link end to end into a victim folder."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.tensorboard import SummaryWriter
from tqdm.auto import tqdm

from crack_agents.training import runs
from crack_agents.training.options import MAX_SEED
from crack_agents.training.victim_checks import check_victim
from crack_agents.training.victim_recipes import VictimRecipe
from gym_crack.autoencoder import victims
from gym_crack.autoencoder.attacks import unit
from gym_crack.autoencoder.channels import Paths
from gym_crack.autoencoder.config import LinkConfig
from gym_crack.autoencoder.link import Link, gaussian
from gym_crack.autoencoder.networks import as_complex
from gym_crack.core import storage
from gym_crack.core.settings import integer

WARMUP_STEPS = 100
LOG_EVERY = 100
# Adversarial training: this many perturbations each take this step, and one starts afresh this often.
ADVERSARIES, ADVERSARY_STRIDE, RESTART_EVERY = 16, 0.2, 20
# The loss on swapped channels: how often and how hard its weight is steered, and within what bounds.
STEER_EVERY, STEERING_GAIN, SWAP_WEIGHTS = 20, 0.5, (0.01, 1.0)
CHANNELS, MESSAGES, NOISE, CALIBRATION = range(4)


def fast_in_bfloat16(device: torch.device) -> bool:
    """Whether the processor multiplies bfloat16 natively; emulated, it is slower than single precision."""
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


class Trainer(nn.Module):
    """Every draw follows from the seed and the step, so a resumed training goes on exactly as it would have."""

    directions: Tensor
    swap_weight: Tensor

    def __init__(self, config: LinkConfig, recipe: VictimRecipe, seed: int, device: torch.device) -> None:
        super().__init__()
        torch.manual_seed(seed)
        self.link, self.recipe, self.seed, self.device = Link(config), recipe, seed, device
        self.register_buffer("directions", torch.randn(ADVERSARIES, 2 * config.num_rx_antennas))
        self.register_buffer("swap_weight", torch.tensor(0.03))
        self.to(device)
        self.optimizer = torch.optim.AdamW(self.link.parameters(), weight_decay=recipe.weight_decay, fused=True)
        self._paths: tuple[int, Paths] | None = None

    def generator(self, purpose: int, index: int = 0) -> torch.Generator:
        return self.link.generator(int(np.random.SeedSequence([self.seed, purpose, index]).generate_state(1)[0]))

    def batch(self, step: int) -> tuple[Tensor, Paths]:
        recipe = self.recipe
        index = step if recipe.dataset_symbols is None else step % (recipe.dataset_symbols // recipe.batch_size)
        draw = index // recipe.channel_reuse
        if self._paths is None or self._paths[0] != draw:
            generator = self.generator(CHANNELS, draw)
            self._paths = draw, self.link.route(recipe.batch_size, generator)
            for factors in self._paths[1]:
                jitter = torch.randn(recipe.batch_size, 1, 1, generator=generator, device=self.device)
                factors.left[..., :-1] *= (recipe.scatter_jitter * jitter).exp()
        return self.link.draw_messages(recipe.batch_size, self.generator(MESSAGES, index)), self._paths[1]

    def loss(self, logits: Tensor, messages: Tensor) -> Tensor:
        if self.recipe.loss == "cross-entropy":
            return functional.cross_entropy(logits, messages)
        one_hot = functional.one_hot(messages, logits.shape[1]).float()
        return functional.binary_cross_entropy(logits.softmax(1), one_hot)

    @torch.no_grad()
    def steer_listening(self, context: Tensor, messages: Tensor, noise: torch.Generator, target: float) -> None:
        self.link.decoder.eval()
        logits = self.link.decode(gaussian((len(messages), self.link.config.num_rx_antennas), noise), context.float())
        self.link.decoder.train()
        # A link with few messages cannot err more often than chance does.
        target = min(target, 0.9 * (1 - 1 / logits.shape[1]))
        shortfall = target - (logits.argmax(1) != messages).float().mean()
        self.swap_weight.mul_((STEERING_GAIN * shortfall).exp()).clamp_(*SWAP_WEIGHTS)

    def learn(self, step: int) -> tuple[Tensor, Tensor]:
        """One gradient step; returns the loss and the batch's error rate."""
        link, recipe, noise = self.link, self.recipe, self.generator(NOISE, step)
        messages, paths = self.batch(step)
        size, swapped = len(messages), 0 if recipe.erased_target is None else len(messages) // 4
        directions = as_complex(self.directions).detach().requires_grad_()
        with torch.autocast("cpu", enabled=fast_in_bfloat16(self.device)):
            codebook = link.encoder()
            signal, channel = link.transmit(codebook[messages], paths)
            received = signal + 10 ** (-recipe.train_snr_db / 20) * gaussian(signal.shape, noise)
            if recipe.adversarial_psr_db is not None:
                radius = link.budget(recipe.adversarial_psr_db) ** 0.5
                met = torch.cat([radius * unit(directions), torch.zeros_like(directions)])
                received = received + met[torch.arange(size) % len(met)]
            context = link.decoder.prepare(channel.cascade, codebook)
            # The first signals come again, with the channels of the last symbols.
            logits = link.decode(
                torch.cat([received, received[:swapped]]), torch.cat([context, context[size - swapped :]])
            )
        loss = self.loss(logits[:size], messages)
        if recipe.erased_target is not None:
            if step % STEER_EVERY == 0:
                self.steer_listening(context, messages, noise, recipe.erased_target)
            loss = loss + self.swap_weight * self.loss(logits[size:], messages[:swapped])

        rate = min(1, (step + 1) / WARMUP_STEPS, 2 * (1 - step / recipe.steps)) if recipe.anneal else 1
        self.optimizer.param_groups[0]["lr"] = recipe.learning_rate * rate
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        if directions.grad is not None:
            moved = unit(directions.detach()) + ADVERSARY_STRIDE * unit(directions.grad)
            if step % RESTART_EVERY == 0:
                moved[step // RESTART_EVERY % ADVERSARIES] = gaussian(moved.shape[1:], noise)
            as_complex(self.directions).copy_(moved)
        return loss.detach(), (logits[:size].argmax(1) != messages).float().mean()


def train_victim(
    config: LinkConfig,
    recipe: VictimRecipe,
    folder: Path,
    seed: int = 0,
    resume: bool = False,
    device: str = "cpu",
    progress: bool = True,
    command: str | None = None,
) -> dict[str, Any]:
    """Train, or go on from the folder's checkpoint. Returns the error rates of `check_victim`."""
    trainer = Trainer(config, recipe, integer("seed", seed, 0, MAX_SEED), victims.torch_device(device))
    settings = {"link": asdict(config), "recipe": asdict(recipe), "seed": seed}
    with runs.claim(folder, "victim", settings, resume, command=command):
        if (folder / runs.RESULTS).exists():
            return storage.read_json(folder / runs.RESULTS)
        checkpoint = runs.Checkpoint(folder, trainer, [trainer.optimizer])
        start = checkpoint.restore() or 0
        with SummaryWriter(folder / runs.TENSORBOARD, purge_step=start + 1, flush_secs=5) as writer:
            bar = tqdm(range(start, recipe.steps), "training", recipe.steps, initial=start, disable=not progress)
            recent = []
            for step in bar:
                recent.append(torch.stack(trainer.learn(step)))
                if (step + 1) % LOG_EVERY == 0 or step + 1 == recipe.steps:
                    loss, error_rate = torch.stack(recent).mean(0).tolist()
                    recent.clear()
                    writer.add_scalar("train/loss", loss, step + 1)
                    writer.add_scalar("train/swap_weight", trainer.swap_weight.item(), step + 1)
                    writer.add_scalar("train/ser", error_rate, step + 1)
                    bar.set_postfix(loss=f"{loss:.2g}", ser=f"{error_rate:.2g}", refresh=False)
                if checkpoint.due or step + 1 == recipe.steps:
                    checkpoint.save(step + 1)
        trainer.link.calibrate(trainer.generator(CALIBRATION), min(64, 1 + recipe.test_symbols // 8192))
        storage.write_tensors(folder / storage.WEIGHTS, trainer.link.state_dict())
        results = check_victim(victims.load(folder, device=device), recipe.test_symbols, seed)
        storage.write_json(folder / runs.RESULTS, results)
        checkpoint.path.unlink()
        return results
