"""What `gpu.loop` returns, and who may take its rounds.

An iterator around it, or a list that a comprehension is building, lies on the interpreter's stack, where no
snapshot looks. So each round must go straight to a `for` statement, or through generators to one.
"""

from __future__ import annotations

import dis
import gc
import inspect
import sys
from collections.abc import Iterator
from types import FrameType, GeneratorType

from layoutalg.expr.sizes import Size, Traced
from layoutalg.place import Place
from layoutalg.program.loops import trace_loop
from layoutalg.program.recorder import Recorder
from layoutalg.program.watch import unwatched


class Rounds(Iterator[Traced]):
    __slots__ = ("_doubts", "_is_direct", "_passes", "_place")

    def __init__(self, recorder: Recorder, count: Size, place: Place) -> None:
        self._doubts, self._place, self._is_direct = recorder.doubts, place, list[bool]()
        self._passes = trace_loop(recorder, count, place)

    def __iter__(self) -> Rounds:
        self._is_direct.append(
            [op.opname for op in _coming(sys._getframe(1))[:2]] == ["GET_ITER", "FOR_ITER"]
        )
        return self

    def __next__(self) -> Traced:
        if inspect.getgeneratorstate(self._passes) == inspect.GEN_CREATED:  # type: ignore[arg-type]
            is_wrapped = self._is_direct != [True] and _is_wrapped(self)
            if is_wrapped or not _takes_plainly(sys._getframe(1)):
                self._doubts.append(
                    f"{self._place}: this gpu.loop runs through another iterator or a comprehension, whose "
                    "state cannot be seen. Write `for i in gpu.loop(count):`."
                )
        return next(self._passes)


@unwatched()
def _coming(frame: FrameType) -> list[dis.Instruction]:
    """The instruction that is running, and those after it."""
    steps = [op for op in dis.get_instructions(frame.f_code) if op.opname != "EXTENDED_ARG"]
    return steps[sum(op.offset <= frame.f_lasti for op in steps) - 1 :]


def _takes_plainly(frame: FrameType) -> bool:
    step, *others = _coming(frame)
    if step.opname not in ("FOR_ITER", "SEND"):
        return False
    ending = [op.opname for op in others if op.offset < step.argval][-3:]
    if {"LIST_APPEND", "SET_ADD", "MAP_ADD"}.intersection(ending) or frame.f_code.co_name.endswith("comp>"):
        return False
    if not frame.f_code.co_flags & inspect.CO_GENERATOR or not frame.f_back:
        return True
    own = [
        each for each in gc.get_referrers(frame) if isinstance(each, GeneratorType) and each.gi_frame is frame
    ]
    return bool(own) and not _is_wrapped(own[0]) and _takes_plainly(frame.f_back)


def _is_wrapped(iterator: object) -> bool:
    """`zip` and `map` hold their iterators in a tuple."""
    holders = gc.get_referrers(iterator)
    tuples = [each for each in holders if type(each) is tuple]
    holders += gc.get_referrers(*tuples) if tuples else []
    return any(hasattr(type(each), "__next__") and not isinstance(each, GeneratorType) for each in holders)
