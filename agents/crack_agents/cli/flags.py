"""Settings as command-line flags."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

import tyro

from crack_agents.training.options import Training
from crack_agents.training.victim_recipes import VictimRecipe
from gym_crack.autoencoder.config import LinkConfig
from gym_crack.core.settings import keywords_of
from gym_crack.miso.scenario import AttackName
from gym_crack.tasks.autoencoder.config import AutoencoderAttackConfig
from gym_crack.tasks.crack.config import CrackConfig

PARSING = (tyro.conf.OmitArgPrefixes,)


def literal(text: str) -> Any:
    """A Python literal, or else the text itself."""
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return {"true": True, "false": False}.get(text, text)


def alternatives(text: str) -> list[Any]:
    values = literal(f"[{text}]")
    return values if isinstance(values, list) else [literal(part) for part in text.split(",")]


def assignments(read: Any, metavar: str) -> Any:
    def parse(words: list[str]) -> dict[str, Any]:
        if loose := [word for word in words if "=" not in word]:
            raise ValueError(f"{loose[0]!r} must have the form {metavar}.")
        return {key.replace("-", "_"): read(text) for key, text in (word.split("=", 1) for word in words)}

    return tyro.constructors.PrimitiveConstructorSpec(
        nargs="*",
        metavar=f"[{metavar} ...]",
        instance_from_str=parse,
        is_instance=lambda value: isinstance(value, dict),
        str_from_instance=lambda value: [f"{key}={item}" for key, item in value.items()],
    )


Assignments = Annotated[dict, assignments(literal, "KEY=VALUE")]
Grid = Annotated[dict, assignments(alternatives, "KEY=A,B")]


class Flags:
    """Only the flags that were typed count. They are checked once they have joined a preset's or a run's settings."""

    def __post_init__(self) -> None:
        pass

    def typed(self, arguments: Sequence[str]) -> dict[str, Any]:
        flags = {word[2:].split("=")[0].replace("-", "_") for word in arguments if word.startswith("--")}
        return {name: value for name, value in keywords_of(self).items() if {name, f"no_{name}"} & flags}


@dataclass(frozen=True)
class EnvFlags(Flags, AutoencoderAttackConfig, CrackConfig):
    """The keywords of `CrackMISO-v0`, then, from --snr-db on, those of `RisAutoencoderAttack-v0`."""

    attack: tuple[AttackName, ...] = ("nr-ris",)
    """With several, each episode draws one."""
    reward: Literal["fair", "sum-rate", "secrecy", "ser", "loss"] = "fair"  # type: ignore[assignment]
    """The last two belong to the autoencoder task, whose default is `ser`."""

    def typed(self, arguments: Sequence[str]) -> dict[str, Any]:
        keywords = super().typed(arguments)
        return keywords | {"attack": self.attack[0]} if len(keywords.get("attack", ())) == 1 else keywords


@dataclass(frozen=True)
class TrainingFlags(Flags, Training):
    """How to train."""

    hyperparameters: Assignments = field(default_factory=dict)
    """Keywords of the algorithm, such as `learning_rate=3e-4 gamma=0`."""


@dataclass(frozen=True)
class LinkFlags(Flags, LinkConfig):
    """The link to train."""


@dataclass(frozen=True)
class RecipeFlags(Flags, VictimRecipe):
    """Changes to the preset. The defaults shown are those of the tuned preset on the paper's link."""
