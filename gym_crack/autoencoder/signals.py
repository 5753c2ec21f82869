"""Small operations on complex signals. The last axis holds the antennas."""

import torch
from torch import Tensor


def as_real(signal: Tensor) -> Tensor:
    """`[..., n]` complex to `[..., 2 n]` real, interleaved."""
    return torch.view_as_real(signal).flatten(-2)


def as_complex(features: Tensor) -> Tensor:
    """The inverse of `as_real`, in single precision."""
    return torch.view_as_complex(features.float().unflatten(-1, (-1, 2)))


def gaussian(shape: tuple[int, ...], generator: torch.Generator) -> Tensor:
    """Independent CN(0, 1) entries."""
    return torch.randn(shape, dtype=torch.complex64, generator=generator, device=generator.device)


def add_noise(signal: Tensor, snr_db: float, generator: torch.Generator) -> Tensor:
    """`signal + n`, where each entry of `n` has the power `10^(-snr_db / 10)`."""
    return signal + 10 ** (-snr_db / 20) * gaussian(signal.shape, generator)


def mean_power(signal: Tensor) -> Tensor:
    """The mean of `|x|^2` over all entries."""
    return 2 * torch.view_as_real(signal).square().mean()


def length(vectors: Tensor) -> Tensor:
    """The Euclidean norms, `[..., n]` to `[..., 1]`."""
    return torch.linalg.vector_norm(as_real(vectors), dim=-1, keepdim=True)


def unit(vectors: Tensor) -> Tensor:
    """The vectors at length 1. A zero vector stays zero."""
    return vectors / length(vectors).clamp(min=1e-30)


def within(vectors: Tensor, radius: float) -> Tensor:
    """The projection onto the ball of `radius`."""
    return vectors * (radius / length(vectors).clamp(min=radius))
