"""SecureCoder (Section IV of the CRACK paper) as a Stable-Baselines3 algorithm."""
