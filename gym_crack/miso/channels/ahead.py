"""Work that a second core may begin before it is needed. NumPy releases the interpreter's lock, so a thread will do."""

import contextlib
import functools
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Generic, TypeVar

from threadpoolctl import ThreadpoolController

Result = TypeVar("Result")


class Helper:
    """The process's one helper thread. It starts with the first job, and ends before any fork."""

    def __init__(self) -> None:
        self._libraries = ThreadpoolController().select(user_api="blas").lib_controllers
        self._executor: ThreadPoolExecutor | None = None
        self._lock = threading.Lock()
        if hasattr(os, "register_at_fork"):
            release = self._lock.release
            os.register_at_fork(before=self._finish_and_lock, after_in_parent=release, after_in_child=release)

    def is_welcome(self) -> bool:
        """False if the process is held to one core, or NumPy to one thread, as by `OMP_NUM_THREADS=1`."""
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        return cores > 1 and all(library.num_threads > 1 for library in self._libraries)

    def submit(self, job: Callable[[], Result]) -> Future[Result]:
        """Queue a job for the thread."""
        with self._lock:
            self._executor = self._executor or ThreadPoolExecutor(1, "gym-crack-draws")
            return self._executor.submit(job)

    def _finish_and_lock(self) -> None:
        self._lock.acquire()
        if self._executor is not None:
            self._executor.shutdown()
            self._executor = None


helper = functools.cache(Helper)


class Jobs(Generic[Result]):
    """Functions without side effects, so that their results are the same wherever they run, and can be dropped."""

    def __init__(self, jobs: Sequence[Callable[[], Result]]) -> None:
        self._jobs = jobs
        self._futures: dict[int, Future[Result]] = {}

    def start(self) -> None:
        """Hand the jobs to the helper thread."""
        # Once the main thread has ended, Python refuses them. The caller then runs them all.
        with contextlib.suppress(RuntimeError):
            self._futures = dict(enumerate(map(helper().submit, self._jobs)))

    def cancel(self) -> None:
        """Take back the jobs that the helper has not begun."""
        for future in self._futures.values():
            future.cancel()

    def results(self) -> list[Result]:
        """Every job's result. The caller runs those that the helper has not begun, from the other end."""
        results = []
        for number in reversed(range(len(self._jobs))):
            future = self._futures.get(number)
            results.append(self._jobs[number]() if future is None or future.cancel() else future.result())
        return results[::-1]
