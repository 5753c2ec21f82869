"""Actor-critic policies with Beta actions. They work in SecureCoder and in stock PPO."""

import copy
import math
from collections.abc import Sequence
from typing import Any

import torch
from gymnasium import spaces
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.type_aliases import Schedule
from torch import Tensor, nn

from crack_agents.securecoder.distributions import BetaDistribution
from gym_crack.core.settings import number
from gym_crack.core.spaces import label, labels_of
from gym_crack.core.torch_state import trainable

# Beyond this, single-precision log-probabilities lose their accuracy.
MAX_CONCENTRATION = 1e4
LARGE_BATCH = 100
NAME_THE_PLANES = (
    "Give their shape with policy_kwargs={'features_extractor_kwargs': {'planes': (depth, height, width)}}, or use "
    "'MlpPolicy'."
)


def fold(observation_space: spaces.Space, planes: Sequence[int] | None) -> tuple[int, int, int]:
    """The depth, height and width of an observation that holds `planes`, or several stacked frames of them."""
    size = spaces.flatdim(observation_space)
    _, height, width = planes = planes or (1, size, 1)
    if size % math.prod(planes):
        raise ValueError(
            f"A wrapper has changed the observation to {size} numbers, which do not fold into planes of shape "
            f"{tuple(planes)}. {NAME_THE_PLANES}"
        )
    return size // (height * width), height, width


class ChannelCnn(BaseFeaturesExtractor):
    """Two convolutions with 2 x 2 kernels over the `(2, M, K)` planes of the observation.

    :param planes: the planes' shape, if the space has no such label. With neither, the observation is one column.
    """

    def __init__(
        self, observation_space: spaces.Box, channels: tuple[int, int] = (4, 8), planes: Sequence[int] | None = None
    ) -> None:
        shape = fold(observation_space, planes or labels_of(observation_space).get("planes"))
        layers: list[nn.Module] = []
        depth, height, width = shape
        for out_depth in channels:
            kernel = (min(2, height), min(2, width))
            layers += [RowConv2d(depth, out_depth, kernel), nn.ReLU()]
            depth, height, width = out_depth, height - kernel[0] + 1, width - kernel[1] + 1
        super().__init__(observation_space, depth * height * width)
        self.planes, self.layers = shape, nn.Sequential(*layers)

    def forward(self, observations: Tensor) -> Tensor:
        """Observations `[B, ...]` to features `[B, features_dim]`."""
        return self.layers(observations.reshape(-1, *self.planes)).flatten(1)


class RowConv2d(nn.Conv2d):
    """`Conv2d` at twice the speed on a large batch of narrow planes: each row of the kernel becomes a banded matrix
    that maps whole rows of the picture."""

    def forward(self, planes: Tensor) -> Tensor:
        if len(planes) < LARGE_BATCH:
            return super().forward(planes)
        rows = planes.permute(2, 0, 1, 3).contiguous()
        height, batch, _, width = rows.shape
        out_height, out_width = height - self.kernel_size[0] + 1, width - self.kernel_size[1] + 1
        shifts = torch.eye(width, dtype=rows.dtype, device=rows.device).unfold(1, out_width, 1)
        bands = torch.einsum("oihw,xwy->hixoy", self.weight, shifts).flatten(3).flatten(1, 2)
        assert self.bias is not None
        result = self.bias.repeat_interleave(out_width)
        for top, band in enumerate(bands):
            result = torch.addmm(result, rows[top : top + out_height].flatten(2).flatten(0, 1), band)
        return result.view(out_height, batch, -1, out_width).permute(1, 2, 0, 3)


class BetaMlpPolicy(ActorCriticPolicy):
    """The mode is the network's output plus an offset; the offset and the concentration ignore the state.

    :param concentration: the initial concentration; larger explores less.
    :param offset_speed: how many times faster than the network the offset learns under Adam.
    :param concentration_speed: the same for the logarithm of the concentration.

    The weights mean nothing without these three, so the state dict holds them, and loading one replaces them.
    """

    scales: Tensor

    @trainable()
    def __init__(
        self,
        observation_space: spaces.Space,
        action_space: spaces.Space,
        lr_schedule: Schedule,
        concentration: float = 16.0,
        offset_speed: float = 400.0,
        concentration_speed: float = 500.0,
        **kwargs: Any,
    ) -> None:
        if not isinstance(action_space, spaces.Box) or action_space != spaces.Box(-1, 1, action_space.shape[-1:]):
            raise ValueError(f"The action space {action_space} must be a flat box from -1 to 1.")
        if kwargs.get("use_sde"):
            raise ValueError("use_sde=True needs a Gaussian policy; Beta policies allow only False.")
        # A wrapper that replaces the observation space leaves the labels on the action space.
        observation_space = copy.copy(observation_space)
        label(observation_space, **labels_of(observation_space, action_space))
        kwargs.setdefault("share_features_extractor", False)
        if "optimizer_class" not in kwargs:
            kwargs.setdefault("optimizer_kwargs", {"eps": 1e-5, "fused": True})
        super().__init__(observation_space, action_space, lr_schedule, **kwargs)
        scales = [
            number("concentration", concentration, 1e-3, MAX_CONCENTRATION),
            number("offset_speed", offset_speed, 0, 1e6),
            number("concentration_speed", concentration_speed, 0, 1e6),
        ]
        self.register_buffer("scales", torch.tensor(scales))

    def _load_from_state_dict(self, state_dict: dict[str, Tensor], prefix: str, *args: Any) -> None:
        # Version 0.1.0 kept the scales beside the weights, in the keywords that built this policy.
        state_dict.setdefault(f"{prefix}scales", self.scales)
        super()._load_from_state_dict(state_dict, prefix, *args)

    def _build(self, lr_schedule: Schedule) -> None:
        size = spaces.flatdim(self.action_space)
        self.offset = nn.Parameter(torch.zeros(size))
        self.log_concentration = nn.Parameter(torch.zeros(size))
        # The Gaussian head is a linear layer too, so SB3 builds and initialises all that a Beta head needs.
        super()._build(lr_schedule)
        del self.log_std
        if self.ortho_init:
            # A critic that starts with large random values would drown a small or rare reward.
            self.init_weights(self.value_net, gain=0.01)
        self.action_dist = BetaDistribution(size)
        self.optimizer = self.optimizer_class(self.parameters(), lr=lr_schedule(1), **self.optimizer_kwargs)  # type: ignore[call-arg]

    def current_concentration(self) -> Tensor:
        """The concentration of each action's distribution."""
        initial, _, speed = self.scales.tolist()
        return initial * (speed * self.log_concentration).clamp(max=math.log(MAX_CONCENTRATION / initial)).exp()

    def _get_action_dist_from_latent(self, latent_pi: Tensor) -> BetaDistribution:
        # A new object each time, so that the policy holds no graph and can be copied.
        _, offset_speed, _ = self.scales
        logits = self.action_net(latent_pi) + offset_speed * self.offset
        return BetaDistribution(len(self.offset)).proba_distribution(logits, self.current_concentration())

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return super()._get_constructor_parameters() | {"share_features_extractor": self.share_features_extractor}


class BetaCnnPolicy(BetaMlpPolicy):
    """`BetaMlpPolicy` with two convolution layers in front of the actor and of the critic."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        kwargs.setdefault("features_extractor_class", ChannelCnn)
        super().__init__(*args, **kwargs)
