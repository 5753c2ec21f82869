"""A learning rate that falls during training, and still moves the weights at its last update."""

from dataclasses import dataclass

FLOOR = 0.02


@dataclass(frozen=True)
class Annealing:
    """A schedule for any SB3 algorithm: linear from `initial` down to a fiftieth of it.

    SB3 reads a schedule after it has collected the samples, so a line that ends at zero would waste the last update,
    which in a short run is the only one.
    """

    initial: float

    def __call__(self, progress_remaining: float) -> float:
        return self.initial * max(progress_remaining, FLOOR)


class AnnealingEachCall(Annealing):
    """The default of this package's CRACK learners, which run it from its start in every call of `learn`. A loop of
    short calls then trains at the full rate, where SB3's progress would hold it at the schedule's end."""
