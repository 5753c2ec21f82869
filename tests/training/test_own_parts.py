"""Users' own tasks, ids, classes and wrappers, through train, load, evaluate and sweep."""

import runpy
from dataclasses import replace
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from stable_baselines3 import A2C, PPO
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from crack_agents import evaluate, load, sweep, train
from crack_agents.cli import main
from gym_crack import miso
from gym_crack.core import storage

EXAMPLES = Path(__file__).parents[2] / "examples"
QUICK = {"episodes": 4, "compare": False, "progress": False}
SMALL = {"num_antennas": 4, "num_users": 2, "num_elements": 8}
SHORT = {"algo": "ppo", "steps": 64, "n_envs": 2, "hyperparameters": {"n_steps": 16, "batch_size": 32}}


@pytest.fixture(autouse=True)
def own_registry():
    before = set(gym.registry)
    yield
    for env_id in gym.registry.keys() - before:
        del gym.registry[env_id]


def test_a_third_task_trains_evaluates_and_sweeps(capsys):
    runpy.run_path(str(EXAMPLES / "own_task.py"), run_name="__main__")
    (folder,) = Path("runs").iterdir()
    report = evaluate([folder, "full-power"], episodes=100)
    assert report.difference(str(folder), "full-power")["reward"].low > 0.1
    assert "bit/s/Hz" in str(load(folder).report) and "full-power" in capsys.readouterr().out
    assert gym.make_vec("PowerControl-v0", 3, price=0).reset(seed=0)[0].shape == (3, 1)

    main("sweep --env PowerControl-v0 --grid price=0,9 --steps 1 --seeds 0 --episodes 4 --workers 1".split())  # noqa: SIM905
    table = capsys.readouterr().out
    assert table.index("price=0") < table.index("price=9")


def test_the_command_line_imports_a_users_module(monkeypatch, capsys):
    monkeypatch.syspath_prepend(EXAMPLES)
    main(["evaluate", "full-power", "--env", "own_task:PowerControl-v0", "--price", "0", "--episodes", "400"])
    rate = float(capsys.readouterr().out.split("full-power")[1].split()[0])
    assert rate == pytest.approx(np.log2(1 + np.random.default_rng(0).exponential(4, 10**5)).mean(), abs=0.05)


@pytest.mark.parametrize(
    ("base", "keywords", "baseline"),
    [("CrackMISORoaming-v0", SMALL, "zf"), ("RisAutoencoderAttack-v0", {"snr_db": -5}, "jamming")],
)
def test_a_users_own_id_of_either_task(base, keywords, baseline):
    spec = gym.spec(base)
    gym.register("Mine-v0", spec.entry_point, max_episode_steps=3, kwargs=spec.kwargs | keywords)
    agent = train("Mine-v0", **SHORT, **QUICK)
    report = evaluate([agent.folder, baseline], episodes=4)
    assert report[baseline] == evaluate(baseline, base, episodes=4, max_episode_steps=3, **keywords)[baseline]
    assert report[str(agent.folder)] == agent.report["ppo"] and str(report).startswith("Mine-v0\n")
    if baseline == "zf":
        result = sweep("Mine-v0", seeds=[0], workers=1, episodes=4, progress=False, **SHORT)
        assert result.scores == {"cell0 (1 seeds)": agent.report["ppo"]}


def test_an_id_that_adds_a_wrapper():
    def make(**keywords):
        return gym.wrappers.TransformObservation(gym.make("CrackMISO-v0", **SMALL | keywords), np.negative, None)

    gym.register("Negated-v0", make)
    agent = train("Negated-v0", **SHORT, **QUICK)
    through_the_id = evaluate({"it": lambda seen: agent.predict(seen)[0]}, "Negated-v0", episodes=4)["it"]
    by_hand = evaluate({"it": lambda seen: agent.predict(-seen)[0]}, episodes=4, **SMALL)["it"]
    assert through_the_id == by_hand and by_hand["reward"] == pytest.approx(agent.report["ppo"]["reward"], rel=1e-4)


def test_an_id_whose_step_a_batch_would_skip_is_refused():
    class Doubled(type(gym.make("CrackMISO-v0").unwrapped)):
        def step(self, action):
            return super().step(2 * action)

    gym.registry["Doubled-v0"] = replace(gym.spec("CrackMISO-v0"), id="Doubled-v0", entry_point=Doubled)
    with pytest.raises(ValueError, match="overrides step or reset"):
        evaluate("zf", "Doubled-v0")


class MyPPO(PPO):
    pass


class MyPolicy(ActorCriticPolicy):
    pass


class Squares(BaseFeaturesExtractor):
    def __init__(self, space):
        super().__init__(space, space.shape[0])

    def forward(self, observations):
        return observations.square()


def mirror(rng, shape, scenario, site):
    surface = miso.Surface(np.ones(shape), np.broadcast_to(np.arange(shape[-1])[::-1], shape))
    return miso.Setting(surface, (surface,))


def test_a_run_names_its_parts_and_is_handed_them_again():
    network = {"policy_kwargs": {"features_extractor_class": Squares, "activation_fn": torch.nn.ReLU}}
    hyperparameters = {"learning_rate": lambda remaining: 1e-3, "n_steps": 16, "batch_size": 32, **network}
    parts = {"algo": MyPPO, "policy": MyPolicy, "hyperparameters": hyperparameters, "attack": mirror}
    agent = train(out="run", steps=64, n_envs=2, **parts, **QUICK, **SMALL)
    assert agent.config["algo"]["part"].endswith("MyPPO") and agent.config["hyperparameters"]["gamma"] == 0
    assert {path.suffix for path in Path("run").iterdir()} <= {"", ".json", ".png", ".safetensors"}

    with pytest.raises(
        ValueError, match=r"algo= with .*MyPPO; policy= with .*MyPolicy; hyperparameters= with .*Squares"
    ):
        load("run")
    with pytest.raises(ValueError, match="trained with algo="):
        load("run", **parts | {"algo": A2C})
    # Acting needs neither the schedule nor the attack.
    same = load("run", algo=MyPPO, policy=MyPolicy, hyperparameters=network)
    with pytest.raises(ValueError, match=r"mirror.*Pass it as attack="):
        evaluate(same)
    assert evaluate(same, attack=mirror, episodes=4)["run"] == agent.report["MyPPO"]
    assert train(out="run", resume=True, **parts).report == agent.report


def test_an_algorithm_without_a_recipe_keeps_its_own_defaults():
    agent = train(algo=A2C, steps=10, **QUICK, **SMALL)
    assert agent.config["hyperparameters"] == {} and agent.report["A2C"]["reward"].mean > 0


@pytest.mark.parametrize(
    "wrappers",
    [[VecNormalize, partial(VecFrameStack, n_stack=2)], [gym.wrappers.NormalizeObservation]],
    ids=["vec", "gym"],
)
def test_wrappers_keep_their_statistics(wrappers):
    agent = train(out="run", wrappers=wrappers, **SHORT, **QUICK, **SMALL)
    with pytest.raises(ValueError, match="wrappers= with"):
        load("run")
    same, (stored,) = load("run", wrappers=wrappers), storage.read_json(Path("run/statistics.json"))
    assert evaluate(same, episodes=4)["run"] == agent.report["ppo"]
    env = same.make_env()
    assert evaluate_policy(same, env, 1, warn=False)[0] > 0
    assert stored["count"] > 32 and env.obs_rms.mean.tolist() == stored["mean"]


def test_tensorboard_shows_the_reward_that_the_agent_got_and_the_report_the_envs():
    constant = partial(gym.wrappers.TransformReward, func=lambda reward: -1.0)
    agent = train(out="run", wrappers=[constant], **SHORT, **QUICK, **SMALL)
    logs = EventAccumulator("run/tensorboard/agent").Reload()
    assert {event.value for event in logs.Scalars("rollout/reward")} == {-1}
    assert {event.value for event in logs.Scalars("rollout/ep_rew_mean")} == {-20}
    assert logs.Scalars("rollout/sum_rate")[-1].value > 0 < agent.report["ppo"]["reward"].mean


def test_training_goes_on_from_a_shipped_agent_or_a_finished_run():
    start = evaluate("roaming", attack="nr-ris", num_elements=32, episodes=32, seed=2**32)["roaming"]["reward"].mean
    first = train(init_from="roaming", attack="nr-ris", num_elements=32, steps=1, **QUICK)
    assert first.curve[0]["reward"] == pytest.approx(start) and first.env_id == "CrackMISOStructured-v0"
    main(["train", "--init-from", str(first.folder), "--out=second", "--no-compare", "--episodes=2"])
    second = load("second")
    assert second.curve[0]["reward"] == first.curve[-1]["reward"] != second.curve[-1]["reward"]
    assert second.keywords == first.keywords
    for changes, message in (({"num_users": 3}, "do not fit"), ({"encoding": "polar"}, "encoding='structured'")):
        with pytest.raises(ValueError, match=message):
            train(init_from="roaming", **changes, **QUICK)
