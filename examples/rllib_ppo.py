"""RLlib's PPO with two workers. It needs `pip install "ray[rllib]"`."""

import os
import tempfile
from pathlib import Path

import gymnasium as gym
import tyro


def main(env_id: str = "CrackMISOStructured-v0", iterations: int = 25, batch_size: int = 4000) -> None:
    with tempfile.TemporaryDirectory() as home:
        keep_ray_offline(Path(home))
        train(env_id, iterations, batch_size)


def keep_ray_offline(home: Path) -> None:
    """Keep the Ray that this script starts on loopback, and have it report nothing."""
    # Unless it finds this file in the home folder, Ray asks the clouds' metadata addresses where it is running.
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
    # Despite its name, the last variable picks the loopback address on any system.
    os.environ |= {"HOME": str(home), "RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}


def train(env_id: str, iterations: int, batch_size: int) -> None:
    """Ray reads those variables when it is imported, so the imports wait until here."""
    import ray
    from ray.rllib.algorithms.ppo import PPOConfig
    from ray.tune.registry import register_env

    ray.init("local", num_cpus=3, include_dashboard=False, log_to_driver=False)
    # Workers do not inherit Gymnasium's registry; the prefix makes each of them import gym_crack.
    register_env("gym-crack", lambda keywords: gym.make(f"gym_crack:{env_id}", **keywords))
    config = PPOConfig().environment("gym-crack").env_runners(num_env_runners=2)
    algorithm = config.training(gamma=0.0, lr=3e-4, num_epochs=5, train_batch_size_per_learner=batch_size).build_algo()
    for iteration in range(iterations):
        print(iteration, "episode return", algorithm.train()["env_runners"]["episode_return_mean"])
    algorithm.stop()
    ray.shutdown()


if __name__ == "__main__":
    tyro.cli(main)
