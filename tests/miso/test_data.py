"""Channel data: the equations, the pool, and files as people save them."""

import pickle
import zipfile
from pathlib import Path

import gymnasium as gym
import hdf5storage
import numpy as np
import pytest
from scipy import io, stats

import dense_crack
from gym_crack import miso
from gym_crack.miso import Scenario, draw_channels, load_channel_data, sampling
from gym_crack.miso.channels import ChannelStream, data, files

M, N, P, T = 6, 8, 11, 5


def site(snapshots=(), eve=True, pool=P, antennas=M):
    rng = np.random.default_rng(0)
    sizes = {"bs_ris": (antennas, N), "bs_user": (pool, antennas), "ris_user": (pool, N)}
    sizes |= {"bs_eve": (antennas,), "ris_eve": (N,)} if eve else {}
    return {name: 1e-3 * dense_crack.normal(rng, *(T,) * (name in snapshots), *size) for name, size in sizes.items()}


EVERY = tuple(site())


def rows_in(pool, vectors):
    """The row of `pool` that each vector is."""
    return np.abs(vectors[..., None, :] - pool).sum(-1).argmin(-1)


@pytest.mark.parametrize("eve", [True, False])
@pytest.mark.parametrize("snapshots", [(), EVERY, ("bs_ris",), ("bs_user", "ris_eve")], ids=str)
def test_episodes_follow_the_dense_equations_through_the_snapshots(snapshots, eve):
    arrays = site(snapshots, eve)
    scenario = Scenario(channel_data=arrays, attack="nd-ris", reconfigure_every="never", num_users=2)
    stream = ChannelStream(scenario, 40, sampling.generator(0), 4)
    phi = stream.attackers[0].static.uplink.matrix()[0, 0]

    def dense(time):
        now = {name: array[time] if name in snapshots else array for name, array in arrays.items()}
        direct, incident = (
            np.vstack([now[f"{end}_user"][:2], now.get(f"{end}_eve", now[f"{end}_user"][2])]).T for end in ("bs", "ris")
        )
        return dense_crack.join(now["bs_ris"], direct, incident, phi, [phi])

    uplinks, downlinks = map(np.array, zip(*map(dense, range(T)), strict=True))
    stream.begin_episode()
    starts = rows_in(uplinks.reshape(T, -1), stream.channels.uplink.reshape(40, -1))
    assert len(set(starts)) == (T if snapshots else 1)
    for step in range(12):
        np.testing.assert_allclose(stream.channels.uplink, uplinks[(starts + step) % T], atol=1e-9)
        np.testing.assert_allclose(stream.channels.receivers, downlinks[(starts + step) % T], atol=1e-9)
        stream.advance()
    assert (scenario.num_antennas, scenario.num_elements) == (M, N)
    assert scenario.nominal_amplitude == pytest.approx(np.sqrt(np.mean(np.abs(arrays["bs_user"]) ** 2)))


def test_roaming_receivers_are_distinct_uniform_and_kept_to_their_split():
    arrays = site(eve=False, pool=20)

    def visited(split):
        scenario = Scenario(channel_data=arrays, users="roaming", attack="none", num_users=2, data_split=split)
        return rows_in(arrays["bs_user"], draw_channels(scenario, 3000, 0).receivers[:, 0])

    assert set(visited("test").flat) == {4, 9, 14, 19} == set(range(20)) - set(visited("train").flat)
    everyone = visited("all")
    assert (np.diff(np.sort(everyone), axis=1) > 0).all()
    assert all(stats.chisquare(np.bincount(column)).pvalue > 1e-3 for column in everyone.T)


def test_a_jammer_stands_at_the_first_element():
    arrays = site()
    noise = draw_channels(Scenario(channel_data=arrays, attack="jammer", jammer_power_dbm=20), 1, 0).noise[0]
    np.testing.assert_allclose(noise, [*(0.1 * np.abs(arrays["ris_user"][:4, 0]) ** 2 + 1e-12), 1e-12], rtol=1e-5)


def test_the_site_holds_the_positions_that_the_data_gives():
    arrays = site() | {"positions": np.arange(3.0 * P).reshape(P, 3), "ris_position": [1, 2, 3]}
    stream = ChannelStream(Scenario(channel_data=arrays, users="roaming", attack="none"), 3, sampling.generator(0), 21)
    stream.begin_episode()
    _, place = stream.episode(2)
    users = rows_in(arrays["bs_user"], stream.channels.uplink[2].T)
    np.testing.assert_array_equal(place.receivers[0], [*arrays["positions"][users], [np.nan] * 3])
    np.testing.assert_array_equal([place.ris[0], place.bs[0]], [[1, 2, 3], [np.nan] * 3])
    with pytest.raises(ValueError, match="lines of sight"):
        _ = place.incident


SAVERS = {
    "site.npz": lambda path, arrays: np.savez(path, **arrays),
    "packed.npz": lambda path, arrays: np.savez_compressed(path, **arrays, notes=np.array([{}], object)),
    "v4.mat": lambda path, arrays: io.savemat(path, arrays, format="4"),
    "v6.MAT": lambda path, arrays: io.savemat(path, arrays, appendmat=False, oned_as="column"),
    "v7.mat": lambda path, arrays: io.savemat(path, arrays | {"setup": {"fc": 3.5e9}}, do_compression=True),
    "v73.mat": lambda path, arrays: hdf5storage.savemat(
        path, arrays | {"setup": {"fc": 3.5e9}, "note": "text"}, store_python_metadata=False, oned_as="column"
    ),
}


@pytest.mark.parametrize("name", SAVERS)
@pytest.mark.parametrize("snapshots", [(), EVERY], ids=["still", "snapshots"])
def test_a_file_as_people_save_it_is_the_clean_one(name, snapshots):
    arrays = site(() if name == "v4.mat" else snapshots) | {"positions": np.ones((P, 3)), "bs_position": np.ones(3)}
    clean = load_channel_data({key: a.astype(np.complex64) if key in EVERY else a for key, a in arrays.items()})
    SAVERS[name](name, {key.upper(): array.T for key, array in arrays.items()} | {"fc": np.array([3.5e9])})
    scenario = Scenario(channel_data=Path(name))
    assert scenario.fingerprints() == {"channel_data": clean.fingerprint}
    assert scenario.channel_data == str(Path(name).absolute())
    for key, array in clean.items():
        np.testing.assert_array_equal(scenario.data[key], array)


def test_the_documented_order_decides_when_sizes_coincide():
    for arrays in (site(pool=N, antennas=N), site(EVERY, pool=1)):
        np.testing.assert_allclose(load_channel_data(arrays)["ris_user"], arrays["ris_user"], rtol=1e-6)


def test_a_changed_file_is_read_again_and_a_made_scenario_keeps_its_data():
    np.savez("site.npz", **site())
    before = Scenario(channel_data="site.npz")
    np.savez("site.npz", **site() | {"bs_ris": 2 * site()["bs_ris"]})
    assert Scenario(channel_data="site.npz").fingerprints() != before.fingerprints()
    assert pickle.loads(pickle.dumps(before)).data == load_channel_data(site())


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"G": np.ones((3, 2))}, r"lacks bs_ris, bs_user, ris_user.\nFound: G \[3, 2\].\nWanted: bs_ris \[M, N\]"),
        (site(eve=False) | {"bs_eve": np.ones(M)}, "lacks ris_eve"),
        (site() | {"BS_RIS": 1}, "both bs_ris and BS_RIS"),
        (site() | {"ris_user": np.ones((P + 1, N))}, r"sizes that disagree.\n.*ris_user \[12, 8\]"),
        ({name: array.T for name, array in site(pool=N).items()}, "more than one reading"),
        (site() | {"bs_ris": np.full((M, N), np.nan)}, r"NaN or infinity in bs_ris, first at \[0, 0\]"),
        (site() | {"bs_ris": np.full((M, N), 1e60)}, "NaN or infinity in bs_ris"),
        (site() | {"bs_ris": np.full((M, N), "1")}, "bs_ris as something other than"),
        (site() | {"bs_user": np.zeros((P, M))}, "only zeros"),
        (site(pool=0), "nothing in bs_user"),
        (site(pool=4, eve=False), "has 4 positions.* needs 5, one of them for the eavesdropper"),
        (site() | {"bs_user": np.broadcast_to(1.0, (10**8, M))}, "at most 134,217,728"),
    ],
)
def test_unsound_data_is_refused(arrays, message):
    with pytest.raises(ValueError, match=message):
        Scenario(channel_data=arrays)


class Trap:
    def __reduce__(self):
        return Path("unpickled").touch, ()


def test_nothing_is_unpickled():
    np.savez("site.npz", **site() | {"bs_ris": np.full((M, N), Trap())})
    with pytest.raises(ValueError, match="bs_ris as something other than"):
        load_channel_data("site.npz")
    assert not Path("unpickled").exists()


@pytest.mark.parametrize("name", SAVERS)
@pytest.mark.parametrize("kept", [0, 0.02, 0.5])
def test_a_truncated_file_is_refused(name, kept):
    SAVERS[name](name, site())
    content = Path(name).read_bytes()
    Path(name).write_bytes(content[: int(kept * len(content))])
    with pytest.raises(ValueError, match=f"{name} (is damaged|lacks)"):
        load_channel_data(name)


def test_missing_and_oversized_files_are_refused_before_they_are_read():
    with pytest.raises(FileNotFoundError, match=r"absent\.mat"):
        Scenario(channel_data="absent.mat")
    with Path("large.npz").open("wb") as file:
        file.truncate(files.MAX_FILE_BYTES + 1)
    with pytest.raises(ValueError, match="may have 2 GiB"):
        load_channel_data("large.npz")
    with zipfile.ZipFile("claims.npz", "w") as archive:
        for name in EVERY:
            with archive.open(f"{name}.npy", "w") as member:
                np.lib.format.write_array_header_1_0(
                    member, {"descr": "<c8", "fortran_order": False, "shape": (10**9,)}
                )
    with pytest.raises(ValueError, match="at most"):
        load_channel_data("claims.npz")


@pytest.mark.parametrize("encoding", ["polar", "cartesian", "structured"])
def test_positions_that_no_path_reaches_break_no_env(encoding):
    arrays = site(eve=False, pool=6)
    arrays["bs_user"][:3], arrays["ris_user"][1:4] = 0, 0
    attacks = ["none", "nr-ris", "d-ris-3"]
    env = gym.make_vec("CrackMISO-v0", 50, channel_data=arrays, users="roaming", attack=attacks, encoding=encoding)
    env.reset(seed=0)
    for _ in range(3):
        observations, rewards, *_ = env.step(env.action_space.sample())
        assert observations in env.observation_space
        assert np.isfinite(rewards).all()


@pytest.mark.parametrize("name", data.SITES)
def test_the_shipped_sites(name):
    assert data.SITES[name].stat().st_size < 1e6
    assert "ODbL" in (data.SITES[name].parent / "LICENSE.md").read_text()
    direct, attacked = (
        draw_channels(Scenario(channel_data=name, attack=attack), 1000, 0).uplink for attack in ("none", "nd-ris")
    )
    # With random phases and routes, the mean power of G (Phi - I) h is |G h|^2 + |G|^2 |h|^2 / N.
    backhaul, incident = load_channel_data(name)["bs_ris"], load_channel_data(name)["ris_user"][:4].T
    expected = (
        np.linalg.norm(backhaul @ incident) ** 2 + (np.linalg.norm(backhaul) * np.linalg.norm(incident)) ** 2 / 128
    )
    assert np.linalg.norm(attacked - direct) ** 2 / 1000 / expected == pytest.approx(1, rel=0.1)
    # The antennas are in the order, and the positions in the frame, that the package's responses assume.
    scenario = Scenario(channel_data=name)
    toward_ris = (scenario.fixed_site.ris - scenario.fixed_site.bs)[0]
    strongest = np.linalg.svd(scenario.data["bs_ris"])[0][:, 0]
    assert abs(miso.geometry.planar_response(32, scenario.bs_rows, toward_ris, 0.5).conj() @ strongest) > 0.99 * 32**0.5
