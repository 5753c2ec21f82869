"""The fast sampler: the paper's Rician model, drawn without ever forming the M x N BS-RIS link.

That link is `G = b (a t^T + W)`: a scale, the line of sight, and independent CN(0, 1) scatter. It is only ever
multiplied by the few vectors `v_r` of `cascade.reflections`, and

    G v_r = b (t^T v_r) a + b W v_r.

At any one antenna, the products `W v_r` are jointly Gaussian with the covariance `C[r, q] = v_q^H v_r`, and
antennas are independent. So `W V` has the same law as `L Z`, where `L L^H = C` and `Z` is `[rows, M]` of CN(0, 1).
The scatter of the direct links is Gaussian too, and joins them on the diagonal of `C`. A draw then takes
`(K + 1) N + (2K + 1) M` Gaussians in place of more than `M N`.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from gym_crack.miso.channels.cascade import Arrivals, count_rows, reflections
from gym_crack.miso.channels.explicit import ExplicitRician, Fading
from gym_crack.miso.geometry import Rician, Site
from gym_crack.miso.sampling import complex_normal, fill_normal
from gym_crack.miso.surfaces import Setting

if TYPE_CHECKING:
    from gym_crack.miso.scenario import Scenario


def diagonal_of(matrices: NDArray) -> NDArray:
    """The diagonals, as a view that can be written to."""
    return np.einsum("...ii->...i", matrices)


def lower_gram(rows: NDArray) -> NDArray:
    """The lower triangle of `C`, which is half the work of the whole: `[rows, ..., N]` to `[..., rows, rows]`."""
    gram = np.zeros((*rows.shape[1:-1], len(rows), len(rows)), np.complex64)
    by_draw = np.moveaxis(rows, 0, -2)
    for index, row in enumerate(rows):
        np.vecdot(row[..., None, :], by_draw[..., index:, :], out=gram[..., index:, index])
    return gram.astype(np.complex128)


def square_root(covariance: NDArray) -> NDArray:
    """`L` with `L L^H = covariance`, from its lower triangle. It may be singular, and carries single-precision
    rounding, which is made up for on the diagonal."""
    diagonal = diagonal_of(covariance)
    diagonal *= 1 + covariance.shape[-1] * np.finfo(np.float32).eps.item()
    diagonal += 1e-200
    try:
        return np.linalg.cholesky(covariance)
    except np.linalg.LinAlgError:
        deviation = np.sqrt(diagonal.real)[..., None]
        values, vectors = np.linalg.eigh(covariance / deviation / deviation.mT)
        return deviation * vectors * np.sqrt(values.clip(0))[..., None, :]


def through_surface(site: Site, setting: Setting, shape: tuple[int, int], rng: np.random.Generator) -> Arrivals:
    """Draw `G v_r` for every row, with the direct scatter added to the first downlink."""
    receivers, antennas = site.direct.mean.shape[1:]

    # The links to the surface are drawn without their path loss, which multiplies the result at the end.
    incident = complex_normal(rng, (receivers, *shape, site.toward_bs.shape[-1]))
    incident += site.incident.mean.swapaxes(0, 1)[:, None]
    rows = reflections(setting, incident)
    receiver_scale = site.backhaul.scale * site.incident.scale
    row_scale = receiver_scale[:, np.arange(len(rows)) % receivers, None]

    covariance = lower_gram(rows)
    diagonal_of(covariance)[..., :receivers] += np.square(site.direct.scale / receiver_scale)
    along_sight = np.moveaxis(np.vecdot(site.toward_bs.conj(), rows), 0, -1)

    # One product gives both terms: [L, t^T v] times [Z; a].
    weights = (row_scale * np.concatenate([square_root(covariance), along_sight[..., None]], -1)).astype(np.complex64)
    sources = np.empty((len(rows) + 1, *shape, antennas), np.complex64)
    fill_normal(rng, sources[:-1])
    sources[-1] = site.backhaul.mean[:, 0]
    direct_sight = site.direct.scale.astype(np.float32)[..., None] * site.direct.mean
    return Arrivals.with_surface(direct_sight, weights @ np.moveaxis(sources, 0, -2))


def without_surface(site: Site, shape: tuple[int, int], rng: np.random.Generator, jammer: bool) -> Arrivals:
    """Draw the direct links, and for a jammer the users' links to the place of the surface's first element."""

    def draw(link: Rician) -> NDArray:
        return link.with_scatter(complex_normal(rng, shape + link.mean.shape[1:]))

    first_element = Rician(site.incident.scale[:, :-1], site.incident.mean[:, :-1, :1])
    return Arrivals.without_surface(draw(site.direct), draw(first_element)[..., 0] if jammer else None)


def is_quicker(scenario: Scenario, settings: int) -> bool:
    """Whether to draw from `C`. Its cost grows with the square of the rows, so with many it is quicker to form `G`."""
    rows = count_rows(scenario.num_users, settings)
    return rows <= min(1.5 * scenario.num_antennas, scenario.num_elements)


class FastRician(ExplicitRician):
    """The Rician model where every interval's scatter is new and of full rank."""

    def _arrivals(
        self,
        scenario: Scenario,
        site: Site,
        state: Fading,
        shape: tuple[int, int],
        rng: np.random.Generator,
        setting: Setting | None,
        jammer: bool,
    ) -> tuple[Arrivals, Fading]:
        if setting is None:
            return without_surface(site, shape, rng, jammer), state
        if is_quicker(scenario, len(setting.downlink)):
            return through_surface(site, setting, shape, rng), state
        return super()._arrivals(scenario, site, state, shape, rng, setting, jammer)
