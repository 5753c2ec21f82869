import pytest


@pytest.mark.filterwarnings("ignore")  # TorchRL warns about its own optional parts.
@pytest.mark.parametrize("env_id", ["CrackMISO-v0", "RisAutoencoderAttack-v0"])
def test_torchrl_rolls_out_an_episode(env_id):
    from torchrl.envs import GymEnv

    assert GymEnv(env_id).rollout(30)["next", "reward"].shape == (20, 1)
