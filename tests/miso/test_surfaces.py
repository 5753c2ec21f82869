import numpy as np
import pytest
from scipy import optimize, stats

from gym_crack import miso
from gym_crack.miso import Scenario, Surface, element_scattering, sampling, surfaces
from gym_crack.miso.attacks import heuristic, line_of_sight_mismatch, optimised
from gym_crack.miso.geometry import draw_site, fixed_site


@pytest.mark.parametrize(("size", "block", "difference"), [(2, None, np.pi), (12, 6, np.pi), (16, 2, 1.0), (64, 8, -2)])
def test_nonreciprocal_surface_is_unitary_units_within_blocks(size, block, difference):
    for phi in surfaces.draw_nonreciprocal(sampling.generator(size), (20, size), block, difference).matrix():
        np.testing.assert_allclose(phi @ phi.conj().T, np.eye(size), atol=1e-6)
        assert not np.allclose(phi, phi.T, atol=0.1)
        rows, columns = np.nonzero(phi)
        assert (rows != columns).all()
        assert (rows // (block or size) == columns // (block or size)).all()
        np.testing.assert_allclose((phi[rows, columns] / phi[columns, rows]).real, np.cos(difference), atol=1e-5)


def test_pairings_and_phases_are_uniform():
    surface = surfaces.draw_nonreciprocal(sampling.generator(0), (15_000, 6))
    _, counts = np.unique(surface.source, axis=0, return_counts=True)
    assert len(counts) == 15  # The perfect matchings of six elements.
    assert stats.chisquare(counts).pvalue > 1e-3
    assert stats.kstest(np.angle(surface.gain[:, 0]), stats.uniform(-np.pi, 2 * np.pi).cdf).pvalue > 1e-3


@pytest.mark.parametrize("draw", [surfaces.draw_nonreciprocal, surfaces.draw_nondiagonal, surfaces.draw_diagonal])
def test_reflection_and_transpose_agree_with_the_matrix(draw):
    rng = sampling.generator(1)
    surface, vectors = draw(rng, (3, 10)), sampling.complex_normal(rng, (2, 3, 10))
    np.testing.assert_allclose(
        surface.reflect(vectors), np.einsum("bij,rbj->rbi", surface.matrix(), vectors), atol=1e-6
    )
    np.testing.assert_array_equal(surface.transposed().matrix(), surface.matrix().mT)


def test_a_lossless_reciprocal_element_scatters_symmetrically_and_unitarily():
    reactance = np.random.default_rng(0).normal(0, 300, (50, 2, 2))
    theta = element_scattering(1j * (reactance + reactance.mT))
    np.testing.assert_allclose(theta, theta.mT, atol=1e-12)
    np.testing.assert_allclose(theta @ theta.conj().mT, np.broadcast_to(np.eye(2), theta.shape), atol=1e-12)
    np.testing.assert_allclose(element_scattering(np.diag([150.0, 50.0]), 50), np.diag([0.5, 0]))


def test_gaussians_are_circular_normal_and_independent():
    draws = sampling.complex_normal(sampling.generator(0), (400_000,)).astype(complex)
    assert stats.kstest(draws.real * 2**0.5, "norm").pvalue > 1e-3
    assert stats.kstest(np.abs(draws) ** 2, "expon").pvalue > 1e-3
    for moment in (draws.mean(), (draws**2).mean(), (draws[1:] * draws[:-1].conj()).mean()):
        assert abs(moment) < 0.007


def test_gaussians_have_unit_variance_and_true_tails():
    assert np.mean(sampling.normal_table().astype(float) ** 2) == pytest.approx(0.5, rel=1e-4)
    parts = np.abs(sampling.complex_normal(sampling.generator(0), (4_000_000,)).view(np.float32)) * 2**0.5
    assert stats.kstest(parts[parts > 3.5], stats.truncnorm(3.5, np.inf).cdf).pvalue > 1e-3
    assert (parts > 4.4).sum() == pytest.approx(8e6 * 2 * stats.norm.sf(4.4), rel=0.4)  # Past the table's last level.


def test_heuristic_score_is_the_papers():
    scenario, rng = Scenario(num_elements=16), sampling.generator(0)
    site, candidates = fixed_site(scenario), surfaces.draw_nonreciprocal(rng, (30, 1, 16))
    line_of_sight = np.outer(site.backhaul.mean[0, 0], site.toward_bs[0])
    users = (site.incident.scale[0, :4, None] * site.incident.mean[0, :4]).T
    literal = [np.linalg.norm(line_of_sight @ (phi - phi.T) @ users) ** 2 for phi in candidates.matrix()[:, 0]]
    ratios = line_of_sight_mismatch(candidates, site)[:, 0] / literal
    np.testing.assert_allclose(ratios, ratios[0], rtol=1e-4)


def test_heuristic_keeps_the_best_of_its_candidates():
    scenario, rng = Scenario(users="roaming", num_elements=32), sampling.generator(0)
    site = draw_site(scenario, 100, rng)
    chosen = line_of_sight_mismatch(Surface(*heuristic(rng, (1, 100, 32), scenario, site).uplink), site)
    blind = line_of_sight_mismatch(surfaces.draw_nonreciprocal(rng, (400, 100, 32)), site)
    assert (blind > chosen).mean() == pytest.approx(1 / 201, rel=0.4)


@pytest.mark.parametrize(("block", "difference"), [(None, np.pi), (8, 1.0)])
def test_the_optimised_attack_is_a_true_pairing_whose_phases_a_general_solver_hardly_improves(block, difference):
    scenario, rng = Scenario(users="roaming", block_size=block, phase_difference_rad=difference), sampling.generator(0)
    site = draw_site(scenario, 6, rng)
    gains = []
    for episode, phi in enumerate(optimised(rng, (1, 6, 128), scenario, site).uplink.matrix()[0]):
        first, second = np.nonzero(np.triu(phi))
        np.testing.assert_allclose(phi @ phi.conj().T, np.eye(128), atol=1e-5)
        np.testing.assert_allclose((phi[first, second] / phi[second, first]).real, np.cos(difference), atol=1e-5)
        assert (first // (block or 128) == second // (block or 128)).all()
        terms = site.toward_bs[episode, :, None] * (phi.T - phi) * site.incident.mean[episode, :4, None]
        by_unit = terms[:, first, second] + terms[:, second, first]

        def loss(turns, by_unit=by_unit):
            return -np.log(np.abs(by_unit @ np.exp(1j * turns)) ** 2).sum()

        start = np.zeros(64)
        blind = np.mean([loss(turns) for turns in rng.uniform(0, 2 * np.pi, (50, 64))])
        gains.append([blind - loss(start), blind - optimize.minimize(loss, start, method="L-BFGS-B").fun])
    ours, solvers = np.mean(gains, 0)
    assert ours > 0.97 * solvers


def test_the_optimised_attack_leaves_zf_less_than_the_heuristic():
    def zf_rate(attack, **keywords):
        channels = miso.draw_channels(Scenario(attack=attack, **keywords), 300, 0)
        return miso.compute_rates(channels, miso.zf(channels.uplink)).sum_rate.mean()

    assert zf_rate("nr-ris-optimised") < 0.5 * zf_rate("nr-ris-heuristic")
    assert zf_rate("nr-ris-optimised", phase_difference_rad=0) > 60  # It has nothing to climb, and gives no NaN.
