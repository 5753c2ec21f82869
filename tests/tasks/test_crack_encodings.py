import gymnasium as gym
import numpy as np
import pytest

from crack_agents import evaluate
from gym_crack import baselines, miso
from gym_crack.core.spaces import unit_box
from gym_crack.tasks.crack.config import CrackConfig
from gym_crack.tasks.crack.encodings import Encoding
from gym_crack.tasks.crack.structured import Structured

STRUCTURED = "CrackMISOStructured-v0"


class Recorder(Encoding):
    """Observes how many steps it has had and the last rate, and always sends MRT."""

    def __init__(self, config):
        super().__init__(config)
        self.observation_space, self.action_space = gym.spaces.Box(0, 100, (2,)), unit_box(1)

    def begin(self, batch):
        self.seen = np.zeros((batch, 2))

    def observe(self, uplink):
        self.uplink = uplink
        return self.seen

    def precoder(self, action):
        return miso.mrt(self.uplink, self.config.tx_power_w)

    def feed_back(self, precoder, rates):
        self.seen[:, 0] += 1
        self.seen[:, 1] = rates[:, 0]


def test_a_users_encoding_is_called_as_its_base_says():
    env, plain = gym.make("CrackMISO-v0", encoding=Recorder), gym.make("CrackMISO-v0")
    first, (seen, _) = env.reset(seed=0)[0], plain.reset(seed=0)
    for step in range(1, 30):
        observation, reward, _, _, info = env.step(np.zeros(1))
        seen, expected, *_ = plain.step(baselines.make("mrt", plain).predict(seen)[0])
        assert observation in env.observation_space and reward == pytest.approx(expected, rel=1e-3)
        np.testing.assert_allclose(observation, [step, info["rates"][0]])
    assert not first.any() and not env.reset()[0].any()


@pytest.mark.parametrize(
    ("changes", "keywords", "message"),
    [
        ({"precoder": lambda self, action: 2 * miso.mrt(self.uplink)}, {}, "uses 4 W of 1 W"),
        ({"precoder": lambda self, action: miso.mrt(self.uplink[0])}, {}, r"shape \(1, 32, 4\).* \(32, 4\)"),
        ({"observe": lambda self, uplink: np.full((1, 2), np.nan)}, {}, "Faulty.observe .* NaN"),
        ({}, {"bandit": True}, "Pass bandit=False"),
        ({}, {"sounding": True}, "has none"),
    ],
)
def test_a_faulty_encoding_is_named(changes, keywords, message):
    with pytest.raises(ValueError, match=message):
        env = gym.make("CrackMISO-v0", encoding=type("Faulty", (Recorder,), changes), **keywords)
        env.reset(seed=0)
        env.step(np.zeros(1))


def test_the_example(example):
    rows = {line.split("  ")[0]: line for line in example("own_encoding.py").splitlines()}
    assert rows["all ZF"].split()[2:8] == rows["zf"].split()[1:7] != rows["halfway"].split()[1:7]


def test_the_structured_encoding_computes_what_release_0_1_0_did():
    rng = np.random.default_rng(0)

    def normal(*shape):
        return rng.normal(size=shape) + 1j * rng.normal(size=shape)

    uplinks = normal(1, 8, 2) + 0.3 * normal(6, 1, 8, 2) + np.exp(0.9j * np.arange(8))[:, None] * normal(6, 1, 1, 2)
    encoding = Structured(CrackConfig(num_antennas=8, num_users=2, rate_splitting=True))
    encoding.begin(1)
    for uplink in (1e-4 * uplinks).astype(np.complex64):
        observation = encoding.observe(uplink)
        precoder = encoding.precoder(np.array([[0.5, 0.6, 0.7, -0.2, 0.3, -0.4, -0.5]]))
        encoding.feed_back(precoder, np.array([[3.0, 5.0]]))
    stored = [-0.6667, 0.8718, 0.6311, -0.4545, -0.2308, -0.3858, -0.5410, -0.4614, -0.4614]
    np.testing.assert_allclose(observation[0], stored, atol=1e-4)
    np.testing.assert_allclose(precoder[0, 0], [0.0444 + 0.0069j, -0.0264 - 0.0044j, 0.009 - 0.0536j], atol=1e-4)


@pytest.mark.parametrize(
    "keywords", [{}, {"attack": "none"}, {"num_elements": 512}, {"num_users": 1}, {"attack": "d-ris-1"}], ids=str
)
def test_one_direction_is_enough_in_the_papers_model(keywords):
    env = gym.make_vec(STRUCTURED, 100, **keywords)
    env.reset(seed=0)
    for _ in range(20):
        env.step(np.zeros(env.action_space.shape))
    assert not env.simulation.encoding.finder.fluctuation.seen.any()


@pytest.mark.parametrize(
    "keywords", [{"ris_bs_paths": 4, "ris_bs_rician_factor": 1}, {"channel_data": "munich-corner"}], ids=str
)
def test_full_suppression_comes_near_subspace_where_one_direction_is_not_enough(keywords):
    report = evaluate({"full": lambda _: np.eye(10)[0], "subspace": "subspace"}, STRUCTURED, episodes=30, **keywords)
    assert report["full"]["sum_rate"].mean > 0.93 * report["subspace"]["sum_rate"].mean


def test_the_shipped_structured_agents_keep_their_lead():
    report = evaluate(["roaming", "agent:rate-splitting", "null-steering"], attack="nr-ris", episodes=100)
    leads = [report.difference(name, "null-steering")["sum_rate"].mean for name in ("roaming", "agent:rate-splitting")]
    assert leads[0] == pytest.approx(0.8, abs=0.15) and leads[1] > 3
