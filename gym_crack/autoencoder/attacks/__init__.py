"""Universal perturbations (Section III). Each is one complex vector of `N_r` entries, within the budget."""

from gym_crack.autoencoder.attacks.accumulating import rmaef, rmaep
from gym_crack.autoencoder.attacks.jammers import beamed_jamming, jamming
from gym_crack.autoencoder.attacks.pgd import universal_pgd
from gym_crack.autoencoder.attacks.threat import Threat

__all__ = ["Threat", "beamed_jamming", "jamming", "rmaef", "rmaep", "universal_pgd"]
