import numpy as np
import pytest
import torch

import dense_crack
from gym_crack import miso
from gym_crack.miso import Scenario, compute_rates, draw_channels
from gym_crack.miso.arrays import half_turns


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


def test_torch_gradients_match_finite_differences():
    channels = draw_channels(Scenario(num_antennas=3, num_users=2), 2, 0)
    precoder = torch.randn(3, 3, dtype=torch.complex128, generator=torch.manual_seed(0), requires_grad=True)
    assert torch.autograd.gradcheck(lambda w: compute_rates(channels, miso.at_power(w)).fair_reward, precoder)


@pytest.mark.parametrize(("dbm", "expected"), [(0, 30.3), (30, 70.1), (40, 83.4)])
def test_a_default_precoder_is_sent_at_the_scenarios_power(dbm, expected):
    scenario = Scenario(attack="none", tx_power_dbm=dbm)
    channels = draw_channels(scenario, 500, 0)
    for precoder in (miso.zf(channels.uplink), miso.zf(torch.tensor(channels.uplink), scenario.tx_power_w)):
        assert compute_rates(channels, precoder).sum_rate.mean().item() == pytest.approx(expected, abs=0.15)


@pytest.mark.parametrize(("dbm", "watts"), [(0, 0.5), (30, 2), (40, 5)])
def test_another_power_is_refused_unless_it_is_asked_for(dbm, watts):
    channels = draw_channels(Scenario(attack="none", tx_power_dbm=dbm), 500, 0)
    with pytest.raises(ValueError, match=f"spends up to {watts} W.*at_power.*power_w=None"):
        compute_rates(channels, miso.zf(channels.uplink, watts))
    rates = compute_rates(channels._replace(power_w=None), miso.zf(channels.uplink, watts))
    assert rates.sum_rate.mean() == pytest.approx(70.1 + 4 * np.log2(watts), abs=0.15)


@pytest.mark.parametrize("count", [1, 5, 7])
def test_channels_without_their_axis_of_settings_are_refused(count):
    channels = draw_channels(Scenario(), count, 0)
    flat = miso.Channels(channels.uplink, channels.receivers[:, 0], channels.noise)
    for use in (lambda: compute_rates(flat, miso.zf(flat.uplink)), lambda: flat.downlink):
        with pytest.raises(ValueError, match=rf"\[{count}, S, 5, 32\].*receivers\[..., None, :, :\]"):
            use()


def test_half_turns_is_the_angle():
    signal = miso.complex_normal(np.random.default_rng(0), (20_000,)) * np.float32(1e-6)
    signal[:6] = [0, 1, -1, 1j, -1j, 1e-30 - 1e-30j]
    np.testing.assert_allclose(half_turns(signal), np.angle(signal.astype(complex)) / np.pi, atol=2e-7)
    np.testing.assert_allclose(half_turns(torch.tensor(signal)), half_turns(signal), atol=3e-7)
    assert np.abs(half_turns(signal)).max() == 1
