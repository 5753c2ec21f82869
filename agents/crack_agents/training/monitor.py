"""What a training run does beside learning: progress bar, learning curve, TensorBoard and checkpoints."""

import math
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import HParam, Image, Logger, TensorBoardOutputFormat
from torch import Tensor, nn
from torch.utils.tensorboard import SummaryWriter
from tqdm.auto import tqdm

from crack_agents.evaluation.play import ScoredEnv, play
from crack_agents.evaluation.report import metrics_of
from crack_agents.evaluation.scores import Scores
from crack_agents.evaluation.wrapping import Wrapped, Wrapping
from crack_agents.training import envs
from crack_agents.training.plan import RunSettings
from crack_agents.training.runs import TENSORBOARD, Checkpoint, flattened
from gym_crack.core.parts import as_data
from gym_crack.envs.setting import EnvSetting

CURVE_POINTS = 20
CURVE_EPISODES = 32
# Neither the training draws nor those of the final evaluation.
CURVE_SEED = 2**32


class ResumedEvents(TensorBoardOutputFormat):
    """Hides what an interrupted run logged after its last checkpoint."""

    def __init__(self, folder: Path, step: int) -> None:
        self.writer = SummaryWriter(folder, purge_step=step + 1 if step else None, flush_secs=5)
        self._is_closed = False


def log_levels(folder: Path, baselines: Mapping[str, Scores], steps: int) -> None:
    """Each baseline as a flat line on the agent's `eval` charts."""
    for name, scores in baselines.items():
        with SummaryWriter(folder / TENSORBOARD / f"baseline-{name}", purge_step=0) as writer:
            for step in (steps * point // CURVE_POINTS for point in range(CURVE_POINTS + 1)):
                for metric, estimate in scores.items():
                    writer.add_scalar(f"eval/{metric}", estimate.mean, step)


class Monitor(BaseCallback):
    """Restores the model from the folder's checkpoint, if there is one, and then watches it learn.

    `curve` holds the deterministic policy's scores on fixed validation episodes, as training goes.
    """

    def __init__(
        self, model: BaseAlgorithm, folder: Path, settings: RunSettings, validation: EnvSetting, progress: bool
    ) -> None:
        super().__init__()
        self.model, self.settings, self.steps = model, settings, settings.steps
        self.metrics = metrics_of(validation.task)
        optimizers = [vars(module)["optimizer"] for module in model.policy.modules() if "optimizer" in vars(module)]
        trained: nn.Module = model.policy
        if (temperature_optimizer := vars(model).get("ent_coef_optimizer")) is not None:
            trained = with_temperature(model.policy, vars(model)["log_ent_coef"])
            optimizers.append(temperature_optimizer)
        self.checkpoint = Checkpoint(folder, trained, optimizers)
        state = self.checkpoint.restore() or {"steps": 0, "curve": []}
        model.num_timesteps, self.curve = state["steps"], state["curve"]
        envs.restore_statistics(self.training_env, state.get("statistics", []))
        model.set_logger(Logger(None, [ResumedEvents(folder / TENSORBOARD / "agent", model.num_timesteps)]))
        self.validation = ScoredEnv(validation, CURVE_EPISODES, CURVE_SEED)
        self.bar = tqdm(desc="training", total=self.steps, initial=state["steps"], unit="step", disable=not progress)

    def _on_training_start(self) -> None:
        settings = flattened(as_data(vars(self.settings)))
        plain = {key: value if isinstance(value, int | float | str) else str(value) for key, value in settings.items()}
        self.logger.record("hparams", HParam(plain, {"eval/reward": 0.0}))
        if not self.curve:
            self.validate()

    def _on_step(self) -> bool:
        self.bar.update(min(self.num_timesteps, self.steps) - self.bar.n)
        # The native env has the info as arrays, which saves a pass over its members.
        info = getattr(self.training_env.unwrapped, "last_info", None)
        if info is None:
            infos = self.locals.get("infos", [{}])
            info = {name: np.array([each[name] for each in infos]) for name in self.metrics.keys() & infos[0]}
        for name in self.metrics.keys() & info:
            self.logger.record_mean(f"rollout/{name}", float(info[name].mean()))
        if "rewards" in self.locals:  # After all wrappers: what the agent learns from.
            self.logger.record_mean("rollout/reward", float(self.locals["rewards"].mean()))
        return True

    def _on_rollout_start(self) -> None:
        # Between an update and the next rollout, no collected sample is lost to an interruption.
        passed = math.floor(CURVE_POINTS * self.model.num_timesteps / self.steps)
        if passed > math.floor(CURVE_POINTS * self.curve[-1]["steps"] / self.steps):
            self.validate()
        if self.checkpoint.due:
            self.save()

    def _on_training_end(self) -> None:
        if self.curve[-1]["steps"] != self.model.num_timesteps:
            self.validate()
        self.save()

    def save(self) -> None:
        """Write a checkpoint."""
        statistics = envs.statistics_of(self.training_env)
        self.checkpoint.save({"steps": self.model.num_timesteps, "curve": self.curve, "statistics": statistics})

    def validate(self) -> None:
        """Add a point to the curve."""
        wrapping = Wrapping.of(self.training_env)
        result = play(Wrapped(self.model, wrapping) if wrapping else self.model, self.validation)
        means = {metric: float(values.mean()) for metric, values in result.episodes.items()}
        self.curve.append({"steps": self.model.num_timesteps, **means})
        self.bar.set_postfix({m: f"{mean:.3g}" for m, mean in means.items() if self.metrics[m].headline}, refresh=False)
        for metric, mean in means.items():
            self.logger.record(f"eval/{metric}", mean)
        if self.validation.simulation.picture:
            self.logger.record("eval/frame", Image(self.validation.simulation.frame(), "HWC"))
        self.model.dump_logs()

    def close(self) -> None:
        """End the bar, and flush the logs."""
        self.bar.close()
        self.validation.close()
        self.logger.close()


def with_temperature(policy: nn.Module, log_temperature: Tensor) -> nn.Module:
    """SAC keeps its entropy coefficient outside the policy; this holds both for the checkpoint."""
    holder = nn.ModuleDict({"policy": policy})
    holder.register_buffer("log_ent_coef", log_temperature.detach())
    return holder
