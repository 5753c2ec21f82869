"""The networks of the link. A Conv1D layer of kernel 1 is a linear layer applied to each symbol."""

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_linear_bn_eval

from gym_crack.autoencoder.config import LinkConfig
from gym_crack.autoencoder.signals import as_complex, as_real


class Network(nn.Module):
    """Two hidden layers with batch normalisation and ReLU."""

    def __init__(self, inputs: int, width: int, outputs: int) -> None:
        super().__init__()
        self.first, self.second = nn.Linear(inputs, width), nn.Linear(width, width)
        self.first_norm: nn.Module = nn.BatchNorm1d(width)
        self.second_norm: nn.Module = nn.BatchNorm1d(width)
        self.last = nn.Linear(width, outputs)

    def forward(self, features: Tensor) -> Tensor:
        """`[S, inputs]` to `[S, outputs]`."""
        return self.after_first(self.first(features))

    def after_first(self, hidden: Tensor) -> Tensor:
        """All that follows the first linear layer."""
        return self.last(self.second_norm(self.second(self.first_norm(hidden).relu_())).relu_())

    def fold_norms(self) -> None:
        """Absorb the running statistics into the weights: the same function in fewer passes."""
        if isinstance(self.first_norm, nn.BatchNorm1d) and isinstance(self.second_norm, nn.BatchNorm1d):
            self.first = fuse_linear_bn_eval(self.first, self.first_norm)
            self.second = fuse_linear_bn_eval(self.second, self.second_norm)
            self.first_norm = self.second_norm = nn.Identity()


class Encoder(nn.Module):
    """Maps each one-hot message to the signal of the transmit antennas."""

    def __init__(self, config: LinkConfig) -> None:
        super().__init__()
        self.network = Network(config.num_messages, config.encoder_width, 2 * config.num_tx_antennas)

    def forward(self) -> Tensor:
        """Every message's codeword, `[messages, N_t]`, at a mean power of 1."""
        weight = self.network.first.weight
        codewords = self.network(torch.eye(weight.shape[1], dtype=weight.dtype, device=weight.device)).float()
        return as_complex(codewords * codewords.square().sum(-1).mean().rsqrt())


class Surface(nn.Module):
    """Maps the signal that falls on a surface, `[S, N]`, to its reflection coefficients."""

    def __init__(self, config: LinkConfig) -> None:
        super().__init__()
        self.network = Network(2 * config.num_elements, config.surface_width, 2 * config.num_elements)

    def forward(self, incident: Tensor) -> Tensor:
        """Unit-modulus reflection coefficients. Each phase is the angle of two outputs, so it never wraps."""
        return torch.sgn(as_complex(self.network(as_real(incident))))


class NetworkDecoder(nn.Module):
    """The paper's decoder: a network on the received signal and the cascaded channel."""

    def __init__(self, config: LinkConfig) -> None:
        super().__init__()
        self.signal_size = 2 * config.num_rx_antennas
        # The channel has N_t times as many numbers as the signal, which it would drown unscaled.
        self.channel_scale = 1 / config.num_tx_antennas**0.5
        inputs = self.signal_size * (1 + config.num_tx_antennas)
        self.network = Network(inputs, config.decoder_width, config.num_messages)

    def prepare(self, cascade: Tensor, codebook: Tensor) -> Tensor:
        """All that does not depend on the received signal: the channel's share of the first layer."""
        first = self.network.first
        weight = first.weight[:, self.signal_size :] * self.channel_scale
        return functional.linear(as_real(cascade.flatten(1)), weight, first.bias)

    def forward(self, received: Tensor, context: Tensor) -> Tensor:
        """Logits `[S, T, messages]` for `T` trial signals per symbol, `[S, T, N_r]`."""
        weight = self.network.first.weight[:, : self.signal_size]
        hidden = functional.linear(as_real(received), weight) + context[:, None]
        return self.network.after_first(hidden.flatten(0, 1)).float().unflatten(0, hidden.shape[:2])


class CoherentDecoder(nn.Module):
    """Scores each codeword `o` by `-|A (r - K o)|^2`. The learned metric `A` starts at a multiple of the
    identity."""

    def __init__(self, config: LinkConfig) -> None:
        super().__init__()
        self.metric = nn.Parameter(as_real(torch.eye(config.num_rx_antennas, dtype=torch.complex64)).clone())

    def prepare(self, cascade: Tensor, codebook: Tensor) -> Tensor:
        """The expected signal `A K o` of each message, with its energy last: `[S, messages, 2 N_r + 1]`."""
        expected = as_real(codebook @ (cascade.mT @ as_complex(self.metric).T))
        return torch.cat([expected, expected.square().sum(-1, keepdim=True)], -1)

    def forward(self, received: Tensor, context: Tensor) -> Tensor:
        """Logits `[S, T, messages]` for `T` trial signals per symbol, `[S, T, N_r]`."""
        # |A r|^2 is common to all messages, so it is left out.
        doubled = 2 * as_real(received @ as_complex(self.metric).T)
        with torch.autocast(received.device.type, enabled=False):
            return functional.pad(doubled, (0, 1), value=-1.0) @ context.mT
