"""The site from above, the transmit beams, and each user's rate beside the eavesdropper's."""

import numpy as np
from matplotlib.patches import Circle, Patch

from gym_crack.core.canvas import COLOURS, HOSTILE, Picture
from gym_crack.miso.geometry import array_response, fixed_site
from gym_crack.tasks.crack.simulation import CrackSimulation

FLOOR_DB = -50
MAX_RATE = 32


class CrackPicture(Picture):
    def lay_out(self, simulation: CrackSimulation) -> None:
        config, site = simulation.config, fixed_site(simulation.config)
        colours = [COLOURS[k % len(COLOURS)] for k in range(config.num_users)]
        above, beams, rates = self.figure.subplots(1, 3, width_ratios=(2, 4, 3))

        discs = [(config.ris_position, config.ris_disc_radius_m)]
        if config.user_positions is None:
            discs.append((config.user_disc_center, config.user_disc_radius_m))
        for center, radius in discs:
            above.add_patch(Circle(center[:2], radius, color="0.93"))
        above.update_datalim(site.receivers[0, :, :2])
        above.plot(*config.bs_position[:2], "k^", markersize=10, label="base station")
        self.ris = self.moves(above.plot(*config.ris_position[:2], "s", color=HOSTILE, label="RIS")[0])
        above.plot(*config.eve_position[:2], "kx", markersize=8, label="eavesdropper")
        self.users = self.moves(above.scatter(*site.receivers[0, :-1, :2].T, c=colours))
        above.set(title="Site", xlabel="x (m)", ylabel="y (m)")
        above.set_aspect("equal", "datalim")
        above.legend(loc="center", bbox_to_anchor=(0.5, 0.6), frameon=True)

        self.cosines = np.linspace(-1, 1, int(np.clip(8 * config.num_antennas, 256, 1024)))
        self.responses = array_response(config.num_antennas, self.cosines, config.spacing_wavelengths)
        stream_colours = colours + ["0.5"] * config.rate_splitting
        self.beams = [self.moves(beams.plot([], [], color=c, linewidth=1.2)[0]) for c in stream_colours]
        self.directions = [self.moves(beams.axvline(0, 0.92, 1, color=c, linewidth=3)) for c in colours]
        self.directions.append(self.moves(beams.axvline(0, color="k", linestyle=":", label="eavesdropper")))
        self.directions.append(self.moves(beams.axvline(0, color=HOSTILE, linestyle="--", label="RIS")))
        beams.set(xlim=(-1, 1), ylim=(FLOOR_DB, 5), xlabel="cosine of the angle to the array", ylabel="gain (dB)")
        beams.set_title("Beam of each stream; ticks point at the users")
        beams.legend(loc="lower right", frameon=True)

        numbers = np.arange(1, config.num_users + 1)
        self.bars = [self.moves(bar) for bar in rates.bar(numbers - 0.2, 0, 0.4, color=colours)]
        self.bars += [self.moves(bar) for bar in rates.bar(numbers + 0.2, 0, 0.4, color="k")]
        rates.set_yscale("function", functions=(lambda rate: np.sqrt(np.abs(rate)), np.square))
        rates.set(ylim=(0, MAX_RATE), yticks=[0, 1, 2, 4, 8, 16, 32], xlabel="user", ylabel="bit/s/Hz", title="Rates")
        rates.set_xticks(numbers[:: -(-len(numbers) // 8)])
        rates.legend(handles=[Patch(color="k", label="eavesdropper")], loc="upper right")
        self.caption = self.moves(rates.text(0.03, 0.97, "", transform=rates.transAxes, va="top", parse_math=False))

    def update(self, simulation: CrackSimulation, member: int) -> None:
        config, (attack, site) = simulation.config, simulation.stream.episode(member)
        self.users.set_offsets(site.receivers[0, :-1, :2])
        self.ris.set_data(*site.ris[:, :2].T)
        offsets = np.concatenate([site.receivers[0], site.ris]) - config.bs_position
        for line, cosine in zip(self.directions, offsets[:, 0] / np.linalg.norm(offsets, axis=1), strict=True):
            line.set_xdata([cosine, cosine])
        self.ris.set_visible(attack != "none")
        self.directions[-1].set_visible(attack != "none")

        caption = f"attack: {attack if isinstance(attack, str) else 'custom'}"
        gains, heights = np.zeros((len(self.cosines), len(self.beams))), np.zeros(len(self.bars))
        if simulation.last_step is not None:
            precoders, rates = simulation.last_step
            gains = np.abs(self.responses @ precoders[member]) ** 2 / (config.num_antennas * config.tx_power_w)
            heights, total = np.concatenate([rates.users[member], rates.eve[member]]), rates.sum_rate[member]
            caption += f"\nsum rate {total:.1f} ({total * config.bandwidth_mhz:.3g} Mbit/s)"
        for line, gain in zip(self.beams, gains.T, strict=True):
            line.set_data(self.cosines, 10 * np.log10(gain + 1e-12))
        for bar, height in zip(self.bars, heights, strict=True):
            bar.set_height(height)
        self.caption.set_text(caption)
