"""The examples, the notebook and every Python block of the docs, with training cut short."""

import json
import re
from dataclasses import fields
from pathlib import Path

import pytest
from PIL import Image
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import endurance
from gym_crack.tasks.autoencoder.task import AutoencoderAttackEnv
from gym_crack.tasks.crack.task import CrackEnv

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
TASKS = (CrackEnv.task, AutoencoderAttackEnv.task)
ATTACK = "RisAutoencoderAttack-v0"


@pytest.fixture
def short_training(monkeypatch):
    for algorithm in (OnPolicyAlgorithm, OffPolicyAlgorithm):

        def briefly(self, total_timesteps, learn=algorithm.learn, **keywords):
            return learn(self, min(total_timesteps, 110), **keywords)

        monkeypatch.setattr(algorithm, "learn", briefly)


@pytest.mark.parametrize(
    ("algo", "env_id"),
    [("ppo", ATTACK), ("sac", "CrackMISOStructured-v0"), ("tqc", ATTACK), ("ppo-beta-cnn", "CrackMISO-v0")],
)
def test_sb3_agents(example, algo, env_id):
    assert f"\n{algo} " in example(f"sb3_agents.py --algo {algo} --env-id {env_id} --steps 110 --episodes 2")


@pytest.mark.parametrize("algo", ["ppo", "sac"])
@pytest.mark.parametrize("env_id", ["CrackMISOStructured-v0", ATTACK])
def test_single_file_agents(example, algo, env_id):
    flags = f"--env-id {env_id} --total-timesteps 1100 --num-envs 8 --gamma 0.5 --eval-episodes 2"
    flags += " --no-bandit" * (algo == "ppo" and env_id != ATTACK)
    assert f"\n{algo} " in example(f"single_file_{algo}.py {flags}")
    (run,) = Path("runs").iterdir()
    assert len(EventAccumulator(str(run)).Reload().Scalars("charts/episodic_return")) >= 6


def test_custom_attack(example):
    table = example("custom_attack.py")
    assert table.index("null-steering") < table.index("zf")


def test_own_policy(example):
    printed = example("own_policy.py")
    assert "true downlink (oracle)" in printed and float(re.findall(r"adds ([\d.]+)", printed)[0]) > 2


def test_differentiate_rates(example):
    zf, climbed = map(float, re.findall(r"rate ([\d.]+)", example("differentiate_rates.py")))
    assert climbed > 2 * zf


def test_gif(example):
    example("side_by_side_gif.py --steps 3")
    with Image.open("defence.gif") as animation:
        assert animation.n_frames == 3


def test_notebook(short_training, capsys):
    cells = json.loads((ROOT / "examples/attack_and_defence.ipynb").read_text())["cells"]
    exec("\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"), {})
    assert "oracle-constant" in capsys.readouterr().out


def test_endurance_briefly(capsys):
    endurance.main(20_000, 500)
    assert capsys.readouterr().out.count("steps in") == 8


@pytest.mark.parametrize("page", [page for page in PAGES if "```python" in page.read_text()], ids=lambda p: p.name)
def test_python_blocks_run_and_print(page, short_training, capsys):
    exec("\n".join(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)), {})
    assert capsys.readouterr().out


def test_links_lead_somewhere():
    pages = [*PAGES, ROOT / "CONTRIBUTING.md", *ROOT.glob("docs/results/*.md")]
    links = [page.parent / to for page in pages for to in re.findall(r"\]\((?!http)([^)#]+)", page.read_text())]
    assert links and [link for link in links if not link.exists()] == []


def test_the_docs_name_every_keyword_and_baseline():
    text = " ".join(page.read_text() for page in PAGES)
    keywords = [field.name for task in TASKS for field in fields(task.config)]
    baselines = [policy.name for task in TASKS for policy in task.baselines]
    assert [name for name in (*keywords, *baselines) if f"`{name}`" not in text] == []
