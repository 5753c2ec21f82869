"""What the single and the vector env share: one simulation, whose keywords can change between episodes."""

from typing import Any

import numpy as np
from gymnasium.envs.registration import EnvSpec
from numpy.typing import NDArray

from gym_crack.core.parts import as_data
from gym_crack.core.settings import Keywords, build, choice, keywords_of, names
from gym_crack.core.simulation import Simulation
from gym_crack.core.spaces import label, labels_of
from gym_crack.core.task import Task

RENDER_MODES, FPS = ["human", "rgb_array"], 20
METADATA: dict[str, object] = {"render_modes": RENDER_MODES, "render_fps": FPS}


class Face:
    """What `env.unwrapped` offers beside Gymnasium's interface.

    Each keyword is an attribute. Setting one, like `reset(options=...)`, changes it from the next episode on.
    """

    task: Task
    member: int | None = None
    """Which member of the simulation this env shows; None is all of them."""

    def __init__(self, batch: int, keywords: Keywords, render_mode: str | None) -> None:
        self.render_mode = choice("render_mode", render_mode, (None, *RENDER_MODES))
        self.simulation = self._upcoming = self._simulate(keywords, batch)
        self.bare_spaces = self.simulation.observation_space, self.simulation.action_space
        """The observation and action space of one env, without any wrapper."""
        self._setting: dict[str, object] = {"env": None}
        label(*self.bare_spaces, setting=self._setting)
        self._describe_setting()

    @property
    def config(self) -> Any:
        """The checked keywords of the present episode."""
        return self.simulation.config

    def change(self, keywords: Keywords) -> None:
        """Change keywords from the next episode on. The spaces, and what their numbers mean, must stay the same."""
        present = keywords_of(self._upcoming.config)
        # An array or a model is the same only if it is the same object.
        changed = {
            name: value
            for name, value in keywords.items()
            if name not in present or not (value is present[name] or (np.isscalar(value) and value == present[name]))
        }
        if not changed:
            return
        upcoming = self._simulate(present | changed, self.simulation.batch)
        if meaning(upcoming) != meaning(self.simulation):
            changes = ", ".join(f"{name}={value!r}" for name, value in changed.items())
            raise ValueError(f"{changes} would change the spaces or what their numbers mean. Make a new env for it.")
        self._upcoming = upcoming

    def _simulate(self, keywords: Keywords, batch: int) -> Simulation:
        config = build(self.task.config, keywords)
        simulation = self.task.simulate(config, batch)
        spaces = simulation.observation_space, simulation.action_space
        interface = {name: as_data(getattr(config, name)) for name in self.task.interface}
        label(*spaces, **labels_of(*spaces), interface=interface)
        return simulation

    def _describe_setting(self) -> None:
        self._setting["keywords"] = as_data(keywords_of(self.config) | dict(self.task.anchored(self.config)))
        self._setting["fingerprints"] = dict(self.task.fingerprints(self.config))

    def _begin(self, rng: np.random.Generator, options: Keywords | None) -> NDArray:
        if options:
            self.change(options)
        if self._upcoming is not self.simulation:
            self.simulation.close()
            self.simulation = self._upcoming
            self._describe_setting()
        observations = self.simulation.reset(rng)
        self._show()
        return observations

    def _show(self) -> None:
        if self.render_mode == "human":
            self.simulation.show(FPS)

    def __getattr__(self, name: str) -> Any:
        if "_upcoming" in vars(self):  # It is not there yet while the env is built or unpickled.
            if name in self.simulation.exposed:
                return self.simulation.attribute(name, self.member)
            if name in names(self.task.config):
                return getattr(self._upcoming.config, name)
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def __setattr__(self, name: str, value: object) -> None:
        if name not in vars(self) and "_upcoming" in vars(self) and name in names(self.task.config):
            return self.change({name: value})
        if name == "spec" and isinstance(value, EnvSpec):  # Gymnasium tells an env its id only after making it.
            self._setting["env"] = value.id
        super().__setattr__(name, value)


def meaning(simulation: Simulation) -> tuple[object, ...]:
    """All that a policy relies on when it reads an observation or writes an action."""
    labels = labels_of(simulation.observation_space)
    return simulation.observation_space.shape, simulation.action_space.shape, labels["interface"], labels.get("planes")
