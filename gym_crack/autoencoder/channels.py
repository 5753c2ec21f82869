"""Double-scattering Rician channels (Eqs. 1 to 8), kept in their low-rank factors."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from gym_crack.autoencoder.config import LinkConfig
from gym_crack.core.settings import Point


class Array(NamedTuple):
    """A planar array in the x-z plane. With one row it is a linear array along x."""

    position: Point
    rows: int
    columns: int

    def response(self, toward: Point, spacing: float) -> Tensor:
        """`a_v kron a_h`, of shape `[rows * columns]`."""
        offset = torch.tensor(toward, dtype=torch.float64) - torch.tensor(self.position, dtype=torch.float64)
        dx, _, dz = 2 * math.pi * spacing * offset / offset.norm()
        return torch.exp(1j * (dz * torch.arange(self.rows)[:, None] + dx * torch.arange(self.columns))).ravel()

    def correlation(self, config: LinkConfig) -> Tensor:
        """`R_v kron R_h` (Eqs. 5 to 7)."""
        spacing = config.spacing_wavelengths
        return torch.kron(correlation(self.rows, spacing, config), correlation(self.columns, spacing, config))


def correlation(size: int, spacing: float, config: LinkConfig) -> Tensor:
    """`R[m, n] = mean_k exp(j 2 pi spacing (m - n) sin(angle_k))`: real, as the angles are symmetric."""
    edge = config.angular_spread_rad / 2 if config.num_scatterers > 1 else 0.0
    angles = torch.linspace(-edge, edge, config.num_scatterers, dtype=torch.float64)
    lags = torch.arange(size, dtype=torch.float64)[:, None] - torch.arange(size)
    return torch.cos(2 * math.pi * spacing * lags[..., None] * angles.sin()).mean(-1)


def spectrum(correlation: Tensor) -> tuple[Tensor, Tensor]:
    """The eigenvalues that are not zero, and their vectors."""
    values, vectors = torch.linalg.eigh(correlation)
    kept = values > 1e-9 * values[-1]
    return values[kept], vectors[:, kept]


def scatterer_powers(config: LinkConfig) -> Tensor:
    """The eigenvalues of the scatterers' correlation S (Eq. 8) that are not zero, in rising order."""
    return spectrum(correlation(config.num_scatterers, config.scatterer_spacing_wavelengths, config))[0]


def effective_rank(config: LinkConfig) -> int:
    """How many scatterers count: the eigenvalues of S that reach a tenth of the largest."""
    powers = scatterer_powers(config)
    return int((powers >= powers[-1] / 10).sum())


class Factors(NamedTuple):
    """Channel matrices `left @ right`, of shapes `[S, rows, rank]` and `[S, rank, columns]`; rank <= SC + 1."""

    left: Tensor
    right: Tensor

    def dense(self) -> Tensor:
        """The matrices themselves, `[S, rows, columns]`."""
        return self.left @ self.right

    def compact(self) -> "Factors":
        """The same matrices, in factors whose rank is at most the number of columns."""
        count, rank, columns = self.right.shape
        if rank <= columns:
            return self
        identity = torch.eye(columns, dtype=self.right.dtype, device=self.right.device)
        return Factors(self.dense(), identity.expand(count, -1, -1))

    def carry(self, signals: Tensor) -> Tensor:
        """What arrives of `signals`, `[S, columns]` to `[S, rows]`."""
        return (signals[:, None] @ self.right.mT @ self.left.mT)[:, 0]


class Side(nn.Module):
    """One array's factor of a channel: a correlated Gaussian vector per scatterer, then the line of sight."""

    root: Tensor
    line_of_sight: Tensor

    def __init__(self, correlation: Tensor, line_of_sight: Tensor) -> None:
        super().__init__()
        # R^0.5 Q has the law of V sqrt(eigenvalues) Q, which needs only rank(R) rows of Q.
        values, vectors = spectrum(correlation)
        self.register_buffer("root", (vectors * values.sqrt()).float(), persistent=False)
        self.register_buffer("line_of_sight", line_of_sight.to(torch.complex64), persistent=False)

    def draw(self, count: int, weights: Tensor, generator: torch.Generator) -> Tensor:
        """`[count, scatterers + 1, size]`: Gaussian rows of variance 2, then the line of sight, each weighted."""
        (size, rank), scatterers = self.root.shape, len(weights) - 1
        white = torch.randn(
            scatterers, 2 * count, rank, generator=generator, dtype=weights.dtype, device=weights.device
        )
        real, imaginary = (white @ (weights[:-1, None, None] * self.root.T)).transpose(0, 1).chunk(2)
        rows = self.line_of_sight.new_empty(count, scatterers + 1, size)
        torch.complex(real, imaginary, out=rows[:, :-1])
        rows[:, -1] = weights[-1] * self.line_of_sight
        return rows


class ScatteringLink(nn.Module):
    """`sqrt(gain) (sqrt(chi / (chi + 1)) a_r a_t^T + R_r^0.5 Q S^0.5 P R_t^0.5 / sqrt(SC (chi + 1)))`."""

    weights: Tensor

    def __init__(self, source: Array, target: Array, gain: float, config: LinkConfig) -> None:
        super().__init__()
        spacing, chi, scatterers = config.spacing_wavelengths, config.rician_factor, config.num_scatterers
        self.receiver = Side(target.correlation(config), target.response(source.position, spacing))
        self.sender = Side(source.correlation(config), source.response(target.position, spacing))
        # Q and P are unitarily invariant, so only the eigenvalues of S matter. Some are zero when angles alias.
        scattered = scatterer_powers(config) / (4 * scatterers)
        powers = torch.cat([scattered, scattered.new_tensor([chi])]) * gain / (chi + 1)
        self.register_buffer("weights", powers.sqrt().float(), persistent=False)

    def draw(self, count: int, generator: torch.Generator) -> Factors:
        """`count` independent channels."""
        left = self.receiver.draw(count, self.weights, generator)
        return Factors(left.mT, self.sender.draw(count, torch.ones_like(self.weights), generator))


class Paths(NamedTuple):
    """The five links between a sender and the decoder; `first` and `second` name surfaces in the order in
    which the double reflection meets them."""

    to_first: Factors
    to_second: Factors
    between: Factors
    from_first: Factors
    from_second: Factors


class Route(nn.Module):
    """Draws `Paths`: U1, U2, E, Y1, Y2 for the encoder, or U2', U1', E', Y2', Y1' for the attacker."""

    def __init__(self, config: LinkConfig, attacker: bool = False) -> None:
        super().__init__()
        first = Array(config.ris1_position, config.surface_rows, config.surface_columns)
        second = first._replace(position=config.ris2_position)
        sender = Array(config.encoder_position, 1, config.num_tx_antennas)
        decoder = Array(config.decoder_position, 1, config.num_rx_antennas)
        if attacker:
            sender, first, second = decoder._replace(position=config.attacker_position), second, first
        ends = [(sender, first), (sender, second), (first, second), (first, decoder), (second, decoder)]
        if config.path_loss_exponent is None:
            gains = [1, 1, 1 / config.num_elements, 1, 1]
        else:
            # Only ratios matter, since the received power is normalised.
            u1, u2, e, y1, y2 = (math.dist(a.position, b.position) ** -config.path_loss_exponent for a, b in ends)
            u, y = max(u1, u2), max(y1, y2)
            gains = [u1 / u, u2 / u, e, y1 / y, y2 / y]
        self.links = nn.ModuleList(ScatteringLink(*pair, gain, config) for pair, gain in zip(ends, gains, strict=True))

    def forward(self, count: int, generator: torch.Generator) -> Paths:
        """The five links of `count` symbols."""
        return Paths(*(link.draw(count, generator) for link in self.links))  # type: ignore[operator]
