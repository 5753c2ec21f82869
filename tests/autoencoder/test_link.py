import json
import os
import shutil

import gymnasium as gym
import numpy as np
import pytest
import torch
from scipy import stats

import dense_autoencoder
from gym_crack.autoencoder import victims
from gym_crack.autoencoder.attacks import Threat
from gym_crack.autoencoder.channels import Route
from gym_crack.autoencoder.config import LinkConfig
from gym_crack.autoencoder.error_rates import ErrorRate, measure
from gym_crack.autoencoder.link import Link, mean_power
from gym_crack.core import storage

ID = "RisAutoencoderAttack-v0"
SHIPPED = ["hardened", "scatterers-3", "scatterers-5", "scatterers-9"]


def ends(sender, first, second):
    return [(sender, first), (sender, second), (first, second), (first, "decoder"), (second, "decoder")]


@pytest.mark.parametrize("scatterers", [3, 9])
@pytest.mark.parametrize("attacker", [False, True])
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


@pytest.mark.parametrize(("scatterers", "array_rank", "rank"), [(1, 1, 2), (9, 9, 8), (24, 16, 25)])
def test_factors_of_any_rank_multiply_as_their_matrices(scatterers, array_rank, rank):
    route = Route(LinkConfig(num_scatterers=scatterers))
    factors = route(5, torch.manual_seed(0)).to_first
    # Nine scatterers alias three angles, so two eigenvalues of S are zero.
    assert (route.links[0].sender.root.shape[1], factors.right.shape[1]) == (array_rank, rank)
    rows, signals = torch.randn(5, 3, 32, dtype=torch.complex64), torch.randn(5, 16, dtype=torch.complex64)
    torch.testing.assert_close(factors.seen_by(rows), rows @ factors.dense(), atol=1e-4, rtol=0)
    torch.testing.assert_close(factors.carry(signals), (factors.dense() * signals[:, None]).sum(-1), atol=1e-4, rtol=0)


def test_the_attack_channel_meets_the_surfaces_in_the_other_order(victim):
    _, channel = victim.transmit(victim.encoder()[:5], victim.route(5, victim.generator(0)))
    u2, u1, e, y2, y1 = (factors.dense() for factors in victim.attack_route(5, victim.generator(1)))
    psi1, psi2 = torch.diag_embed(channel.first_phases), torch.diag_embed(channel.second_phases)
    literal = (y1 @ psi1 @ e @ psi2 @ u2 + y1 @ psi1 @ u1 + y2 @ psi2 @ u2) / victim.attack_gain.sqrt()
    torch.testing.assert_close(victim.attack_channel(channel, victim.generator(1)), literal, atol=1e-4, rtol=0)


def test_error_rates_match_the_dense_link(victim):
    torch.manual_seed(0)
    dense = dense_autoencoder.DenseLink(victim).errors(torch.zeros(500, 16), snr_db=-4).sum().item() / 10_000
    assert measure(Threat(victim, snr_db=-4), symbols=20_000).rate == pytest.approx(dense, rel=0.15)


@pytest.mark.parametrize("name", SHIPPED)
def test_shipped_victims_are_small_calibrated_and_listen(name):
    folder, victim = victims.SHIPPED / name, victims.load(name)
    assert sum(path.stat().st_size for path in folder.iterdir()) < 2_000_000
    assert storage.read_config(folder, "victim")["command"].startswith("gym-crack train-victim")
    symbols = victim.draw(8000, 0.0, victim.generator(0), scattering=True)
    assert mean_power(symbols.received).item() == pytest.approx(2, rel=0.04)  # Signal and noise, each 1 at 0 dB.
    assert symbols.attack_channel.abs().square().sum((1, 2)).mean().item() == pytest.approx(16, rel=0.05)
    assert measure(Threat(victim), symbols=8000, erased=True).rate > 0.8
    assert measure(Threat(victim), symbols=8000).rate < 2e-3


def test_the_coherent_links_channel_does_not_depend_on_the_message():
    link = victims.load("hardened")
    paths, codebook = link.route(32, link.generator(0)), link.encoder()
    assert torch.equal(link.transmit(codebook[:32], paths)[1].cascade, link.transmit(codebook[32:], paths)[1].cascade)


def test_an_untrained_coherent_decoder_scores_by_distance():
    link = Link(LinkConfig(link="coherent")).freeze()
    cascade, received = torch.randn(4, 16, 16, dtype=torch.complex64), torch.randn(4, 16, dtype=torch.complex64)
    literal = -(received[..., None] - cascade @ link.encoder().T).abs().square().sum(1)
    logits = link.decode(received, link.decoder.prepare(cascade, link.encoder()))
    torch.testing.assert_close(logits.log_softmax(1), literal.log_softmax(1), atol=1e-3, rtol=0)


def test_freezing_keeps_the_function_and_separates_the_symbols(victim):
    unfrozen = Link(victim.config).eval()
    storage.load_weights(unfrozen, victims.SHIPPED / "scatterers-9")
    paths, messages = victim.route(40, victim.generator(0)), torch.arange(40)

    def logits(link, count):
        signal, channel = link.transmit(link.encoder()[messages], paths)
        return link.decode(signal[:count], link.decoder.prepare(channel.cascade[:count], link.encoder()))

    torch.testing.assert_close(logits(victim, 40), logits(unfrozen, 40), atol=0.02, rtol=0)
    torch.testing.assert_close(logits(victim, 3), logits(victim, 40)[:3], atol=0.02, rtol=0)
    assert not any(parameter.requires_grad for parameter in victim.parameters())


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
        (lambda folder: edit_config(folder, lambda c: c.update(format_version=2)), "format version 2"),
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
        ({"device": "gpu"}, "device='gpu' is not available"),
    ],
)
def test_bad_keywords(keywords, message):
    with pytest.raises(ValueError, match=message):
        gym.make(ID, **keywords)
