"""The received symbols in two dimensions, and the running error rate."""

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from gym_crack.autoencoder.signals import as_real
from gym_crack.core.canvas import COLOURS, HOSTILE, Picture
from gym_crack.tasks.autoencoder.simulation import BLOCKS_REMEMBERED, AttackSimulation

CLOUD_SYMBOLS = 1000


def coordinates(signals: Tensor) -> NDArray:
    """Complex signals as real points, `[S, 2 N_r]`."""
    return as_real(signals).numpy(force=True)


class AttackPicture(Picture):
    """The block's symbols on the two principal axes of the received signal, beside the episode's error rates."""

    def lay_out(self, simulation: AttackSimulation) -> None:
        """Draw all that stays the same from step to step."""
        # Placed by hand: the automatic layout collapses around a square plot with a legend at its side.
        self.figure.set_layout_engine("none")
        plane, errors = map(self.figure.add_axes, ((0.05, 0.14, 0.28, 0.78), (0.53, 0.14, 0.45, 0.78)))
        threat = simulation.threat
        # A generator of its own, so that rendering leaves the episode's draws alone.
        cloud = coordinates(threat.draw(CLOUD_SYMBOLS, threat.generator(0)).received)
        self.axes = np.linalg.svd(cloud, full_matrices=False).Vh[:2].T
        plane.plot(*(cloud @ self.axes).T, ".", color="0.8", markersize=3, label="without attack")
        self.shifts = self.moves(plane.plot([], [], color="0.4", linewidth=0.7, label="perturbation")[0])
        self.right = self.moves(plane.plot([], [], "o", color=COLOURS[0], label="decoded")[0])
        self.wrong = self.moves(plane.plot([], [], "X", color=HOSTILE, markersize=9, label="error")[0])
        reach = np.quantile(np.abs(cloud @ self.axes), 0.995) + threat.radius
        plane.set(xlim=(-reach, reach), ylim=(-reach, reach), aspect="equal", title="Received symbols")
        plane.set(xlabel="first principal axis", ylabel="second principal axis")
        plane.legend(loc="upper left", bbox_to_anchor=(1, 1))

        self.blocks = self.moves(errors.plot([], [], "o", color="0.6", label="each block", clip_on=False)[0])
        self.running = self.moves(errors.plot([], [], color=HOSTILE, linewidth=2, label="running mean")[0])
        errors.set(xlim=(0.5, BLOCKS_REMEMBERED + 0.5), ylim=(-0.02, 1), xlabel="block", title="Symbol error rate")
        errors.set_xticks([1, *range(5, BLOCKS_REMEMBERED + 1, 5)])
        errors.legend(loc="upper right")
        self.caption = self.moves(errors.text(0.03, 0.97, "", transform=errors.transAxes, va="top"))

    def update(self, simulation: AttackSimulation, member: int) -> None:
        """Show one member's latest block."""
        before = after = np.zeros((0, 2))
        wrong = np.zeros(0, bool)
        if simulation.last_step is not None:
            symbols, received, all_wrong = simulation.last_step
            own, wrong = slice(member * simulation.block, (member + 1) * simulation.block), all_wrong[member]
            before, after = (coordinates(signals[own]) @ self.axes for signals in (symbols.received, received))
        self.shifts.set_data(*np.stack([before, after, np.full_like(after, np.nan)], 1).reshape(-1, 2).T)
        self.right.set_data(*after[~wrong].T)
        self.wrong.set_data(*after[wrong].T)
        rates = np.array([block[member] for block in simulation.recent_error_rates])
        numbers = np.arange(1, len(rates) + 1)
        self.blocks.set_data(numbers, rates)
        self.running.set_data(numbers, rates.cumsum() / numbers)
        self.caption.set_text(f"mean {rates.mean():.3f}" if len(rates) else "")
