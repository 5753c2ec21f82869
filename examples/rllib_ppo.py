"""RLlib's PPO with two workers. It needs `pip install "ray[rllib]"`."""

import gymnasium as gym
import ray
import tyro
from ray.rllib.algorithms.ppo import PPOConfig
from ray.tune.registry import register_env


def main(env_id: str = "CrackMISOStructured-v0", iterations: int = 25, batch_size: int = 4000) -> None:
    ray.init(num_cpus=3, include_dashboard=False, log_to_driver=False)
    # Workers do not inherit Gymnasium's registry; the prefix makes each of them import gym_crack.
    register_env("gym-crack", lambda keywords: gym.make(f"gym_crack:{env_id}", **keywords))
    config = PPOConfig().environment("gym-crack").env_runners(num_env_runners=2)
    algorithm = config.training(gamma=0.0, lr=3e-4, num_epochs=5, train_batch_size_per_learner=batch_size).build_algo()
    for iteration in range(iterations):
        print(iteration, "episode return", algorithm.train()["env_runners"]["episode_return_mean"])
    algorithm.stop()


if __name__ == "__main__":
    tyro.cli(main)
