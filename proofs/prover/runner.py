"""Runs proofs, each in a process of its own, so that none can affect another."""

import multiprocessing
import os
import traceback
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from typing import Any

from .logic.path import Unproved
from .registry import PROOFS


@dataclass(frozen=True)
class Outcome:
    name: str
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
    return Outcome(name, theorems, failure, sum(os.times()[:4]))


def in_processes(work: Callable[[Any], Any], tasks: Iterable[Any], workers: int) -> Iterator[Any]:
    """The results, as they come. If a process dies, so does the whole run."""
    forks, waiting = multiprocessing.get_context("fork"), list(tasks)[::-1]
    running: list[Any] = []

    def send(task: Any, sender: Connection) -> None:
        sender.send(work(task))

    while waiting or running:
        while waiting and len(running) < workers:
            receiver, sender = forks.Pipe(duplex=False)
            with sender:
                forks.Process(target=send, args=(waiting.pop(), sender), daemon=True).start()
            running.append(receiver)
        with running.pop(running.index(wait(running)[0])) as ready:
            yield ready.recv()
