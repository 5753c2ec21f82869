"""Long runs with random and extreme actions: nothing may turn NaN, leave its space, or grow in memory."""

import itertools
import resource
import time

import gymnasium as gym
import numpy as np
import tyro

EVERY_ATTACK = ("nr-ris", "none", "nd-ris", "d-ris-1", "d-ris-2", "jammer", "reciprocal-ris")
# The id, its keywords, its number of envs, and its share of the steps.
CRACK_RUNS = (
    ("CrackMISO-v0", {}, 256, 0.35),
    ("CrackMISOSounding-v0", {}, 256, 0.05),
    ("CrackMISORoaming-v0", {"channel_data": "munich-corner", "attack": EVERY_ATTACK}, 256, 0.1),
    ("CrackMISORoaming-v0", {"encoding": "cartesian", "attack": EVERY_ATTACK, "pilot_power_dbm": 0}, 256, 0.29),
    ("CrackMISOStructured-v0", {"attack": EVERY_ATTACK, "rate_splitting": True, "ris_disc_radius_m": 10}, 256, 0.2),
    ("CrackMISORoaming-v0", {"attack": ("nr-ris-heuristic", "nr-ris-optimised", "d-ris-3")}, 64, 0.01),
)
ATTACK_RUNS = (
    ("RisAutoencoderAttack-v0", {}, 32, 0.8),
    (
        "RisAutoencoderAttack-v0",
        {"attack_channel": "double-scattering", "observe": "channel", "reward": "loss"},
        32,
        0.2,
    ),
)


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def endure(env_id: str, keywords: dict, envs: int, steps: float) -> None:
    env = gym.make_vec(f"gym_crack:{env_id}", envs, autoreset_mode="SameStep", **keywords)
    env.reset(seed=0)
    random = [env.action_space.sample() for _ in range(7)]
    one = random[0]
    actions = itertools.cycle([*random, np.sign(one), 0 * one, 0 * one - 1, 0 * one + 1, 1e30 * one, 1e-30 * one])
    calls, start = int(np.ceil(steps / envs)), time.perf_counter()
    for call in range(calls):
        observations, rewards, _, _, info = env.step(next(actions))
        assert np.abs(observations).max() <= 1 and np.isfinite(rewards).all()
        assert all(np.isfinite(values).all() for values in info.get("final_info", info).values())
        if call == calls // 5:
            early = peak_megabytes()
    took, growth = time.perf_counter() - start, peak_megabytes() - early
    print(f"{env_id} {keywords}: {calls * envs} steps in {took:.0f} s; peak memory grew {growth:.0f} MB after a fifth")


def main(crack_steps: int = 10_000_000, attack_steps: int = 100_000) -> None:
    for runs, steps in ((CRACK_RUNS, crack_steps), (ATTACK_RUNS, attack_steps)):
        for env_id, keywords, envs, share in runs:
            endure(env_id, keywords, envs, share * steps)


if __name__ == "__main__":
    tyro.cli(main)
