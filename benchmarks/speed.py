"""Time every door to both tasks, resets included, counting real transitions only.

    python benchmarks/speed.py --peer PATH_TO_SecureCoder-NR-RIS

Each figure is the median of five timings on one thread, unless its row says otherwise.
"""

import itertools
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, Literal, get_args

import gymnasium as gym
import numpy as np
import torch
import tyro
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env as stock_make_vec_env
from stable_baselines3.common.vec_env import SubprocVecEnv, VecNormalize
from tabulate import tabulate
from threadpoolctl import threadpool_limits

import dense_autoencoder
import dense_crack
from crack_agents import evaluate, load
from gym_crack import baselines
from gym_crack.autoencoder import attacks, victims
from gym_crack.envs.setting import find_spec, task_of
from gym_crack.miso import Scenario, sampling
from gym_crack.miso.scenario import AttackName
from gym_crack.sb3 import make_vec_env

CRACK, ATTACK = "gym_crack:CrackMISO-v0", "gym_crack:RisAutoencoderAttack-v0"
SOUNDING = "gym_crack:CrackMISOSounding-v0"
Section = Literal["peer", "sources", "sizes", "settings", "baselines", "autoencoder", "scoring", "workers", "start"]
BATCH = {CRACK: 256, SOUNDING: 256, ATTACK: 32}
Row = tuple[str, float, str]


def microseconds(call: Callable[[], Any], units: int = 1, calls: int = 1, seconds: float = 0.15) -> float:
    """Time per unit of work. Each timing covers a whole multiple of `calls`, such as an episode."""
    timings = []
    for _ in range(6):
        start, done = time.perf_counter(), 0
        while not done or time.perf_counter() - start < seconds:
            for _ in range(calls):
                call()
            done += calls * units
        timings.append((time.perf_counter() - start) / done * 1e6)
    return statistics.median(timings[1:])


def door(name: str, env_id: str = CRACK, batch: int | None = None, **keywords: Any) -> float:
    batch, length = batch or BATCH[env_id], find_spec(env_id).max_episode_steps
    if name == "gym.make":
        env = gym.make(env_id, **keywords)
        env.reset(seed=0)
        actions = itertools.cycle([env.action_space.sample() for _ in range(50)])

        def step() -> None:
            if any(env.step(next(actions))[2:4]):
                env.reset()
            if env.render_mode == "rgb_array":
                env.render()

        return microseconds(step, calls=1 if env.render_mode else length)
    if name == "gym.make_vec":
        vector = gym.make_vec(env_id, batch, **keywords)
        vector.reset(seed=0)
        # In the default next-step mode, one call in each episode is a reset and no transition.
        length = 1 if keywords.get("bandit") else length
        return microseconds(partial(vector.step, vector.action_space.sample()), batch, length + 1) * (1 + 1 / length)
    if name == "SB3 VecEnv":
        sb3: Any = make_vec_env(env_id, batch, 0, **keywords)
    else:
        workers = {"vec_env_cls": SubprocVecEnv} if name == "SubprocVecEnv" else {}
        sb3 = stock_make_vec_env(env_id, batch, 0, env_kwargs=keywords, **workers)
    sb3.reset()
    result = microseconds(partial(sb3.step, np.array([sb3.action_space.sample() for _ in range(batch)])), batch, length)
    sb3.close()
    return result


def doors(env_id: str, label: str, reference: float, against: str, **keywords: Any) -> Iterator[Row]:
    batch = BATCH[env_id]
    for name, size in (("gym.make", 1), ("gym.make_vec", batch), ("SB3 VecEnv", batch), ("SB3's make_vec_env", 8)):
        cost = door(name, env_id, size, **keywords)
        yield f"{label}: {name}" + f" ({size} envs)" * (size > 1), cost, f"{reference / cost:.1f}x {against}"
        if size == batch and env_id != ATTACK:
            with threadpool_limits(2):
                cost = door(name, env_id, size, **keywords)
            yield f"{label}: the same, with a second core", cost, f"{reference / cost:.1f}x {against}"


def peer_step(checkout: Path | None, elements: int) -> float:
    action = np.random.default_rng(0).random(256)
    if checkout is None:
        return microseconds(partial(dense_crack.step, Scenario(num_elements=elements), np.random.default_rng(), action))
    sys.path.insert(0, str(checkout))
    from Env import NR_RIS_Env

    peer = NR_RIS_Env()
    peer.N = elements
    peer.get_NR_array()

    def episode() -> None:
        peer.reset()
        for step in range(20):
            peer.step(action, step)

    return microseconds(episode, 20)


def against_peer(checkout: Path | None) -> Iterator[Row]:
    for elements in (128, 256):
        reference, label = peer_step(checkout, elements), f"CRACK, N = {elements}"
        yield f"{label}: {'the authors’ simulator' if checkout else 'a literal dense step'}", reference, "the peer"  # noqa: RUF001
        yield from doors(CRACK, label, reference, "the peer", num_elements=elements)
    # A step's Gaussians, phases and sort keys; an episode of 20 steps draws 21 intervals.
    rng = sampling.generator(0)

    def draw() -> None:
        sampling.complex_normal(rng, (256, 5 * 128 + 9 * 32))
        sampling.uniform_phasors(rng, (256, 64))
        rng.bit_generator.random_raw((256, 128))

    floor = microseconds(draw, 256) * 21 / 20
    yield "CRACK, N = 128: its random numbers alone", floor, f"{floor / door('gym.make_vec'):.0%} of a vector step"


def random_data(antennas: int, elements: int, pool: int) -> dict[str, np.ndarray]:
    shapes = {"bs_ris": (antennas, elements), "bs_user": (pool, antennas), "ris_user": (pool, elements)}
    return {name: 1e-3 * sampling.complex_normal(sampling.generator(0), shape) for name, shape in shapes.items()}


def sources(checkout: Path | None) -> Iterator[Row]:
    reference = peer_step(checkout, 128)
    yield from doors(CRACK, "Channel data", reference, "the peer", channel_data="munich-corner", users="roaming")
    yield from doors(CRACK, "Correlated fading", reference, "the peer", fading_correlation=0.99, users="roaming")
    yield from doors(SOUNDING, "Sounding", reference, "the peer")
    for size in ((32, 128, 200), (320, 128, 200), (32, 1280, 200), (32, 128, 2000)):
        cost = door("gym.make_vec", batch=64, channel_data=random_data(*size), users="roaming")
        yield "Data with M = {}, N = {} and a pool of {}: 64 envs".format(*size), cost, ""
    for antennas, elements in ((32, 128), (320, 128), (32, 1280)):
        cost = door("gym.make_vec", batch=16, num_antennas=antennas, num_elements=elements, fading_correlation=0.99)
        yield f"Correlated fading with M = {antennas}, N = {elements}: 16 envs", cost, ""


def scoring() -> Iterator[Row]:
    """Time for each scored step, with the policy's own work."""
    env = gym.make(CRACK)
    policies = {
        "a baseline, `zf`": "zf",
        "a function of one uplink": baselines.from_precoder(lambda uplink: uplink.conj()),
        "the shipped `beamformer`": load("beamformer"),
        "an SB3 model": PPO("MlpPolicy", env),
        "the same, behind VecNormalize": PPO("MlpPolicy", VecNormalize(make_vec_env(CRACK))),
        "the same, behind a Gymnasium wrapper": PPO("MlpPolicy", gym.wrappers.NormalizeObservation(env)),
    }
    for name, policy in policies.items():
        evaluate(policy, episodes=2)
        small, large = (once(partial(evaluate, policy, episodes=count)) / (20 * count) for count in (500, 5000))
        yield f"`evaluate`, 500 episodes: {name}", small, f"5000 episodes: {large:.0f} µs"
    for count in (4, 40):
        curve = partial(evaluate, ["zf", "null-steering"], vary={"tx_power_dbm": range(count)})
        cost = once(curve)
        yield (
            f"`evaluate`, two curves of {count} points on two cores",
            cost / (2 * count * 10_000),
            f"{cost / 1e6:.1f} s",
        )


def once(call: Callable[[], Any]) -> float:
    start = time.perf_counter()
    call()
    return (time.perf_counter() - start) * 1e6


def sizes() -> Iterator[Row]:
    for antennas, users, elements in ((2, 1, 2), (32, 4, 1280), (320, 4, 128), (320, 4, 1280), (48, 40, 128)):
        keywords = {"num_antennas": antennas, "num_users": users, "num_elements": elements}
        cost, single = door("gym.make_vec", batch=64, **keywords), door("gym.make", **keywords)
        yield f"M = {antennas}, K = {users}, N = {elements}: 64 envs", cost, f"gym.make: {single:.0f} µs"
    for batch in (1, 16, 2560):
        yield f"CRACK: gym.make_vec ({batch} envs)", door("gym.make_vec", batch=batch), ""


def settings() -> Iterator[Row]:
    usual = door("gym.make_vec")
    for keywords in (
        *({"attack": attack} for attack in get_args(AttackName) if attack != "nr-ris"),
        *({"reconfigure_every": every} for every in (5, "never")),
        *({"encoding": encoding} for encoding in ("cartesian", "structured")),
        *({"block_size": 2}, {"users": "roaming"}, {"bandit": True}, {"rate_splitting": True}),
        *({"pilot_power_dbm": 0}, {"ris_disc_radius_m": 5}),
        *({"reconfigure_probability": 0.1}, {"bs_rows": 4}, {"ris_bs_paths": 4}),
    ):
        cost, ((key, value),) = door("gym.make_vec", **keywords), keywords.items()
        yield (
            f"`{key}={value!r}`",
            cost,
            f"{cost / usual:.1f}x the default; gym.make: {door('gym.make', **keywords):.0f} µs",
        )
    for env_id, mode in itertools.product((CRACK, SOUNDING, ATTACK), ["rgb_array"]):
        cost = door("gym.make", env_id, render_mode=mode)
        yield f"{env_id.split(':')[1]}, `render_mode={mode!r}`", cost, f"{1e6 / cost:.1f} frames a second"


def policies() -> Iterator[Row]:
    for task_id in (CRACK, ATTACK):
        for baseline in task_of(task_id).baselines:
            name, env_id = baseline.name, f"gym_crack:{baseline.env}" if baseline.env else task_id
            env = gym.make_vec(env_id, BATCH[env_id], **baseline.interface)
            start, policy = time.perf_counter(), baselines.make(name, env)
            made, observations = time.perf_counter() - start, env.reset(seed=0)[0]
            cost = microseconds(partial(policy.predict, observations), env.num_envs, seconds=0.03)
            yield f"{env_id.split(':')[1]}: `{name}`, one action", cost, f"made in {made:.1f} s" * (made > 0.05)


def autoencoder() -> Iterator[Row]:
    victim = victims.load()
    perturbations = attacks.jamming(attacks.Threat(victim), BATCH[ATTACK], victim.generator(0))
    dense = microseconds(partial(dense_autoencoder.DenseLink(victim).errors, perturbations, 8), BATCH[ATTACK])
    yield f"Autoencoder: the dense equations ({BATCH[ATTACK]} blocks at once)", dense, "the baseline"
    yield from doors(ATTACK, "Autoencoder", dense, "the dense equations")
    yield "Autoencoder: gym.make_vec (320 envs)", door("gym.make_vec", ATTACK, 320), ""
    for keywords in ({"num_scatterers": 3}, {"victim": "hardened"}, {"attack_channel": "double-scattering"}):
        ((key, value),) = keywords.items()
        yield f"Autoencoder, `{key}={value!r}`", door("gym.make_vec", ATTACK, **keywords), ""
    threat = attacks.Threat(victim)
    block, start = threat.draw(20, threat.generator(0)), time.perf_counter()
    dense_autoencoder.looped_search(victim, block, 2 * threat.radius, 20, 5)
    looped = (time.perf_counter() - start) * 1e6
    batched = microseconds(partial(attacks.rmaep, threat, blocks=1, restarts=1))
    yield "RMAEP, one block", batched, f"{looped / batched:.0f}x the loop over classes and symbols"


def workers() -> Iterator[Row]:
    for env_id in (CRACK, ATTACK):
        one, two = (door("SubprocVecEnv", env_id, count) for count in (1, 2))
        yield f"{env_id.split(':')[1]}: SubprocVecEnv, 2 workers on 2 cores", two, f"1 worker: {one:.0f} µs"


def start_up() -> Iterator[Row]:
    commands = {"import gym_crack": [sys.executable, "-c", "import gym_crack"]}
    for words in (["--help"], ["train", "--help"]):
        commands[" ".join(["gym-crack", *words])] = [str(Path(sys.executable).with_name("gym-crack")), *words]
    for name, command in commands.items():
        cost = microseconds(partial(subprocess.run, command, check=True, capture_output=True))
        yield f"`{name}`", cost, f"{cost / 1e6:.2f} s, with Python's own start"


def main(peer: Path | None = None, only: tuple[Section, ...] = get_args(Section)) -> None:
    """`peer` is a checkout of the authors' simulator; without it, a literal dense step stands in."""
    torch.set_num_threads(1)
    with_peer = partial(against_peer, peer), partial(sources, peer)
    sections = [*with_peer, sizes, settings, policies, autoencoder, scoring, workers, start_up]
    with threadpool_limits(1):
        rows = [row for name in only for row in sections[get_args(Section).index(name)]()]
    body = [(name, f"{cost:,.1f}" if cost < 100 else f"{cost:,.0f}", note) for name, cost, note in rows]
    print(tabulate(body, ["what", "µs", ""], "github", disable_numparse=True, colalign=("left", "right", "left")))


if __name__ == "__main__":
    tyro.cli(main)
