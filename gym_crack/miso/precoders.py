"""Linear precoders, for NumPy arrays and torch tensors.

Each maps an uplink H, `[..., M, K]`, to a precoder of the same shape and of total power `power_w`. It takes the
downlink to be H's transpose. In the formulas, `xi` is the factor that sets the power.
"""

import functools

import numpy as np
from numpy.typing import NDArray

from gym_crack.miso.arrays import Array, diagonal, like, namespace, power

TINY = 1e-300

identity = functools.cache(np.eye)


def in_double(matrices: Array) -> Array:
    """Complex double precision, which an inverse needs to keep SINRs above 50 dB."""
    xp = namespace(matrices)
    return matrices if matrices.dtype == xp.complex128 else xp.astype(matrices, xp.complex128)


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


def column_powers(matrices: Array) -> Array:
    """The squared norm of each column, `[..., M, K]` to `[..., K]`."""
    return namespace(matrices).vecdot(matrices, matrices, axis=-2).real


def unit_columns(precoder: Array) -> Array:
    """Each column at norm 1. A zero column stays zero."""
    return precoder * ((column_powers(precoder) + TINY) ** -0.5)[..., None, :]


def invert(beams: Array, uplink: Array, loading: Array | float = 0.0) -> Array:
    """`B (H^T B + diag(loading))^-1`: the mix of the beams `B` that separates the users."""
    gram = uplink.mT @ beams
    # The trace of extra loading keeps the inverse finite when users' channels coincide.
    loading = loading + 1e-14 * diagonal(gram).real + TINY
    return beams @ namespace(gram).linalg.inv(gram + like(identity(gram.shape[-1]), loading) * loading[..., None])


def mrt(uplink: Array, power_w: float = 1.0) -> Array:
    """Maximum-ratio transmission, Eq. 3: `xi conj(H)`."""
    return at_power(uplink.conj(), power_w)


def zf(uplink: Array, power_w: float = 1.0) -> Array:
    """Zero forcing, Eq. 4: `xi conj(H) (H^T conj(H))^-1`."""
    return rzf(uplink, power_w, noise_w=0.0)


def zf_equal_power(uplink: Array, power_w: float = 1.0) -> Array:
    """Zero forcing's beams, each with the power `power_w / K`. Eq. 4 gives weak users more, so that all hear alike."""
    uplink = in_double(uplink)
    return at_power(unit_columns(invert(uplink.conj(), uplink)), power_w)


def rzf(uplink: Array, power_w: float = 1.0, noise_w: float = 1e-12) -> Array:
    """Regularised zero forcing: `xi conj(H) (H^T conj(H) + (K noise / power) I)^-1`."""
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


def anti_jamming(uplink: NDArray, variances: NDArray, power_w: float = 1.0, noise_w: float = 1e-12) -> NDArray:
    """The precoder of "Anti-Jamming Precoding Against Disco Intelligent Reflecting Surfaces Based Fully-Passive
    Jamming Attacks", for NumPy arrays.

    It takes user k's downlink to be its uplink `h_k` plus white noise of variance `v_k`, from `variances` `[..., K]`.
    With `A_k = conj(h_k) h_k^T + v_k I`, the beam of user k is the leading eigenvector of
    `(sum_{u != k} A_u + (K noise / power) I)^-1 A_k`. All beams get the same power.
    """
    users = uplink.shape[-1]
    # Adding A_k to the sum keeps the eigenvectors, and then one whitening serves all users. It acts within H's span.
    span, gains, mix = np.linalg.svd(in_double(uplink).conj(), full_matrices=False)
    whitening = (gains**2 + variances.sum(-1)[..., None] + users * noise_w / power_w) ** -0.5
    wanted = ((whitening * gains)[..., None] * mix).mT
    spread = variances[..., None, None] * (identity(users) * whitening[..., None] ** 2)[..., None, :, :]
    leading = np.linalg.eigh(wanted[..., None] * wanted.conj()[..., None, :] + spread).eigenvectors[..., -1]
    return at_power(unit_columns(span @ (whitening[..., None] * leading.mT)), power_w)


def zf_outside(
    uplink: Array,
    basis: Array,
    power_w: float = 1.0,
    leak: Array | float = 0.0,
    regularisation: Array | float = 0.0,
    amplitudes: Array | None = None,
    private_share: Array | float | None = None,
) -> Array:
    """Zero forcing with equal power per user, out of beams that avoid the columns U of `basis`, `[..., M, any]`.

    The columns are orthonormal or zero. The beams are `B = conj(H - (1 - leak) U U^H H)`, and the precoder is
    `B (H^T B + loading)^-1` with each column scaled.

    `leak`, `[..., 1, 1]`, is the share of those directions that the beams keep. `regularisation`, `[..., K]`, is the
    loading relative to each user's gain, and `amplitudes`, `[..., K]`, weigh the users' beams. With `private_share`,
    `[..., 1, 1]`, the rest of the power goes to a common stream in one more column.
    """
    uplink, basis = in_double(uplink), in_double(basis)
    beams = (uplink - basis @ ((1 - leak) * (basis.conj().mT @ uplink))).conj()
    precoder = invert(beams, uplink, regularisation * column_powers(beams))
    powers = column_powers(precoder)
    weights = (powers > 0) * (like(1.0, powers) if amplitudes is None else amplitudes)  # A user may have no channel.
    total = namespace(weights).vecdot(weights, weights)[..., None] / power_w
    precoder = precoder * (weights * (powers * total + TINY) ** -0.5)[..., None, :]
    if private_share is None:
        return precoder
    columns = [precoder * private_share**0.5, multicast(beams, power_w) * (1 - private_share) ** 0.5]
    return namespace(precoder).concat(columns, axis=-1)


def null_steering(uplink: Array, direction: Array, power_w: float = 1.0, **options: Array) -> Array:
    """`zf_outside` the one unit vector `direction`, `[..., M]`, with the same options."""
    return zf_outside(uplink, direction[..., None], power_w, **options)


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
