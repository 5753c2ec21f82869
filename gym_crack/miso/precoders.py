"""Linear precoders. Each maps an uplink `[..., M, K]` to a precoder `[..., M, K]` of total power `power_w`,
taking the downlink to be the uplink's transpose."""

import numpy as np

from gym_crack.miso.arrays import Array, diagonal, like, namespace, power

TINY = 1e-300


def in_double(matrices: Array) -> Array:
    xp = namespace(matrices)
    return xp.astype(matrices, xp.complex128, copy=False)


def at_power(precoder: Array, power_w: float = 1.0) -> Array:
    """One Frobenius scaling to `power_w`. A zero precoder stays zero."""
    xp = namespace(precoder)
    flat = precoder.reshape(*precoder.shape[:-2], -1)
    energy = xp.vecdot(flat, flat).real[..., None, None]
    if (energy < 1e-20).any():  # The squares underflow in single precision.
        double = in_double(precoder)
        energy = power(double).sum((-2, -1))[..., None, None]
        return like(double * (power_w**0.5 * (energy + (energy == 0)) ** -0.5), precoder)
    return precoder * like(power_w**0.5 * energy**-0.5, precoder)


def unit_columns(precoder: Array) -> Array:
    return precoder * (power(precoder).sum(-2)[..., None, :] + TINY) ** -0.5


def invert(beams: Array, uplink: Array, loading: Array | float = 0.0) -> Array:
    """`B (H^T B + diag(loading))^-1`: the mix of the beams `B` that separates the users."""
    gram = uplink.mT @ beams
    # The trace of extra loading keeps the inverse finite when users' channels coincide.
    loading = loading + 1e-14 * diagonal(gram).real + TINY
    return beams @ namespace(gram).linalg.inv(gram + like(np.eye(gram.shape[-1]), gram) * loading[..., None])


def mrt(uplink: Array, power_w: float = 1.0) -> Array:
    """Eq. 3: `xi conj(H)`."""
    return at_power(uplink.conj(), power_w)


def zf(uplink: Array, power_w: float = 1.0) -> Array:
    """Eq. 4: `xi conj(H) (H^T conj(H))^-1`."""
    return rzf(uplink, power_w, noise_w=0.0)


def rzf(uplink: Array, power_w: float = 1.0, noise_w: float = 1e-12) -> Array:
    """ZF with the MMSE loading `K noise / power`."""
    uplink = in_double(uplink)
    return at_power(invert(uplink.conj(), uplink, uplink.shape[-1] * noise_w / power_w), power_w)


def single_user(uplink: Array, power_w: float = 1.0) -> Array:
    """MRT to the strongest user alone."""
    xp = namespace(uplink)
    strongest = xp.argmax(power(uplink).sum(-2), axis=-1)[..., None, None]
    return mrt(uplink * (xp.arange(uplink.shape[-1], device=uplink.device) == strongest), power_w)


def wmmse(uplink: Array, power_w: float = 1.0, noise_w: Array | float = 1e-12, iterations: int = 20) -> Array:
    """Weighted MMSE iterations toward the largest sum rate, from RZF with equal powers. `noise_w` may differ
    between users, `[..., K]`."""
    uplink = in_double(uplink)
    beams, users = uplink.conj(), uplink.shape[-1]
    noise = like(noise_w, uplink.real)
    precoder = at_power(unit_columns(invert(beams, uplink, users * noise / power_w)), power_w)
    for _ in range(iterations):
        gains = uplink.mT @ precoder
        wanted = diagonal(gains)
        disturbance = (power(gains) * like(1 - np.eye(users), noise)).sum(-1) + noise
        # The MSE weight times the squared receive gain; the floor lets a user drop out.
        weight = power(wanted) / ((power(wanted) + disturbance) * disturbance) + 1e-100
        loading = (weight * noise).sum(-1)[..., None] / (power_w * weight)
        precoder = at_power(invert(beams, uplink, loading) * (wanted / (disturbance * weight))[..., None, :], power_w)
    return precoder


def avoiding(uplink: Array, direction: Array, leak: Array | float) -> Array:
    """MRT beams that keep only the share `leak` of their part along `direction`."""
    direction = in_double(direction)
    return (uplink - direction[..., None] * ((1 - leak) * (direction.conj()[..., None, :] @ uplink))).conj()


def null_steering(
    uplink: Array,
    direction: Array,
    power_w: float = 1.0,
    leak: Array | float = 0.0,
    regularisation: Array | float = 0.0,
    amplitudes: Array | None = None,
    private_share: Array | float | None = None,
) -> Array:
    """ZF with equal power per user, out of beams that avoid the unit vector `direction`, `[..., M]`.

    `leak` `[..., 1, 1]` is the share of that direction left in the beams. `regularisation` `[..., K]` loads
    the inverse, relative to each user's gain, and `amplitudes` `[..., K]` weigh the users' beams. With
    `private_share` `[..., 1, 1]`, the rest of the power goes to a common stream in one more column.
    """
    uplink = in_double(uplink)
    beams = avoiding(uplink, direction, leak)
    precoder = unit_columns(invert(beams, uplink, regularisation * power(beams).sum(-2)))
    precoder = at_power(precoder if amplitudes is None else precoder * amplitudes[..., None, :], power_w)
    if private_share is None:
        return precoder
    columns = [precoder * private_share**0.5, multicast(beams, power_w) * (1 - private_share) ** 0.5]
    return namespace(precoder).concat(columns, axis=-1)


def multicast(beams: Array, power_w: float = 1.0) -> Array:
    """One beam `[..., M, 1]` for all users: a mix of their beams, re-weighted a few times so that the parts add
    in phase and the weakest user gains."""
    beams = unit_columns(beams)
    overlaps = beams.conj().mT @ beams
    weights = namespace(beams).ones_like(overlaps[..., :1])
    for _ in range(3):
        gains = overlaps @ weights
        weights = abs(weights) * gains * (abs(gains) + 1e-9) ** -1.7
    return at_power(beams @ weights, power_w)
