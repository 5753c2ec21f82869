"""Record null steering as a Minari data set, and clone it. It needs `pip install "minari[create,hdf5]"`."""

import gymnasium as gym
import minari
import numpy as np
import torch
import tyro
from torch import nn

from crack_agents import evaluate
from gym_crack import baselines

ENV = "CrackMISO-v0"


def record(dataset_id: str, episodes: int) -> None:
    """Minari keeps the data set under `~/.minari`, or under `MINARI_DATASETS_PATH`."""
    env = minari.DataCollector(gym.make(ENV, encoding="cartesian"))
    expert = baselines.make("null-steering", env)
    for episode in range(episodes):
        (observation, _), state, truncated = env.reset(seed=episode), None, False
        while not truncated:
            action, state = expert.predict(observation, state)
            observation, _, _, truncated, _ = env.step(action)
    env.create_dataset(
        dataset_id,
        eval_env=gym.make(ENV, encoding="cartesian"),
        algorithm_name="null-steering",
        description="Null steering against the blind non-reciprocal surface, with fixed users.",
        author="gym-crack",
        author_email="",
        code_permalink="examples/minari_cloning.py",
    )
    env.close()


def clone(dataset: minari.MinariDataset, steps: int) -> nn.Module:
    """Fit a small network to the recorded actions."""
    # An episode holds one observation more than actions: the one after its last step.
    seen = torch.as_tensor(np.concatenate([episode.observations[:-1] for episode in dataset]))
    done = torch.as_tensor(np.concatenate([episode.actions for episode in dataset]))
    network = nn.Sequential(nn.Linear(seen.shape[1], 128), nn.Tanh(), nn.Linear(128, done.shape[1]))
    optimizer = torch.optim.Adam(network.parameters())
    for step in range(steps):
        optimizer.param_groups[0]["lr"] = 3e-3 * (1 - step / steps)
        batch = torch.randint(len(seen), (256,))
        optimizer.zero_grad()
        nn.functional.mse_loss(network(seen[batch]), done[batch]).backward()
        optimizer.step()
    return network.requires_grad_(False)


def main(dataset_id: str = "gym-crack/null-steering-v0", episodes: int = 200, steps: int = 1500) -> None:
    torch.manual_seed(0)
    if dataset_id not in minari.list_local_datasets():
        record(dataset_id, episodes)
    network = clone(minari.load_dataset(dataset_id), steps)
    policies = {"clone": lambda observation: network(torch.as_tensor(observation)).numpy()}
    print(evaluate(policies | {"null-steering": "null-steering", "zf": "zf"}, encoding="cartesian", episodes=episodes))


if __name__ == "__main__":
    tyro.cli(main)
