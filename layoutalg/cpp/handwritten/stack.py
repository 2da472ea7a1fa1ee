"""Recursion deeper than Python's limit, which is the whole process's and so not ours to raise.

Each thread has a stack of its own, so a call that finds its stack deep goes on in a new thread and waits.
"""

import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial, wraps
from typing import ParamSpec, TypeVar

from layoutalg.cpp.errors import LimitExceeded

P = ParamSpec("P")
T = TypeVar("T")
_DEEP = 250  # frames; calls through C count against the limit too, and the leaves need room


def on_new_stack(work: Callable[[], T]) -> T:
    """How deep `work` can go does not depend on who calls it."""
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except RecursionError:
            outcome.set_exception(LimitExceeded("this text nests too deeply"))
        except BaseException as error:
            outcome.set_exception(error)

    # A daemon, unlike a pool's thread, does not keep Ctrl-C waiting.
    thread = threading.Thread(target=run, daemon=True)
    try:
        thread.start()
    except RuntimeError:
        raise MemoryError from None
    thread.join()
    return outcome.result()


def recursive(function: Callable[P, T]) -> Callable[P, T]:
    """For a function on every path by which the reader recurses. Each has a limit of its own on depth."""

    @wraps(function)
    def with_room(*arguments: P.args, **keywords: P.kwargs) -> T:
        if _is_deep():
            return on_new_stack(partial(function, *arguments, **keywords))
        return function(*arguments, **keywords)

    return with_room


def _is_deep() -> bool:
    try:
        sys._getframe(min(_DEEP, sys.getrecursionlimit() // 4))
    except ValueError:
        return False
    return True
