"""What learns and measures on the gym-crack environments."""

import pkgutil
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from crack_agents.covariance_search import CovarianceSearch as CovarianceSearch
    from crack_agents.evaluation.curves import Curves as Curves
    from crack_agents.evaluation.evaluate import evaluate as evaluate
    from crack_agents.evaluation.report import Report as Report
    from crack_agents.gradient import GradientLearner as GradientLearner
    from crack_agents.securecoder.algorithm import SecureCoder as SecureCoder
    from crack_agents.securecoder.beamformer import BeamformerPolicy as BeamformerPolicy
    from crack_agents.securecoder.policies import BetaCnnPolicy as BetaCnnPolicy
    from crack_agents.securecoder.policies import BetaMlpPolicy as BetaMlpPolicy
    from crack_agents.training.agent import Agent as Agent
    from crack_agents.training.agent import load as load
    from crack_agents.training.sweeps import sweep as sweep
    from crack_agents.training.train import train as train

# Each name is imported on first use, so that the command line starts without torch.
_HOMES = {
    "Agent": "training.agent",
    "BeamformerPolicy": "securecoder.beamformer",
    "BetaCnnPolicy": "securecoder.policies",
    "BetaMlpPolicy": "securecoder.policies",
    "CovarianceSearch": "covariance_search",
    "Curves": "evaluation.curves",
    "GradientLearner": "gradient",
    "Report": "evaluation.report",
    "SecureCoder": "securecoder.algorithm",
    "evaluate": "evaluation.evaluate",
    "load": "training.agent",
    "sweep": "training.sweeps",
    "train": "training.train",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return pkgutil.resolve_name(f"{__name__}.{_HOMES[name]}:{name}")
