"""Every figure of docs/sounding.md. Run all parts, or name some: `python benchmarks/sounding.py learners costs`.

Runs are kept under runs/sounding, so a second call trains nothing again.
"""

import sys
from pathlib import Path

import gymnasium as gym
from sb3_contrib import RecurrentPPO
from tabulate import tabulate

import crack_agents
from crack_agents.recipes.sounding import RECIPES
from gym_crack import baselines
from gym_crack.tasks.crack.structured import SMOOTHING, SURPRISE

ENV, FOLDER = "CrackMISOSounding-v0", Path("runs/sounding")
SEEDS, TUNING_SEED = (0, 1, 2), 100
STOCK = {"algo": "ppo", "preset": "stock"}
CANDIDATES = {
    "sound-periodic": ("period", (2, 3, 4, 6, 8, 12)),
    "sound-threshold": ("share", (0.45, 0.55, 0.65, 0.75, 0.85)),
}


def trained(name: str, **keywords: object) -> crack_agents.Agent:
    compare = name == "seed0"  # That run is the plain command's, and the shipped agent.
    out = FOLDER / name
    return crack_agents.train(ENV, out=out, resume=out.exists(), compare=compare, progress=False, **keywords)


def default_agents() -> dict[str, crack_agents.Agent]:
    return {f"SecureCoder, seed {seed}": trained(f"seed{seed}", seed=seed) for seed in SEEDS}


def tuned(name: str, **keywords: object) -> tuple[str, baselines.Baseline]:
    """The baseline with the option that earns most reward on episodes apart from the scoring ones."""
    option, values = CANDIDATES[name]
    env = gym.make(ENV, **keywords)
    candidates = {f"{option}={value}": baselines.make(name, env, **{option: value}) for value in values}
    report = crack_agents.evaluate(candidates, ENV, episodes=100, seed=TUNING_SEED, **keywords)
    best = max(candidates, key=lambda label: report[label]["reward"].mean)
    return best, candidates[best]


def smoothing_threshold(env: gym.vector.VectorEnv, seed: int) -> baselines.Baseline:
    """`sound-threshold` with the smoothing that the agents also have, once the feedback shows an attack."""
    plain = baselines.make("sound-threshold", env)

    def act(observations):
        actions = plain.predict(observations)[0]
        actions[:, SMOOTHING] = 0.6 * (observations[:, SURPRISE] > 0)
        return actions

    return baselines.Baseline(act)


def cell(scores) -> str:
    return f"{scores['sum_rate'].mean:.1f} ({scores['reward'].mean:.2f})"


def learners() -> None:
    """The agents and the baselines on the id's own mix of episodes."""
    ppo = RECIPES[1]
    memory = {"policy_kwargs": ppo.hyperparameters["policy_kwargs"] | {"lstm_hidden_size": 64}}
    recurrent = {"steps": ppo.steps, "n_envs": ppo.n_envs, "hyperparameters": ppo.hyperparameters | memory}
    policies = {
        **{name: name for name in ("sound-never", "sound-always", "sound-periodic", "sound-threshold")},
        "sound-threshold with smoothing": baselines.Policy(smoothing_threshold),
        **default_agents(),
        "SecureCoder, gamma 0": trained("gamma0", hyperparameters={"gamma": 0.0}),
        "PPO": trained("ppo", algo="ppo"),
        "RecurrentPPO": trained("recurrent", algo=RecurrentPPO, policy="MlpLstmPolicy", **recurrent),
        **{f"stock PPO, 1 env, seed {n}": trained(f"stock{n}", steps=50_000, seed=n, **STOCK) for n in SEEDS},
        **{
            f"stock PPO, 8 envs, seed {n}": trained(f"stock8x{n}", steps=49_152, n_envs=8, seed=n, **STOCK)
            for n in SEEDS
        },
    }
    report = crack_agents.evaluate(policies, ENV)

    def lead(name: str, rival: str) -> str:
        gap = report.difference(name, rival)["sum_rate"]
        return f"{gap.mean:+.1f} ± {gap.high - gap.mean:.1f}"

    rivals = ("sound-periodic", "sound-threshold")
    rows = [[n, cell(report[n]), f"{report[n]['sounded'].mean:.0%}", *(lead(n, r) for r in rivals)] for n in policies]
    print(tabulate(rows, ["policy", "sum rate (reward)", "steps sounded", *(f"over {r}" for r in rivals)], "github"))


def surfaces() -> None:
    """The same weights against one kind of surface at a time."""
    cases = {"no attack": {"attack": "none"}}
    cases |= {f"p = {p}": {"attack": "nr-ris", "reconfigure_probability": p} for p in (1, 0.05, 0.01)}
    policies = {"sound-never": "sound-never", "sound-threshold": "sound-threshold", **default_agents()}
    reports = [crack_agents.evaluate(policies, ENV, **keywords) for keywords in cases.values()]
    rows = [[name, *(cell(report[name]) for report in reports)] for name in policies]
    print(tabulate(rows, ["sum rate (reward)", *cases], "github"))


def d_ris_3() -> None:
    """A surface that has always changed again by the time that the data is sent."""
    keywords = {"attack": "d-ris-3", "reconfigure_probability": 1}
    policies = {"sound-never": "sound-never", "sound-threshold": "sound-threshold", "seed 0": trained("seed0", seed=0)}
    policies["trained on it"] = trained("d-ris-3", steps=60_000, **keywords)
    report = crack_agents.evaluate(policies, ENV, episodes=200, **keywords)
    rows = [[name, cell(report[name]), f"{report[name]['sounded'].mean:.0%}"] for name in policies]
    print(tabulate(rows, ["policy", "sum rate (reward)", "steps sounded"], "github"))


def costs() -> None:
    """At each other cost, the default agent is trained further and the baselines are tuned anew."""
    rows = []
    for cost in (0.1, 0.3, 0.5, 0.7, 0.9):
        options, rules = zip(*(tuned(name, sounding_cost=cost) for name in CANDIDATES), strict=True)
        agent = default = trained("seed0", seed=0)
        if cost != 0.7:
            agent = trained(f"cost{cost}", init_from=default.folder, steps=150_000, sounding_cost=cost)
        policies = {**dict(zip(CANDIDATES, rules, strict=True)), "SecureCoder": agent}
        report = crack_agents.evaluate(policies, ENV, sounding_cost=cost)
        gap = report.difference("SecureCoder", "sound-threshold")["sum_rate"]
        lead = f"{gap.mean:+.1f} ± {gap.high - gap.mean:.1f}"
        rows.append([cost, *(cell(report[name]) for name in policies), lead, ", ".join(options)])
    print(tabulate(rows, ["cost", *CANDIDATES, "SecureCoder", "its lead", "tuned options"], "github"))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (learners, surfaces, d_ris_3, costs)}
    for name in sys.argv[1:] or parts:
        parts[name]()
