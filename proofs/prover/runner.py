"""Runs proofs, each in a process of its own, so that none can affect another."""

import multiprocessing
import os
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from typing import Any

from .logic.path import Unproved
from .registry import PROOFS


@dataclass(frozen=True)
class Outcome:
    theorems: int
    # Empty if it holds.
    failure: str
    seconds: float


def attempt(name: str) -> Outcome:
    theorems, failure = 0, ""
    try:
        theorems = PROOFS[name].run()
    except Unproved as reason:
        failure = str(reason) or "it is not proved"
    except Exception:  # noqa: BLE001
        failure = traceback.format_exc(limit=-3)
    return Outcome(theorems, failure, sum(os.times()[:4]))


def in_processes(
    work: Callable[[Any], Any], tasks: Iterable[Any], workers: int
) -> Iterator[tuple[Any, Any]]:
    """Each task with its result, as they come. The result is `None` if the process died."""
    forks, waiting = multiprocessing.get_context("fork"), list(tasks)[::-1]
    running: dict[Any, Any] = {}

    def send(task: Any, sender: Connection) -> None:
        sender.send(work(task))

    while waiting or running:
        while waiting and len(running) < workers:
            receiver, sender = forks.Pipe(duplex=False)
            running[receiver] = waiting.pop()
            with sender:
                forks.Process(target=send, args=(running[receiver], sender)).start()
        ready: Any = wait(running)[0]
        result = None
        with ready, suppress(EOFError):
            result = ready.recv()
        yield running.pop(ready), result
