"""The interface that a victim of a user's own meets. This loads no torch."""

from collections.abc import Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Any, Protocol, cast, runtime_checkable

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from torch import Tensor

LEAST_SIZES = {"num_messages": 2, "num_rx_antennas": 1, "block_length": 1}


@runtime_checkable
class Victim(Protocol):
    """What `victim=` asks of an object of your own. It need not inherit from this class.

    Work in NumPy or in torch, and in any units: `decode` gets arrays of the kind that `send` returns, and the noise
    and the budget follow the mean power of the signals, which is measured once. The env, the jammers and the learned
    adversary need no gradients. RMAEF, RMAEP and universal PGD need a `decode` that torch can differentiate.
    """

    num_messages: int
    num_rx_antennas: int
    block_length: int
    """Symbols for which one perturbation is held."""

    def send(self, messages: NDArray[np.int64], seed: int) -> "Sequence[NDArray | Tensor]":
        """Carry `[S]` messages over fresh channels, drawn from `seed` alone.

        Return the complex received signal without noise, `[S, N_r]`, and whatever the decoder knows of each symbol's
        channel, `[S, ...]`. A third array, `[S, N_r, N_r]`, is the attacker's channel G for
        `attack_channel="double-scattering"`.
        """

    def decode(self, received: Any, channel: Any) -> "NDArray | Tensor":
        """Scores `[S, num_messages]`, read as logits: the highest is the decision. Each row stands for itself."""


def check_interface(victim: object) -> Victim:
    """`victim` itself, or a ValueError that names what it lacks."""
    if isinstance(victim, type):
        raise ValueError(f"victim={victim.__name__} is a class. Pass an object of it.")
    if missing := [name for name in (*LEAST_SIZES, "send", "decode") if not hasattr(victim, name)]:
        raise ValueError(
            f"victim must be a shipped name, a folder, or an object that meets gym_crack.autoencoder.victims.Victim. "
            f"This {type(victim).__name__} lacks {', '.join(missing)}."
        )
    for name, least in LEAST_SIZES.items():
        if not isinstance(size := getattr(victim, name), Integral) or int(size) < least:
            raise ValueError(f"victim.{name}={size!r} must be an integer of at least {least}.")
    return cast(Victim, victim)
