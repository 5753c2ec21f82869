"""Playing the episodes that a score comes from."""

import itertools
from collections import defaultdict, deque
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from crack_agents.evaluation.scores import Result
from gym_crack.core.policy import Predictor
from gym_crack.core.settings import Keywords, keywords_of
from gym_crack.core.simulation import Info
from gym_crack.envs.setting import EnvSetting
from gym_crack.envs.vector import NativeVectorEnv, mixed_seed


class ScoredEnv(NativeVectorEnv):
    """A vector env that keeps the score, so that no wrapper around it can change what is reported.

    Its draws follow from `seed` and the physical setting alone, and are apart from those of any env that was seeded
    with a small integer, as in training.
    """

    def __init__(self, setting: EnvSetting, episodes: int, seed: int, **changes: object) -> None:
        rounds = -(-episodes // setting.task.scoring_batch(setting.config))
        keywords: Keywords = keywords_of(setting.config) | changes
        super().__init__(setting.task, -(-episodes // rounds), setting.episode_steps, **keywords)
        self.spec = setting.face.spec
        self._wanted, self._scoring_seed = episodes, mixed_seed(seed, 0)
        self.restart()

    def restart(self) -> None:
        """Forget the score, and meet the same episodes again."""
        self._played = 0
        self._sums: Info = defaultdict(lambda: np.zeros(1))
        self._rounds: list[dict[str, NDArray]] = []

    @property
    def finished(self) -> bool:
        """Whether all the episodes have been played."""
        return len(self._rounds) * self.num_envs >= self._wanted

    def reset(self, *, seed: object = None, options: dict | None = None) -> tuple[NDArray, dict]:
        """Begin the next episodes. A wrapper's seed or curriculum would change them, and has no say here."""
        return super().reset(seed=None if self._played else self._scoring_seed)

    def transition(self, actions: NDArray) -> tuple[NDArray, NDArray, bool, bool, Info]:
        """Take a step, and add it to the score."""
        outcome = _, rewards, _, _, info = super().transition(actions)
        for name, values in {"reward": rewards, **info}.items():
            self._sums[name] = self._sums[name] + values
        self._played += 1
        if self._played % self.max_episode_steps == 0:
            self._close_round()
        return outcome

    def _close_round(self) -> None:
        means = {name: total / self.max_episode_steps for name, total in self._sums.items()}
        kept = {"reward": means["reward"]}
        for name, metric in self.task.metrics.items():
            if metric.of_episode or name in means:
                kept[name] = metric.of_episode(means) if metric.of_episode else means[name]
        self._rounds.append(kept)
        self._sums.clear()

    def result(self) -> Result:
        """Each metric in each episode."""
        rounds, metrics = self._rounds, self.task.metrics
        episodes = {name: np.concatenate([each[name] for each in rounds])[: self._wanted] for name in rounds[0]}
        trials = {name: self.max_episode_steps * m.trials(self.simulation) for name, m in metrics.items() if m.trials}
        return Result(episodes, trials, outside=self.task.outside(self.config))


def steps_of(predictor: Predictor, env: ScoredEnv) -> Iterator[None]:
    """Let a policy act deterministically until the env has its score, with a pause before each step."""
    env.restart()
    observations, state, starts = env.reset()[0], None, True
    while not env.finished:
        yield
        everyone = np.full(env.num_envs, starts)
        actions, state = predictor.predict(observations, state=state, episode_start=everyone, deterministic=True)
        observations = env.transition(actions)[0]
        if (starts := env.ended) and not env.finished:
            observations = env.reset()[0]


def play(predictor: Predictor, env: ScoredEnv) -> Result:
    """One policy's result. A policy with wrappers brings its own `play`."""
    if hasattr(predictor, "play"):
        env.restart()
        predictor.play(env)
    else:
        deque(steps_of(predictor, env), maxlen=0)
    return env.result()


def play_all(players: dict[str, tuple[Predictor, ScoredEnv]]) -> Iterator[tuple[str, Result]]:
    """Each policy's result, as it is ready. Those whose simulations can share their draws play side by side.

    This empties `players`, so that each env's memory is freed when it is done.
    """
    plain = [name for name, (predictor, _) in players.items() if not hasattr(predictor, "play")]
    followers = [name for name in plain[1:] if players[name][1].simulation.follow(players[plain[0]][1].simulation)]
    if followers:
        together = {name: players.pop(name) for name in (plain[0], *followers)}
        deque(itertools.zip_longest(*(steps_of(*player) for player in together.values())), maxlen=0)
        yield from ((name, env.result()) for name, (_, env) in together.items())
    for name in list(players):
        yield name, play(*players.pop(name))
