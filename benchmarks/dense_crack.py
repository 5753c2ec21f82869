"""The CRACK paper's equations as written, in float64 with dense matrices.

It shares no arithmetic with the package: the tests hold the package to it, and the benchmark times it.
"""

import numpy as np

from gym_crack.miso import Scenario


def normal(rng: np.random.Generator, *shape: int) -> np.ndarray:
    return (rng.standard_normal(shape) + 1j * rng.standard_normal(shape)) / np.sqrt(2)


def response(size: int, origin: tuple, target: tuple, rows: int = 1) -> np.ndarray:
    x, _, z = np.subtract(target, origin) / np.linalg.norm(np.subtract(target, origin))
    row, column = np.divmod(np.arange(size), size // rows)
    return np.exp(1j * np.pi * (column * x + row * z))


def rician(s: Scenario, rng: np.random.Generator, link: str, ends: tuple, line_of_sight: np.ndarray) -> np.ndarray:
    scatter = normal(rng, *line_of_sight.shape)
    if link == "ris_bs" and (paths := s.ris_bs_paths):  # For linear arrays.
        at_bs, at_ris = (np.exp(1j * np.pi * np.outer(range(n), rng.uniform(-1, 1, paths))) for n in scatter.shape)
        scatter = at_bs @ np.diag(normal(rng, paths)) @ at_ris.T / np.sqrt(paths)
    kappa, distance = getattr(s, f"{link}_rician_factor"), np.linalg.norm(np.subtract(*ends))
    gain = 10 ** (s.path_loss_at_1m_db / 10) * distance ** -getattr(s, f"{link}_exponent")
    return np.sqrt(gain / (1 + kappa)) * (np.sqrt(kappa) * line_of_sight + scatter)


def spiral(users: int) -> list[tuple]:
    polar = [(10 * np.sqrt((k + 0.5) / users), k * np.pi * (3 - np.sqrt(5))) for k in range(users)]
    return [(5 + radius * np.cos(angle), radius * np.sin(angle), 2) for radius, angle in polar]


def surfaces(s: Scenario, rng: np.random.Generator) -> tuple[np.ndarray, list[np.ndarray]]:
    """Phi during the pilots, and in each part of the downlink."""
    size = s.num_elements

    def diagonal() -> np.ndarray:
        return np.diag(np.exp(2j * np.pi * rng.random(size)))

    if s.attack in ("d-ris-1", "d-ris-2", "d-ris-3"):
        parts = s.downlink_settings if s.attack == "d-ris-3" else 1
        return np.eye(size) if s.attack == "d-ris-2" else diagonal(), [diagonal() for _ in range(parts)]
    if s.attack == "nr-ris":
        phi, block = np.zeros((size, size), complex), s.block_size or size
        for start in range(0, size, block):
            for one, other in start + rng.permutation(block).reshape(-1, 2):
                phase = 2 * np.pi * rng.random()
                phi[one, other], phi[other, one] = np.exp(1j * phase), np.exp(1j * (phase - s.phase_difference_rad))
    elif s.attack == "nd-ris":
        phi = diagonal()[rng.permutation(size)]
    else:
        phi = {"none": np.eye(size), "reciprocal-ris": diagonal()}[s.attack]
    return phi, [phi]


def join(ris_bs: np.ndarray, direct: np.ndarray, incident: np.ndarray, up: np.ndarray, downs: list) -> tuple:
    """The uplink `[M, K]`, and the downlink of the users and then the eavesdropper, `[S, K + 1, M]`. `direct` and
    `incident` have a column for each of those receivers."""
    identity = np.eye(len(up))
    uplink = ris_bs @ (up - identity) @ incident[:, :-1] + direct[:, :-1]
    return uplink, np.stack([incident.T @ (phi - identity) @ ris_bs.T + direct.T for phi in downs])


def interval(s: Scenario, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Draw the links and the surface, and join them."""
    bs, ris = s.bs_position, s.ris_position

    def at_bs(target: tuple) -> np.ndarray:
        return response(s.num_antennas, bs, target, s.bs_rows)

    def at_ris(target: tuple) -> np.ndarray:
        return response(s.num_elements, ris, target, s.ris_rows)

    people = [*(("user", place) for place in s.user_positions or spiral(s.num_users)), ("eve", s.eve_position)]
    direct = np.stack([rician(s, rng, f"{who}_bs", (bs, p), at_bs(p)) for who, p in people], 1)
    incident = np.stack([rician(s, rng, f"{who}_ris", (ris, p), at_ris(p)) for who, p in people], 1)
    ris_bs = rician(s, rng, "ris_bs", (bs, ris), np.outer(at_bs(ris), at_ris(bs)))
    return join(ris_bs, direct, incident, *surfaces(s, rng))


def rates(downlinks: np.ndarray, precoder: np.ndarray, noise_w: float) -> tuple[np.ndarray, np.ndarray]:
    """Eqs. 6 and 7 for each user, and for the eavesdropper on each user's stream."""

    def rate(channel: np.ndarray, stream: int) -> float:
        heard = np.abs(channel @ precoder) ** 2
        return np.log2(1 + heard[stream] / (np.delete(heard, stream).sum() + noise_w))

    streams = range(precoder.shape[1])
    users = np.mean([[rate(downlink[k], k) for k in streams] for downlink in downlinks], 0)
    return users, np.mean([[rate(downlink[-1], k) for k in streams] for downlink in downlinks], 0)


def step(s: Scenario, rng: np.random.Generator, action: np.ndarray) -> tuple[np.ndarray, float]:
    """One polar transition: an observation and the reward of Eq. 11."""
    uplink, downlinks = interval(s, rng)
    amplitude, phase = (action.reshape(2, s.num_antennas, s.num_users) + 1) / 2
    precoder = amplitude / np.linalg.norm(amplitude) * np.exp(2j * np.pi * phase)
    users, _ = rates(downlinks, precoder, s.noise_power_w)
    return np.stack([np.abs(uplink), np.angle(uplink)]), np.log1p(users).sum()
