"""RMAEP (the paper's Algorithm 1) and RMAEF. Both add up, block after block, the least displacement that fools one
more symbol. Line numbers are the algorithm's. Several independent runs go side by side, along the axis `R`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn import functional

from gym_crack.autoencoder.attacks.margins import margin, soft_errors
from gym_crack.autoencoder.attacks.threat import Threat
from gym_crack.autoencoder.modes import victim_mode
from gym_crack.autoencoder.signals import length, unit, within
from gym_crack.autoencoder.target import Symbols, Target, join
from gym_crack.core.settings import Checked, Count, integer

# The ridge of the pseudo-inverse of G, relative to the mean eigenvalue of G^H G.
RIDGE = 10.0
# Runs are ranked by their errors on further symbols, counted softly so that rare ones still rank them.
SCREENING_SYMBOLS, SELECTION_SYMBOLS, SOFTNESS = 2**11, 2**13, 0.5
# Restarts are screened on this share of their blocks, and this many then run in full.
SCREENED_SHARE, FINALISTS = 0.25, 3


@dataclass(frozen=True)
class Search(Checked):
    """How the least displacement is looked for in a block."""

    inner_steps: Count | None
    """The steps of PGD in each trial. None moves along the first gradient alone, as RMAEF does."""
    bisections: Count
    candidates: Count | None
    """Try only this many pairs of a symbol and a wrong class, those with the smallest gap in logits. None tries all."""
    whole_block: bool


def away_from_class(target: Target, received: Tensor, context: Tensor, classes: Tensor) -> Tensor:
    """Lines 23 and 30: the unit gradient of the cross-entropy toward `classes`, `[S, N_r]`."""
    with torch.enable_grad():
        trial = received.detach().requires_grad_()
        loss = functional.cross_entropy(target.score(trial[:, None], context)[:, 0], classes, reduction="sum")
        return unit(torch.autograd.grad(loss, trial)[0])


def bisect(
    target: Target, pairs: Symbols, classes: Tensor, max_radius: float, search: Search
) -> tuple[Tensor, Tensor, Tensor]:
    """Lines 22 to 36 for each symbol of `pairs` and its class.

    Returns the least radius `[S]` that lost the symbol (infinite if none did), the margin there, and the
    displacement `[S, N_r]`.
    """
    low = torch.zeros_like(pairs.received.real[:, :1])
    high, margins, found = low + max_radius, low + torch.inf, torch.zeros_like(pairs.received)
    direction = away_from_class(target, pairs.received, pairs.context, classes)
    for _ in range(search.bisections):
        radius = (low + high) / 2
        if search.inner_steps is None:
            displacement = -radius * direction
        else:
            # These steps add up to the radius, so line 29 has nothing to project. The last direction is kept for
            # the next trial (line 31).
            displacement = torch.zeros_like(found)
            for _ in range(search.inner_steps):
                displacement -= radius / search.inner_steps * direction
                direction = away_from_class(target, pairs.received + displacement, pairs.context, classes)
        reached = margin(target.score((pairs.received + displacement)[:, None], pairs.context), pairs.messages)
        lost = reached < 0
        low, high = low.where(lost, radius), radius.where(lost, high)
        margins, found = reached.where(lost, margins), displacement.where(lost, found)
    return high.where(margins < 0, torch.inf)[:, 0], margins[:, 0], found


def smallest_displacements(
    target: Target, blocks: Symbols, runs: int, max_radius: float, search: Search
) -> tuple[Tensor, Tensor]:
    """Lines 9 to 11 for one block of each run: the index `[R]` of the symbol that the least displacement fools, and
    that displacement `[R, N_r]`. It is zero where nothing within `max_radius` fools a symbol that was still right."""
    logits, messages = target.logits(blocks), blocks.messages[:, None]
    correct = (logits.argmax(1, keepdim=True) == messages).view(runs, -1)
    if search.whole_block:
        correct = correct & correct.all(1, keepdim=True)
    gaps = (logits.gather(1, messages) - logits).scatter(1, messages, torch.inf)
    gaps = gaps.where(correct.view(-1, 1), torch.inf).view(runs, -1)
    nearest = gaps.topk(min(search.candidates or gaps.shape[1], gaps.shape[1]), largest=False)
    run = torch.arange(runs, device=gaps.device)
    symbols = run[:, None] * correct.shape[1] + nearest.indices // target.num_messages
    classes = nearest.indices % target.num_messages

    radii, margins, found = bisect(target, blocks.select(symbols.flatten()), classes.flatten(), max_radius, search)
    radii = radii.view(runs, -1).where(nearest.values.isfinite(), torch.inf)
    least = radii.amin(1, keepdim=True)
    # Of the pairs at the least radius, the one that is furthest over the boundary.
    best = margins.view(runs, -1).where(radii == least, torch.inf).argmin(1)
    return symbols[run, best], found.unflatten(0, (runs, -1))[run, best] * least.isfinite()


def map_back(channel: Tensor, displacement: Tensor) -> Tensor:
    """Line 12 for `[R, N_r, N_r]` channels and `[R, N_r]` displacements: `(G^H G + ridge)^-1 G^H d`, scaled to
    arrive with the length of `d`, since the ridge shortens it."""
    gram = channel.mH @ channel
    diagonal = gram.diagonal(dim1=1, dim2=2)
    diagonal += RIDGE * diagonal.real.mean(1, keepdim=True) + 1e-30
    sent = torch.linalg.solve(gram, channel.mH @ displacement[..., None])
    return sent[..., 0] * length(displacement) / length((channel @ sent)[..., 0]).clamp(min=1e-30)


def accumulate(threat: Threat, turns: Sequence[Symbols], search: Search) -> Tensor:
    """Lines 3 to 17. Each of `turns` holds the next block of every run. Returns their perturbations, `[R, N_r]`."""
    target = threat.target
    runs = len(turns[0].messages) // target.block_length
    perturbations = torch.zeros_like(turns[0].received[:runs])
    for blocks in turns:
        attacked = blocks._replace(received=blocks.perturbed(perturbations))
        symbols, steps = smallest_displacements(target, attacked, runs, 2 * threat.radius, search)
        if blocks.attack_channel is not None:
            steps = map_back(blocks.attack_channel[symbols], steps)
        perturbations = within(perturbations + steps, threat.radius)
    return perturbations


@victim_mode()
def best_of_restarts(threat: Threat, seed: int, blocks: int, restarts: int, search: Search) -> Tensor:
    """A run's strength depends mostly on which blocks come first. So every restart is begun with RMAEF's cheap
    search, and those whose first blocks did best are run in full with `search`."""
    blocks, restarts = integer("blocks", blocks, 1), integer("restarts", restarts, 1)
    target, generator = threat.target, threat.generator(seed)
    target.require_gradients()
    size = target.block_length

    def draw_turns(count: int, runs: int) -> list[Symbols]:
        symbols = threat.draw(count * runs * size, generator)
        return [symbols.select(slice(turn * runs * size, (turn + 1) * runs * size)) for turn in range(count)]

    if restarts == 1:
        return accumulate(threat, draw_turns(blocks, 1), search)[0]
    held_out = threat.draw(SELECTION_SYMBOLS, generator)
    openings = draw_turns(math.ceil(SCREENED_SHARE * blocks), restarts)
    begun = accumulate(threat, openings, replace(search, inner_steps=None))
    scores = soft_errors(target, held_out.select(slice(SCREENING_SYMBOLS)), begun, SOFTNESS)
    finalists = scores.topk(min(FINALISTS, restarts)).indices.tolist()
    turns = [join([turn.select(slice(run * size, (run + 1) * size)) for run in finalists]) for turn in openings]
    if blocks > len(turns):
        turns += draw_turns(blocks - len(turns), len(finalists))
    finished = accumulate(threat, turns, search)
    return finished[soft_errors(target, held_out, finished, SOFTNESS).argmax()]


def rmaep(
    threat: Threat,
    seed: int = 0,
    blocks: int = 50,
    inner_steps: int = 20,
    bisections: int = 5,
    restarts: int = 48,
    whole_block: bool = False,
    candidates: int | None = 16,
) -> Tensor:
    """The paper's Algorithm 1. Returns one perturbation, `[N_r]`.

    :param blocks: the paper's `n_p`, the blocks of symbols in a run.
    :param inner_steps: its `n_s`, the steps of PGD in each trial of a radius.
    :param bisections: how often the interval of radii, up to twice the budget's, is halved.
    :param restarts: the runs to choose from. The paper has one.
    :param whole_block: read line 9 literally, so that a block counts only if it has no error at all.
    :param candidates: the pairs of a symbol and a wrong class that are tried in a block, those with the smallest gap
        in logits. None tries them all, as the paper does.
    """
    return best_of_restarts(threat, seed, blocks, restarts, Search(inner_steps, bisections, candidates, whole_block))


def rmaef(
    threat: Threat,
    seed: int = 0,
    blocks: int = 50,
    bisections: int = 5,
    restarts: int = 48,
    whole_block: bool = False,
    candidates: int | None = 16,
) -> Tensor:
    """Sadeghi and Larsson's universal attack: `rmaep` with one normalised gradient in place of the inner PGD."""
    return best_of_restarts(threat, seed, blocks, restarts, Search(None, bisections, candidates, whole_block))
