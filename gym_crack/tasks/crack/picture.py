"""The site from above, the transmit beams, each user's rate beside the eavesdropper's, and any soundings."""

from typing import Literal

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.lines import Line2D
from matplotlib.patches import Circle, Patch
from numpy.typing import NDArray

from gym_crack.core.canvas import COLOURS, HOSTILE, Picture
from gym_crack.miso.geometry import Site, array_response
from gym_crack.tasks.crack.config import CrackConfig
from gym_crack.tasks.crack.simulation import SOUNDING_STEPS, CrackSimulation

FLOOR_DB = -50
MAX_RATE = 32
COSINES = 96
"""The points along each axis of a planar array's map."""


def user_colours(users: int) -> list[str]:
    """A different colour for each user."""
    return (
        COLOURS[:users]
        if users <= len(COLOURS)
        else list(map(to_hex, matplotlib.cm.turbo(np.linspace(0.05, 0.85, users))))
    )


def directions(site: Site) -> NDArray:
    """Unit vectors from the base station to the users, the eavesdropper and the surface; NaN without positions."""
    offsets = np.concatenate([site.receivers[0], site.ris]) - site.bs
    return offsets / np.maximum(np.linalg.norm(offsets, axis=1, keepdims=True), 1e-9)


def decibels(gains: NDArray) -> NDArray:
    """A power gain in dB, kept finite."""
    return 10 * np.log10(gains + 1e-12)


class SitePanel:
    """Where everyone stands, as far as the source of the channels says."""

    def __init__(self, picture: Picture, axes: Axes, config: CrackConfig) -> None:
        site = config.fixed_site
        if config.data is None:
            axes.add_patch(Circle(config.ris_position[:2], config.ris_disc_radius_m, color="0.93"))
            if config.user_positions is None:
                axes.add_patch(Circle(config.user_disc_center[:2], config.user_disc_radius_m, color="0.93"))
        elif "positions" in config.data:
            axes.plot(*config.data["positions"][:, :2].T, ".", color="0.85", markersize=3, zorder=0)
        axes.plot(*site.bs[0, :2], "k^", markersize=10)
        self.ris = picture.moves(axes.plot(*site.ris[0, :2], "s", color=HOSTILE)[0])
        self.users = picture.moves(axes.scatter(*np.zeros((2, config.num_users)) * np.nan))
        self.users.set_color(user_colours(config.num_users))
        self.eve = picture.moves(axes.plot([], [], "kx", markersize=8)[0])
        axes.set(title="Site", xlabel="x (m)", ylabel="y (m)")
        if np.isnan([*site.receivers[0], *site.ris, *site.bs]).all():
            axes.set_axis_off()
            axes.text(0.5, 0.5, "These channels\nhave no positions.", ha="center", transform=axes.transAxes)
        else:
            axes.update_datalim(site.receivers[0, :, :2])
            axes.margins(0.1)
            axes.set_aspect("equal", "datalim")

    def update(self, site: Site, attacked: bool) -> None:
        """Move everyone to this episode's places."""
        self.users.set_offsets(site.receivers[0, :-1, :2])
        self.eve.set_data(*site.receivers[:, -1, :2].T)
        self.ris.set(data=site.ris[:, :2].T, visible=attacked)


class LinearBeams:
    """Each stream's gain against the angle to a linear array."""

    def __init__(self, picture: Picture, axes: Axes, config: CrackConfig) -> None:
        colours = user_colours(config.num_users)
        self.cosines = np.linspace(-1, 1, int(np.clip(8 * config.num_antennas, 256, 1024)))
        self.responses = array_response(config.num_antennas, self.cosines, config.spacing_wavelengths)
        width, streams = 1.2 if config.num_users <= 8 else 0.6, colours + ["0.5"] * config.rate_splitting
        self.beams = [picture.moves(axes.plot([], [], color=colour, linewidth=width)[0]) for colour in streams]
        ticks = [axes.axvline(0, 0.93, 1, color=colour, linewidth=3) for colour in colours]
        lines = [axes.axvline(0, color="k", linestyle=":"), axes.axvline(0, color=HOSTILE, linestyle="--")]
        self.marks = [picture.moves(mark) for mark in ticks + lines]
        axes.set(xlim=(-1, 1), ylim=(FLOOR_DB, 5), xlabel="cosine of the angle to the array", ylabel="gain (dB)")
        has_places = np.isfinite(directions(config.fixed_site)[0]).all()
        axes.set_title("Beam of each stream" + "; ticks point at the users" * bool(has_places))

    def update(self, precoder: NDArray, toward: NDArray) -> None:
        """Draw a precoder that is scaled so that the largest gain possible is 1."""
        for line, gains in zip(self.beams, np.abs(self.responses @ precoder).T ** 2, strict=True):
            line.set_data(self.cosines, decibels(gains))
        for mark, cosine in zip(self.marks, toward[:, 0], strict=True):
            mark.set_xdata([cosine, cosine])


class PlanarBeams:
    """The gain of all streams together over both angles to a planar array."""

    def __init__(self, picture: Picture, axes: Axes, config: CrackConfig) -> None:
        sizes, cosines = (config.bs_rows, config.num_antennas // config.bs_rows), np.linspace(-1, 1, COSINES)
        self.up, self.across = (array_response(size, cosines, config.spacing_wavelengths) for size in sizes)
        self.no_direction = np.hypot(cosines[:, None], cosines) > 1
        image = axes.imshow(self.no_direction, "Greys", origin="lower", extent=(-1, 1, -1, 1), vmin=FLOOR_DB, vmax=10)
        self.image = picture.moves(image)
        marks = [("o", colour) for colour in user_colours(config.num_users)] + [("X", "k"), ("s", HOSTILE)]
        self.marks = [picture.moves(axes.plot([], [], shape, color=c, markeredgecolor="w")[0]) for shape, c in marks]
        axes.set(title="Beams of all streams", xlabel="cosine of the angle to x", ylabel="cosine to z", aspect="auto")
        axes.grid(False)
        picture.figure.colorbar(image, label="gain (dB)", pad=0.02).ax.set_ylim(FLOOR_DB, 0)

    def update(self, precoder: NDArray, toward: NDArray) -> None:
        """Draw a precoder that is scaled so that the largest gain possible is 1."""
        fields = self.up @ precoder.T.reshape(-1, self.up.shape[1], self.across.shape[1]) @ self.across.T
        self.image.set_data(np.ma.array(decibels((np.abs(fields) ** 2).sum(0)), mask=self.no_direction))
        for mark, (x, _, z) in zip(self.marks, toward, strict=True):
            mark.set_data([x], [z])


class RatesPanel:
    """Each user's rate, beside the eavesdropper's on the same stream."""

    def __init__(self, picture: Picture, axes: Axes, config: CrackConfig) -> None:
        numbers = np.arange(1, config.num_users + 1)
        bars = axes.bar(numbers - 0.2, 0, 0.4, color=user_colours(config.num_users))
        self.bars = [picture.moves(bar) for bar in bars + axes.bar(numbers + 0.2, 0, 0.4, color="k")]
        axes.set_yscale("function", functions=(lambda rate: np.sqrt(np.abs(rate)), np.square))
        axes.set(ylim=(0, MAX_RATE), yticks=[0, 1, 4, 16, 32], xlabel="user", ylabel="rate (bit/s/Hz)", title=" ")
        axes.set_xticks(numbers[:: -(-len(numbers) // 8)])
        caption = axes.text(1, 1.01, "", transform=axes.transAxes, ha="right", va="bottom", parse_math=False)
        self.caption = picture.moves(caption)

    def update(self, heights: NDArray, caption: str) -> None:
        """Set the users' bars, then the eavesdropper's."""
        for bar, height in zip(self.bars, heights, strict=True):
            bar.set_height(height)
        self.caption.set_text(caption)


class Timeline:
    """The sum rate in the episode's latest steps, with a mark on each that sounded."""

    def __init__(self, picture: Picture, axes: Axes, config: CrackConfig) -> None:
        self.rate = picture.moves(axes.plot([], [], color="0.3", linewidth=1.2)[0])
        self.soundings = picture.moves(axes.plot([], [], "v", color=COLOURS[5], markersize=5)[0])
        # The rate without any interference, at the nominal gain, and some room for stronger users.
        snr = config.nominal_amplitude**2 * config.num_antennas / (config.num_users * config.harmless_variance)
        top = 1.25 * config.num_users * np.log2(2 + snr)
        axes.set(xlim=(0, SOUNDING_STEPS + 1), ylim=(0, top), xlabel="step", ylabel="sum rate\n(bit/s/Hz)")

    def update(self, simulation: CrackSimulation, member: int) -> None:
        """Draw one member's episode so far."""
        steps = np.arange(1, len(simulation.timeline) + 1)
        rates = np.array([rate[member] for rate, _ in simulation.timeline])
        sounded = np.array([flags[member] for _, flags in simulation.timeline], bool)
        self.rate.set_data(steps, rates)
        self.soundings.set_data(steps[sounded], rates[sounded])


class CrackPicture(Picture[CrackSimulation]):
    """The panels above one legend, which stands apart so that no curve can cover it."""

    def lay_out(self, simulation: CrackSimulation) -> None:
        config = simulation.config
        mosaic, heights = ("SBR;STT", (3, 2)) if config.sounding else ("SBR", None)
        axes = self.figure.subplot_mosaic(mosaic, width_ratios=(2, 4, 3), height_ratios=heights)
        self.site = SitePanel(self, axes["S"], config)
        self.beams = (PlanarBeams if config.bs_rows > 1 else LinearBeams)(self, axes["B"], config)
        self.rates = RatesPanel(self, axes["R"], config)
        self.timeline = Timeline(self, axes["T"], config) if config.sounding else None

        def key(label: str, marker: str, colour: str, line: Literal["", "-", "--", ":"] = "") -> Line2D:
            return Line2D([], [], marker=marker, color=colour, linestyle=line, label=label)

        keys = [
            key("base station", "^", "k"),
            key("users, one colour each", "o", user_colours(config.num_users)[0]),
            key("surface (RIS)", "s", HOSTILE, "--"),
            key("eavesdropper", "x", "k", ":"),
            Patch(color="k", label="eavesdropper's rate"),
            *[key("common stream", "", "0.5", "-")] * (config.rate_splitting and config.bs_rows == 1),
            *[key("sounding", "v", COLOURS[5])] * config.sounding,
        ]
        self.figure.legend(handles=keys, loc="outside lower center", ncols=len(keys), handlelength=3)

    def update(self, simulation: CrackSimulation, member: int) -> None:
        config, (attack, site) = simulation.config, simulation.stream.episode(member)
        caption = f"attack: {attack if isinstance(attack, str) else 'custom'}"
        precoder = np.zeros((config.num_antennas, config.num_users + config.rate_splitting))
        heights, toward = np.zeros(2 * config.num_users), directions(site)
        if simulation.last_step is not None:
            precoders, rates = simulation.last_step
            precoder = precoders[member] / (config.num_antennas * config.tx_power_w) ** 0.5
            heights, total = np.concatenate([rates.users[member], rates.eve[member]]), rates.sum_rate[member]
            caption += f"; sum rate {total:.1f} ({total * config.bandwidth_mhz:.3g} Mbit/s)"
        if attack == "none":
            toward[-1] = np.nan
        self.site.update(site, attack != "none")
        self.beams.update(precoder, toward)
        self.rates.update(heights, caption)
        if self.timeline is not None:
            self.timeline.update(simulation, member)
