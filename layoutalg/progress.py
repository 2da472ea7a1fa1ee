"""A progress bar on the terminal, once work has proved long."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from layoutalg.text import printable

_QUIET_SECONDS = 0.2
_SCREEN = threading.Lock()  # the outermost bar has it


def _is_worker() -> bool:
    """Its parent has the bar."""
    processes = sys.modules.get("multiprocessing")
    return bool(processes and processes.parent_process())


@contextmanager
def progress(name: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Yields a function to call with each amount done. With no `total`, the bar only shows the time."""
    if sys.stderr is None or not sys.stderr.isatty() or _is_worker() or _SCREEN.locked():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
    )
    bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    task = bar.add_task(printable(name, 60), total=total)
    timer = threading.Timer(_QUIET_SECONDS, bar.start)
    timer.start()
    try:
        with _SCREEN:
            yield lambda count: bar.advance(task, count)
    finally:
        timer.cancel()
        timer.join()
        if bar.live.is_started:
            bar.stop()
