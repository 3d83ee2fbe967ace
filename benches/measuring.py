"""The time and the memory of a call in this process."""

import time
from collections.abc import Callable
from pathlib import Path


def cpu_seconds(work: Callable[[], object], rounds: int = 1) -> float:
    """The least of some rounds."""

    def once() -> float:
        start = time.process_time()
        work()
        return time.process_time() - start

    return min(once() for _ in range(rounds))


def with_extra_bytes(work: Callable[[], float]) -> tuple[float, int]:
    """What `work` gives, and the peak of resident memory beyond what was resident before."""
    Path("/proc/self/clear_refs").write_text("5")
    before = _resident_bytes("VmRSS")
    return work(), _resident_bytes("VmHWM") - before


def _resident_bytes(field: str) -> int:
    lines = Path("/proc/self/status").read_text().splitlines()
    return 1024 * int(next(own for own in lines if own.startswith(field)).split()[1])
