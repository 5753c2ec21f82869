import json
import os
import shutil
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from scipy import stats

import dense_autoencoder
from gym_crack.autoencoder import victims
from gym_crack.autoencoder.attacks import Threat
from gym_crack.autoencoder.cascade import propagate
from gym_crack.autoencoder.channels import Route, effective_rank
from gym_crack.autoencoder.config import LinkConfig
from gym_crack.autoencoder.error_rates import ErrorRate, measure, measure_swapped
from gym_crack.autoencoder.link import Link
from gym_crack.autoencoder.signals import mean_power
from gym_crack.core import storage

ID = "RisAutoencoderAttack-v0"
SHIPPED = ["coherent", "hardened", "scatterers-3", "scatterers-5", "scatterers-9"]


def ends(sender, first, second):
    return [(sender, first), (sender, second), (first, second), (first, "decoder"), (second, "decoder")]


@pytest.mark.parametrize(("scatterers", "attacker"), [(9, False), (3, True)])
def test_channels_have_the_mean_power_covariance_and_rank_of_the_equations(scatterers, attacker):
    config = LinkConfig(num_scatterers=scatterers)
    link = Link(config).freeze()
    paths = (link.attack_route if attacker else link.route)(4000, torch.manual_seed(0))
    names = ends("attacker", "ris2", "ris1") if attacker else ends("encoder", "ris1", "ris2")
    for factors, pair in zip(paths, names, strict=True):
        dense = dense_autoencoder.DenseChannel(config, *pair)
        channel = factors.dense() * (32**0.5 if {*pair} == {"ris1", "ris2"} else 1)
        scattered = (channel - (0.2 / 1.2) ** 0.5 * dense.line_of_sight) * 1.2**0.5
        assert mean_power(channel).item() == pytest.approx(1, rel=0.03)
        assert scattered.mean(0).abs().max() < 0.07
        np.testing.assert_allclose((scattered @ scattered.mH).mean(0) / channel.shape[2], dense.receive, atol=0.06)
        np.testing.assert_allclose((scattered.mH @ scattered).mean(0) / channel.shape[1], dense.transmit, atol=0.06)
        assert torch.linalg.matrix_rank(scattered[:20], rtol=1e-4).max() <= scatterers
        # The scatterers' own correlation shows in the spread of the singular values.
        largest = (torch.linalg.matrix_norm(matrices, 2) for matrices in (channel[:500], dense.draw(500)))
        assert stats.ks_2samp(*largest).pvalue > 1e-4


def test_the_three_paths_have_equal_power_unless_there_is_path_loss():
    def path_powers(config):
        u1, u2, e, y1, y2 = (factors.dense() for factors in Route(config)(3000, torch.manual_seed(0)))
        psi1, psi2 = torch.exp(2j * torch.pi * torch.rand(2, 3000, 32, 1))
        powers = [mean_power(path) for path in (y1 @ (psi1 * u1), y2 @ (psi2 * u2), y2 @ (psi2 * (e @ (psi1 * u1))))]
        return np.array(powers) / powers[0].item()

    np.testing.assert_allclose(path_powers(LinkConfig()), 1, rtol=0.08)
    np.testing.assert_allclose(path_powers(LinkConfig(path_loss_exponent=2)), [1, 1, 32 * 5 / 200**2], rtol=0.08)


def test_the_cascade_is_eq_9(victim):
    generator = victim.generator(0)
    paths, codewords = victim.route(30, generator), victim.encoder()[:30]
    signal, channel = victim.transmit(codewords, paths)
    u1, u2, e, y1, y2 = (factors.dense() for factors in paths)
    literal = dense_autoencoder.DenseLink(victim).cascade(codewords, u1, u2, y1, y2, e)
    torch.testing.assert_close(channel.cascade, literal, atol=2e-3, rtol=0)
    torch.testing.assert_close(signal, (literal @ codewords[..., None])[..., 0], atol=2e-3, rtol=0)
    torch.testing.assert_close(torch.cat([channel.first_phases, channel.second_phases]).abs(), torch.ones(60, 32))
    assert victim.encoder().abs().square().sum(1).mean().item() == pytest.approx(1)


@pytest.mark.parametrize("scatterers", [3, 5, 7, 9])
def test_every_scatterer_counts(scatterers):
    config = LinkConfig(num_scatterers=scatterers)
    powers = np.linalg.eigvalsh(dense_autoencoder.correlation(scatterers, config.scatterer_spacing_wavelengths, config))
    assert powers.min() > powers.max() / 10 and effective_rank(config) == scatterers


def test_the_effective_rank_shows_scatterers_whose_angles_alias():
    assert [effective_rank(LinkConfig(num_scatterers=n, scatterer_spacing_wavelengths=10)) for n in (3, 5)] == [3, 3]


@pytest.mark.parametrize("scatterers", [1, 9, 40])
def test_factors_of_any_rank_give_the_cascade_and_the_gradient_of_their_matrices(scatterers):
    paths = Route(LinkConfig(num_scatterers=scatterers))(5, torch.manual_seed(0))
    u1, u2, e, y1, y2 = (factors.dense() for factors in paths)
    phases = torch.randn(2, 5, 32, dtype=torch.complex64, requires_grad=True)
    psi1, psi2 = torch.diag_embed(phases)
    literal = y2 @ psi2 @ (u2 + e @ psi1 @ u1) + y1 @ psi1 @ u1
    cascade = propagate(paths, lambda *_: phases[0], lambda *_: phases[1]).cascade
    torch.testing.assert_close(cascade, literal, atol=1e-3, rtol=0)
    weights = torch.randn_like(literal)
    gradients = [torch.autograd.grad(matrices, phases, weights)[0] for matrices in (cascade, literal)]
    torch.testing.assert_close(*gradients, atol=2e-3, rtol=0)
    signals = torch.randn(5, 16, dtype=torch.complex64)
    torch.testing.assert_close(paths.to_first.carry(signals), (u1 * signals[:, None]).sum(-1), atol=1e-4, rtol=0)


def test_the_attack_channel_meets_the_surfaces_in_the_other_order(victim):
    _, channel = victim.transmit(victim.encoder()[:5], victim.route(5, victim.generator(0)))
    paths = victim.attack_route(5, victim.generator(1))
    u2, u1, e, y2, y1 = (factors.dense() for factors in paths)
    psi1, psi2 = torch.diag_embed(channel.first_phases), torch.diag_embed(channel.second_phases)
    literal = (y1 @ psi1 @ e @ psi2 @ u2 + y1 @ psi1 @ u1 + y2 @ psi2 @ u2) / victim.attack_gain.sqrt()
    torch.testing.assert_close(victim.attack_channel(channel, paths), literal, atol=1e-4, rtol=0)


def test_error_rates_match_the_dense_link(victim):
    torch.manual_seed(0)
    dense = dense_autoencoder.DenseLink(victim).errors(torch.zeros(150, 16), snr_db=-8).sum().item() / 3000
    assert measure(Threat(victim, snr_db=-8), symbols=6000).rate == pytest.approx(dense, rel=0.15)


@pytest.mark.parametrize("name", SHIPPED)
def test_shipped_victims_are_small_calibrated_and_listen(name):
    folder, victim = victims.SHIPPED / name, victims.load(name)
    assert sum(path.stat().st_size for path in folder.iterdir()) < 2_000_000
    assert storage.read_config(folder, "victim")["command"].startswith("gym-crack train-victim")
    symbols = Threat(victim, snr_db=0, scattering=True).draw(3000, victim.generator(0))
    assert mean_power(symbols.received).item() == pytest.approx(2, rel=0.06)  # Signal and noise, each 1 at 0 dB.
    assert symbols.attack_channel.abs().square().sum((1, 2)).mean().item() == pytest.approx(16, rel=0.07)
    assert measure(Threat(victim), symbols=3000, erased=True).rate > 0.8
    assert measure_swapped(victim, symbols=3000).rate <= 0.25
    assert effective_rank(victim.config) == victim.config.num_scatterers
    assert measure(Threat(victim), symbols=3000).rate < 1e-2


def test_the_coherent_links_channel_does_not_depend_on_the_message():
    link = victims.load("hardened")
    paths, codebook = link.route(32, link.generator(0)), link.encoder()
    assert torch.equal(link.transmit(codebook[:32], paths)[1].cascade, link.transmit(codebook[32:], paths)[1].cascade)


def test_an_untrained_coherent_decoder_scores_by_distance():
    link = Link(LinkConfig(link="coherent")).freeze()
    cascade, received = torch.randn(4, 16, 16, dtype=torch.complex64), torch.randn(4, 16, dtype=torch.complex64)
    literal = -(received[..., None] - cascade @ link.encoder().T).abs().square().sum(1)
    logits = link.decode(received, cascade)
    torch.testing.assert_close(logits.log_softmax(1), literal.log_softmax(1), atol=1e-3, rtol=0)


def test_freezing_keeps_the_function_and_separates_the_symbols(victim):
    unfrozen = Link(victim.config).eval()
    storage.load_weights(unfrozen, victims.SHIPPED / "scatterers-9")
    paths, messages = victim.route(40, victim.generator(0)), torch.arange(40)

    def logits(link, count):
        signal, channel = link.transmit(link.encoder()[messages], paths)
        return link.decode(signal[:count], channel.cascade[:count])

    torch.testing.assert_close(logits(victim, 40), logits(unfrozen, 40), atol=0.02, rtol=0)
    torch.testing.assert_close(logits(victim, 3), logits(victim, 40)[:3], atol=0.02, rtol=0)
    assert not any(parameter.requires_grad for parameter in victim.parameters())


def test_an_estimated_channel_has_the_pilots_noise_on_every_entry():
    link = Link(LinkConfig(link="coherent")).freeze()
    true, estimated = (Threat(link, estimate_snr_db=snr).draw(500, link.generator(0)) for snr in (None, 3))
    assert torch.equal(true.received, estimated.received)
    # The untrained decoder's context is K o for each codeword o, whose mean power is 1.
    assert 2 * (true.context - estimated.context)[..., :-1].square().mean().item() == pytest.approx(10**-0.3, rel=0.05)


def test_the_swapped_rate_is_the_clean_one_without_a_leak_and_high_for_a_deaf_decoder():
    link = victims.load("hardened")
    clean = measure(Threat(link, snr_db=-6), symbols=5000).rate
    assert measure_swapped(link, snr_db=-6, symbols=5000).rate == pytest.approx(clean, rel=0.15)
    deaf = victims.load()
    deaf.decoder.network.first.weight[:, :32] = 0
    assert measure(Threat(deaf), symbols=2000).rate < 0.9 < measure_swapped(deaf, symbols=2000).rate


def test_zero_errors_are_an_upper_bound():
    assert str(ErrorRate(0, 1_000_000)) == "< 3.7e-06"
    assert ErrorRate(10, 100).interval == pytest.approx((0.049, 0.176), abs=1e-3)


def edit_config(folder, change):
    config = json.loads((folder / "config.json").read_text())
    change(config)
    (folder / "config.json").write_text(json.dumps(config))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (shutil.rmtree, "neither a folder nor a shipped victim"),
        (lambda folder: (folder / "weights.safetensors").unlink(), "has no weights.safetensors"),
        (lambda folder: os.truncate(folder / "weights.safetensors", 5000), "truncated"),
        (lambda folder: torch.save({}, folder / "weights.safetensors"), "not a safetensors file"),
        (lambda folder: (folder / "config.json").write_text("{"), "not valid JSON"),
        (lambda folder: edit_config(folder, lambda c: c["link"].update(num_messages=32)), "does not match"),
        (lambda folder: edit_config(folder, lambda c: c.update(format_version=9)), "format version 9"),
        (lambda folder: edit_config(folder, lambda c: c.update(kind="run")), "does not describe a victim"),
    ],
)
def test_a_damaged_victim_is_named(damage, message, tmp_path):
    damage(shutil.copytree(victims.SHIPPED / "scatterers-9", tmp_path / "mine"))
    with pytest.raises((ValueError, FileNotFoundError), match=message):
        gym.make(ID, victim="mine")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_saved_again_on_windows_loads(encoding, tmp_path):
    path = shutil.copytree(victims.SHIPPED / "scatterers-3", tmp_path / "mine") / "config.json"
    path.write_text(path.read_text(), encoding, newline="\r\n")
    assert gym.make(ID, victim=path.parent).unwrapped.victim.config.num_scatterers == 3


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"num_scatterers": 4}, "train-victim --num-scatterers 4"),
        ({"num_scatterers": 3, "victim": "hardened"}, "trained for 9"),
        ({"snr_db": float("inf")}, "snr_db=inf must be a finite"),
        ({"psr_db": float("nan")}, "psr_db=nan must be a finite"),
        ({"observe": "channel"}, "ideal channel is constant"),
        ({"victim": 3}, "This int lacks num_messages"),
        ({"device": "gpu"}, "device='gpu' is not available"),
    ],
)
def test_bad_keywords(keywords, message):
    with pytest.raises(ValueError, match=message):
        gym.make(ID, **keywords)


def test_a_folder_with_a_shipped_victims_name_is_never_taken_for_it(tmp_path):
    shutil.copytree(victims.SHIPPED / "scatterers-3", tmp_path / "hardened")
    with pytest.raises(ValueError, match="both a shipped victim and a folder"):
        gym.make(ID, victim="hardened")
    names = ("./hardened", Path("hardened"), "shipped:hardened")
    assert [gym.make(ID, victim=name).unwrapped.victim.config.num_scatterers for name in names] == [3, 3, 9]


def test_a_fingerprint_follows_the_weights_and_the_link_but_not_the_place(tmp_path):
    folder = shutil.copytree(victims.SHIPPED / "scatterers-3", tmp_path / "mine")
    seen = {victims.fingerprint(folder), victims.fingerprint(None, 3)}
    edit_config(folder, lambda config: config.update(command="another"))
    assert seen == {victims.fingerprint(folder)}
    edit_config(folder, lambda config: config["link"].update(rician_factor=1))
    seen.add(victims.fingerprint(folder))
    shutil.copy(victims.SHIPPED / "scatterers-5" / storage.WEIGHTS, folder)
    assert len(seen | {victims.fingerprint(folder)}) == 3
