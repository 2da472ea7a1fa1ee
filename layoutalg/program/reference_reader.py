"""Reading a reference from its source, as the specification of a launch."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from layoutalg.errors import LayoutError
from layoutalg.expr.conditions import Condition
from layoutalg.program import ir


class Reading(NamedTuple):
    """The launch's buffers, with the sizes that the specification gives them, and fields of its program."""

    buffers: list[ir.Buffer]
    expectations: tuple[ir.Expectation, ...] = ()
    definitions: tuple[ir.Definition, ...] = ()
    entry_ranges: tuple[ir.EntryRange, ...] = ()
    assumptions: tuple[Condition, ...] = ()


def read_reference(
    function: Callable[..., Any], buffers: Sequence[ir.Buffer], others: Mapping[str, Any]
) -> Reading:
    raise LayoutError("a reference cannot be read yet")
