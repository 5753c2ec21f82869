"""Stock Stable-Baselines3 agents on either task: `python examples/sb3_agents.py --algo sac`."""

from typing import Literal

import gymnasium as gym
import tyro
from sb3_contrib import TQC
from stable_baselines3 import PPO, SAC

import gym_crack  # noqa: F401  (registers the ids)
from crack_agents import BetaCnnPolicy, evaluate


def main(
    algo: Literal["ppo", "sac", "tqc", "ppo-beta-cnn"] = "ppo",
    env_id: str = "CrackMISOBandit-v0",
    steps: int = 200_000,
    seed: int = 0,
    episodes: int = 200,
) -> None:
    # Actions never change the channel, so a discount only adds noise. `bandit=True` takes it out of play.
    # The structured encoding needs whole episodes for its memory; there, gamma=0 does the same.
    structured = "Structured" in env_id
    env = gym.make(env_id, bandit=not structured)
    settings = {"seed": seed, "tensorboard_log": "runs/sb3"} | ({"gamma": 0.0} if structured else {})
    if algo == "ppo-beta-cnn":
        model = PPO(BetaCnnPolicy, env, learning_rate=5e-5, batch_size=512, n_epochs=2, **settings)
    else:
        model = {"ppo": PPO, "sac": SAC, "tqc": TQC}[algo]("MlpPolicy", env, **settings)
    model.learn(steps)
    rival = "null-steering" if env_id.startswith("Crack") else "jamming"
    print(evaluate({algo: model, rival: rival}, env_id, episodes=episodes, bandit=False))


if __name__ == "__main__":
    tyro.cli(main)
