"""SAC in one file, in CleanRL's manner, for Gymnasium 1.x: `python examples/single_file_sac.py`."""

import copy
import math
import time
from dataclasses import dataclass

import gymnasium as gym
import numpy as np
import torch
import tyro
from torch import nn
from torch.utils.tensorboard import SummaryWriter

import gym_crack  # noqa: F401  (registers the ids)
from crack_agents import evaluate


@dataclass
class Args:
    env_id: str = "CrackMISOStructured-v0"
    total_timesteps: int = 40_000
    num_envs: int = 8
    """One update follows each step of all the envs."""
    buffer_size: int = 40_000
    learning_starts: int = 1000
    batch_size: int = 256
    learning_rate: float = 1e-3
    gamma: float = 0.0
    """Actions never change the channel, so a discount only adds noise."""
    tau: float = 0.005
    seed: int = 0
    eval_episodes: int = 200


def relu_network(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, 128), nn.ReLU(), nn.Linear(128, 128), nn.ReLU(), nn.Linear(128, outputs))


def sample(actor: nn.Module, observations: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """A tanh-squashed Gaussian action, and its log-probability."""
    mean, log_std = actor(observations).chunk(2, -1)
    normal = torch.distributions.Normal(mean, log_std.clamp(-5, 2).exp())
    raw = normal.rsample()
    return raw.tanh(), (normal.log_prob(raw) - torch.log(1 - raw.tanh() ** 2 + 1e-6)).sum(-1)


def q_values(critics: nn.ModuleList, observations: torch.Tensor, actions: torch.Tensor) -> torch.Tensor:
    return torch.stack([critic(torch.cat([observations, actions], -1))[:, 0] for critic in critics])


def descend(optimizer: torch.optim.Optimizer, loss: torch.Tensor) -> None:
    optimizer.zero_grad()
    loss.backward(inputs=optimizer.param_groups[0]["params"])
    optimizer.step()


if __name__ == "__main__":
    args = tyro.cli(Args)
    torch.manual_seed(args.seed)
    writer = SummaryWriter(f"runs/{args.env_id}__sac__{args.seed}__{int(time.time())}")
    # With same-step resets, every step is a real transition.
    envs = gym.make_vec(args.env_id, args.num_envs, autoreset_mode=gym.vector.AutoresetMode.SAME_STEP)
    (seen_size,), (action_size,) = envs.single_observation_space.shape, envs.single_action_space.shape
    actor = relu_network(seen_size, 2 * action_size)
    critics = nn.ModuleList(relu_network(seen_size + action_size, 1) for _ in range(2))
    targets, log_alpha = copy.deepcopy(critics), nn.Parameter(torch.tensor(math.log(0.01)))
    actor_optimizer, critic_optimizer, alpha_optimizer = (
        torch.optim.Adam(group, args.learning_rate) for group in (actor.parameters(), critics.parameters(), [log_alpha])
    )
    widths = (seen_size, action_size, 1, seen_size, 1)
    buffer = torch.zeros(args.buffer_size, sum(widths))
    observation, returns = envs.reset(seed=args.seed)[0], np.zeros(args.num_envs)

    for step in range(0, args.total_timesteps, args.num_envs):
        with torch.no_grad():
            action = sample(actor, torch.as_tensor(observation))[0].numpy()
        following, reward, terminated, _, info = envs.step(action)
        rows = np.column_stack([observation, action, reward, np.stack(info.get("final_obs", following)), terminated])
        buffer[torch.arange(step, step + args.num_envs) % args.buffer_size] = torch.as_tensor(rows).float()
        observation, returns = following, returns + reward
        if "final_obs" in info:  # All members end together.
            writer.add_scalar("charts/episodic_return", returns.mean(), step)
            returns[:] = 0
        if step < args.learning_starts:
            continue

        batch = buffer[torch.randint(min(step + args.num_envs, args.buffer_size), (args.batch_size,))]
        seen, taken, target, reached, ended = (column.squeeze(1) for column in batch.split(widths, 1))
        alpha = log_alpha.exp().item()
        if args.gamma:
            with torch.no_grad():
                next_action, next_log_prob = sample(actor, reached)
                soft_value = q_values(targets, reached, next_action).amin(0) - alpha * next_log_prob
                target = target + args.gamma * (1 - ended) * soft_value
                for slow, fast in zip(targets.parameters(), critics.parameters(), strict=True):
                    slow.lerp_(fast, args.tau)
        descend(critic_optimizer, (q_values(critics, seen, taken) - target).square().mean())
        proposed, log_prob = sample(actor, seen)
        descend(actor_optimizer, (alpha * log_prob - q_values(critics, seen, proposed).amin(0)).mean())
        descend(alpha_optimizer, -log_alpha * (log_prob.detach().mean() - action_size))

    writer.close()
    policies = {"sac": lambda seen: actor(torch.as_tensor(seen))[:action_size].tanh().detach().numpy()}
    print(evaluate(policies, args.env_id, episodes=args.eval_episodes))
