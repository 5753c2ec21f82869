"""Runs a victim of a user's own as the package runs its links."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from gym_crack.autoencoder.interface import LEAST_SIZES, Victim
from gym_crack.autoencoder.modes import victim_mode
from gym_crack.autoencoder.signals import add_noise, mean_power
from gym_crack.autoencoder.target import SYMBOLS_AT_ONCE, Conditions, Symbols, Target

CALIBRATION_BATCHES = 8


def as_tensor(array: NDArray | Tensor, what: str, *shape: int, more_axes: bool = False) -> Tensor:
    """An array from the user's victim, with its shape checked."""
    if not isinstance(array, np.ndarray | Tensor):
        raise ValueError(f"{what} must be a NumPy array or a torch tensor, not {type(array).__name__}.")
    if (array.shape[: len(shape)] if more_axes else array.shape) != shape:
        raise ValueError(f"{what} must have the shape {[*shape, *['...'] * more_axes]}, not {list(array.shape)}.")
    # The copy also takes read-only and reversed arrays.
    return array if isinstance(array, Tensor) else torch.from_numpy(array.copy())


class Adapter(Target):
    """Runs a `Victim`: checks what it returns, adds the noise, and converts between its units and the package's."""

    @victim_mode()
    def __init__(self, victim: Victim) -> None:
        self.victim = victim
        self.num_messages, self.num_rx_antennas, self.block_length = (
            int(getattr(victim, name)) for name in LEAST_SIZES
        )
        messages = np.random.default_rng(0).integers(self.num_messages, size=(CALIBRATION_BATCHES, SYMBOLS_AT_ONCE))
        signal_powers, attack_powers = [], []
        for seed, batch in enumerate(messages):
            arrays = victim.send(batch, seed)
            signal, _, attack_channel = self._checked(arrays, len(batch))
            signal_powers.append(mean_power(signal).item())
            if attack_channel is not None:
                attack_powers.append(mean_power(attack_channel).item() * self.num_rx_antennas)
        self.uses_numpy, self.dtype, self._device = isinstance(arrays[0], np.ndarray), signal.dtype, signal.device
        self.amplitude = float(np.mean(signal_powers)) ** 0.5
        self.attack_amplitude = float(np.mean(attack_powers)) ** 0.5 if attack_powers else None
        if self.amplitude == 0 or self.attack_amplitude == 0:
            raise ValueError("victim.send gave only zeros, so there is no power to set the SNR and the budget by.")

    @property
    def device(self) -> torch.device:
        """Where the victim's signals are."""
        return self._device

    def _checked(self, arrays: Sequence[NDArray | Tensor], count: int) -> tuple[Tensor, Tensor, Tensor | None]:
        if not isinstance(arrays, tuple | list) or len(arrays) not in (2, 3):
            raise ValueError("victim.send must return (signal, channel) or (signal, channel, attack_channel).")
        size = self.num_rx_antennas
        signal = as_tensor(arrays[0], "The signal from victim.send", count, size)
        if not signal.is_complex() or not signal.isfinite().all():
            raise ValueError("The signal from victim.send must be complex and finite.")
        channel = as_tensor(arrays[1], "The channel from victim.send", count, more_axes=True)
        if len(arrays) == 2:
            return signal.resolve_conj(), channel, None
        attack_channel = as_tensor(arrays[2], "The attack channel from victim.send", count, size, size)
        if not attack_channel.isfinite().all():
            raise ValueError("The attack channel from victim.send must be finite.")
        return signal.resolve_conj(), channel, attack_channel.to(signal.dtype).resolve_conj()

    def check_conditions(self, conditions: Conditions) -> None:
        """Raise a ValueError if the victim cannot draw under `conditions`."""
        if conditions.scattering and self.attack_amplitude is None:
            raise ValueError(
                "attack_channel='double-scattering' needs victim.send to return the attacker's channel, "
                "[S, N_r, N_r], as its third array."
            )
        if conditions.estimate_snr_db is not None:
            raise ValueError(
                "estimate_snr_db applies to shipped victims and victim folders. A victim of your own can return an "
                "estimated channel from its `send`."
            )

    @victim_mode(gradients=True)
    def has_gradients(self) -> bool:
        """Whether torch can differentiate the victim's `decode`."""
        symbols = self.draw(2, Conditions(snr_db=0), self.generator(0))
        self.logits(symbols)  # A fault that has nothing to do with gradients shows here, as itself.
        symbols.received.requires_grad_()
        try:
            torch.autograd.grad(self.logits(symbols).sum(), symbols.received)
        except RuntimeError:
            return False
        return True

    def receive(self, messages: Tensor, conditions: Conditions, generator: torch.Generator) -> Symbols:
        """The `[S]` messages after the victim's channels, and noise."""
        seed = int(torch.randint(2**31, (), generator=generator, device=generator.device))
        sent = self.victim.send(messages.numpy(force=True).copy(), seed)
        signal, channel, attack_channel = self._checked(sent, len(messages))
        received = add_noise((signal / self.amplitude).to(torch.complex64), conditions.snr_db, generator)
        if conditions.scattering and attack_channel is not None and self.attack_amplitude is not None:
            return Symbols(messages, received, channel, (attack_channel / self.attack_amplitude).to(torch.complex64))
        return Symbols(messages, received, channel, None)

    def score(self, received: Tensor, context: Tensor) -> Tensor:
        """Logits `[S, T, messages]` for `T` trial signals per symbol, `[S, T, N_r]`."""
        signals = received.flatten(0, 1).to(self.dtype) * self.amplitude
        channels = context.repeat_interleave(received.shape[1], 0)
        if self.uses_numpy:
            scores = self.victim.decode(signals.numpy(force=True), channels.numpy(force=True))
        else:
            scores = self.victim.decode(signals, channels)
        logits = as_tensor(scores, "The scores from victim.decode", len(signals), self.num_messages)
        if logits.is_complex() or logits.isnan().any():
            raise ValueError("The scores from victim.decode must be real numbers, with no NaN.")
        precise = logits.to(self.device, torch.promote_types(logits.dtype, torch.float32))
        return precise.unflatten(0, received.shape[:2])
