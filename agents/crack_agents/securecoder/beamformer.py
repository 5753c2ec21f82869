"""A policy that reads the channel: a CNN chooses what to avoid, and a beamforming layer builds the precoder."""

import math
from typing import Any, NamedTuple, NoReturn

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.type_aliases import Schedule
from torch import Tensor, nn

from crack_agents.securecoder.angle_cnn import AngleCnn
from crack_agents.securecoder.layer import OVERSAMPLING, Steering, beamform, squared
from gym_crack.core.settings import choice, integer
from gym_crack.core.spaces import labels_of, unit_box
from gym_crack.core.torch_state import trainable
from gym_crack.tasks.crack.config import CrackConfig
from gym_crack.tasks.crack.encodings import Cartesian, MatrixEncoding, Polar

ENCODINGS = {"polar": Polar, "cartesian": Cartesian}
# These three are speeds, as in `Tuning`.
CNN_SPEED = 0.4
NOISE_SPEED = 0.25
CRITIC_SPEED = 10.0
MAX_ANTENNAS = 512
"""The layer factors an M x M matrix for each sample."""
MAX_ENTRIES = 2**22
"""Of such matrices at one time."""
PRINCIPAL_LENGTH = 4.0
"""Beside a random site direction's. A longer vector is turned less by noise and by each update."""
SITE_PRICE = 0.006
"""For each unit of a site weight's logarithm, in standard deviations of the advantage."""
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
    "site_weights": Tuning(3.0, 8.0, 1.5),
    "site_directions": Tuning(0.0, 8.0, 0.35),
    "smoothing": Tuning(-2.0, 10.0, 0.7),
    "focus": Tuning(-1.0, 10.0, 0.7),
    "loading": Tuning(-3.0, 8.0, 0.7),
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


def log_density(deviations: Tensor, log_noise: Tensor) -> Tensor:
    """Of independent Gaussians along the last axis, at `deviations` standard deviations from their means."""
    return -deviations.square().sum(-1) / 2 - (log_noise + math.log(2 * math.pi) / 2).sum()


class BeamformerPolicy(BasePolicy):
    """Maps an observation to the env's action through the beamforming layer, and explores with Gaussian noise on
    the layer's inputs. `SecureCoder` and `GradientLearner` train it.

    :param use_cnn: False makes the layer's inputs the same for every observation.
    :param site_directions: how many learned directions the beams may avoid, whatever the observation.
    """

    field: Tensor
    starts: Tensor
    speeds: Tensor
    initial_log_noise: Tensor
    mean_uplink: Tensor

    @trainable()
    def __init__(
        self,
        observation_space: spaces.Space,
        action_space: spaces.Space,
        lr_schedule: Schedule,
        use_sde: bool = False,
        use_cnn: bool = True,
        site_directions: int = 5,
    ) -> None:
        super().__init__(observation_space, action_space)
        choice("use_sde", use_sde, [False])
        self.encoding = matrix_encoding(observation_space, action_space)
        antennas, users = self.encoding.antennas, self.encoding.users
        if antennas > MAX_ANTENNAS:
            raise ValueError(
                f"The beamformer takes at most {MAX_ANTENNAS} antennas, not {antennas}. Use 'CnnPolicy' (--policy cnn)."
            )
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
        self.cnn = AngleCnn(scalars=3 + self.sizes["private_share"]) if use_cnn else None
        self._lay_out_inputs()
        self.offsets = nn.Parameter(torch.zeros_like(self.starts))
        """The learned part of each input that ignores the observation."""
        nn.init.normal_(self._split(self.offsets.data).site_directions, std=1 / TUNING["site_directions"].speed)
        self.noise_offsets = nn.Parameter(torch.zeros(len(self.sizes)))
        self.critic = nn.Linear(1, 1)
        self.init_weights(self.critic, gain=0.01)
        self.register_buffer("mean_uplink", torch.zeros(antennas, users, 2))
        self.optimizer = torch.optim.Adam(self.parameters(), lr_schedule(1), betas=(0.9, 0.99), fused=True)

    def _lay_out_inputs(self) -> None:
        """Note each input's field, start and speed. The weights mean nothing without them, so they are saved too."""
        field = torch.repeat_interleave(torch.tensor(list(self.sizes.values())))
        starts, speeds, noise = torch.tensor([TUNING[name] for name in self.sizes])[field].T
        self.register_buffer("field", field, persistent=False)
        self.register_buffer("starts", starts.contiguous())
        self.register_buffer("speeds", speeds.contiguous())
        self.register_buffer("initial_log_noise", noise.log())

    def _split(self, inputs: Tensor) -> Steering:
        return Steering(*inputs.split(list(self.sizes.values()), -1))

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
        uplink = self.encoding.decode_observation(observations.numpy(force=True)) / self.encoding.scale + 1e-9
        single = uplink.astype(np.complex64)
        return torch.as_tensor(single * (1 / np.linalg.norm(single, axis=1, keepdims=True)), device=observations.device)

    @torch.no_grad()
    def remember(self, uplink: Tensor) -> None:
        """After an update, take the rollout's uplinks into the long-run mean. The first start a site direction."""
        first = not self.mean_uplink.any()
        self.mean_uplink.lerp_(torch.view_as_real(uplink.mean(0)), 1.0 if first else FORGETTING)
        if first:
            self._start_from_principal_direction(uplink)

    def _start_from_principal_direction(self, uplink: Tensor) -> None:
        """Point one site direction where the uplinks vary most. A noisy reward would hardly find that from afar."""
        columns = (uplink - uplink.mean(0)).transpose(0, 1).flatten(1)
        principal = torch.linalg.eigh(columns @ columns.mH).eigenvectors[:, -1]
        length = PRINCIPAL_LENGTH * math.sqrt(2 * len(principal)) / TUNING["site_directions"].speed
        parts = self._split(self.offsets.data).site_directions.view(2, self.site_directions, -1)
        parts[:, 0] = length * torch.view_as_real(principal).T

    def choose(self, uplink: Tensor) -> Tensor:
        """The layer's inputs without noise, side by side: `[B, sum(sizes)]`."""
        inputs = (self.starts + self.speeds * self.offsets).expand(len(uplink), -1)
        if self.cnn is None:
            return inputs
        angles, scalars = self.cnn(uplink)
        sites = angles.new_zeros(len(uplink), self.sizes["site_weights"] + self.sizes["site_directions"])
        return inputs + CNN_SPEED * torch.cat([angles, sites, scalars], 1)

    def site_penalty(self) -> Tensor:
        """A small price on the site weights. A needless null costs too little for a noisy reward to show it."""
        return SITE_PRICE * self._split(self.speeds * self.offsets).site_weights.sum()

    def log_noise(self) -> Tensor:
        """The logarithm of each input's standard deviation. The inputs of one field share it."""
        return self.initial_log_noise + NOISE_SPEED * self.noise_offsets[self.field]

    def precoder(self, uplink: Tensor, inputs: Tensor) -> Tensor:
        """The layer's precoder, before the env scales it to the transmit power."""
        mean, most = torch.view_as_complex(self.mean_uplink), MAX_ENTRIES // uplink.shape[1] ** 2
        parts = zip(uplink.split(most), inputs.split(most), strict=True)
        return torch.cat([beamform(some, mean, self._split(their_inputs)) for some, their_inputs in parts])

    def _action(self, uplink: Tensor, inputs: Tensor) -> Tensor:
        return torch.from_numpy(self.encoding.encode_precoder(self.precoder(uplink, inputs).numpy(force=True)))

    def _values(self, uplink: Tensor) -> Tensor:
        """The critic reads how far the users' channels overlap."""
        overlap = squared(uplink.mH @ uplink).sum(2).mean(1, keepdim=True) - 1
        return CRITIC_SPEED * self.critic(overlap)

    def explore(self, observations: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The env's actions, the noisy inputs that gave them, the values, and those inputs' log-probabilities."""
        uplink = self.uplink(observations)
        mean, log_noise = self.choose(uplink), self.log_noise()
        deviations = torch.randn_like(mean)
        inputs = mean + log_noise.exp() * deviations
        return self._action(uplink, inputs), inputs, self._values(uplink), log_density(deviations, log_noise)

    def evaluate_actions(self, observations: Tensor, inputs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The values, and the log-probabilities and entropy of the layer's `inputs`."""
        uplink, log_noise = self.uplink(observations), self.log_noise()
        deviations = (inputs - self.choose(uplink)) / log_noise.exp()
        entropy = -log_density(torch.ones_like(log_noise), log_noise)
        return self._values(uplink), log_density(deviations, log_noise), entropy.expand(len(inputs))

    def predict_values(self, observations: Tensor) -> Tensor:
        """The critic's values, `[B, 1]`."""
        return self._values(self.uplink(observations))

    def _predict(self, observation: Tensor, deterministic: bool = False) -> Tensor:  # type: ignore[override]
        if not deterministic:
            return self.explore(observation)[0]
        uplink = self.uplink(observation)
        return self._action(uplink, self.choose(uplink))

    def forward(self, observations: Tensor) -> NoReturn:
        """Stock algorithms call this, and would take the env's action for what the policy drew."""
        raise TypeError("BeamformerPolicy explores inside its layer, so it needs SecureCoder or GradientLearner.")
