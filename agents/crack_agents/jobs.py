"""Independent jobs on local processes or a Ray cluster. Each has a folder, and a finished one is not run again."""

import logging
import os
import re
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TypeAlias

import gymnasium
import loky
import psutil
from gymnasium.envs.registration import EnvSpec
from tqdm.auto import tqdm

from gym_crack.core import storage
from gym_crack.core.settings import integer
from gym_crack.envs.setting import find_spec

DONE = "job.json"
# With one thread each, jobs do not fight over cores, and results do not depend on the machine's number of cores.
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
# Loading torch looks like a leak to loky, which would restart the worker and load it again.
NO_RESTARTS = {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e15"}

Job: TypeAlias = Callable[[Path], object]
"""Does its work in the folder that it is given, and returns what JSON can hold."""
Outcome: TypeAlias = tuple[Path, BaseException | None]


def execute(job: Job, folder: Path, specs: Sequence[EnvSpec]) -> None:
    """Run a job in a worker, which has not seen the ids that the caller registered."""
    gymnasium.registry.update({spec.id: spec for spec in specs})
    result = job(folder)
    folder.mkdir(parents=True, exist_ok=True)
    storage.write_json(folder / DONE, result, indent=None)


def leave_with(parent: int) -> None:
    """A worker that outlived a killed parent would keep its run locked."""

    def watch() -> None:
        psutil.Process(parent).wait()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def locally(jobs: Mapping[Path, Job], specs: Sequence[EnvSpec], workers: int) -> Iterator[Outcome]:
    """Each worker is a pool of its own, because a process that dies takes its whole pool's jobs with it."""

    def new_worker() -> loky.ProcessPoolExecutor:
        return loky.ProcessPoolExecutor(
            1, initializer=leave_with, initargs=(os.getpid(),), env=ONE_THREAD | NO_RESTARTS
        )

    waiting, idle = list(reversed(list(jobs))), [new_worker() for _ in range(min(workers, len(jobs)))]
    running: dict[Future, tuple[Path, loky.ProcessPoolExecutor]] = {}
    try:
        while waiting or running:
            while waiting and idle:
                folder, worker = waiting.pop(), idle.pop()
                running[worker.submit(execute, jobs[folder], folder, specs)] = folder, worker
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                folder, worker = running.pop(future)
                idle.append(new_worker() if isinstance(future.exception(), loky.BrokenProcessPool) else worker)
                yield folder, future.exception()
    finally:
        for worker in (*idle, *(worker for _, worker in running.values())):
            worker.shutdown(kill_workers=bool(running))


def execute_elsewhere(job: Job, specs: Sequence[EnvSpec]) -> dict[Path, bytes]:
    """A cluster's nodes may share no disk with the driver, so the job's files travel back."""
    with tempfile.TemporaryDirectory() as scratch:
        execute(job, Path(scratch), specs)
        return {path.relative_to(scratch): path.read_bytes() for path in Path(scratch).rglob("*") if path.is_file()}


def on_ray(jobs: Mapping[Path, Job], specs: Sequence[EnvSpec], address: str) -> Iterator[Outcome]:
    """Use a cluster that exists. A session that the caller has opened is used, and left open."""
    try:
        import ray
    except ImportError:
        raise ModuleNotFoundError('--ray-address needs Ray: install gym-crack with the extra "ray".') from None

    session: AbstractContextManager = nullcontext()
    if not ray.is_initialized():
        session = ray.init(address, log_to_driver=False, logging_level=logging.WARNING)
    elif address not in ("auto", connected := ray.get_runtime_context().gcs_address):
        raise ValueError(f"This process is connected to Ray at {connected}. Pass that address, or 'auto'.")
    with session:
        remote = ray.remote(num_cpus=1, max_retries=1)(execute_elsewhere)
        running = {remote.remote(job, specs): folder for folder, job in jobs.items()}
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


def check_pool(workers: int | None, ray_address: str | None) -> None:
    """Refuse a choice of workers that cannot be met, before any folder is made."""
    if workers is not None:
        integer("workers", workers, 1)
    if ray_address is not None and workers is not None:
        raise ValueError("--workers counts local processes, so it has no effect with --ray-address.")
    # Given "local" or nothing, Ray would start a cluster of its own.
    if ray_address is not None and not re.fullmatch(r"auto|.+:\d+", ray_address):
        raise ValueError(f"ray_address={ray_address!r} must be the HOST:PORT of a running cluster, or 'auto'.")


def run_jobs(
    jobs: Mapping[Path, Job],
    ids: Sequence[str] = (),
    workers: int | None = None,
    ray_address: str | None = None,
    progress: bool = True,
) -> tuple[dict[Path, storage.Json], dict[Path, str]]:
    """The results of the jobs that succeeded, and the errors of those that failed, by folder.

    `ids` are the env ids that the jobs use. A user's own are registered in each worker.
    """
    check_pool(workers, ray_address)
    specs = [find_spec(env_id) for env_id in ids]
    pending = {folder: job for folder, job in jobs.items() if not (folder / DONE).exists()}
    if ray_address and pending:
        outcomes = on_ray(pending, specs, ray_address)
    else:
        outcomes = locally(pending, specs, workers or loky.cpu_count())
    # Jobs differ too much in length for an estimate of the time left.
    layout = "jobs: {n}/{total} |{bar}| {elapsed}"
    bar = tqdm(outcomes, total=len(jobs), initial=len(jobs) - len(pending), bar_format=layout, disable=not progress)
    errors = {folder: f"{type(error).__name__}: {error}" for folder, error in bar if error is not None}
    return {folder: storage.read_json(folder / DONE) for folder in jobs if folder not in errors}, errors
