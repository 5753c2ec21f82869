"""What learns and measures on the gym-crack environments."""

import pkgutil
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from crack_agents.covariance_search import CovarianceSearch
    from crack_agents.evaluation.evaluate import evaluate
    from crack_agents.securecoder.algorithm import SecureCoder
    from crack_agents.securecoder.policies import BetaCnnPolicy, BetaMlpPolicy
    from crack_agents.training.agent import Agent, load
    from crack_agents.training.train import train

__all__ = ["Agent", "BetaCnnPolicy", "BetaMlpPolicy", "CovarianceSearch", "SecureCoder", "evaluate", "load", "train"]

# Imported on first use, so that the command line starts without torch.
_HOMES = {
    "Agent": "training.agent",
    "load": "training.agent",
    "CovarianceSearch": "covariance_search",
    "evaluate": "evaluation.evaluate",
    "SecureCoder": "securecoder.algorithm",
    "BetaCnnPolicy": "securecoder.policies",
    "BetaMlpPolicy": "securecoder.policies",
    "train": "training.train",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return pkgutil.resolve_name(f"{__name__}.{_HOMES[name]}:{name}")
