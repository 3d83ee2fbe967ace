"""Runs Rust on other threads, while this one shows progress and listens for Ctrl-C."""

import sys
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from itertools import islice
from typing import Any, TypeVar

from tqdm import tqdm

from ._native import Monitor

T = TypeVar("T")

SECONDS_BETWEEN_LOOKS = 0.1
SECONDS_BEFORE_A_BAR = 1.0
# A job may hold copies of its tensors, so only so many are under way.
AHEAD_HERE, AHEAD_ELSEWHERE = 2, 64


def _bar(stage: str, **options: Any) -> "tqdm[Any]":
    is_watched = "ipykernel" in sys.modules or getattr(sys.stderr, "isatty", bool)()
    return tqdm(
        desc=stage, leave=False, delay=SECONDS_BEFORE_A_BAR, disable=not is_watched, **options
    )


def wait_for(stage: str, work: Callable[[], T]) -> T:
    monitor, worker = Monitor(), ThreadPoolExecutor(1)
    try:
        future = worker.submit(monitor.run, work)
        with _bar(stage, unit=" operations", unit_scale=True, miniters=0) as bar:
            while not wait([future], SECONDS_BETWEEN_LOOKS).done:
                bar.update(monitor.steps - bar.n)
        return future.result()
    finally:
        monitor.stop()
        worker.shutdown(wait=False)


def wait_for_all(
    stage: str, jobs: Iterable[Callable[[], T]], count: int, executor: Executor | None
) -> list[T]:
    """The results of the `jobs`, in their order."""
    monitor, worker, waiting = Monitor(), ThreadPoolExecutor(1), iter(jobs)
    futures: list[Future[T]] = []
    running: set[Future[T]] = set()
    try:
        with _bar(stage, total=count, unit=" pieces", miniters=0) as bar:
            while running or len(futures) < count:
                ahead = AHEAD_HERE if executor is None else AHEAD_ELSEWHERE
                for job in islice(waiting, ahead - len(running)):
                    futures.append(
                        executor.submit(job) if executor else worker.submit(monitor.run, job)
                    )
                    running.add(futures[-1])
                done, running = wait(running, SECONDS_BETWEEN_LOOKS, FIRST_COMPLETED)
                for future in done:
                    future.result()
                bar.update(len(done))
        return [future.result() for future in futures]
    finally:
        monitor.stop()
        for future in running:
            future.cancel()
        worker.shutdown(wait=False)
