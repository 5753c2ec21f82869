"""The adversary of a double-RIS autoencoder."""
