"""The README's animation: ZF above the shipped defence, on the same channels."""

from pathlib import Path

import gymnasium as gym
import numpy as np
import tyro
from PIL import Image, ImageDraw

import crack_agents
from gym_crack import baselines


def main(out: Path = Path("defence.gif"), steps: int = 10, seed: int = 2) -> None:
    agent = crack_agents.load("roaming")
    plain = gym.make("CrackMISORoaming-v0", render_mode="rgb_array")
    contenders = {
        "Zero forcing": (plain, baselines.make("zf", plain)),
        "Learned defence": (agent.make_env(attack="nr-ris", render_mode="rgb_array"), agent),
    }
    films = []
    for title, (env, policy) in contenders.items():
        banner = Image.new("RGB", (960, 28), "white")
        ImageDraw.Draw(banner).text((480, 16), title, "black", anchor="mm", font_size=20)
        observation, film = env.reset(seed=seed)[0], []
        for _ in range(steps):
            observation = env.step(policy.predict(observation)[0])[0]
            film.append(np.vstack([banner, env.render()]))
        films.append(film)
    first, *rest = (
        Image.fromarray(np.vstack(pair)).quantize(48, Image.FASTOCTREE) for pair in zip(*films, strict=True)
    )
    first.save(out, save_all=True, append_images=rest, duration=400, loop=0, optimize=True)


if __name__ == "__main__":
    tyro.cli(main)
