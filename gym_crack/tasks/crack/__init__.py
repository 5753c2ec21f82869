"""A base station under a channel reciprocity attack."""
