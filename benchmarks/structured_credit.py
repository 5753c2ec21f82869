"""What learning adds to the structured encoding: the shipped agent beside its untrained self and constant actions."""

import gymnasium as gym
import numpy as np
import torch
from tabulate import tabulate

import crack_agents
from crack_agents.training.algorithms import build_model
from gym_crack import baselines, miso

ENV = "CrackMISOStructured-v0"
TRAINING_ATTACKS = ("nr-ris", "none", "reciprocal-ris")
SCENARIOS = {f"`{attack}`": {"attack": attack} for attack in TRAINING_ATTACKS}
SCENARIOS["`nr-ris`, N = 256"] = {"attack": "nr-ris", "num_elements": 256}


def best_constant_action(attack: str | tuple[str, ...], steps: int = 400) -> np.ndarray:
    """Gradient ascent through the true rates, from two starts: smoothing has no gradient while it is off."""
    found = []
    for start in (-0.3, 0.3):
        env = gym.make_vec(ENV, 128, attack=attack, autoreset_mode="SameStep")
        env.reset(seed=1)
        action = torch.full(env.single_action_space.shape, start, requires_grad=True)
        optimizer, rewards = torch.optim.Adam([action], maximize=True), []
        for step in range(steps):
            optimizer.param_groups[0]["lr"] = 0.03 * (1 - step / steps)
            actions = action.expand(env.num_envs, -1)
            optimizer.zero_grad()
            miso.compute_rates(env.channels, env.decode_action(actions)).fair_reward.mean().backward()
            rewards.append(env.step(actions.detach().numpy())[1].mean())
            optimizer.step()
            action.data.clamp_(-1, 1)
        found.append((np.mean(rewards[steps // 2 :]), action.detach().numpy()))
    return max(found, key=lambda pair: pair[0])[1]


if __name__ == "__main__":
    agent = crack_agents.load("roaming")
    untrained = build_model("securecoder", "mlp", agent.config["hyperparameters"], gym.make(ENV), seed=0)
    policies = {
        "`roaming`": agent,
        "the same, untrained": untrained,
        "best constant action for the three": baselines.constant(best_constant_action(TRAINING_ATTACKS)),
        "best constant action for `nr-ris`": baselines.constant(best_constant_action("nr-ris")),
        "`null-steering`": "null-steering",
        "`zf`": "zf",
    }
    reports = [crack_agents.evaluate(policies, ENV, episodes=1000, **keywords) for keywords in SCENARIOS.values()]
    rows = [
        [name, *(f"{r[name]['sum_rate'].mean:.1f} ({r[name]['reward'].mean:.2f})" for r in reports)]
        for name in policies
    ]
    print(tabulate(rows, ["sum rate (reward)", *SCENARIOS], "github"))
