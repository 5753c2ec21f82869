"""The caller's torch state changes no result, and is left as it was."""

import subprocess
import sys
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch

from crack_agents import CovarianceSearch
from crack_agents.training.victim_recipes import VictimRecipe
from crack_agents.training.victim_training import train_victim
from gym_crack import baselines
from gym_crack.autoencoder.config import LinkConfig
from gym_crack.sb3 import make_vec_env

ID = "RisAutoencoderAttack-v0"


@contextmanager
def double_precision():
    torch.set_default_dtype(torch.float64)
    try:
        yield
    finally:
        torch.set_default_dtype(torch.float32)


def attacked_step():
    env = gym.make(ID, reward="loss", attack_channel="double-scattering", estimate_snr_db=5)
    options = {"rmaep": {"blocks": 2, "inner_steps": 1, "restarts": 1}, "jamming": {}}
    observation = env.reset(seed=0)[0]
    actions = [baselines.make(name, env, **given).predict(observation)[0] for name, given in options.items()]
    return np.concatenate([*actions, [env.step(action)[1] for action in actions]])


@pytest.mark.parametrize(
    "mode", [torch.inference_mode, torch.no_grad, double_precision, partial(torch.autocast, "cpu")]
)
def test_attacks_and_training_work_in_any_mode(mode):
    expected, state = attacked_step(), torch.get_rng_state()
    tiny = LinkConfig(num_scatterers=1, num_messages=4, num_rx_antennas=2, surface_rows=1, decoder_width=8)
    with mode():
        before = torch.is_grad_enabled(), torch.is_inference_mode_enabled(), torch.get_default_dtype()
        np.testing.assert_allclose(attacked_step(), expected, atol=1e-5)
        recipe = VictimRecipe(steps=2, batch_size=32, adversarial_psr_db=-7, test_symbols=1)
        train_victim(tiny, recipe, Path("tiny"), progress=False)
        assert torch.equal(torch.get_rng_state(), state)
        assert before == (torch.is_grad_enabled(), torch.is_inference_mode_enabled(), torch.get_default_dtype())
        model = CovarianceSearch(env=make_vec_env(ID, 4, victim="tiny", reward="loss"), n_steps=4, seed=0).learn(16)
    first = model.policy.covariance.clone()
    assert not torch.equal(model.learn(16).policy.covariance, first)


@pytest.mark.skipif(sys.platform != "linux", reason="It forks.")
def test_importing_installs_no_fork_hook_and_a_forked_process_does_not_hang():
    program = """
import os, signal, gymnasium, torch
torch.set_num_threads(2)
import gym_crack.tasks.autoencoder.simulation
env = gymnasium.make("RisAutoencoderAttack-v0")
(torch.ones(600, 600) @ torch.ones(600, 600)).exp()
if os.fork() == 0:
    signal.alarm(30)
    before = torch.get_num_threads()
    env.reset(seed=0)
    print(before, len([env.step(env.action_space.sample()) for _ in range(70)]), flush=True)
    os._exit(0)
os.wait()
print(torch.get_num_threads())
"""
    printed = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
    assert printed.split() == ["2", "70", "2"]
