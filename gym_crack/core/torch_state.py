"""Keeps the caller's torch settings out of this package's work, and this package's work out of the caller's seed."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


@contextmanager
def trainable() -> Iterator[None]:
    """Gradients on and single precision, as in a new process. The caller's settings come back afterwards."""
    dtype = torch.get_default_dtype()
    torch.set_default_dtype(torch.float32)
    try:
        with torch.inference_mode(False), torch.enable_grad():
            yield
    finally:
        torch.set_default_dtype(dtype)


@contextmanager
def plain_torch() -> Iterator[None]:
    """`trainable`, and whatever is drawn inside leaves the caller's generator where it was."""
    with trainable(), torch.random.fork_rng(devices=[]):
        yield
