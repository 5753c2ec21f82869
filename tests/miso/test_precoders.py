import numpy as np
import pytest
import scipy.linalg
import torch

import dense_crack
from gym_crack import miso
from gym_crack.miso import Scenario, compute_rates, draw_channels
from gym_crack.miso.geometry import planar_response
from gym_crack.miso.subspace import Fluctuation, NullFinder
from gym_crack.miso.tracking import UplinkHistory

PRECODERS = [miso.mrt, miso.zf, miso.zf_equal_power, miso.rzf, miso.single_user, miso.wmmse]


def normal(rng, *shape):
    return (rng.normal(size=shape) + 1j * rng.normal(size=shape)) / 2**0.5


def after(statistics, uplinks):
    for uplink in uplinks:
        statistics = statistics.add(uplink)
    return statistics


def with_paths(rng, paths, steps=20, batch=40, users=4):
    """Uplinks that fade, and fluctuate strongly within a subspace that is no array's response; and that subspace."""
    subspace = np.linalg.qr(normal(rng, batch, 32, paths)).Q
    fading = 2 * normal(rng, batch, 32, users) + normal(rng, steps, batch, 32, users)
    return (fading + 10 * subspace @ normal(rng, steps, batch, paths, users)).astype(np.complex64), subspace


def test_mrt_and_zf_are_eqs_3_and_4():
    uplink = draw_channels(Scenario(), 1, 0).uplink[0].astype(complex)
    for precode, literal in ((miso.mrt, uplink.conj()), (miso.zf, np.linalg.pinv(uplink.T))):
        np.testing.assert_allclose(precode(uplink, 4.0), 2 * literal / np.linalg.norm(literal), atol=1e-9)


@pytest.mark.parametrize("precode", PRECODERS)
def test_precoders_use_the_budget_and_take_tensors(precode):
    uplink = draw_channels(Scenario(), 5, 0).uplink
    np.testing.assert_allclose(np.linalg.norm(precode(uplink, 2.0), axis=(1, 2)) ** 2, 2, rtol=1e-5)
    np.testing.assert_allclose(precode(torch.tensor(uplink)).numpy(), precode(uplink), atol=1e-5)
    assert np.isfinite(precode(np.repeat(uplink[..., :1], 4, -1))).all()


def test_wmmse_climbs_the_sum_rate():
    scenario = Scenario(attack="none", num_antennas=5, users="roaming", noise_power_dbm=-45)
    channels, noise = draw_channels(scenario, 50, 0), scenario.noise_power_w
    climb = [compute_rates(channels, miso.wmmse(channels.uplink, 1, noise, n)).sum_rate for n in (0, 1, 5, 20)]
    assert (np.diff(climb, axis=0) > -1e-6).all()
    assert climb[-1].mean() > 1.1 * compute_rates(channels, miso.rzf(channels.uplink, 1, noise)).sum_rate.mean()


def test_the_scan_finds_the_surface_and_null_steering_avoids_it():
    scenario = Scenario()
    uplinks = draw_channels(scenario, 20 * 30, 0).uplink.reshape(20, 30, 32, 4)
    history = after(UplinkHistory.empty(uplinks[0]), uplinks)
    np.testing.assert_allclose(history.mean, uplinks.mean(0), atol=1e-9)
    deviations = np.abs(np.fft.fft(uplinks - uplinks.mean(0), 128, axis=2)) ** 2
    np.testing.assert_allclose(history.spectrum[:, 0], deviations.sum((0, 3)), rtol=1e-3)
    toward_ris = dense_crack.response(32, scenario.bs_position, scenario.ris_position) / 32**0.5
    assert np.abs(history.direction().conj() @ toward_ris).min() > 0.9995
    assert np.abs(toward_ris @ miso.null_steering(uplinks[0], toward_ris)).max() < 1e-9


@pytest.mark.parametrize("rows", [2, 4, 32])
def test_the_scan_finds_the_surface_on_a_planar_array(rows):
    scenario = Scenario(bs_rows=rows)
    uplinks = draw_channels(scenario, 20 * 10, 0).uplink.reshape(20, 10, 32, 4)
    toward_ris = planar_response(32, rows, np.subtract(scenario.ris_position, scenario.bs_position), 0.5) / 32**0.5
    direction = after(UplinkHistory.empty(uplinks[0], rows), uplinks).direction()
    assert np.abs(direction.conj() @ toward_ris).min() > 0.999


def test_nothing_is_avoided_on_an_uplink_that_stands_still():
    uplinks = np.tile(draw_channels(Scenario(), 3, 0).uplink, (9, 1, 1, 1))
    nulls = NullFinder(uplinks[0], 1, 0.0).follow(uplinks)
    assert nulls.basis[0].any() and not nulls.basis[1:].any() and not nulls.dominance[1:].any()
    assert not after(Fluctuation.empty(uplinks[0]), uplinks).basis().any()


def test_equal_power_zf_and_zf_outside_a_subspace():
    rng = np.random.default_rng(0)
    uplink, basis = normal(rng, 32, 4), np.linalg.qr(normal(rng, 32, 3)).Q
    for precoder, kept in (
        (miso.zf_equal_power(uplink, 4.0), uplink),
        (miso.zf_outside(uplink, np.pad(basis, [(0, 0), (0, 2)]), 4.0), np.hstack([uplink, basis])),
    ):
        literal = np.linalg.pinv(kept.T)[:, :4]
        np.testing.assert_allclose(precoder, literal / np.linalg.norm(literal, axis=0), atol=1e-9)


def test_a_user_without_any_channel_leaves_the_power_to_the_others():
    uplink = normal(np.random.default_rng(0), 8, 3) * [1, 0, 1]
    for precoder in (miso.zf_equal_power(uplink), miso.zf_outside(uplink, np.zeros((8, 1)))):
        np.testing.assert_allclose(np.linalg.norm(precoder, axis=0) ** 2, [0.5, 0, 0.5], atol=1e-9)


def test_anti_jamming_is_the_papers_generalised_eigenvector():
    rng = np.random.default_rng(0)
    uplinks, variances = normal(rng, 5, 16, 6), rng.uniform(0, 3, (5, 6))
    for uplink, own, precoder in zip(uplinks, variances, miso.anti_jamming(uplinks, variances, 6.0, 0.2), strict=True):
        terms = [np.outer(h.conj(), h) + v * np.eye(16) for h, v in zip(uplink.T, own, strict=True)]
        for term, beam in zip(terms, precoder.T, strict=True):
            leading = scipy.linalg.eigh(term, sum(terms) - term + 0.2 * np.eye(16))[1][:, -1]
            assert abs(np.vdot(leading, beam)) == pytest.approx(np.linalg.norm(leading))


@pytest.mark.parametrize("paths", [0, 1, 5, 9])
def test_the_fluctuation_has_the_rank_and_the_span_of_the_paths(paths):
    uplinks, subspace = with_paths(np.random.default_rng(paths), paths)
    fluctuation = after(Fluctuation.empty(uplinks[0]), uplinks)
    assert (fluctuation.rank() == paths).mean() >= 0.9
    basis = fluctuation.basis()
    assert np.linalg.norm(basis.conj().mT @ subspace) ** 2 >= 0.98 * paths * len(basis)
    exact = np.linalg.svd(np.concatenate(uplinks - uplinks.mean(0), -1), compute_uv=False) ** 2
    np.testing.assert_allclose(fluctuation.eigenvalues[:, :paths], exact[:, :paths], rtol=0.01)
    np.testing.assert_allclose(fluctuation.total, exact.sum(1), rtol=1e-4)
    assert not fluctuation.rank(floor=1e4).any()


@pytest.mark.parametrize("users", [1, 4])
def test_the_finder_takes_up_a_subspace_and_never_looks_ahead(users):
    uplinks, subspace = with_paths(np.random.default_rng(0), 3, users=users)
    at_once = NullFinder(uplinks[0], 1, 0.0).follow(uplinks)
    assert np.median(np.linalg.norm(at_once.basis[-1].conj().mT @ subspace, axis=(1, 2)) ** 2) > 2.9
    finder = NullFinder(uplinks[0], 1, 0.0)
    for uplink, basis, dominance in zip(uplinks, at_once.basis, at_once.dominance, strict=True):
        nulls = finder.follow(uplink[None])
        np.testing.assert_allclose(nulls.basis[0] @ nulls.basis[0].conj().mT, basis @ basis.conj().mT, atol=1e-5)
        np.testing.assert_allclose(nulls.dominance[0], dominance, atol=1e-5)
