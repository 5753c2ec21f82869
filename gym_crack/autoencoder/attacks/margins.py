"""How near a decoder is to an error."""

import torch
from torch import Tensor

from gym_crack.autoencoder.target import Symbols, Target

# Trial signals decoded at once: small enough to stay in the processor's cache.
TRIALS_AT_ONCE = 1024


def margin(logits: Tensor, messages: Tensor) -> Tensor:
    """The true message's logit minus the best other, `[S, T, messages]` to `[S, T]`. Below 0 the symbol is lost."""
    true = messages[:, None, None].expand(-1, logits.shape[1], 1)
    return logits.gather(2, true)[..., 0] - logits.scatter(2, true, -torch.inf).amax(2)


def soft_errors(target: Target, symbols: Symbols, perturbations: Tensor, softness: float) -> Tensor:
    """The mean of `sigmoid(-margin / softness)` under each of the perturbations, `[T, N_r]` to `[T]`."""
    count, step = len(symbols.messages), max(1, TRIALS_AT_ONCE // len(perturbations))
    sums = []
    for start in range(0, count, step):
        part = symbols.select(slice(start, start + step))
        arrived = perturbations if part.attack_channel is None else perturbations @ part.attack_channel.mT
        logits = target.score(part.received[:, None] + arrived, part.context)
        sums.append((margin(logits, part.messages) / -softness).sigmoid().sum(0))
    return torch.stack(sums).sum(0) / count
