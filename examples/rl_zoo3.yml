# python -m rl_zoo3.train --algo ppo --env CrackMISOBandit-v0 --gym-packages gym_crack --conf-file examples/rl_zoo3.yml
CrackMISOBandit-v0: &ppo
  policy: MlpPolicy
  n_timesteps: 200000
  n_envs: 8
  n_steps: 256
  gamma: 0.0  # Actions never change the channel, so a discount only adds noise.

CrackMISOStructured-v0:
  <<: *ppo
  n_timesteps: 100000

RisAutoencoderAttack-v0:
  <<: *ppo
  n_timesteps: 50000
  env_kwargs: {bandit: true}
  learning_rate: 0.001
  batch_size: 512
  clip_range: 5.0  # Errors are rare at first, so each must move the policy far.
  policy_kwargs: dict(log_std_init=-1.0)
