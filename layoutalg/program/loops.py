"""Tracing `gpu.loop`, by induction on the counter.

The body runs three times. At counter 0 it shows how far each window moves. At a symbolic counter i, with
windows moved by i such steps, it gives the loop's statements. Then it runs straight on at i + 1. The loop
is accepted only if the second pass at i = 0 equals the first, and at i + 1 equals the third: in its
statements, in where it leaves every window, and in the Python variables that it leaves behind.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from types import FrameType
from typing import Any

from layoutalg import limits
from layoutalg.errors import LayoutError
from layoutalg.expr import sizes as size
from layoutalg.expr.conditions import Condition, literal
from layoutalg.expr.evaluate import Intervals
from layoutalg.expr.sizes import Size, Traced
from layoutalg.expr.terms import ZERO, Expr, Operation, Substitution, Symbol, as_expr, by_key, lookup
from layoutalg.place import Place
from layoutalg.program import ir
from layoutalg.program.recorder import UNROLL, Recorder, Scope, user_frame
from layoutalg.program.snapshot import MADE_IN_LOOP, Snapshot, take_snapshot
from layoutalg.program.window import TileWindow

Position = tuple[Expr, ...]  # a window's pointer, then its origin
_HUGE = 2 ** (4 * limits.MAX_INTEGER_BITS)


@dataclass(frozen=True)
class _Pass:
    body: list[ir.Statement]
    positions: list[Position]
    variables: Snapshot


def trace_loop(recorder: Recorder, count: Size, place: Place) -> Iterator[Traced]:
    frame = user_frame()
    counter = Symbol.index(f"loop{recorder.loop_count}")
    loop = _LoopTracer(recorder, counter, place, frame)
    before = _Pass([], loop.positions(), take_snapshot(frame, recorder.scopes))
    first = yield from loop.run_pass(ZERO)
    loop.move_windows(before.positions, first.positions, counter.expr)
    general = yield from loop.run_pass(counter.expr)
    following = yield from loop.run_pass(counter.expr + 1)
    loop.require_agreement(general, first, ZERO)
    loop.require_agreement(general, following, counter.expr + 1)
    if not general.body and general.positions == before.positions:
        raise LayoutError(
            f"{place}: this gpu.loop does nothing; write `for i in gpu.loop(count):` around accesses"
        )
    loop.leave(before, general, as_expr(count))
    recorder.body.append(ir.Loop(counter, count, tuple(general.body), place))


class _LoopTracer:
    def __init__(self, recorder: Recorder, counter: Symbol, place: Place, frame: FrameType) -> None:
        self.recorder, self.counter, self.place, self.frame = recorder, counter, place, frame
        self.windows = list(recorder.windows)
        self.buffers = [window.view.pointer.buffer for window in self.windows]
        self.loops_before = recorder.loop_count

    def positions(self) -> list[Position]:
        return [(window.view.pointer.offset, *map(as_expr, window.origin)) for window in self.windows]

    def move_windows(self, starts: list[Position], ends: list[Position], times: Expr) -> None:
        """Put each window `times` steps from its start, a step being the way from start to end."""
        for window, start, end in zip(self.windows, starts, ends):
            _place_window(window, tuple(a + (b - a) * times for a, b in zip(start, end)))

    def run_pass(self, value: Expr) -> Generator[Traced, None, _Pass]:
        recorder = self.recorder
        outer_body, outer_scopes, body = recorder.body, recorder.scopes, list[ir.Statement]()
        recorder.body, recorder.scopes = body, (*outer_scopes, Scope(self.place, counter=self.counter))
        recorder.loop_count = self.loops_before + 1  # inner loops get the same counters in every pass
        recorder.open_loops.append(self.place)
        try:
            yield Traced(value)
        except GeneratorExit:
            recorder.left_early = self.place
            raise
        recorder.require_whole_loops()
        if recorder.open_loops.pop() is not self.place or recorder.body is not body:
            raise LayoutError(f"{self.place}: a gpu.loop inside this one is not run to its end. {UNROLL}")
        recorder.body, recorder.scopes, recorder.windows = outer_body, outer_scopes, list(self.windows)
        if any(window.view.pointer.buffer is not old for window, old in zip(self.windows, self.buffers)):
            raise self._refusal("a window is left pointing into another buffer")
        return _Pass(body, self.positions(), take_snapshot(self.frame, outer_scopes))

    def require_agreement(self, general: _Pass, special: _Pass, value: Expr) -> None:
        """Refuse unless the general pass, with `value` for the counter, is the special one."""
        replace = Substitution({self.counter: value})

        def differ(expected: Any, found: Any) -> bool:
            return bool(_normal(expected, replace) != _normal(found, Substitution({})))

        for path in [*general.variables, *special.variables]:
            if differ(general.variables.get(path), special.variables.get(path)):
                raise self._refusal(
                    f"the variable `{path[0]}` carries a value from one round to the next; compute it from "
                    "the counter"
                )
        if differ(general.positions, special.positions):
            raise self._refusal(
                "a window does not move by the same step in every round; set its origin instead"
            )
        if differ(_outline(general.body, {}), _outline(special.body, {})):
            raise self._refusal(
                "its accesses differ from round to round in a way that the counter and constant window steps "
                "do not explain"
            )

    def leave(self, before: _Pass, general: _Pass, count: Expr) -> None:
        """Put the windows where the last round leaves them, or where they were if there is no round."""

        def after_round(number: Expr) -> list[Position]:
            replace = Substitution({self.counter: number})
            return [tuple(map(replace, position)) for position in general.positions]

        fewest = _lower_bound(count)
        if fewest >= 1 or (fewest == 0 and after_round(as_expr(-1)) == before.positions):
            has_run = as_expr(1)
        else:
            has_run = lookup((0, 1), count)  # a lookup clamps its index
        self.move_windows(before.positions, after_round(count - 1), has_run)
        if fewest >= 1:
            return
        for path, old in before.variables.items():
            new = general.variables.get(path, MADE_IN_LOOP)
            is_unusable = new is MADE_IN_LOOP or self.counter in size.symbols_in(new)
            if not is_unusable and _normal(new, Substitution({})) != _normal(old, Substitution({})):
                raise self._refusal(f"it changes `{path[0]}`, yet may run no round; use a new name inside it")

    def _refusal(self, reason: str) -> LayoutError:
        return LayoutError(f"{self.place}: this gpu.loop cannot be traced: {reason}. {UNROLL}")


def _place_window(window: TileWindow, position: Position) -> None:
    pointer = dataclasses.replace(window.view.pointer, offset=position[0])
    window.view = dataclasses.replace(window.view, pointer=pointer)
    window.origin = size.as_sizes(position[1:], "the origin")


def _lower_bound(count: Expr) -> int:
    ranges = {
        symbol: (-_HUGE if symbol.minimum is None else symbol.minimum, _HUGE) for symbol in count.symbols
    }
    return Intervals(ranges)(count)[0]


def _outline(body: list[ir.Statement] | tuple[ir.Statement, ...], numbers: dict[ir.Access, int]) -> list[Any]:
    """Statements as plain nested values, in which a load of this body is known by its number."""
    outline: list[Any] = []
    for statement in body:
        if isinstance(statement, ir.Loop):
            outline.append([statement.counter, statement.count, _outline(statement.body, numbers)])
            continue
        fields = {field.name: getattr(statement, field.name) for field in dataclasses.fields(statement)}
        if isinstance(statement, ir.Access):
            numbers[statement] = len(numbers)
            fields["value"] = statement.value and _value_outline(statement.value, numbers)
        outline.append(list(fields.values()))
    return outline


def _value_outline(value: ir.Value, numbers: dict[ir.Access, int]) -> list[Any]:
    steps: list[Any] = []

    def add(part: ir.Value, operands: list[int]) -> int:
        if isinstance(part, ir.Loaded):
            steps.append([numbers.get(part.load, part.load), part.ys])
        elif isinstance(part, ir.Applied):
            steps.append([_function_outline(part.function), operands])
        else:
            steps.append([part.dtype, repr(getattr(part, "value", None)), operands])
        return len(steps)

    ir.fold(value, add)
    return steps


def _function_outline(function: Callable[..., Any]) -> Any:
    """A lambda in the body is a new object in every pass, but has the same code."""
    return getattr(function, "__code__", None) or getattr(function, "__name__", type(function))


def _normal(value: Any, replace: Substitution) -> Any:
    """A value with the counter replaced, in a form that does not depend on when it was replaced."""
    if isinstance(value, list | tuple):
        return [_normal(item, replace) for item in value]
    if isinstance(value, Condition):
        return value.map_literals(lambda old: literal(old.relation, _normal(old.expr, replace)))
    if not isinstance(value, Expr):
        return value
    expr, reduced = replace(value), dict[Operation, Expr]()
    for atom in sorted(expr.atoms, key=by_key):
        if isinstance(atom, Operation):
            left, right = atom.left.substitute(reduced), atom.right.substitute(reduced)
            reduced[atom] = _with_reduced_dividend(atom, left, right)
    return expr.substitute(reduced)


def _with_reduced_dividend(atom: Operation, left: Expr, right: Expr) -> Expr:
    """(i + 3) % 2 as (i + 1) % 2, and (i + 3) // 2 as (i + 1) // 2 + 1."""
    whole = ZERO
    if atom.operator in ("//", "%") and (divisor := right.constant):
        whole = Expr({term: c // divisor for term, c in left.terms.items() if c // divisor})
    result: Expr = atom.apply(left - whole * right, right)
    return result + whole if atom.operator == "//" else result
