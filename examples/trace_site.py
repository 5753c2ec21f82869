"""Trace the shipped sites with Sionna RT, as a start for a site of your own.

    pip install sionna-rt
    python examples/trace_site.py munich-corner     # writes munich-corner.npz
    gym-crack train --channel-data munich-corner.npz

Sionna RT is not a dependency of gym-crack, and this script needs nothing else. Without a GPU it needs a recent LLVM:
on Debian, install `libllvm19` and set `DRJIT_LIBLLVM_PATH` to its `libLLVM-19.so`.
"""

import sys
from typing import NamedTuple

import mitsuba as mi
import numpy as np
from sionna import rt


class Array(NamedTuple):
    position: tuple[float, float, float]
    yaw_deg: float
    rows: int
    columns: int


# The base station, the surface, and the range of the users' azimuths from the base station in degrees.
SITES = {
    "munich-open": (Array((30, 22, 20), 90, 4, 8), Array((25, 27, 15), 0, 8, 16), (30, 90)),
    "munich-corner": (Array((-30, 109, 10), 0, 4, 8), Array((-21.5, 110, 7), -135, 8, 16), (-85, -60)),
}
POSITIONS, DISTANCES_M, HEIGHT_M, REFLECTIONS = 200, (30, 60), 1.5, 3

name = sys.argv[1] if len(sys.argv) > 1 else "munich-corner"
bs, ris, azimuths_deg = SITES[name]
scene = rt.load_scene(rt.scene.munich)
scene.frequency = 3.5e9


def antennas(array: Array) -> tuple[rt.PlanarArray, np.ndarray]:
    """Sionna's array, and the order that lists its antennas row by row from the bottom, as gym-crack does."""
    planar = rt.PlanarArray(num_rows=array.rows, num_cols=array.columns, pattern="iso", polarization="V")
    return planar, np.lexsort((planar.normalized_positions.y.numpy(), planar.normalized_positions.z.numpy()))


def trace(sender: Array, receivers: list[Array], **options) -> np.ndarray:
    """The gains at the carrier, `[receivers, their antennas, the sender's antennas]`."""

    def placed(array: Array) -> dict:
        return {"position": [*map(float, array.position)], "orientation": [float(np.radians(array.yaw_deg)), 0, 0]}

    for device in [*scene.transmitters, *scene.receivers]:
        scene.remove(device)
    (scene.tx_array, sender_order), (scene.rx_array, receiver_order) = antennas(sender), antennas(receivers[0])
    scene.add(rt.Transmitter("sender", **placed(sender)))
    for number, receiver in enumerate(receivers):
        scene.add(rt.Receiver(f"receiver-{number}", **placed(receiver)))
    paths = rt.PathSolver()(scene, refraction=False, **options)
    # Normalised delays would drop each link's own phase, and with it the way that the links add up.
    gains, _ = paths.cir(normalize_delays=False, out_type="numpy")
    return gains.sum(axis=(-2, -1))[:, :, 0][:, receiver_order][:, :, sender_order]


def outdoor_places(count: int) -> np.ndarray:
    """Random places in the users' sector that have the sky above them."""
    rng = np.random.default_rng(0)
    distance, azimuth = rng.uniform(*DISTANCES_M, 50 * count), np.radians(rng.uniform(*azimuths_deg, 50 * count))
    x, y = bs.position[0] + distance * np.cos(azimuth), bs.position[1] + distance * np.sin(azimuth)
    places = np.stack([x, y, np.full_like(x, HEIGHT_M)], axis=1)
    under_a_roof = scene.mi_scene.ray_test(mi.Ray3f(mi.Point3f(places.T), mi.Vector3f(0, 0, 1))).numpy()
    return places[~under_a_roof][:count]


def in_array_frame(points) -> np.ndarray:
    """gym-crack's arrays lie along x, and Sionna's along y. Turn the map about the base station to match."""
    east, north, height = np.transpose(points)
    turned = (east - bs.position[0] + 1j * (north - bs.position[1])) * np.exp(-1j * np.radians(bs.yaw_deg + 90))
    return np.stack([turned.real, turned.imag, height], axis=-1)


places = outdoor_places(POSITIONS * 5 // 4)
users = [Array(place, 0, 1, 1) for place in places]
bs_user, ris_user = (trace(array, users, max_depth=REFLECTIONS)[:, 0] for array in (bs, ris))
covered = np.flatnonzero(bs_user.any(axis=1))[:POSITIONS]  # No path from the base station reaches the others.

# The surface is in the base station's near field, so their line of sight is traced element by element.
line_of_sight = trace(ris, [bs], max_depth=0, synthetic_array=False)[0]
free_space = float(scene.wavelength[0]) / (4 * np.pi * np.linalg.norm(np.subtract(bs.position, ris.position)))
assert np.allclose(abs(line_of_sight), free_space, rtol=0.15), "The line of sight is blocked, or counted twice."
bs_ris = line_of_sight + trace(ris, [bs], max_depth=REFLECTIONS, los=False)[0]

np.savez(
    f"{name}.npz",
    bs_ris=bs_ris,
    bs_user=bs_user[covered],
    ris_user=ris_user[covered],
    positions=in_array_frame(places[covered]),
    bs_position=in_array_frame(bs.position),
    ris_position=in_array_frame(ris.position),
    bs_rows=bs.rows,
    licence="Traced in Sionna RT's Munich scene. Map data (c) OpenStreetMap contributors, under the ODbL 1.0.",
)
print(f"Wrote {name}.npz with {len(covered)} positions; {np.sum(~bs_user.any(axis=1))} of {len(places)} had no path.")
