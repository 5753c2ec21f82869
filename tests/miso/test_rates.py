import numpy as np
import pytest
import torch

import dense_crack
from gym_crack import miso
from gym_crack.miso import Scenario, compute_rates, draw_channels
from gym_crack.miso.tracking import UplinkHistory

PRECODERS = [miso.mrt, miso.zf, miso.rzf, miso.single_user, miso.wmmse]


@pytest.mark.parametrize("attack", ["nr-ris", "d-ris-3"])
def test_rates_match_the_equations(attack):
    channels = draw_channels(Scenario(attack=attack), 10, 0)
    precoders = miso.zf(channels.uplink)
    rates = compute_rates(channels, precoders)
    literal = [dense_crack.rates(*pair, 1e-12) for pair in zip(channels.receivers, precoders, strict=True)]
    users, eve = np.swapaxes(literal, 0, 1)
    np.testing.assert_allclose([rates.users, rates.eve], [users, eve], rtol=1e-6)
    np.testing.assert_allclose(rates.fair_reward, np.log(1 + users).sum(1), rtol=1e-6)
    np.testing.assert_allclose(rates.secrecy_rate, np.maximum(users - eve, 0).sum(1), atol=1e-5)
    np.testing.assert_array_equal(rates.secrecy_outage, (users < eve).mean(1))


def test_single_precision_does_not_cap_high_rates():
    channels = draw_channels(Scenario(attack="none", noise_power_dbm=-120), 100, 0)
    precoders = miso.zf(channels.uplink)
    exact, single = (compute_rates(channels, w).sum_rate.mean() for w in (precoders, precoders.astype(np.complex64)))
    assert exact > 105
    assert single == pytest.approx(exact, abs=0.05)


def test_the_common_stream_runs_at_the_weakest_users_rate_and_earns_no_secrecy():
    channels = draw_channels(Scenario(), 20, 0)
    precoders = miso.at_power(dense_crack.normal(np.random.default_rng(0), 20, 32, 5))
    rates, private = compute_rates(channels, precoders), compute_rates(channels, precoders[..., :4])
    heard = np.abs(channels.downlink @ precoders) ** 2
    common = np.log2(1 + heard[..., 4] / (heard[..., :4].sum(-1) + 1e-12)).min(-1)
    np.testing.assert_allclose(rates.users, private.users + common[:, None] / 4, rtol=1e-6)
    np.testing.assert_allclose(rates.secrecy_rate, private.secrecy_rate)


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


def test_torch_gradients_match_finite_differences():
    channels = draw_channels(Scenario(num_antennas=3, num_users=2), 2, 0)
    precoder = torch.randn(3, 3, dtype=torch.complex128, generator=torch.manual_seed(0), requires_grad=True)
    assert torch.autograd.gradcheck(lambda w: compute_rates(channels, miso.at_power(w)).fair_reward, precoder)


def test_the_scan_finds_the_surface_and_null_steering_avoids_it():
    scenario = Scenario()
    uplinks = draw_channels(scenario, 20 * 30, 0).uplink.reshape(20, 30, 32, 4)
    history = UplinkHistory.empty(uplinks[0])
    for uplink in uplinks:
        history = history.add(uplink)
    np.testing.assert_allclose(history.mean, uplinks.mean(0), atol=1e-9)
    deviations = np.abs(np.fft.fft(uplinks - uplinks.mean(0), 128, axis=2)) ** 2
    np.testing.assert_allclose(history.spectrum[:, 0], deviations.sum((0, 3)), rtol=1e-3)
    toward_ris = dense_crack.response(32, scenario.bs_position, scenario.ris_position) / 32**0.5
    assert np.abs(history.direction().conj() @ toward_ris).min() > 0.9995
    assert np.abs(toward_ris @ miso.null_steering(uplinks[0], toward_ris)).max() < 1e-9
