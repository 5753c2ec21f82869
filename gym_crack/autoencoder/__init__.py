"""The double-RIS MIMO autoencoder and the perturbation attacks on it.

Import the module that you need (`victims`, `attacks`, `error_rates`); all but `config` load torch.
"""
