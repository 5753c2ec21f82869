"""Universal perturbations (Section III). Each is one complex vector of `N_r` entries, within the budget."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from gym_crack.autoencoder.link import Link, Symbols, gaussian, join
from gym_crack.core.settings import Checked, integer, number

# Trial signals decoded at once: small enough to stay in the processor's cache.
TRIALS_AT_ONCE = 1024
# PGD's steps add up to this many radii, so that it can reach the sphere and then move along it.
PATH_RADII = 2.5
# The ridge of the pseudo-inverse of G, relative to the mean eigenvalue of G^H G.
RIDGE = 10.0
# Universal PGD's rounds: the share of restarts kept, the symbols in each step, and the steps.
PGD_ROUNDS = ((1, 128, 30), (1 / 8, 1024, 30), (1 / 64, 4096, 40))
PGD_SYMBOLS = 2**15
# RMAEF and RMAEP choose among their restarts by errors, counted softly so that rare ones still rank them.
SELECTION_SYMBOLS, SELECTION_SOFTNESS = 2**13, 0.5
# Restarts are screened on this share of their blocks. At most this many then run in full, and only those that
# reach this share of the best.
SCREENED_SHARE, FINALISTS, FINALIST_SHARE = 0.25, 3, 0.8


@dataclass(frozen=True)
class Threat(Checked):
    """What every attack is given: the frozen victim, the operating point and the budget."""

    victim: Link
    snr_db: float = 8.0
    psr_db: float = -7.0
    scattering: bool = False
    """Attack through the double-scattering channel G, not the ideal one."""

    def __post_init__(self) -> None:
        self._check(number, "snr_db psr_db", -100, 100)

    @property
    def radius(self) -> float:
        return self.victim.budget(self.psr_db) ** 0.5

    def draw(self, count: int, generator: torch.Generator) -> Symbols:
        return self.victim.draw(count, self.snr_db, generator, self.scattering)

    def generator(self, seed: int) -> torch.Generator:
        """The attacker's own draws, apart from those of `victim.generator(seed)`."""
        return self.victim.generator(seed ^ 0x5EED_A77A)


def length(vectors: Tensor) -> Tensor:
    return torch.view_as_real(vectors).square().sum((-2, -1)).sqrt()[..., None]


def unit(vectors: Tensor) -> Tensor:
    return vectors / length(vectors).clamp(min=1e-30)


def within(vectors: Tensor, radius: float) -> Tensor:
    """The projection onto the ball of `radius`."""
    return vectors * (radius / length(vectors).clamp(min=radius))


def jamming(threat: Threat, blocks: int, generator: torch.Generator) -> Tensor:
    """A Gaussian vector at the full budget for each block, `[blocks, N_r]`."""
    return threat.radius * unit(gaussian((blocks, threat.victim.config.num_rx_antennas), generator))


@torch.enable_grad()
def push_toward(victim: Link, symbols: Symbols, targets: Tensor, radius: float, steps: int) -> tuple[Tensor, Tensor]:
    """Lines 25 to 30 for each symbol and its target class: PGD on the cross-entropy, within `radius`.

    Returns the displacements and the true message's lead over all others there; below 0 it is lost.
    """
    displacement = torch.zeros_like(symbols.received)
    for _ in range(steps):
        trial = (symbols.received + displacement).requires_grad_()
        loss = torch.nn.functional.cross_entropy(victim.decode(trial, symbols.context), targets, reduction="sum")
        (gradient,) = torch.autograd.grad(loss, trial)
        displacement = within(displacement - PATH_RADII * radius / steps * unit(gradient), radius)
    logits = victim.decoder((symbols.received + displacement)[:, None], symbols.context)
    return displacement, margin(logits, symbols.messages)[:, 0]


def margin(logits: Tensor, messages: Tensor) -> Tensor:
    """The true message's logit minus the best other, `[S, T, messages]` to `[S, T]`."""
    true = messages[:, None, None].expand(-1, logits.shape[1], 1)
    return logits.gather(2, true)[..., 0] - logits.scatter(2, true, -torch.inf).max(2).values


def smallest_displacement(
    victim: Link, symbols: Symbols, max_radius: float, inner_steps: int, bisections: int
) -> tuple[int, Tensor] | None:
    """Lines 18 to 39 for all symbols and classes: the symbol that the least displacement fools, and that
    displacement. None if nothing within `max_radius` does.

    Every (symbol, class) pair bisects the same interval. Once some pair succeeds at a radius, those that failed
    there cannot have the minimum, so they are dropped; the result is that of bisecting each pair in full.
    """
    classes = torch.arange(victim.config.num_messages, device=symbols.messages.device)
    pairs = (symbols.messages[:, None] != classes).nonzero()
    low, high, found = 0.0, max_radius, None
    for _ in range(bisections):
        radius = (low + high) / 2
        parts = [
            push_toward(victim, symbols.select(part[:, 0]), part[:, 1], radius, inner_steps)
            for part in pairs.split(TRIALS_AT_ONCE)
        ]
        displacements, leads = (torch.cat(column) for column in zip(*parts, strict=True))
        if (leads < 0).any():
            best = leads.argmin()
            high, found, pairs = radius, (int(pairs[best, 0]), displacements[best]), pairs[leads < 0]
        else:
            low = radius
    return found


def map_back(channel: Tensor, displacement: Tensor) -> Tensor:
    """Line 12, with a ridge because G is singular, then scaled to arrive with the displacement's length."""
    gram = channel.mH @ channel
    ridge = RIDGE * gram.diagonal().real.mean() * torch.eye(len(gram), device=gram.device)
    sent = torch.linalg.solve(gram + ridge, channel.mH @ displacement)
    return sent * length(displacement) / length(channel @ sent).clamp(min=1e-30)


def accumulate(threat: Threat, symbols: Symbols, inner_steps: int, bisections: int, whole_block: bool) -> Tensor:
    """Lines 3 to 17: one pass over the blocks of `symbols`."""
    victim, size = threat.victim, threat.victim.config.block_length
    perturbation = torch.zeros_like(symbols.received[0])
    for start in range(0, len(symbols.messages), size):
        block = symbols.select(slice(start, start + size))
        block = block._replace(received=block.perturbed(perturbation))
        correct = victim.logits(block).argmax(1) == block.messages
        if not (correct.all() if whole_block else correct.any()):
            continue
        block = block.select(correct)
        if found := smallest_displacement(victim, block, 2 * threat.radius, inner_steps, bisections):
            symbol, step = found
            if block.attack_channel is not None:
                step = map_back(block.attack_channel[symbol], step)
            perturbation = within(perturbation + step, threat.radius)
    return perturbation


def rmaep(
    threat: Threat,
    seed: int = 0,
    blocks: int = 50,
    inner_steps: int = 20,
    bisections: int = 5,
    restarts: int = 48,
    whole_block: bool = False,
) -> Tensor:
    """Algorithm 1. `whole_block` reads line 9 literally: a block counts only if it has no error at all.

    Its strength depends mostly on which blocks come first. So `restarts` sets of blocks are begun with a single
    inner step, and the algorithm runs in full on the few that did best on further draws of the attacker's.
    """
    counts = {"blocks": blocks, "inner_steps": inner_steps, "bisections": bisections, "restarts": restarts}
    for name, value in counts.items():
        integer(name, value, 1)
    victim, generator = threat.victim, threat.generator(seed)
    size = victim.config.block_length
    openings = [threat.draw(math.ceil(SCREENED_SHARE * blocks) * size, generator) for _ in range(restarts)]
    held_out = threat.draw(SELECTION_SYMBOLS, generator)

    def attempt(sets: list[Symbols], steps: int) -> tuple[Tensor, Tensor]:
        found = torch.stack([accumulate(threat, symbols, steps, bisections, whole_block) for symbols in sets])
        return found, torch.cat([soft_errors(victim, held_out, p[None], SELECTION_SOFTNESS) for p in found])

    _, scores = attempt(openings, 1)
    leading = [i for i in scores.topk(min(FINALISTS, restarts)).indices if scores[i] >= FINALIST_SHARE * scores.max()]
    sets = [join([openings[i], threat.draw(blocks * size, generator)]).select(slice(blocks * size)) for i in leading]
    found, scores = attempt(sets, inner_steps)
    return found[scores.argmax()]


def rmaef(threat: Threat, seed: int = 0, **options: Any) -> Tensor:
    """Sadeghi and Larsson's universal attack: RMAEP with one normalised gradient in place of the inner PGD."""
    return rmaep(threat, seed, inner_steps=1, **options)


def soft_errors(victim: Link, symbols: Symbols, perturbations: Tensor, softness: Tensor | float) -> Tensor:
    """The mean of `sigmoid(-margin / softness)` under each of the perturbations `[T, N_r]`."""
    arrived = perturbations if symbols.attack_channel is None else perturbations @ symbols.attack_channel.mT
    logits = victim.decoder(symbols.received[:, None] + arrived, symbols.context)
    return (margin(logits, symbols.messages) / -softness).sigmoid().mean(0)


@torch.enable_grad()
def universal_pgd(threat: Threat, seed: int = 0, restarts: int = 64) -> Tensor:
    """Projected gradient, with momentum, on the mean margin over many symbols and channels.

    Each margin passes through a sigmoid, so that symbols far from the boundary do not use up the budget. After
    each round only the best restarts go on, with a sharper sigmoid and more symbols.
    """
    victim, generator = threat.victim, threat.generator(seed)
    pool = threat.draw(PGD_SYMBOLS, generator)
    softness = margin(victim.logits(pool)[:, None], pool.messages).std().item() + 1e-6
    candidates = jamming(threat, integer("restarts", restarts, 1), generator)

    def parts(count: int) -> list[Symbols]:
        index = torch.randint(PGD_SYMBOLS, (count,), generator=generator, device=generator.device)
        return [pool.select(part) for part in index.split(max(1, TRIALS_AT_ONCE // len(candidates)))]

    for number_done, (share, count, steps) in enumerate(PGD_ROUNDS):
        if number_done:
            scores = torch.stack([soft_errors(victim, part, candidates, softness / 4) for part in parts(count)])
            candidates = candidates[scores.mean(0).topk(max(1, round(share * restarts))).indices]
        momentum = torch.zeros_like(candidates)
        for step in range(steps):
            candidates.requires_grad_()
            for part in parts(count):
                soft_errors(victim, part, candidates, softness).sum().backward()
            momentum = 0.5 * momentum + unit(candidates.grad)  # type: ignore[arg-type]
            stride = threat.radius * (1 - step / steps) / 2**number_done
            candidates = within(candidates.detach() + stride * unit(momentum), threat.radius)
        softness /= 2
    return candidates[0]
