"""Users' own channel models, and keywords that a source does not read."""

import dataclasses
import runpy
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import dense_crack
from gym_crack import miso
from gym_crack.core.settings import keywords_of
from gym_crack.miso import Scenario, draw_channels, sampling
from gym_crack.miso.channels import ChannelStream

SMALL = {"num_antennas": 4, "num_users": 2, "num_elements": 6}
SIZES = ((4, 6), (2, 4), (2, 6), (4,), (6,))
LINKS = miso.Links(*(dense_crack.normal(np.random.default_rng(n), *size) for n, size in enumerate(SIZES)))


class Returns(miso.ChannelModel):
    def __init__(self, drawn):
        self.drawn = drawn

    def draw(self, scenario, site, state, shape, rng):
        return self.drawn


class Counting(miso.ChannelModel):
    """The direct link is the episode's own random number, plus j times the interval's."""

    def begin(self, scenario, episodes, rng):
        return super().begin(scenario, episodes, rng)[0], rng.random(episodes) + 0j

    def draw(self, scenario, site, state, shape, rng):
        values = state + 1j * np.arange(shape[0])[:, None]
        return LINKS._replace(bs_user=values[..., None, None] * np.ones((2, 4))), values[-1] + 1j

    def nominal_amplitude(self, scenario):
        return 7.0


@pytest.mark.parametrize("lead", [(), (1, 1)])
def test_a_users_links_and_attack_are_joined_by_the_dense_equations(lead):
    rng = sampling.generator(0)
    up, *downs = (miso.surfaces.draw_nondiagonal(rng, (6,)) for _ in range(3))

    def attack(rng, shape, scenario, site):
        first, *rest = (miso.Surface(*(np.broadcast_to(a, shape) for a in surface)) for surface in (up, *downs))
        return miso.Setting(first, tuple(rest))

    model = Returns((miso.Links(*(link.reshape(lead + link.shape) for link in LINKS)), None))
    channels = draw_channels(Scenario(channel_model=model, attack=attack, **SMALL), 3, 0)
    direct, incident = np.vstack([LINKS.bs_user, LINKS.bs_eve]).T, np.vstack([LINKS.ris_user, LINKS.ris_eve]).T
    uplink, downlinks = dense_crack.join(LINKS.bs_ris, direct, incident, up.matrix(), [d.matrix() for d in downs])
    np.testing.assert_allclose(channels.uplink[2], uplink, atol=1e-5)
    np.testing.assert_allclose(channels.receivers[2], downlinks, atol=1e-5)


def test_a_models_state_follows_its_episode_whatever_the_lengths():
    stream = ChannelStream(Scenario(channel_model=Counting(), attack="none", **SMALL), 3, sampling.generator(0), 5)
    for length in (5, 5, 2, 2, 2, 40, 1, 9):
        stream.begin_episode()
        own = stream.channels.uplink[:, 0, 0].real
        for interval in range(length):
            np.testing.assert_array_equal(stream.channels.uplink[:, 0, 0], own + 1j * interval)
            stream.advance()


def test_an_env_runs_every_attack_on_a_users_model_at_its_scale():
    attacks = miso.scenario.AttackName.__args__
    env = gym.make_vec("CrackMISO-v0", 60, channel_model=Counting(), attack=attacks, **SMALL)
    env.reset(seed=0)
    assert env.config.nominal_amplitude == 7
    assert (env.step(env.action_space.sample())[1] > 0).all()


@pytest.mark.parametrize(
    ("drawn", "message"),
    [
        (LINKS, "Returns.draw must return a pair"),
        ((LINKS._replace(bs_ris=LINKS.bs_ris.T), None), r"bs_ris .*\(6, 4\).*\(1, 3, 4, 6\)"),
        ((LINKS._replace(bs_eve=np.ones((3, 4))), None), "bs_eve"),
        ((LINKS._replace(ris_user=LINKS.ris_user * np.nan), None), "NaN or infinity in ris_user"),
        ((LINKS, np.ones(5)), r"counts the 3 episodes.*\(5,\)"),
        ((LINKS, {"last": 1}), "holds dict"),
    ],
)
def test_an_unsound_draw_is_refused(drawn, message):
    with pytest.raises((TypeError, ValueError), match=message):
        draw_channels(Scenario(channel_model=Returns(drawn), **SMALL), 3, 0)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"channel_model": Counting}, "must be a ChannelModel"),
        ({"channel_model": Counting(), "fading_correlation": 0.5}, "fading_correlation=0.5 has no effect"),
        ({"channel_model": Counting(), "channel_data": "munich-open"}, "exclude each other"),
        ({"channel_data": "munich-open", "ris_position": (1, 2, 3)}, "ris_position=.* no effect with channel_data"),
        ({"channel_data": "munich-open", "ris_bs_rician_factor": 1}, "no effect with channel_data"),
        ({"channel_data": "munich-open", "num_elements": 64}, "num_elements=64 disagrees with channel_data's 128"),
        ({"channel_data": "munich-open", "attack": ["none", "nr-ris-optimised"]}, "needs lines of sight"),
        ({"channel_data": "munich-open", "attack": "nr-ris-heuristic"}, "needs lines of sight"),
        ({"channel_data": "munich"}, "shipped site .*'munich-corner'"),
        ({"data_split": "test"}, "data_split='test' has no effect"),
        ({"reconfigure_every": 2, "reconfigure_probability": 0.5}, "exclude each other"),
        ({"reconfigure_probability": []}, "at least one"),
        ({"fading_correlation": (0.99, 0.9)}, "low <= high < 1"),
        ({"fading_correlation": 1.1}, "from 0 to 1"),
        ({"bs_rows": 5}, "bs_rows=5 must divide num_antennas=32"),
    ],
)
def test_keywords_that_cannot_take_effect_are_refused(keywords, message):
    with pytest.raises(ValueError, match=message):
        Scenario(**keywords)


@pytest.mark.parametrize(
    "keywords",
    [
        {"attack": "none", "block_size": 8, "reconfigure_every": 3},
        {"fading_correlation": [0.5, 0.9], "reconfigure_probability": [0.1, 1]},
        {"channel_data": "munich-corner", "data_split": "train"},
        {
            "channel_data": {"bs_ris": LINKS.bs_ris, "bs_user": LINKS.bs_user, "ris_user": LINKS.ris_user},
            "num_users": 1,
        },
        {"channel_model": Counting()},
    ],
)
def test_a_scenario_is_rebuilt_from_its_own_fields(keywords):
    scenario = Scenario(**keywords)
    assert scenario == Scenario(**keywords_of(scenario)) == dataclasses.replace(scenario)
    assert len({scenario, Scenario(**keywords)}) == 1


def test_the_example_has_the_correlation_that_it_states(capsys):
    model = runpy.run_path(str(Path(__file__).parents[2] / "examples/correlated_channels.py"))["SpatiallyCorrelated"]
    assert "subspace" in capsys.readouterr().out
    scenario = Scenario(channel_model=model(0.7), attack="none", user_bs_rician_factor=0, **SMALL)
    uplink = draw_channels(scenario, 5000, 0).uplink[..., 0]
    np.testing.assert_allclose(np.corrcoef(uplink.T)[0], 0.7 ** np.arange(4), atol=0.04)
