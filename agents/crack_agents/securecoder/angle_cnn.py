"""The beamformer's CNN, which looks for a surface in the uplink's angular spectra."""

import torch
from torch import Tensor, nn

from crack_agents.securecoder.layer import spectra, squared

KERNEL = 5
CHANNELS = 8
TYPICAL_LEVEL = 0.6
"""The mean of `ln(1 + power)` under plain Rayleigh fading."""


class AngleCnn(nn.Module):
    """Two circular convolutions over the users' angular power spectra."""

    def __init__(self, scalars: int) -> None:
        super().__init__()
        self.hidden, self.output = nn.Conv2d(3, CHANNELS, (1, KERNEL)), nn.Conv2d(CHANNELS, 1, (1, KERNEL), bias=False)
        self.summary = nn.Linear(CHANNELS, scalars, bias=False)
        nn.init.zeros_(self.output.weight)
        nn.init.zeros_(self.summary.weight)

    def forward(self, uplink: Tensor) -> tuple[Tensor, Tensor]:
        """A number for each angle, `[B, 2 M]`, and `scalars` more, from an uplink `[B, M, K]` with unit columns."""
        power = squared(spectra(uplink))
        levels = (1 + power).log()
        # A surface raises every user's spectrum at its angle, and a user raises only its own.
        features = torch.stack([levels.mean(1), (1 + power.mean(1)).log(), levels.amax(1)], -1) - TYPICAL_LEVEL
        wrapped = torch.cat([features[:, 1 - KERNEL :], features, features[:, : KERNEL - 1]], 1)
        # As a picture of one row with its channels last, this is three times as fast as Conv1d.
        hidden = self.hidden(wrapped[:, None].permute(0, 3, 1, 2)).relu_()
        peaks = nn.functional.max_pool2d(hidden, hidden.shape[2:]).flatten(1)
        return self.output(hidden).flatten(1), self.summary(peaks)
