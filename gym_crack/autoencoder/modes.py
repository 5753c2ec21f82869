"""Runs a victim the same way whatever mode the caller's torch is in, and in a forked process too."""

import multiprocessing
import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch

IMPORTING_PROCESS = os.getpid()


def needs_one_thread() -> bool:
    """Whether this is a forked process, which would wait for ever on the thread pool of its parent, or a vector
    env's worker, which would fight the others for the cores."""
    is_worker = multiprocessing.parent_process() is not None
    forked = os.getpid() != IMPORTING_PROCESS or (is_worker and multiprocessing.get_start_method(True) == "fork")
    return forked or multiprocessing.current_process().daemon


@contextmanager
def victim_mode(gradients: bool = False) -> Iterator[None]:
    """A block or a decorator that runs outside inference mode and autocast, with gradients on or off.

    It is cheap enough for every step, and leaves the default dtype alone, on which a user's own victim may rely.
    """
    if torch.get_num_threads() > 1 and needs_one_thread():
        torch.set_num_threads(1)
    with torch.inference_mode(False), torch.set_grad_enabled(gradients), torch.autocast("cpu", enabled=False):
        yield
