"""Stable-Baselines3 models as policies, in the setting and behind the wrappers that they were trained with."""

from pathlib import Path

from gymnasium.spaces import Box, Space
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.save_util import load_from_zip_file
from stable_baselines3.common.vec_env import SubprocVecEnv, VecEnv

from crack_agents.evaluation.wrapping import Wrapped, Wrapping
from gym_crack.core.policy import Policy, Predictor
from gym_crack.core.settings import Keywords, keywords_of
from gym_crack.core.spaces import labels_of
from gym_crack.core.torch_state import plain_torch
from gym_crack.envs.face import Face
from gym_crack.envs.setting import EnvSetting

WITH_ITS_ENV = "Load it with that env, as in `PPO.load(path, env=wrapped_env)`, and pass the model."


def require_same_layout(name: str, own: tuple[Space, Space], offered: tuple[Space, Space]) -> None:
    """Refuse spaces whose numbers are not laid out as those that a policy learned on."""
    planes, offered_planes = (tuple(labels_of(*spaces).get("planes", ())) for spaces in (own, offered))
    if planes and offered_planes and planes != offered_planes:
        raise ValueError(
            f"{name} reads observations laid out as {planes}, but this environment's are {offered_planes}. "
            "Use the sizes that it was trained on."
        )
    for kind, space, offered_space in zip(("observation", "action"), own, offered, strict=True):
        if space != offered_space:
            raise ValueError(
                f"{name} has the {kind} space {space}, but this environment's is {offered_space}. Use the sizes that "
                f"it was trained on. Did its env have wrappers? {WITH_ITS_ENV}"
            )


def learned(
    name: str, predictor: Predictor, spaces: tuple[Space, Space], wrapping: Wrapping | None = None, **about: object
) -> Policy:
    """A policy that acts on `spaces`, through `wrapping`. `about` holds further fields of `Policy`."""

    def build(env: Face, seed: int) -> Predictor:
        require_same_layout(name, spaces, (env.simulation.observation_space, env.simulation.action_space))
        return Wrapped(predictor, wrapping) if wrapping else predictor

    fields: Keywords = about
    return Policy(build, name, **fields)


def from_labels(name: str, predictor: Predictor, spaces: tuple[Space, Space], **about: object) -> Policy:
    """A policy whose spaces say what it was made for. Those of release 0.1.0 name the interface, and no physics."""
    labels = labels_of(*spaces)
    made_for = labels.get("setting", {"fingerprints": None})
    made_for = made_for | {"interface": labels.get("interface", {}), "interface_known": bool(labels)}
    return learned(name, predictor, spaces, **made_for | about)


def from_model(name: str, model: BaseAlgorithm | BasePolicy) -> Policy:
    """A model in memory. Its env, if it still has one, tells more than its spaces can."""
    about: dict[str, object] = {"knows": "white-box" if getattr(model, "white_box", False) else ""}
    env: VecEnv | None = getattr(model, "env", None)
    if env is None or vars(env.unwrapped).get("closed"):
        return without_env(name, model, vars(model), **about)
    if not env.has_attr("bare_spaces"):
        raise ValueError(f"{name} was not made for a gym-crack environment.")
    if not isinstance(env.unwrapped, SubprocVecEnv):  # A worker would die if asked for a function that cannot pickle.
        keywords = about["keywords"] = keywords_of(env.get_attr("config", 0)[0])
        about["interface"] = {key: keywords[key] for key in env.get_attr("task", 0)[0].interface}
    for limit in ("max_episode_steps", "_max_episode_steps"):  # Ours, and that of Gymnasium's TimeLimit.
        if env.has_attr(limit) and (steps := env.get_attr(limit, 0)[0]) > 0:
            about["episode_steps"] = steps
    return from_labels(name, model, env.get_attr("bare_spaces", 0)[0], wrapping=Wrapping.of(env), **about)


def without_env(name: str, predictor: Predictor, data: Keywords, **about: object) -> Policy:
    """A model that was saved. Wrappers are not saved with it, so it is refused wherever they have left a trace."""
    space, seen = data["observation_space"], data.get("_last_obs")
    # Normalised observations leave the space, which VecNormalize does not widen.
    normalised = data.get("_last_original_obs") is not None and isinstance(space, Box)
    if normalised and seen is not None and not all(observation in space for observation in seen):
        raise ValueError(f"{name} learned behind VecNormalize, whose statistics are not saved with it. {WITH_ITS_ENV}")
    policy = from_labels(name, predictor, (space, data["action_space"]), **about)
    if policy.env and Wrapping.of(EnvSetting.of(policy.env, {}).env):
        raise ValueError(f"{name} learned on {policy.env}, whose wrappers are not saved with it. {WITH_ITS_ENV}")
    return policy


def from_zip(name: str, path: Path) -> Policy:
    """A saved model of any algorithm. This unpickles."""
    with plain_torch():
        data, parameters, _ = load_from_zip_file(path, device="cpu")
        if data is None or "policy_class" not in data:
            raise ValueError(f"{path} does not hold a Stable-Baselines3 model.")
        spaces = data["observation_space"], data["action_space"]
        keywords = data["policy_kwargs"] | ({"use_sde": True} if data.get("use_sde") else {})
        schedule = [] if "n_delta" in data else [lambda _: 0.0]  # The policies of ARS have no optimizer.
        policy = data["policy_class"](*spaces, *schedule, **keywords)
        policy.load_state_dict(parameters["policy"])
    return without_env(name, policy, data, knows="white-box" if data.get("white_box") else "")
