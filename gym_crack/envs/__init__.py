"""The Gymnasium faces on a batched simulation. Nothing here knows either task."""
