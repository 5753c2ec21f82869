"""`gym-crack train-victim`. The folders in `victims-0.1.0` were made by that version, with the same command; one was
stopped half way."""

import shlex
import shutil
from pathlib import Path

import gymnasium as gym
import pytest
import torch

import crack_agents
from crack_agents.cli import main
from crack_agents.training import runs, victim_trainer
from crack_agents.training.victim_checks import read_rates
from crack_agents.training.victim_recipes import VictimRecipe
from gym_crack.autoencoder import victims
from gym_crack.autoencoder.attacks import Threat
from gym_crack.autoencoder.config import LinkConfig
from gym_crack.autoencoder.error_rates import measure
from gym_crack.core import storage

OLD = Path(__file__).parent / "victims-0.1.0"
QUICK = ["train-victim", "--batch-size", "32", "--steps", "2", "--test-symbols", "100"]
TINY = shlex.split(
    "train-victim --num-tx-antennas 3 --num-rx-antennas 4 --surface-rows 2 --surface-columns 3 --num-messages 4 "
    "--num-scatterers 2 --block-length 5 --decoder-width 32 --encoder-width 32 --surface-width 32 --batch-size 64 "
    "--test-symbols 1000"
)


def test_an_old_victim_keeps_its_spacing_and_its_score():
    victim = victims.load(OLD / "finished")
    assert victim.config.scatterer_spacing_wavelengths == 10
    assert measure(Threat(victim), symbols=2000) == read_rates(OLD / "finished/results.json")["clean"]


def test_an_old_training_goes_on_as_it_would_have(capsys):
    for name in ("finished", "unfinished"):
        shutil.copytree(OLD / name, name)
        main(["train-victim", "--resume", "--out", name])
        assert Path(name, storage.CONFIG).read_bytes() == (OLD / name / storage.CONFIG).read_bytes()
    if not victim_trainer.fast_in_bfloat16(torch.device("cpu")):
        resumed, whole = (storage.read_tensors(Path(name, storage.WEIGHTS)) for name in ("unfinished", "finished"))
        for name in ("encoder.network.last.weight", "second.network.last.weight", "decoder.network.last.weight"):
            torch.testing.assert_close(resumed[name], whole[name], atol=1e-3, rtol=0)
    assert {"swapped", "estimated", "rank"} <= set(capsys.readouterr().out.split())


def test_init_from_takes_the_weights_and_the_link(capsys):
    main([*QUICK, "--init-from", str(OLD / "finished"), "--num-scatterers=5", "--learning-rate=0", "--out=on"])
    link = victims.load("on").config
    assert (link.num_scatterers, link.num_messages, link.scatterer_spacing_wavelengths) == (5, 4, 10)
    assert "effective rank of 3, of at most 5" in capsys.readouterr().out
    new, old = (storage.read_tensors(folder / storage.WEIGHTS) for folder in (Path("on"), OLD / "finished"))
    assert torch.equal(new["decoder.network.last.weight"], old["decoder.network.last.weight"])
    assert storage.read_config(Path("on"), "victim")["init_from_fingerprint"] == victims.fingerprint(OLD / "finished")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--init-from hardened --num-messages 4", "networks of other sizes"),
        ("--init-from nothing", "neither a folder nor a shipped victim"),
        ("--adversarial-channels ideal", "no effect without adversarial_psr_db"),
    ],
)
def test_a_bad_start_leaves_no_folder(flags, message):
    with pytest.raises(SystemExit, match=message):
        main([*QUICK, *flags.split(), "--out", "bad"])
    assert not Path("bad").exists()


@pytest.mark.parametrize(
    "flags", ["", "--link coherent --adversarial-psr-db -7", "--preset paper --dataset-symbols 640"]
)
def test_a_victim_of_any_size_trains_and_can_be_attacked(flags, capsys):
    main([*TINY, "--steps", "100", *flags.split(), "--out", "mine"])
    assert {"clean", "estimated", "erased", "swapped", "probe"} <= set(capsys.readouterr().out.split())
    assert read_rates(Path("mine/results.json"))["clean"].rate < 0.6
    assert gym.make("RisAutoencoderAttack-v0", victim="mine").action_space.shape == (8,)


def test_a_run_finds_its_victim_from_anywhere_and_notices_when_it_is_replaced():
    shutil.copytree(OLD / "finished", "mine")
    agent = crack_agents.train("RisAutoencoderAttack-v0", victim="mine", steps=256, episodes=2, compare=False)
    assert Path(agent.keywords["victim"]).is_absolute()
    main([*QUICK, "--init-from", "mine", "--out", "other"])
    shutil.copy(Path("other", storage.WEIGHTS), "mine")
    with pytest.raises(ValueError, match="another victim"):
        crack_agents.evaluate(agent.folder, episodes=2)


def test_a_resumed_victim_equals_an_uninterrupted_one(monkeypatch):
    command = [*TINY, "--steps", "25", "--adversarial-psr-db=-7"]
    main([*command, "--out", "whole"])
    learn = victim_trainer.Trainer.learn

    def interrupted(self, step):
        if step == 10:
            raise KeyboardInterrupt
        return learn(self, step)

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(runs, "CHECKPOINT_SECONDS", 0)
        patch.setattr(victim_trainer.Trainer, "learn", interrupted)
        main([*command, "--out", "parts"])
    main(["train-victim", "--resume", "--out", "parts"])
    assert Path("whole", storage.WEIGHTS).read_bytes() == Path("parts", storage.WEIGHTS).read_bytes()


def trainer(**recipe):
    config = LinkConfig(num_scatterers=2, num_rx_antennas=4, surface_rows=1, decoder_width=16)
    return victim_trainer.Trainer(config, VictimRecipe(batch_size=64, **recipe), 0, torch.device("cpu"))


def test_twins_share_their_fading_and_their_loss_is_steered_by_the_swapped_rate():
    strict, lax = trainer(swapped_target=0), trainer(swapped_target=1)
    messages, fading = strict.batch(0)
    assert all(torch.equal(factors.dense()[:16], factors.dense()[16:32]) for factors in fading.paths)
    assert not torch.equal(messages[:16], messages[16:32])
    strict.learn(0), lax.learn(0)
    assert lax.twin_weight <= victim_trainer.FIRST_WEIGHT < strict.twin_weight


@pytest.mark.parametrize("channels", ["both", "ideal"])
def test_adversaries_climb_on_the_chosen_channels(channels):
    learner = trainer(adversarial_psr_db=-7, adversarial_channels=channels)
    ideal, scattered = learner.directions.clone(), learner.scattered_directions.clone()
    learner.learn(1)
    assert not torch.equal(learner.directions, ideal)
    assert torch.equal(learner.scattered_directions, scattered) == (channels == "ideal")
