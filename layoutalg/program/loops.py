"""Tracing `gpu.loop`, by induction on the counter.

At counter 0 the body shows how far each window moves. At a symbolic counter i, with windows moved by i such
steps, it gives the loop's statements. Then it runs straight on at i + 1. The loop is accepted only if the
second pass at i = 0 equals the first, and at i + 1 equals the third: in its statements, in where it leaves
every window and tile, and in all the Python state that it can reach. State that cannot be seen is a doubt,
which no proof survives.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from types import FrameType
from typing import Any

from layoutalg.errors import LayoutError
from layoutalg.expr import sizes as size
from layoutalg.expr.conditions import Condition, literal
from layoutalg.expr.evaluate import lower_bound
from layoutalg.expr.sizes import Size, Traced
from layoutalg.expr.terms import ZERO, Expr, Operation, Substitution, as_expr, by_key, is_positive
from layoutalg.place import Place
from layoutalg.program import ir
from layoutalg.program.python_state import MADE_IN_LOOP, Snapshot, flatten, variables_of
from layoutalg.program.recorder import UNROLL, Recorder, Scope, user_frame
from layoutalg.program.rewrite import fields_of
from layoutalg.program.tile import Tile
from layoutalg.program.watch import unwatched
from layoutalg.program.window import TileWindow

Position = tuple[Expr, ...]  # a window's pointer, then its origin
_FURTHER_PASSES = 6  # of an outermost loop: a second guard, which compares only what the rounds do
_UNCHANGED = Substitution({})


@dataclass(frozen=True)
class _Pass:
    body: tuple[ir.Statement, ...]
    positions: list[Position]
    contents: list[ir.Value]
    state: Snapshot


def trace_loop(recorder: Recorder, count: Size, place: Place) -> Iterator[Traced]:
    loop = _LoopTracer(recorder, place, user_frame())
    i = loop.counter.expr
    before = _Pass((), loop.positions(), [], loop.snapshot())
    first = yield from loop.run_pass(ZERO)
    loop.move_windows(before.positions, first.positions, i)
    general = yield from loop.run_pass(i)
    loop.require_agreement(general, first, ZERO)
    for later in range(1, 2 + (0 if recorder.in_loop else _FURTHER_PASSES)):
        special = yield from loop.run_pass(i + later, general.state if later > 1 else None)
        loop.require_agreement(general, special, i + later)
    for path in general.state.opaque[:1]:
        recorder.doubts.append(
            f"{place}: `{path[0]}` holds state that cannot be seen; keep it out of the kernel."
        )
    loop.leave(before, general, count)


class _LoopTracer:
    def __init__(self, recorder: Recorder, place: Place, frame: FrameType) -> None:
        self.recorder, self.place, self.frame = recorder, place, frame
        self.counter, self.loops_before = recorder.new_counter(), recorder.loop_count
        alive = [each for each in recorder.objects.values() if recorder.is_alive(each.born_in)]
        self.windows = [each for each in alive if isinstance(each, TileWindow)]
        self.buffers = [window.view.pointer.buffer for window in self.windows]
        self.tiles = [each for each in alive if isinstance(each, Tile)]
        self.carried = [ir.Carried(tile.y_lengths, tile._content) for tile in self.tiles]

    def snapshot(self) -> Snapshot:
        with unwatched():
            return flatten(variables_of(self.frame), self.recorder.scopes)

    def positions(self) -> list[Position]:
        return [(window.view.pointer.offset, *map(as_expr, window.origin)) for window in self.windows]

    def move_windows(self, starts: list[Position], ends: list[Position], times: Expr) -> None:
        """Put each window `times` steps from its start, a step being the way from start to end."""
        for window, start, end in zip(self.windows, starts, ends):
            offset, *origin = (a + (b - a) * times for a, b in zip(start, end))
            pointer = dataclasses.replace(window.view.pointer, offset=offset)
            window.view = dataclasses.replace(window.view, pointer=pointer)
            window.origin = size.as_sizes(origin, "the origin")

    def run_pass(self, value: Expr, state: Snapshot | None = None) -> Generator[Traced, None, _Pass]:
        recorder = self.recorder
        for tile, carried in zip(self.tiles, self.carried):
            tile._content = ir.Register.of(carried)
        outer_body, outer_scopes = recorder.begin_body(), recorder.scopes
        recorder.scopes = own_scopes = (*outer_scopes, Scope(self.place, self.counter))
        recorder.loop_count = self.loops_before  # inner loops get the same counters in every pass
        recorder.open_loops.append(self.place)
        try:
            yield Traced(value)
        except GeneratorExit:
            recorder.left_early = self.place
            raise
        recorder.require_whole_loops()
        if recorder.open_loops.pop() is not self.place or recorder.scopes != own_scopes:
            raise LayoutError(f"{self.place}: a gpu.loop inside this one is not run to its end. {UNROLL}")
        body, recorder.scopes = recorder.end_body(outer_body), outer_scopes
        if any(window.view.pointer.buffer != old for window, old in zip(self.windows, self.buffers)):
            raise self._refusal("a window is left pointing into another buffer")
        contents = [tile._content for tile in self.tiles]
        return _Pass(body, self.positions(), contents, state or self.snapshot())

    @unwatched()
    def require_agreement(self, general: _Pass, special: _Pass, value: Expr) -> None:
        """Refuse unless the general pass, with `value` for the counter, is the special one."""
        replace = Substitution({self.counter: value})

        def differ(expected: Any, found: Any) -> bool:
            return bool(_normal(expected, replace) != _normal(found, _UNCHANGED))

        expected, found = general.state.labels, special.state.labels
        paths = () if found is expected else expected | found
        for path in (path for path in paths if differ(expected.get(path), found.get(path))):
            raise self._refusal(
                f"the variable `{path[0]}` carries a value between rounds; compute it from the counter"
            )
        if differ(general.positions, special.positions):
            raise self._refusal(
                "a window does not move by the same step in every round; set its origin instead"
            )
        if differ(*(_Outline().of((each.body, tuple(each.contents))) for each in (general, special))):
            raise self._refusal(
                "its accesses differ from round to round in a way that the counter and constant window steps "
                "do not explain"
            )

    def leave(self, before: _Pass, general: _Pass, count: Size) -> None:
        """Put windows and tiles where the last round leaves them, or where they were if there is no round."""

        def after_round(number: Expr) -> list[Position]:
            replace = Substitution({self.counter: number})
            return [tuple(map(replace, position)) for position in general.positions]

        following = dict(zip(self.carried, general.contents))
        final = self.recorder.add_loop(self.counter, count, general.body, following, self.place)
        for tile, carried in zip(self.tiles, self.carried):
            tile._content = final[carried]
        if not general.body and general.positions == before.positions and not self.recorder.body[-1].carried:  # type: ignore[union-attr]
            raise LayoutError(
                f"{self.place}: this gpu.loop does nothing; write `for i in gpu.loop(count):` around accesses"
            )
        rounds = as_expr(count)
        fewest = lower_bound(rounds)
        is_exact = fewest >= 1 or (fewest == 0 and after_round(as_expr(-1)) == before.positions)
        self.move_windows(
            before.positions, after_round(rounds - 1), as_expr(1) if is_exact else is_positive(rounds)
        )
        for path, old in before.state.labels.items() if fewest < 1 else ():
            new = general.state.labels.get(path, MADE_IN_LOOP)
            is_unusable = new is MADE_IN_LOOP or self.counter in size.symbols_in(new)
            if not is_unusable and _normal(new, _UNCHANGED) != _normal(old, _UNCHANGED):
                raise self._refusal(f"it changes `{path[0]}`, yet may run no round; use a new name inside it")

    def _refusal(self, reason: str) -> LayoutError:
        return LayoutError(f"{self.place}: this gpu.loop cannot be traced: {reason}. {UNROLL}")


class _Outline:
    """Statements as plain nested values, in which a tile that they make is known by its number."""

    def __init__(self) -> None:
        self._numbers: dict[Any, int] = {}
        self._steps: list[Any] = []

    def of(self, parts: tuple[Sequence[ir.Statement], tuple[ir.Value, ...]]) -> list[Any]:
        # Whether a divisor needs an obligation depends on the counter's value. The general pass has them all.
        steps = [step for step in ir.nested(parts[0]) if not isinstance(step[0], ir.Obligation)]
        for statement, _ in steps:
            for tile, _ in getattr(statement, "carried", ()):
                self._add(tile)
            self._add(statement, without=("body", "carried"))
        carried = tuple(getattr(statement, "carried", ()) for statement, _ in steps)
        return [self._steps, [len(loops) for _, loops in steps], self._plain((carried, parts[1]))]

    def _add(self, node: Any, without: Sequence[str] = ()) -> None:
        fields = [self._plain(part) for name, part in fields_of(node).items() if name not in without]
        self._numbers[node] = len(self._steps)
        self._steps.append([type(node), fields])

    def _plain(self, part: Any) -> Any:
        if type(part) is tuple:
            return list(map(self._plain, part))
        if isinstance(part, ir.Value) and part not in self._numbers:
            for each in ir.parts_of(part):
                if each not in self._numbers:
                    self._add(each)
        if isinstance(part, ir.Value | ir.Source):
            return self._numbers.get(part, part)
        if callable(part):  # a lambda in the body is a new object in every pass, but sees the same
            return list(flatten([((), part)]).labels.values())
        return repr(part) if isinstance(part, float) else part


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
