"""Each task's batched simulation, and the Gymnasium faces on it."""
