"""Defences of your own, scored beside ours on the same episodes: a precoder, an oracle, and a policy with memory."""

import numpy as np

from crack_agents import evaluate
from gym_crack import baselines, miso
from gym_crack.baselines import Baseline, Policy


def heavily_loaded(uplink: np.ndarray) -> np.ndarray:
    """Any function from the complex M x K uplink to an M x K precoder will do. The env scales it to full power."""
    gram = uplink.T @ uplink.conj()
    return uplink.conj() @ np.linalg.inv(gram + 0.01 * np.trace(gram) * np.eye(len(gram)))


class AveragedZf(Baseline):
    """ZF on the mean of this episode's uplinks. The memory lives in the state, so one object serves a whole batch."""

    def __init__(self, env, seed: int) -> None:
        self.env = env

    def predict_batch(self, observations, state, starts):
        total = self.env.decode_observation(observations)
        if state is not None:
            total = total + state[0] * ~starts[:, None, None]
        return self.env.encode_precoder(miso.zf(total)), (total,)


policies = [
    baselines.from_precoder(heavily_loaded),
    baselines.from_precoder(heavily_loaded, "loaded, on the true downlink", oracle=True),
    Policy(AveragedZf, "averaged-zf", interface={"encoding": "cartesian"}),
    "zf",
]
report = evaluate(policies, episodes=100)
print(report)
print("Averaging adds", report.difference("averaged-zf", "zf")["sum_rate"], "bit/s/Hz to ZF.")
