"""The fast sampler and the explicit model against the dense equations and the reference table."""

import time
import timeit

import numpy as np
import pytest
from scipy import stats

import dense_crack
from gym_crack import miso
from gym_crack.miso import Scenario, compute_rates, draw_channels
from gym_crack.miso.channels.explicit import ExplicitRician
from gym_crack.miso.channels.rician import FastRician, square_root

SMALL = {"num_antennas": 4, "num_users": 2, "num_elements": 8}
# With the direct links and the surface's line of sight out of the way, the scattered part is all there is.
SCATTER_ONLY = {"ris_bs_rician_factor": 0, "user_bs_exponent": 8, "eve_bs_exponent": 8}


def dense_channels(scenario, count, seed=0):
    rng = np.random.default_rng(seed)
    uplink, receivers = map(np.array, zip(*(dense_crack.interval(scenario, rng) for _ in range(count)), strict=True))
    return miso.Channels(uplink, receivers, np.full((count, scenario.num_users + 1), scenario.noise_power_w))


@pytest.mark.parametrize(
    "keywords",
    [
        {},
        {"attack": "none"},
        SCATTER_ONLY,
        SCATTER_ONLY | {"num_elements": 2},
        SCATTER_ONLY | {"block_size": 2, "phase_difference_rad": 1.0},
        SCATTER_ONLY | {"attack": "nd-ris"},
        SCATTER_ONLY | {"attack": "d-ris-1"},
        {"attack": "d-ris-2", "user_bs_exponent": 4.5},
        SCATTER_ONLY | {"attack": "d-ris-3", "downlink_settings": 2},
        SCATTER_ONLY | {"attack": "reciprocal-ris"},
        SCATTER_ONLY | {"user_positions": [(5, 0, 2)] * 2, "user_ris_rician_factor": 1e9},
        SCATTER_ONLY | {"attack": "d-ris-3", "downlink_settings": 2, "num_antennas": 6},
        {"bs_rows": 2, "ris_rows": 4},
        {"fading_correlation": 0.9, "ris_bs_exponent": 1.5},
        SCATTER_ONLY | {"ris_bs_paths": 2},
    ],
    ids=str,
)
def test_joint_law_matches_the_dense_equations(keywords):
    scenario, count = Scenario(**SMALL | keywords), 2500

    def entries(channels):
        return np.concatenate([part.reshape(len(part), -1) for part in channels[:2]], 1)

    fast, dense = entries(draw_channels(scenario, 8 * count, 1)), entries(dense_channels(scenario, count))
    scale = np.sqrt(np.mean(np.abs(dense) ** 2, 0))
    fast, dense = fast / scale, dense / scale
    np.testing.assert_allclose(fast.mean(0), dense.mean(0), atol=0.08)
    for other in (np.conj, np.asarray):
        np.testing.assert_allclose(fast.T @ other(fast) / len(fast), dense.T @ other(dense) / count, atol=0.13)
    for projection in np.random.default_rng(2).normal(size=(3, fast.shape[1])):
        assert stats.ks_2samp(np.abs(fast @ projection), np.abs(dense @ projection)).pvalue > 1e-4


def test_a_precoder_that_nulls_the_line_of_sight_meets_the_same_scatter():
    scenario = Scenario(num_antennas=16, num_elements=64)
    toward_ris = dense_crack.response(16, scenario.bs_position, scenario.ris_position) / 4
    fast, dense = (
        compute_rates(channels, miso.null_steering(channels.uplink, toward_ris))
        for channels in (draw_channels(scenario, 6000, 0), dense_channels(scenario, 1500))
    )
    assert fast.sum_rate.mean() == pytest.approx(dense.sum_rate.mean(), rel=0.015)
    assert stats.ks_2samp(fast.secrecy_rate, dense.secrecy_rate).pvalue > 1e-3


@pytest.mark.parametrize(
    ("keywords", "mrt", "zf"),
    [
        ({"attack": "none"}, (12.7, 10.3, 0.04), (68.2, 65.6, 0.0)),
        ({"num_elements": 32}, (7.10, 5.31, 0.17), (9.37, 7.38, 0.12)),
        ({}, (2.64, 1.53, 0.49), (5.34, 3.83, 0.27)),
        ({"block_size": 2}, (3.39, 2.13, 0.41), (6.12, 4.50, 0.24)),
        ({"block_size": 8}, (2.54, 1.43, 0.51), (5.23, 3.75, 0.28)),
        ({"attack": "nr-ris-heuristic"}, (1.70, 0.41, 0.69), (4.66, 3.17, 0.34)),
        ({"attack": "nd-ris"}, (4.40, 2.74, 0.21), (9.40, 7.48, 0.10)),
        ({"attack": "d-ris-1"}, (4.39, 2.74, 0.21), (9.51, 7.59, 0.09)),
        ({"attack": "d-ris-2"}, (11.2, 8.90, 0.05), (16.9, 14.5, 0.02)),
        ({"attack": "d-ris-3"}, (4.33, 2.39, 0.08), (9.45, 7.35, 0.03)),
        ({"attack": "reciprocal-ris"}, (6.44, 4.51, 0.04), (71.0, 68.9, 0.0)),
        ({"attack": "jammer"}, (0.92, 0.35, 0.51), (0.70, 0.26, 0.56)),
        ({"attack": "jammer", "num_antennas": 128}, (2.89, 1.62, 0.27), (2.78, 1.56, 0.28)),
        ({"num_elements": 256}, (1.90, 0.69, 0.62), (4.19, 2.86, 0.33)),
        ({"attack": "none", "num_antennas": 128}, (22.9, 20.4, 0.01), (77.7, 75.2, 0.0)),
        ({"num_antennas": 128, "num_elements": 256}, (2.10, 0.84, 0.65), (5.06, 3.85, 0.33)),
    ],
    ids=str,
)
def test_reference_table(keywords, mrt, zf):
    """Sum rate, secrecy rate and outage from an independent dense implementation, on 3000 draws."""
    channels = draw_channels(Scenario(users="roaming", **keywords), 3000, 0)
    for precode, expected in ((miso.mrt, mrt), (miso.zf, zf)):
        rates = compute_rates(channels, precode(channels.uplink))
        for values, reference in zip((rates.sum_rate, rates.secrecy_rate, rates.secrecy_outage), expected, strict=True):
            rounding = 0.05 if reference > 10 else 0.005
            assert values.mean() == pytest.approx(reference, abs=4 * values.std().item() * (2 / 3000) ** 0.5 + rounding)


@pytest.mark.parametrize("keywords", [{"attack": "none"}, {"attack": "reciprocal-ris"}, {"phase_difference_rad": 0}])
def test_reciprocal_channels_leave_zf_no_interference(keywords):
    channels = draw_channels(Scenario(users="roaming", **keywords), 200, 0)
    np.testing.assert_array_equal(channels.downlink, channels.uplink.mT)
    heard = np.abs(channels.downlink @ miso.zf(channels.uplink)) ** 2
    assert (heard * (1 - np.eye(4))).max() < 1e-20 * heard.max()


@pytest.mark.parametrize("attack", ["nr-ris", "jammer"])
def test_the_explicit_model_at_zero_correlation_is_the_fast_one(attack):
    toward_ris = dense_crack.response(32, Scenario.bs_position, Scenario.ris_position) / 32**0.5
    fast, explicit = (
        compute_rates(channels, miso.null_steering(channels.uplink, toward_ris))
        for model in (None, ExplicitRician())
        for channels in [draw_channels(Scenario(attack=attack, users="roaming", channel_model=model), 3000, 0)]
    )
    assert stats.ks_2samp(fast.sum_rate, explicit.sum_rate).pvalue > 1e-3
    assert stats.ks_2samp(fast.eve.sum(1), explicit.eve.sum(1)).pvalue > 1e-3


def test_the_fast_sampler_is_used_whenever_it_is_exact():
    for keywords in ({}, {"bs_rows": 4, "ris_rows": 8}, {"reconfigure_probability": 0.1}, {"fading_correlation": 0}):
        assert type(Scenario(**keywords).source) is FastRician
    for keywords in ({"fading_correlation": (0, 0.5)}, {"ris_bs_paths": 3}):
        assert type(Scenario(**keywords).source) is ExplicitRician


def test_d_ris_3_costs_in_proportion_to_its_settings():
    def seconds(settings):
        scenario = Scenario(attack="d-ris-3", num_users=31, downlink_settings=settings)
        return min(timeit.repeat(lambda: draw_channels(scenario, 8, 0), timer=time.process_time, number=1, repeat=3))

    assert seconds(32) < 20 * seconds(4)  # In proportion it is 8 times, and with the square 64.


def test_square_root_of_a_covariance_that_rounding_made_indefinite():
    covariance = np.array([[1, 1.0001, 0], [1.0001, 1, 0], [0, 0, 0]], complex)
    root = square_root(covariance.copy())
    np.testing.assert_allclose(root @ root.conj().T, covariance, atol=1e-4)


def test_pilot_noise_has_the_least_squares_variance():
    channels = draw_channels(Scenario(attack="none", pilot_power_dbm=-10), 500, 0)
    error = channels.uplink - channels.downlink.mT
    assert np.mean(np.abs(error) ** 2) == pytest.approx(1e-12 / (4 * 1e-4), rel=0.02)
