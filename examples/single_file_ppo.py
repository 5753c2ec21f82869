"""PPO in one file, in CleanRL's manner, for Gymnasium 1.x: `python examples/single_file_ppo.py`."""

import time
from dataclasses import dataclass

import gymnasium as gym
import torch
import tyro
from torch import nn
from torch.utils.tensorboard import SummaryWriter

import gym_crack  # noqa: F401  (registers the ids)
from crack_agents import evaluate


@dataclass
class Args:
    env_id: str = "CrackMISOBandit-v0"
    bandit: bool = True
    """Switch it off for the structured encoding, which needs whole episodes."""
    total_timesteps: int = 200_000
    num_envs: int = 64
    num_steps: int = 16
    minibatch_size: int = 128
    epochs: int = 4
    learning_rate: float = 1e-3
    gamma: float = 0.0
    """Actions never change the channel, so a discount only adds noise."""
    gae_lambda: float = 0.95
    clip: float = 0.2
    seed: int = 0
    eval_episodes: int = 200


def tanh_network(inputs: int, outputs: int) -> nn.Sequential:
    layers = [nn.Linear(inputs, 64), nn.Linear(64, 64), nn.Linear(64, outputs)]
    for layer, gain in zip(layers, (2**0.5, 2**0.5, 0.01), strict=True):
        nn.init.orthogonal_(layer.weight, gain)
        nn.init.zeros_(layer.bias)
    return nn.Sequential(layers[0], nn.Tanh(), layers[1], nn.Tanh(), layers[2])


class Agent(nn.Module):
    def __init__(self, observations: int, actions: int) -> None:
        super().__init__()
        self.actor, self.critic = tanh_network(observations, actions), tanh_network(observations, 1)
        self.log_std = nn.Parameter(torch.full((actions,), -1.0))

    def forward(self, observations: torch.Tensor) -> tuple[torch.distributions.Distribution, torch.Tensor]:
        normal = torch.distributions.Normal(self.actor(observations), self.log_std.exp())
        return torch.distributions.Independent(normal, 1), self.critic(observations)[..., 0]


if __name__ == "__main__":
    args = tyro.cli(Args)
    torch.manual_seed(args.seed)
    writer = SummaryWriter(f"runs/{args.env_id}__ppo__{args.seed}__{int(time.time())}")
    # With same-step resets, every step is a real transition.
    envs = gym.make_vec(args.env_id, args.num_envs, autoreset_mode="SameStep", bandit=args.bandit)
    agent = Agent(envs.single_observation_space.shape[0], envs.single_action_space.shape[0])
    optimizer = torch.optim.Adam(agent.parameters(), eps=1e-5)
    observation, returns = torch.as_tensor(envs.reset(seed=args.seed)[0]), torch.zeros(args.num_envs)

    for start in range(0, args.total_timesteps, args.num_envs * args.num_steps):
        optimizer.param_groups[0]["lr"] = args.learning_rate * (1 - start / args.total_timesteps)
        rollout = []
        with torch.no_grad():
            for step in range(1, args.num_steps + 1):
                policy, value = agent(observation)
                action = policy.sample()
                following, reward, terminated, _, info = envs.step(action.numpy())
                # All members end together. A truncated episode is bootstrapped from its final observation.
                ended, reward = "final_obs" in info, torch.as_tensor(reward).float()
                reached = torch.stack([torch.as_tensor(row) for row in info.get("final_obs", following)])
                error = reward + args.gamma * agent(reached)[1] * torch.as_tensor(~terminated) - value
                rollout.append((observation, action, policy.log_prob(action), value, error, torch.tensor(ended)))
                observation, returns = torch.as_tensor(following), returns + reward
                if ended:
                    writer.add_scalar("charts/episodic_return", returns.mean(), start + step * args.num_envs)
                    returns.zero_()

        observations, actions, log_probs, values, advantages, ends = map(torch.stack, zip(*rollout, strict=True))
        for step in reversed(range(args.num_steps - 1)):
            advantages[step] += args.gamma * args.gae_lambda * ~ends[step] * advantages[step + 1]
        # Over the whole rollout: a minibatch with no reward in it would have its noise blown up.
        scaled = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
        data = [column.flatten(0, 1) for column in (observations, actions, log_probs, scaled, values + advantages)]

        for _ in range(args.epochs):
            for index in torch.randperm(len(data[0])).split(args.minibatch_size):
                seen, action, old_log_prob, advantage, target = (column[index] for column in data)
                policy, value = agent(seen)
                ratio = (policy.log_prob(action) - old_log_prob).exp()
                gain = torch.minimum(ratio * advantage, ratio.clamp(1 - args.clip, 1 + args.clip) * advantage)
                loss = 0.5 * (value - target).square().mean() - gain.mean()
                optimizer.zero_grad()
                loss.backward()
                nn.utils.clip_grad_norm_(agent.parameters(), 0.5)
                optimizer.step()
        writer.add_scalar("losses/total", loss.item(), start)

    writer.close()
    policies = {"ppo": lambda seen: agent.actor(torch.as_tensor(seen)).detach().numpy()}
    print(evaluate(policies, args.env_id, episodes=args.eval_episodes, bandit=args.bandit))
