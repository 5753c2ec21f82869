"""The beamforming layer: from an uplink and a few chosen numbers to a precoder, with gradients."""

from typing import NamedTuple

import torch
from torch import Tensor

from gym_crack.miso.precoders import invert, multicast, unit_columns

OVERSAMPLING = 2
"""Angles per antenna in a spectrum."""
MAX_LOG_WEIGHT = 9.0
"""The cap on the logarithms. It allows a null of 78 dB, and single precision still factors the covariance."""


class Steering(NamedTuple):
    """The layer's inputs for a batch of `B`, all real and unbounded."""

    angle_weights: Tensor
    """`[B, 2 M]`: the logarithm of how strongly the beams avoid each angle of the spectrum."""
    site_weights: Tensor
    """`[B, S]`: the same for each site direction."""
    site_directions: Tensor
    """`[B, 2 S M]`: the real and imaginary parts of `S` vectors over the antennas. Their lengths do not matter."""
    smoothing: Tensor
    """`[B, 1]`: the logit of how far the uplink moves toward its long-run mean."""
    focus: Tensor
    """`[B, 1]`: the logarithm of the emphasis on each user's strongest angle."""
    loading: Tensor
    """`[B, 1]`: the logarithm of the regularisation. A low one gives zero forcing."""
    private_share: Tensor
    """`[B, 1]`: with rate splitting, the logit of the private streams' share of the power. Otherwise `[B, 0]`."""


def squared(signal: Tensor) -> Tensor:
    """`|signal|^2`, without the slow square root."""
    return signal.real.square() + signal.imag.square()


def spectra(uplink: Tensor) -> Tensor:
    """Each user's channel along evenly spaced angles: `[B, M, K]` to `[B, K, 2 M]`."""
    return torch.fft.fft(uplink.mT, OVERSAMPLING * uplink.shape[1])


def avoided_covariance(steering: Steering, antennas: int) -> Tensor:
    """`R = I + sum_i w_i d_i d_i^H`, `[B, M, M]`, over the unit vectors `d_i` of the angles and the site directions."""
    angle_weights = steering.angle_weights.clamp(max=MAX_LOG_WEIGHT).exp()
    # Adding a constant to every angle's weight adds the identity. The sum is Toeplitz, so an FFT gives its diagonals.
    diagonals = torch.fft.ifft(OVERSAMPLING * angle_weights + 1)
    index = torch.arange(antennas, device=diagonals.device)
    over_angles = diagonals[:, index[:, None] - index]

    parts = steering.site_directions.unflatten(1, (2, -1, antennas))
    directions = torch.complex(parts[:, 0], parts[:, 1])
    weights = steering.site_weights.clamp(max=MAX_LOG_WEIGHT).exp() / parts.square().sum((1, 3))
    return torch.baddbmm(over_angles, (weights[..., None] * directions).mT, directions.conj())


def main_lobes(uplink: Tensor) -> Tensor:
    """The part of each user's channel `[B, M, K]` that arrives from its strongest angles."""
    spectrum = spectra(uplink)
    power = squared(spectrum)
    return torch.fft.ifft(spectrum * (power / power.amax(2, keepdim=True)))[..., : uplink.shape[1]].mT


def beamform(uplink: Tensor, mean_uplink: Tensor, steering: Steering) -> Tensor:
    """The precoder `[B, M, K]` for an uplink `H` of that shape, with one more column under rate splitting.

    `H` first moves toward `mean_uplink`, `[M, K]`. With `X = H + focus main_lobes(R^-1 H)` and `Z = conj(R^-1 X)`,
    the precoder is `Z (X^T Z + loading diag(X^T Z))^-1`, with equal power in every user's column.
    """
    factor = torch.linalg.cholesky(avoided_covariance(steering, uplink.shape[1]))
    smoothing = steering.smoothing.clamp(max=MAX_LOG_WEIGHT).sigmoid()[..., None]
    smoothed = uplink + smoothing * (mean_uplink - uplink)
    focus = steering.focus.clamp(max=MAX_LOG_WEIGHT).exp()[..., None]
    estimate = smoothed + focus * main_lobes(torch.cholesky_solve(smoothed, factor))
    beams = torch.cholesky_solve(estimate, factor).conj()
    # Users that are close together need double precision.
    estimate, beams = estimate.to(torch.complex128), beams.to(torch.complex128)
    gains = (estimate * beams).real.sum(1)
    precoder = unit_columns(invert(beams, estimate, steering.loading.clamp(max=MAX_LOG_WEIGHT).exp() * gains))
    if steering.private_share.shape[1]:
        logit = steering.private_share[..., None].double()
        private = precoder * (logit.sigmoid() / uplink.shape[2]).sqrt()
        precoder = torch.cat([private, multicast(beams) * (-logit).sigmoid().sqrt()], 2)
    return precoder.to(torch.complex64)
