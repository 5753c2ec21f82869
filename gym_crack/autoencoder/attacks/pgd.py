"""Projected gradient on many symbols at once: the strongest attack here."""

import torch
from torch import Tensor

from gym_crack.autoencoder.attacks.jammers import jamming
from gym_crack.autoencoder.attacks.margins import margin, soft_errors
from gym_crack.autoencoder.attacks.threat import Threat
from gym_crack.autoencoder.modes import victim_mode
from gym_crack.autoencoder.signals import unit, within
from gym_crack.autoencoder.target import Symbols
from gym_crack.core.settings import integer

# For each round: the share of restarts kept, the symbols in each step, and the steps.
ROUNDS = ((1, 128, 30), (1 / 8, 1024, 30), (1 / 64, 4096, 40))
POOL_SYMBOLS = 2**15


@victim_mode()
def universal_pgd(threat: Threat, seed: int = 0, restarts: int = 64) -> Tensor:
    """Projected gradient, with momentum, on the mean margin over many symbols and channels. Returns `[N_r]`.

    Each margin passes through a sigmoid, so that symbols far from the boundary do not use up the budget. After
    each round only the best restarts go on, with a sharper sigmoid and more symbols.
    """
    restarts = integer("restarts", restarts, 1)
    target, generator = threat.target, threat.generator(seed)
    target.require_gradients()
    pool = threat.draw(POOL_SYMBOLS, generator)
    softness = margin(target.logits(pool)[:, None], pool.messages).std().item() + 1e-6
    candidates = jamming(threat, restarts, generator)

    def sample(count: int) -> Symbols:
        return pool.select(torch.randint(POOL_SYMBOLS, (count,), generator=generator, device=generator.device))

    for rounds_done, (share, count, steps) in enumerate(ROUNDS):
        if rounds_done:
            scores = soft_errors(target, sample(count), candidates, softness / 4)
            candidates = candidates[scores.topk(max(1, round(share * restarts))).indices]
        momentum = torch.zeros_like(candidates)
        for step in range(steps):
            with torch.enable_grad():
                errors = soft_errors(target, sample(count), candidates.requires_grad_(), softness)
                (gradient,) = torch.autograd.grad(errors.sum(), candidates)
            momentum = 0.5 * momentum + unit(gradient)
            stride = threat.radius * (1 - step / steps) / 2**rounds_done
            candidates = within(candidates + stride * unit(momentum), threat.radius)
        softness /= 2
    return candidates[0]
