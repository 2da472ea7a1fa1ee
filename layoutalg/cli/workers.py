"""Work on all cores, in processes that end with the command."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, as_completed
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from layoutalg.errors import LayoutError

T = TypeVar("T")
R = TypeVar("R")
_work: Callable[[Any], Any]


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def in_parallel(work: Callable[[T], R], items: Sequence[T], count: int) -> Iterator[Iterator[tuple[int, R]]]:
    """Gives each item's number and result as it is done. `work` is sent to each process once."""
    others = set(multiprocessing.active_children())
    pool = ProcessPoolExecutor(max(1, min(count, len(items))), initializer=_start, initargs=(work,))
    try:
        numbers = {pool.submit(_do, item): number for number, item in enumerate(items)}
        yield ((numbers[future], future.result()) for future in as_completed(numbers))
    except BrokenExecutor:
        raise LayoutError(
            "a process of the sweep died, perhaps for want of memory; try fewer --jobs"
        ) from None
    finally:
        for worker in set(multiprocessing.active_children()) - others:
            _kill_group(worker.pid)
            worker.kill()
        pool.shutdown(cancel_futures=True)


def _start(work: Callable[[Any], Any]) -> None:
    global _work
    _work = work
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, which ends the workers
    os.dup2(2, 1)
    if sys.platform != "win32":
        os.setpgid(0, 0)  # so that its solver and its compiler end with it
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _do(item: Any) -> Any:
    return _work(item)


def _end_with_parent() -> None:
    """A parent that is killed, as by a CI job's time limit, cannot end its workers."""
    if parent := multiprocessing.parent_process():
        parent.join()
        _kill_group(os.getpid())
        os._exit(1)


def _kill_group(worker: int | None) -> None:
    if worker and sys.platform != "win32":
        with suppress(ProcessLookupError, PermissionError):  # it has no group yet, or has ended
            os.killpg(worker, signal.SIGKILL)
