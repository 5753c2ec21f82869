"""A policy that reads the channel: a CNN chooses what to avoid, and a beamforming layer builds the precoder."""

import math
from typing import Any, NamedTuple, NoReturn

import torch
from gymnasium import spaces
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.type_aliases import Schedule
from torch import Tensor, nn

from crack_agents.securecoder.layer import OVERSAMPLING, Steering, beamform, spectra, squared
from gym_crack.core.settings import choice, integer
from gym_crack.core.spaces import labels_of, unit_box
from gym_crack.tasks.crack.config import CrackConfig
from gym_crack.tasks.crack.encodings import Cartesian, MatrixEncoding, Polar

ENCODINGS = {"polar": Polar, "cartesian": Cartesian}
KERNEL = 5
CHANNELS = 8
FORGETTING = 0.1
"""The share of each rollout in the long-run mean of the uplink."""


class Tuning(NamedTuple):
    """How one of the layer's inputs is learned."""

    start: float
    speed: float
    """The factor on its parameter, which under Adam multiplies its learning rate."""
    noise: float
    """The standard deviation that exploration starts with."""


TUNING = {
    "angle_weights": Tuning(-2.0, 0.4, 1.0),
    "site_weights": Tuning(3.5, 5.0, 1.5),
    "site_directions": Tuning(0.0, 16.0, 0.25),
    "smoothing": Tuning(-2.0, 10.0, 0.7),
    "focus": Tuning(-1.0, 10.0, 0.7),
    "loading": Tuning(-4.0, 10.0, 0.7),
    "private_share": Tuning(-3.0, 10.0, 0.7),
}


def matrix_encoding(observation_space: spaces.Space, action_space: spaces.Space) -> MatrixEncoding:
    """The encoding that the spaces' labels name."""
    labels = labels_of(observation_space, action_space)
    interface = labels.get("interface", {})
    if "planes" in labels and interface.get("encoding") in ENCODINGS:
        _, antennas, users = labels["planes"]
        config = CrackConfig(num_antennas=antennas, num_users=users, rate_splitting=interface["rate_splitting"])
        encoding = ENCODINGS[interface["encoding"]](config)
        if (observation_space, action_space) == (unit_box(encoding.observation_size), unit_box(encoding.action_size)):
            return encoding
    raise ValueError(
        "BeamformerPolicy needs a CRACK env with encoding='polar' or 'cartesian', and no wrapper that changes the "
        f"numbers in its observations or actions. These spaces are {observation_space} and {action_space}. Remove "
        "the wrapper, or use 'CnnPolicy' or 'MlpPolicy'."
    )


class AngleCnn(nn.Module):
    """Two circular convolutions over the users' angular power spectra. Its weights fit any M and K."""

    def __init__(self) -> None:
        super().__init__()
        self.hidden, self.output = nn.Conv2d(3, CHANNELS, (1, KERNEL)), nn.Conv2d(CHANNELS, 1, (1, KERNEL), bias=False)
        nn.init.zeros_(self.output.weight)

    def forward(self, uplink: Tensor) -> Tensor:
        """A number for each angle, `[B, 2 M]`, from an uplink `[B, M, K]` with unit columns."""
        power = squared(spectra(uplink))
        levels = (1 + power).log()
        # A surface raises every user's spectrum at its angle, and a user raises only its own.
        features = torch.stack([levels.mean(1), (1 + power.mean(1)).log(), levels.amax(1)], -1) - 0.6
        wrapped = torch.cat([features[:, 1 - KERNEL :], features, features[:, : KERNEL - 1]], 1)
        # As a picture of one row with its channels last, this is three times as fast as Conv1d.
        return self.output(self.hidden(wrapped[:, None].permute(0, 3, 1, 2)).relu_()).flatten(1)


class BeamformerPolicy(BasePolicy):
    """Maps an observation to the env's action through the beamforming layer, and explores with Gaussian noise on
    the layer's inputs. `SecureCoder` and `GradientLearner` train it.

    :param use_cnn: False leaves all angles with the same weight, so that only the site directions can be avoided.
    :param site_directions: how many learned directions the beams may avoid, whatever the observation.
    """

    mean_uplink: Tensor

    def __init__(
        self,
        observation_space: spaces.Space,
        action_space: spaces.Space,
        lr_schedule: Schedule,
        use_sde: bool = False,
        use_cnn: bool = True,
        site_directions: int = 4,
    ) -> None:
        super().__init__(observation_space, action_space)
        choice("use_sde", use_sde, [False])
        self.encoding = matrix_encoding(observation_space, action_space)
        antennas, users = self.encoding.antennas, self.encoding.users
        self.site_directions = integer("site_directions", site_directions, 1, 64)
        self.sizes = {
            "angle_weights": OVERSAMPLING * antennas,
            "site_weights": self.site_directions,
            "site_directions": 2 * self.site_directions * antennas,
            "smoothing": 1,
            "focus": 1,
            "loading": 1,
            "private_share": self.encoding.streams - users,
        }
        """How many numbers each field of `Steering` holds."""
        self.cnn = AngleCnn() if use_cnn else None
        self.offsets = nn.ParameterDict({name: torch.zeros(size) for name, size in self.sizes.items()})
        self.offsets["angle_weights"] = torch.zeros(1)
        nn.init.normal_(self.offsets["site_directions"], std=1 / TUNING["site_directions"].speed)
        self.log_noise = nn.Parameter(torch.tensor([TUNING[name].noise for name in self.sizes]).log())
        self.critic = nn.Linear(1, 1)
        self.register_buffer("mean_uplink", torch.zeros(antennas, users, 2))
        self.optimizer = torch.optim.Adam(self.parameters(), lr_schedule(1), betas=(0.9, 0.99), fused=True)

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return {
            "observation_space": self.observation_space,
            "action_space": self.action_space,
            "lr_schedule": self._dummy_schedule,
            "use_cnn": self.cnn is not None,
            "site_directions": self.site_directions,
        }

    def uplink(self, observations: Tensor) -> Tensor:
        """The complex uplink `[B, M, K]`, with each user's column at unit length."""
        # The small constant gives a direction even to a user who is not heard at all.
        uplink = (self.encoding.decode_observation(observations) / self.encoding.scale + 1e-9).cfloat()
        return uplink * squared(uplink).sum(1, keepdim=True).rsqrt()

    @torch.no_grad()
    def remember(self, observations: Tensor) -> None:
        """Take training observations into the uplink's long-run mean. The first ones also start the site directions."""
        uplink, first = self.uplink(observations), not self.mean_uplink.any()
        self.mean_uplink.lerp_(torch.view_as_real(uplink.mean(0)), 1.0 if first else FORGETTING)
        if first:
            self._point_along_principal_directions(uplink)

    def _point_along_principal_directions(self, uplink: Tensor) -> None:
        """From a random start, the reward would say too little about where the site directions should turn."""
        columns = uplink.transpose(0, 1).flatten(1)
        principal = torch.linalg.eigh(columns @ columns.mH).eigenvectors.flip(1).T[: self.site_directions]
        parts = self.offsets["site_directions"].view(2, self.site_directions, -1)
        scale = math.sqrt(2 * len(columns)) / TUNING["site_directions"].speed
        parts[:, : len(principal)] = scale * torch.stack([principal.real, principal.imag])

    def choose(self, uplink: Tensor) -> Tensor:
        """The layer's inputs without noise, side by side: `[B, sum(sizes)]`."""
        inputs = []
        for name, size in self.sizes.items():
            learned = self.offsets[name]
            if name == "angle_weights" and self.cnn is not None:
                learned = learned + self.cnn(uplink)
            inputs.append((TUNING[name].start + TUNING[name].speed * learned).expand(len(uplink), size))
        return torch.cat(inputs, 1)

    def precoder(self, uplink: Tensor, inputs: Tensor) -> Tensor:
        """The layer's precoder, before the env scales it to the transmit power."""
        steering = Steering(*inputs.split(list(self.sizes.values()), 1))
        return beamform(uplink, torch.view_as_complex(self.mean_uplink), steering)

    def _distribution(self, uplink: Tensor) -> torch.distributions.Normal:
        sizes = torch.tensor(list(self.sizes.values()), device=uplink.device)
        noise = self.log_noise.exp().repeat_interleave(sizes)
        return torch.distributions.Normal(self.choose(uplink), noise, validate_args=False)

    def _values(self, uplink: Tensor) -> Tensor:
        """The critic reads how far the users' channels overlap."""
        return self.critic(squared(uplink.mH @ uplink).mean((1, 2))[:, None])

    def explore(self, observations: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The env's actions, the noisy inputs that gave them, the values, and those inputs' log-probabilities."""
        uplink = self.uplink(observations)
        distribution = self._distribution(uplink)
        inputs = distribution.rsample()
        actions = self.encoding.encode_precoder(self.precoder(uplink, inputs))
        return actions, inputs, self._values(uplink), distribution.log_prob(inputs).sum(1)

    def evaluate_actions(self, observations: Tensor, inputs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The values, and the log-probabilities and entropy of the layer's `inputs`."""
        uplink = self.uplink(observations)
        distribution = self._distribution(uplink)
        return self._values(uplink), distribution.log_prob(inputs).sum(1), distribution.entropy().sum(1)

    def predict_values(self, observations: Tensor) -> Tensor:
        """The critic's values, `[B, 1]`."""
        return self._values(self.uplink(observations))

    def _predict(self, observation: Tensor, deterministic: bool = False) -> Tensor:  # type: ignore[override]
        if not deterministic:
            return self.explore(observation)[0]
        uplink = self.uplink(observation)
        return self.encoding.encode_precoder(self.precoder(uplink, self.choose(uplink)))

    def forward(self, observations: Tensor) -> NoReturn:
        """Stock algorithms call this, and would take the env's action for what the policy drew."""
        raise TypeError("BeamformerPolicy explores inside its layer, so it needs SecureCoder or GradientLearner.")
