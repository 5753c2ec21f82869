"""Independent jobs on local processes or a Ray cluster. Each has a folder, and a finished one is not run again."""

import logging
import multiprocessing
import os
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits
from tqdm.auto import tqdm

from gym_crack.core import storage
from gym_crack.core.settings import integer

DONE = "job.json"

Job = Callable[[Path], Any]
"""Does its work in the folder that it is given, and returns what JSON can hold."""
Outcome = tuple[Path, BaseException | None]


def execute(job: Job, folder: Path) -> None:
    import torch

    # With one thread each, jobs do not fight over cores, and results do not depend on the machine's core count.
    torch.set_num_threads(1)
    with threadpool_limits(1):
        result = job(folder)
    folder.mkdir(parents=True, exist_ok=True)
    storage.write_json(folder / DONE, result)


def leave_with_parent() -> None:
    """A worker that outlived a killed parent would keep its run locked."""

    def watch() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def locally(jobs: Mapping[Path, Job], workers: int) -> Iterator[Outcome]:
    """Each worker is a pool of its own, because a process that dies takes its whole pool's jobs with it."""

    def new_worker() -> ProcessPoolExecutor:
        return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), leave_with_parent)

    waiting, idle = list(reversed(list(jobs))), [new_worker() for _ in range(min(workers, len(jobs)))]
    running: dict[Future, tuple[Path, ProcessPoolExecutor]] = {}
    try:
        while waiting or running:
            while waiting and idle:
                folder, worker = waiting.pop(), idle.pop()
                running[worker.submit(execute, jobs[folder], folder)] = folder, worker
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                folder, worker = running.pop(future)
                idle.append(new_worker() if isinstance(future.exception(), BrokenProcessPool) else worker)
                yield folder, future.exception()
    finally:
        for worker in (*idle, *(worker for _, worker in running.values())):
            worker.shutdown(wait=not running, cancel_futures=True)


def execute_elsewhere(job: Job) -> dict[Path, bytes]:
    """A cluster's nodes may share no disk with the driver, so the job's files travel back."""
    with tempfile.TemporaryDirectory() as scratch:
        execute(job, Path(scratch))
        return {path.relative_to(scratch): path.read_bytes() for path in Path(scratch).rglob("*") if path.is_file()}


def on_ray(jobs: Mapping[Path, Job], address: str) -> Iterator[Outcome]:
    try:
        import ray
    except ImportError:
        raise ModuleNotFoundError('--ray-address needs Ray: install gym-crack with the extra "ray".') from None

    with ray.init(address, ignore_reinit_error=True, log_to_driver=False, logging_level=logging.WARNING):
        remote = ray.remote(num_cpus=1, max_retries=1)(execute_elsewhere)
        running = {remote.remote(job): folder for folder, job in jobs.items()}
        while running:
            (finished,), _ = ray.wait(list(running))
            folder = running.pop(finished)
            try:
                files = ray.get(finished)
            except ray.exceptions.RayError as error:
                yield folder, getattr(error, "cause", error)
                continue
            # The mark of a finished job comes last, and the config, which makes it a run, first.
            for name in sorted(files, key=lambda name: (name == Path(DONE), name != Path(storage.CONFIG))):
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                storage.write_bytes(folder / name, files[name])
            yield folder, None


def run_jobs(
    jobs: Mapping[Path, Job], workers: int | None = None, ray_address: str | None = None, progress: bool = True
) -> tuple[dict[Path, Any], dict[Path, str]]:
    """The results of the jobs that succeeded, and the errors of those that failed, by folder."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    workers = integer("workers", cores if workers is None else workers, 1)
    pending = {folder: job for folder, job in jobs.items() if not (folder / DONE).exists()}
    outcomes = on_ray(pending, ray_address) if ray_address and pending else locally(pending, workers)
    # Jobs differ too much in length for an estimate of the time left.
    layout = "jobs: {n}/{total} |{bar}| {elapsed}"
    bar = tqdm(outcomes, total=len(jobs), initial=len(jobs) - len(pending), bar_format=layout, disable=not progress)
    errors = {folder: f"{type(error).__name__}: {error}" for folder, error in bar if error is not None}
    return {folder: storage.read_json(folder / DONE) for folder in jobs if folder not in errors}, errors
