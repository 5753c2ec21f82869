"""The cascaded channel through the two surfaces (Eq. 9), computed on the links' low-rank factors."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.autograd.function import BackwardCFunction

from gym_crack.autoencoder.channels import Factors, Paths


class Propagation(NamedTuple):
    """The cascaded channel, and the reflection coefficients `[S, N]` that made it."""

    cascade: Tensor
    """K, `[S, N_r, N_t]`."""
    first_phases: Tensor
    second_phases: Tensor


class Reflection(torch.autograd.Function):
    """`shared diag(phases) other^T` for two others: `[S, a, N]`, `[S, N]` and `[S, b, N]` give `[S, a, b]`.

    Only the phases get a gradient. It is written out, since autograd would copy every channel to conjugate it.
    """

    @staticmethod
    def forward(
        ctx: BackwardCFunction, phases: Tensor, shared: Tensor, one: Tensor, other: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The two products."""
        ctx.save_for_backward(shared, one, other)
        turned = shared * phases[:, None]
        return turned @ one.mT, turned @ other.mT

    @staticmethod
    def backward(ctx: BackwardCFunction, *gradients: Tensor) -> tuple[Tensor, None, None, None]:
        """`sum_ab gradient[a, b] conj(shared[a, n] other[b, n])`, added over the two products."""
        shared, one, other = ctx.saved_tensors  # type: ignore[misc]
        by_turned = (gradients[0].conj_physical() @ one).baddbmm_(gradients[1].conj_physical(), other)
        return by_turned.mul_(shared).sum(1).conj_physical(), None, None, None


def propagate(paths: Paths, set_first: Callable[..., Tensor], set_second: Callable[..., Tensor]) -> Propagation:
    """`K = Y2 psi2 (U2 + E psi1 U1) + Y1 psi1 U1`. Each `set_*` maps the channels from the sender to that
    surface to the surface's reflection coefficients."""
    u1, u2, e, y1, y2 = (factors.compact() for factors in paths)
    # `e_u1` is the small matrix `e.right psi1 u1.left`, and so on.
    first_phases = set_first(u1)
    e_u1, y1_u1 = (core.mT for core in Reflection.apply(first_phases, u1.left.mT, e.right, y1.right))
    relayed = Factors(e.left, e_u1 @ u1.right)
    second_phases = set_second(u2, relayed)
    y2_u2, y2_e = Reflection.apply(second_phases, y2.right, u2.left.mT, e.left.mT)
    by_second = y2.left @ torch.baddbmm(y2_u2 @ u2.right, y2_e, relayed.right)
    return Propagation(torch.baddbmm(by_second, y1.left, y1_u1 @ u1.right), first_phases, second_phases)
