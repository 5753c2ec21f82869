"""Ids, tasks and configurations."""

import pkgutil
from collections.abc import Mapping
from typing import Any

from gym_crack.core.settings import build, choice
from gym_crack.tasks import PRESETS
from gym_crack.tasks.autoencoder.task import AutoencoderAttackEnv
from gym_crack.tasks.crack.task import CrackEnv

EPISODE_STEPS = 20
CRACK, AUTOENCODER = CrackEnv.task, AutoencoderAttackEnv.task
DEFENCES, ATTACKS = ({policy.name: policy for policy in task.baselines} for task in (CRACK, AUTOENCODER))


def preset(env_id: str) -> tuple[Any, dict[str, Any]]:
    found = PRESETS[choice("env", env_id.removeprefix("gym_crack:"), PRESETS)]
    return pkgutil.resolve_name(found.env).task, found.keywords


def configure(env_id: str, keywords: Mapping[str, Any]) -> Any:
    task, defaults = preset(env_id)
    return build(task.config, {**defaults, **keywords})
