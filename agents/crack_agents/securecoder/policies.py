"""Actor-critic policies with Beta actions. They work in SecureCoder and in stock PPO."""

import math
from typing import Any

import torch
from gymnasium import spaces
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.type_aliases import Schedule
from torch import Tensor, nn

from crack_agents.securecoder.distributions import BetaDistribution

# Beyond this, single-precision log-probabilities lose their accuracy.
MAX_CONCENTRATION = 1e4


class ChannelCnn(BaseFeaturesExtractor):
    """Two convolutions with 2 x 2 kernels over the `(2, M, K)` planes of the observation. A space that names no
    `planes` is taken as one column."""

    def __init__(self, observation_space: spaces.Box, channels: tuple[int, int] = (4, 8)) -> None:
        planes = getattr(observation_space, "planes", (1, spaces.flatdim(observation_space), 1))
        layers: list[nn.Module] = []
        depth, height, width = planes
        for out_depth in channels:
            kernel = (min(2, height), min(2, width))
            layers += [nn.Conv2d(depth, out_depth, kernel), nn.ReLU()]
            depth, height, width = out_depth, height - kernel[0] + 1, width - kernel[1] + 1
        super().__init__(observation_space, depth * height * width)
        self.planes, self.layers = planes, nn.Sequential(*layers, nn.Flatten())

    def forward(self, observations: Tensor) -> Tensor:
        return self.layers(observations.reshape(-1, *self.planes))


class BetaMlpPolicy(ActorCriticPolicy):
    """The mode is the network's output plus an offset; the offset and the concentration ignore the state.

    :param concentration: the initial concentration; larger explores less.
    :param offset_speed: how many times faster than the network the offset learns under Adam.
    :param concentration_speed: the same for the logarithm of the concentration.
    """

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
        self.concentration, self.offset_speed = concentration, offset_speed
        self.concentration_speed = concentration_speed
        kwargs.setdefault("share_features_extractor", False)
        super().__init__(observation_space, action_space, lr_schedule, **kwargs)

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
        growth = self.concentration_speed * self.log_concentration
        return self.concentration * growth.clamp(max=math.log(MAX_CONCENTRATION / self.concentration)).exp()

    def _get_action_dist_from_latent(self, latent_pi: Tensor) -> BetaDistribution:
        # A new object each time, so that the policy holds no graph and can be copied.
        logits = self.action_net(latent_pi) + self.offset_speed * self.offset
        return BetaDistribution(len(self.offset)).proba_distribution(logits, self.current_concentration())

    def _get_constructor_parameters(self) -> dict[str, Any]:
        own = ("concentration", "offset_speed", "concentration_speed", "share_features_extractor")
        return super()._get_constructor_parameters() | {name: getattr(self, name) for name in own}


class BetaCnnPolicy(BetaMlpPolicy):
    """`BetaMlpPolicy` with two convolution layers in front of the actor and of the critic."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        kwargs.setdefault("features_extractor_class", ChannelCnn)
        super().__init__(*args, **kwargs)
