"""What a training run does beside learning: progress bar, learning curve, TensorBoard and checkpoints."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import HParam, Image, Logger, TensorBoardOutputFormat
from torch import nn
from torch.utils.tensorboard import SummaryWriter
from tqdm.auto import tqdm

from crack_agents.evaluation.evaluate import as_predict, scoring_env
from crack_agents.evaluation.report import Scores
from crack_agents.evaluation.scores import LABELS, play
from crack_agents.training.runs import TENSORBOARD, Checkpoint, flattened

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
    """`curve` holds the deterministic policy's scores on fixed validation episodes, as training goes."""

    def __init__(self, model: BaseAlgorithm, folder: Path, settings: Mapping[str, Any], progress: bool) -> None:
        super().__init__()
        self.settings, self.steps = settings, settings["steps"]
        optimizers: list[Any] = [module.optimizer for module in model.policy.modules() if hasattr(module, "optimizer")]
        trained: Any = model.policy
        if getattr(model, "ent_coef_optimizer", None) is not None:
            trained = with_temperature(model)
            optimizers.append(model.ent_coef_optimizer)  # type: ignore[attr-defined]
        self.checkpoint = Checkpoint(folder, trained, optimizers)
        state = self.checkpoint.restore() or {"steps": 0, "curve": []}
        model.num_timesteps, self.curve = state["steps"], state["curve"]
        model.set_logger(Logger(None, [ResumedEvents(folder / TENSORBOARD / "agent", model.num_timesteps)]))
        self.validation = scoring_env(settings["env"], settings["keywords"], CURVE_EPISODES, render_mode="rgb_array")
        self.bar = tqdm(desc="training", total=self.steps, initial=state["steps"], unit="step", disable=not progress)
        self.model = model

    def _on_training_start(self) -> None:
        plain = {k: v if isinstance(v, int | float | str) else str(v) for k, v in flattened(self.settings).items()}
        self.logger.record("hparams", HParam(plain, {"eval/reward": 0.0}))
        if not self.curve:
            self.validate()

    def _on_step(self) -> bool:
        self.bar.update(min(self.num_timesteps, self.steps) - self.bar.n)
        for name, values in self.training_env.last_info.items():  # type: ignore[attr-defined]
            if name in LABELS:
                self.logger.record_mean(f"rollout/{name}", float(values.mean()))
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
        self.checkpoint.save({"steps": self.model.num_timesteps, "curve": self.curve})

    def validate(self) -> None:
        scores = play(as_predict(self.model), self.validation, CURVE_EPISODES, CURVE_SEED)
        means = {metric: estimate.mean for metric, estimate in scores.items()}
        self.curve.append({"steps": self.model.num_timesteps, **means})
        self.bar.set_postfix({m: f"{means[m]:.3g}" for m in ("reward", "sum_rate") if m in means}, refresh=False)
        for metric, mean in means.items():
            self.logger.record(f"eval/{metric}", mean)
        self.logger.record("eval/frame", Image(self.validation.simulation.frame(), "HWC"))
        self.model.dump_logs()

    def close(self) -> None:
        self.bar.close()
        self.validation.close()
        self.logger.close()


def with_temperature(model: Any) -> nn.Module:
    """SAC keeps its entropy coefficient outside the policy; this holds both for the checkpoint."""
    holder = nn.ModuleDict({"policy": model.policy})
    holder.register_buffer("log_ent_coef", model.log_ent_coef.detach())
    return holder
