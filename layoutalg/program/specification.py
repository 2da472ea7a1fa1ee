"""What a launch should compute, as a plain index map written apart from the kernel."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from layoutalg.errors import LayoutError
from layoutalg.expr import sizes as size
from layoutalg.expr.conditions import TRUE
from layoutalg.expr.sizes import as_test
from layoutalg.expr.terms import Expr, Symbol, as_expr
from layoutalg.program import ir
from layoutalg.program.escapes import trace_call
from layoutalg.program.recorder import call_at_index


@dataclass(frozen=True, eq=False)
class Specification:
    """For every index below `lengths`, `destination[write(*index)]` ends as `source[read(*index)]`.

    Where `where(*index)` is false, 0 takes the source element's place. `op` is the very function that the
    kernel gives to `tile_elementwise`. `requires` maps a wording to a condition that the sizes must meet.

    >>> transpose = Specification(
    ...     (4, 6), destination="dst", write=lambda i, j: j * 4 + i, source="src", read=lambda i, j: i * 6 + j
    ... )
    """

    lengths: Sequence[Any]
    _: KW_ONLY
    destination: str
    write: Callable[..., Any]
    source: str
    read: Callable[..., Any]
    where: Callable[..., Any] | None = None
    op: Callable[..., Any] | None = None
    requires: Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "lengths", size.as_sequence(self.lengths, "the specification's lengths"))
        for name in ("write", "read", "where", "op"):
            value = getattr(self, name)
            if not callable(value) and (value is not None or name in ("write", "read")):
                raise LayoutError(f"the specification's {name} must be a function, not {value!r}")
        if not isinstance(self.requires, Mapping | None):
            raise LayoutError(f"requires must map wordings to conditions, not be {self.requires!r}")


def trace_specification(
    spec: Specification, number: int, buffers: Sequence[ir.Buffer], doubts: list[str]
) -> ir.Expectation:
    """`number` keeps the index symbols of a launch's specifications apart."""
    lengths = size.as_sizes(spec.lengths, "the specification's lengths")
    if any(isinstance(length, int) and length < 0 for length in lengths):
        raise LayoutError(f"the specification's lengths cannot be negative, as in {lengths}")
    indices = tuple(Symbol.index(f"spec{number}.i{place}") for place in range(len(lengths)))

    def call(name: str) -> Any:
        index, what = [each.expr for each in indices], f"the specification's {name}"
        return trace_call(lambda f: call_at_index(f[name], index, what), {name: getattr(spec, name)}, doubts)

    def offset(name: str) -> Expr:
        return as_expr(size.as_size(call(name), f"what the specification's {name} returns"))

    def buffer(name: str) -> ir.Buffer:
        names = [buffer.name for buffer in buffers]
        if name not in names:
            raise LayoutError(f"the specification names {name!r}, but the buffers are: {', '.join(names)}")
        return buffers[names.index(name)]

    return ir.Expectation(
        indices=indices,
        lengths=lengths,
        destination=buffer(spec.destination),
        write=offset("write"),
        source=buffer(spec.source),
        read=offset("read"),
        where=TRUE
        if spec.where is None
        else as_test(call("where"), "what the specification's where returns"),
        function=spec.op,
        requires=tuple(
            (as_test(test, repr(words)), str(words)) for words, test in (spec.requires or {}).items()
        ),
    )
