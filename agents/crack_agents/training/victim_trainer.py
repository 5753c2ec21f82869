"""One gradient step of a link, end to end."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from crack_agents.training.victim_recipes import VictimRecipe
from gym_crack.autoencoder.cascade import Propagation
from gym_crack.autoencoder.channels import Paths
from gym_crack.autoencoder.config import LinkConfig
from gym_crack.autoencoder.error_rates import measure_swapped
from gym_crack.autoencoder.link import Link
from gym_crack.autoencoder.signals import add_noise, as_complex, gaussian, unit
from gym_crack.core.torch_state import plain_torch

WARMUP_STEPS = 100
# What each generator draws.
CHANNELS, MESSAGES, NOISE, CALIBRATION, STEERING = range(5)
# Of each of the two losses that keep the decoder listening.
FIRST_WEIGHT = 0.03
# With adversarial training on both attack channels, this share of a batch is attacked over double scattering.
SCATTERED_SHARE = 0.375


class Steering(NamedTuple):
    """How the weight of a loss follows an error rate."""

    every: int
    gain: float
    least_weight: float

    def adjust(self, weight: Tensor, miss: float) -> None:
        """Raise `weight` in place if the rate misses its target, and lower it if `miss` is negative."""
        weight.mul_(math.exp(self.gain * miss)).clamp_(self.least_weight, 1)


ERASED_STEERING, SWAPPED_STEERING = Steering(20, 0.5, 0.01), Steering(80, 3.0, 0.001)


class Adversaries(NamedTuple):
    """Universal perturbations that climb the training loss while the link descends it."""

    size: int
    stride: float
    """Their step, as a share of the budget's radius."""
    restart_every: int
    """One of them starts afresh after this many steps."""

    def climb(self, directions: Tensor, gradient: Tensor, step: int, noise: torch.Generator) -> Tensor:
        """The `[size, N_r]` directions after one step."""
        moved = unit(directions) + self.stride * unit(gradient)
        if step % self.restart_every == 0:
            moved[step // self.restart_every % self.size] = gaussian(moved.shape[1:], noise)
        return moved


IDEAL_ADVERSARIES = Adversaries(16, 0.2, 20)
# G changes with every symbol, so these need more symbols each, and gentler steps.
SCATTERED_ADVERSARIES = Adversaries(4, 0.1, 200)


class Fading(NamedTuple):
    """The channels of a batch, which serve several steps."""

    number: int
    paths: Paths
    attack_paths: Paths | None
    """For the batch's last symbols, if they are attacked over double scattering."""


def fast_in_bfloat16(device: torch.device) -> bool:
    """Whether the processor multiplies bfloat16 natively; emulated, it is slower than single precision."""
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


class Trainer(nn.Module):
    """Every draw follows from the seed and the step, so a resumed training goes on exactly as it would have.

    To keep the decoder listening, two quarters of the batch are decoded a second time with a wrong cascaded channel.
    The first quarter gets those of strangers, which are symbols on other fading. The second gets those of its twins
    in the first quarter, which have the same fading and other messages.
    """

    directions: Tensor
    scattered_directions: Tensor
    swap_weight: Tensor
    """The weight of the loss on strangers' channels."""
    twin_weight: Tensor

    def __init__(self, config: LinkConfig, recipe: VictimRecipe, seed: int, device: torch.device) -> None:
        super().__init__()
        self.recipe, self.seed, self.device = recipe, seed, device
        self.quarter = recipe.batch_size // 4
        self.scattered = 0
        if recipe.adversarial_psr_db is not None and recipe.adversarial_channels == "both":
            self.scattered = int(SCATTERED_SHARE * recipe.batch_size)
        with plain_torch():
            torch.default_generator.manual_seed(seed)
            self.link, size = Link(config), 2 * config.num_rx_antennas
            self.register_buffer("directions", torch.randn(IDEAL_ADVERSARIES.size, size))
            # A checkpoint holds these two only if its recipe uses them.
            scattered_directions = torch.randn(SCATTERED_ADVERSARIES.size, size)
            self.register_buffer("scattered_directions", scattered_directions, persistent=self.scattered > 0)
            self.register_buffer("twin_weight", torch.tensor(FIRST_WEIGHT), recipe.swapped_target is not None)
            self.register_buffer("swap_weight", torch.tensor(FIRST_WEIGHT))
        self.to(device)
        self.optimizer = torch.optim.AdamW(self.link.parameters(), weight_decay=recipe.weight_decay, fused=True)
        self._fading: Fading | None = None

    def generator(self, purpose: int, index: int = 0) -> torch.Generator:
        """The draws for one purpose and one step."""
        return self.link.generator(int(np.random.SeedSequence([self.seed, purpose, index]).generate_state(1)[0]))

    def draw_fading(self, number: int) -> Fading:
        """The channels of this number, with the recipe's jitter and twins."""
        recipe, generator = self.recipe, self.generator(CHANNELS, number)
        paths = self.link.route(recipe.batch_size, generator)
        for factors in paths:
            jitter = torch.randn(recipe.batch_size, 1, 1, generator=generator, device=self.device)
            factors.left[..., :-1] *= (recipe.scatter_jitter * jitter).exp()
            if recipe.swapped_target is not None:
                for side in factors:
                    side[self.quarter : 2 * self.quarter] = side[: self.quarter]
        return Fading(number, paths, self.link.attack_route(self.scattered, generator) if self.scattered else None)

    def batch(self, step: int) -> tuple[Tensor, Fading]:
        """The messages and the channels of a step."""
        recipe = self.recipe
        index = step if recipe.dataset_symbols is None else step % (recipe.dataset_symbols // recipe.batch_size)
        if self._fading is None or self._fading.number != index // recipe.channel_reuse:
            self._fading = self.draw_fading(index // recipe.channel_reuse)
        return self.link.draw_messages(recipe.batch_size, self.generator(MESSAGES, index)), self._fading

    def perturbations(self, ideal: Tensor, scattered: Tensor, channel: Propagation, attack: Paths | None) -> Tensor:
        """What arrives at each symbol of the batch, at a radius of 1. The last ones are attacked over double
        scattering, and half of the others over the ideal channel."""
        in_turn = torch.cat([unit(ideal), torch.zeros_like(ideal)])
        arrived = in_turn[torch.arange(self.recipe.batch_size - self.scattered) % len(in_turn)]
        if attack is None:
            return arrived
        attack_channel = self.link.attack_channel(Propagation(*(part[-self.scattered :] for part in channel)), attack)
        sent = unit(scattered)[torch.arange(self.scattered) % len(scattered)]
        return torch.cat([arrived, (attack_channel @ sent[..., None])[..., 0]])

    def loss(self, logits: Tensor, messages: Tensor) -> Tensor:
        """The recipe's loss, averaged over the symbols."""
        if self.recipe.loss == "cross-entropy":
            return functional.cross_entropy(logits, messages)
        one_hot = functional.one_hot(messages, logits.shape[1]).float()
        return functional.binary_cross_entropy(logits.softmax(1), one_hot)

    @torch.no_grad()
    def steer_by_erased_rate(self, context: Tensor, messages: Tensor, noise: torch.Generator, target: float) -> None:
        """Raise the weight of the strangers' loss if the decoder does too well on noise, and else lower it."""
        self.link.decoder.eval()
        logits = self.link.score(gaussian((len(messages), 1, self.link.num_rx_antennas), noise), context.float())
        self.link.decoder.train()
        # A link with few messages cannot err more often than chance does.
        target = min(target, 0.9 * (1 - 1 / self.link.num_messages))
        ERASED_STEERING.adjust(self.swap_weight, target - error_rate(logits[:, 0], messages).item())

    def steer_by_swapped_rate(self, step: int, target: float) -> None:
        """Raise the weight of the twins' loss if the swapped rate, as it will be reported, is too high."""
        self.link.eval()
        self.link.training = True  # P is not stored yet, so the link itself must still normalise by the batch.
        swapped = measure_swapped(self.link, symbols=1, seed=self.generator(STEERING, step).initial_seed())
        self.link.train()
        SWAPPED_STEERING.adjust(self.twin_weight, swapped.rate - target)

    def learn(self, step: int) -> dict[str, Tensor]:
        """One gradient step. Returns the numbers to log."""
        link, recipe, noise = self.link, self.recipe, self.generator(NOISE, step)
        messages, fading = self.batch(step)
        size = len(messages)
        strangers = 0 if recipe.erased_target is None else self.quarter
        twins = 0 if recipe.swapped_target is None else self.quarter
        ideal = as_complex(self.directions).detach().requires_grad_()
        scattered = as_complex(self.scattered_directions).detach().requires_grad_()
        with torch.autocast("cpu", enabled=fast_in_bfloat16(self.device)):
            codebook = link.encoder()
            signal, channel = link.transmit(codebook[messages], fading.paths)
            received = add_noise(signal, recipe.train_snr_db, noise)
            if recipe.adversarial_psr_db is not None:
                radius = link.budget(recipe.adversarial_psr_db) ** 0.5
                received = received + radius * self.perturbations(ideal, scattered, channel, fading.attack_paths)
            context = link.decoder.prepare(channel.cascade, codebook)
            signals, contexts = received, context
            if strangers or twins:
                signals = torch.cat([received, received[:strangers], received[twins : 2 * twins]])
                contexts = torch.cat([context, context[size - strangers :], context[:twins]])
            logits, by_strangers, by_twins = link.score(signals[:, None], contexts)[:, 0].split(
                [size, strangers, twins]
            )

        loss, logged = self.loss(logits, messages), {"ser": error_rate(logits, messages)}
        if recipe.erased_target is not None:
            if step % ERASED_STEERING.every == 0:
                self.steer_by_erased_rate(context, messages, noise, recipe.erased_target)
            loss = loss + self.swap_weight * self.loss(by_strangers, messages[:strangers])
            logged["erased_weight"] = self.swap_weight.clone()
        if recipe.swapped_target is not None:
            if step % SWAPPED_STEERING.every == 0:
                self.steer_by_swapped_rate(step, recipe.swapped_target)
            loss = loss + self.twin_weight * self.loss(by_twins, messages[twins : 2 * twins])
            logged["swapped_weight"] = self.twin_weight.clone()

        rate = min(1, (step + 1) / WARMUP_STEPS, 2 * (1 - step / recipe.steps)) if recipe.anneal else 1
        self.optimizer.param_groups[0]["lr"] = recipe.learning_rate * rate
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        for adversaries, directions in ((IDEAL_ADVERSARIES, ideal), (SCATTERED_ADVERSARIES, scattered)):
            if directions.grad is not None:
                # `directions` shares its memory with the buffer.
                directions.detach().copy_(adversaries.climb(directions.detach(), directions.grad, step, noise))
        return {"loss": loss.detach(), **logged}


def error_rate(logits: Tensor, messages: Tensor) -> Tensor:
    """The share of wrong decisions."""
    return (logits.argmax(1) != messages).float().mean()
