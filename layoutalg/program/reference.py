"""A reference: a plain Python function over flat buffers that says what a kernel must compute.

Running it also finds how long each buffer is: as `assert len(a) >= ...` says, or else as far as it reaches.

>>> def reverse(in_, out, N):
...     for i in range(N):
...         out[N - 1 - i] = in_[i]
>>> source, result = Buffer("in", lambda index: 10 * index), Buffer("out", lambda index: 0)
>>> Reference(reverse, ["in", "out", "N"]).run({"in": source, "out": result, "N": 3})
>>> source.reach, result.written
(3, {2: 0, 1: 10, 0: 20})
"""

from __future__ import annotations

import ast
import inspect
import numbers
import operator
import textwrap
import traceback
import types
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from layoutalg import limits
from layoutalg.errors import LayoutError

MAX_TOUCHED = 2**24


class Buffer(dict[int, Any]):
    """Holds the elements that have been touched. `initial` gives the others."""

    def __init__(self, name: str, initial: Callable[[int], Any], length: int | None = None) -> None:
        self.name, self.length, self._initial = name, length, initial
        self.reach, self.is_asserted = 0, False
        self.written: dict[int, Any] = {}
        self.read_first: set[int] = set()

    def _touch(self, index: Any) -> int:
        if not hasattr(index, "__index__"):
            raise LayoutError(
                f"{self.name} is indexed with {index!r}; a reference takes one integer at a time"
            )
        index = operator.index(index)
        if index < 0 or (self.length is not None and index >= self.length):
            size = "" if self.length is None else f", which has {self.length} elements"
            raise LayoutError(f"the reference reaches element {index} of {self.name}{size}")
        if len(self) >= MAX_TOUCHED:
            limits.require_at_most(
                len(self) + 1, MAX_TOUCHED, f"elements of {self.name} that a reference touches"
            )
        self.reach = max(self.reach, index + 1)
        return int(index)

    def __missing__(self, index: Any) -> Any:
        self.read_first.add(index := self._touch(index))
        super().__setitem__(index, value := self._initial(index))
        return value

    def __setitem__(self, index: Any, value: Any) -> None:
        if not isinstance(value, float | int | numbers.Real):
            raise LayoutError(f"the elements of {self.name} must be numbers, not {type(value).__name__}")
        self.written[index := self._touch(index)] = value
        super().__setitem__(index, value)

    def __iter__(self) -> Any:
        raise LayoutError(f"a reference cannot iterate over {self.name}; index it in a loop over a range")


class _Length:
    """Of a buffer that is as long as the reference asks."""

    def __init__(self, buffer: Buffer) -> None:
        self._buffer = buffer

    def __ge__(self, least: Any) -> bool:
        self._buffer.reach = max(self._buffer.reach, operator.index(least))
        self._buffer.is_asserted = True
        return True

    def __gt__(self, other: Any) -> bool:
        return self.__ge__(other + 1)

    def __eq__(self, other: Any) -> bool:
        return self.__ge__(other)

    def __index__(self) -> int:
        raise LayoutError(
            f"len({self._buffer.name}) is not known; it can only be asserted, as in `assert len(a) >= M * K`"
        )


def _length(value: Any) -> Any:
    if not isinstance(value, Buffer):
        return len(value)
    return _Length(value) if value.length is None else value.length


class Reference:
    def __init__(self, function: Callable[..., Any], known: Sequence[str]) -> None:
        """`known` are the launch's parameters. `in_` stands for `in`."""
        if not isinstance(function, types.FunctionType) or inspect.isgeneratorfunction(function):
            raise LayoutError(f"a reference must be a plain Python function, not {function!r}")
        self.function = function
        self.parameters: dict[str, str] = {}  # from the launch's name to the function's
        for name, parameter in inspect.signature(function).parameters.items():
            own = name if name in known else name.removesuffix("_")
            if own not in known or parameter.kind not in (
                parameter.POSITIONAL_OR_KEYWORD,
                parameter.KEYWORD_ONLY,
            ):
                raise LayoutError(
                    f"the reference {function.__name__} has the parameter {parameter}, "
                    f"but the launch's are {', '.join(known)}"
                )
            self.parameters[own] = name

    def strides(self, buffer: str) -> list[str]:
        """The parameters that multiply a whole term of an index at which the buffer is written."""
        try:
            tree = ast.parse(textwrap.dedent(inspect.getsource(self.function)))
        except (OSError, SyntaxError):
            return []
        stores = (n for n in ast.walk(tree) if isinstance(n, ast.Subscript) and isinstance(n.ctx, ast.Store))
        pending, names = [n.slice for n in stores if ast.unparse(n.value) == self.parameters[buffer]], set()
        while pending:
            match pending.pop():
                case ast.BinOp(left, ast.Add(), right):
                    pending += [left, right]
                case ast.BinOp(left, ast.Mult(), right):
                    names |= {ast.unparse(left), ast.unparse(right)}
        return [own for own, name in self.parameters.items() if name in names]

    def run(self, values: Mapping[str, Any]) -> None:
        function = self.function
        names = {**function.__globals__, "len": _length}
        twin = types.FunctionType(function.__code__, names, function.__name__, None, function.__closure__)
        try:
            twin(**{name: values[own] for own, name in self.parameters.items()})
        except AssertionError as error:
            line = traceback.extract_tb(error.__traceback__)[-1].line
            raise LayoutError(f"these sizes or inputs break `{line}`").with_traceback(
                error.__traceback__
            ) from None
        if not any(isinstance(values[own], Buffer) and values[own].written for own in self.parameters):
            raise LayoutError(f"the reference {function.__name__} writes no buffer, so it says nothing")
