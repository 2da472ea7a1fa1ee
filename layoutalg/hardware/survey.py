"""The addresses that the waves of an access put on the bus.

Lanes and a thread's own vectors are always listed in full. Blocks, loop rounds and symbolic sizes, the
*outer* unknowns, may be too many for that. `samples` then lists real cases, and `cover` a few made-up ones
among which every real case has a twin: the same addresses but for a shift by whole 16-byte units, with at
least the same lanes active. What holds of the cover holds always; what happens in a sample really happens.
"""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from layoutalg import limits
from layoutalg.errors import LayoutError
from layoutalg.expr.budget import BRIEF, Budget, Exhausted
from layoutalg.expr.conditions import FALSE, Condition, all_of, at_least, conjuncts, equal, within
from layoutalg.expr.evaluate import Evaluator, Intervals, exact_dtype
from layoutalg.expr.models import Sizes, ascending_sizes, minimums, preferred_sizes
from layoutalg.expr.sizes import Size, as_integers, ceil_div, symbols_in
from layoutalg.expr.terms import Atom, Expr, Operation, Symbol, as_expr, by_key, entries_in
from layoutalg.hardware.banks import ADDRESS_LIMIT
from layoutalg.hardware.tables import WIDEST_ACCESS_BYTES, require_operation
from layoutalg.layout.adaptor import require_type
from layoutalg.layout.dialect import choose_target
from layoutalg.layout.tables import digits
from layoutalg.program.dtypes import bits_of
from layoutalg.program.ir import BLOCK, THREAD, Access, Program
from layoutalg.program.meaning import Transfer
from layoutalg.program.window import TileWindow
from layoutalg.targets.gpus import get_target

QUICK_LANES = 2**15  # addresses listed for a fact
THOROUGH_LANES = 2**21  # and for a requirement
_SMALL_SIZE_SAMPLES = 6
_ROOMY_SIZE = 128


@dataclass(frozen=True)
class Waves:
    """Arrays are shaped [case, wave, vector, lane]. A case gives a value to each outer index."""

    offsets: NDArray[Any]  # in elements, from the start of the buffer
    active: NDArray[Any]
    cases: list[dict[Symbol, int]]
    sizes: Sizes
    is_complete: bool  # no block, round or size is left out

    def rows(self, bits: int) -> tuple[NDArray[Any], NDArray[Any]]:
        """Byte addresses and activity, shaped [vector of some wave, lane]."""
        lanes = self.offsets.shape[-1]
        addresses = self.offsets * (bits // 8) if bits >= 8 else self.offsets // (8 // bits)
        return addresses.reshape(-1, lanes), self.active.reshape(-1, lanes)

    def describe_row(self, row: int) -> str:
        case, wave, vector = digits(row, self.offsets.shape[:3])
        outer = [f"{symbol} = {value}" for symbol, value in self.cases[case].items()]
        return ", ".join([*outer, f"wave {wave}", f"access {vector}"])

    @property
    def named_sizes(self) -> dict[str, int]:
        return {symbol.name: value for symbol, value in self.sizes.items()}

    @property
    def sample_label(self) -> str:
        sizes = " ".join(f"{name}={value}" for name, value in self.named_sizes.items())
        count = len(self.cases)
        cases = f" of {count} block{'s' * (count > 1)} or round{'s' * (count > 1)}" if any(self.cases) else ""
        return f"a sample{cases}" + (f" at {sizes}" if sizes else "")


class Survey:
    def __init__(
        self,
        access: Access,
        program: Program | None,
        target: str,
        lane_budget: int = QUICK_LANES,
        budget: Budget | None = None,
    ) -> None:
        self.access, self.target, self.lane_budget = access, target, lane_budget
        self.budget = budget or Budget()
        self.wave_size = get_target(target).wave_size
        self.bits = bits_of(access.buffer.dtype)
        self.vector_bytes = ceil_div(access.width * self.bits, 8)
        self.start = Transfer.of(access)
        self.offset, self.is_active = self.start.address, self.start.is_unmasked
        self.via = "async" if access.is_async and access.op == "store" else None
        if access.transposed_from is not None:  # it stands for a part of ds_read_b64_tr_b16
            self.via, self.offset, self.bits, self.vector_bytes = "transpose", access.transposed_from, 8, 8
        for name in entries_in(self.offset.atoms | self.is_active.atoms).values():
            raise LayoutError(f"the addresses depend on what {name} holds")
        self.counts: dict[Symbol, Size] = {}  # of the blocks along each axis, and of the loops around
        facts = [*access.descriptor.assumptions, *access.descriptor.existence()]
        if program is None:
            self.threads = math.prod(as_integers(access.distribution.encoding.p_lengths, "the P lengths"))
        else:
            self.threads = program.block
            loops = next((loops for statement, loops in program.statements() if statement is access), ())
            self.counts = dict(zip(BLOCK, program.grid)) | {loop.counter: loop.count for loop in loops}
            facts += program.assumptions
        if any(isinstance(count, int) and count < 1 for count in self.counts.values()):
            self.offset, self.is_active, self.counts = as_expr(0), FALSE, {}
        self.size_facts = [*facts, *(at_least(count, 1) for count in self.counts.values())]
        self.inner = frozenset({THREAD, *access.ys})
        self.shape = (
            ceil_div(self.threads, self.wave_size),
            access.curve.get_num_of_access(),
            self.wave_size,
        )
        limits.require_at_most(math.prod(self.shape), THOROUGH_LANES, "vectors that one block moves at once")
        self.outer = sorted(symbols_in(self._inputs()) - self.inner, key=by_key)

    def _inputs(self) -> tuple[Any, ...]:
        """All that decides what the lanes do."""
        range_check = () if self.start.bound is None else (self.start.offset, self.start.bound)
        return self.offset, self.is_active, range_check

    @classmethod
    def of_window(cls, window: TileWindow, op: Any, target: str | None, dialect: str | None) -> Survey:
        require_type(window, TileWindow, "the window")
        require_operation(op)
        target = choose_target(target, window)
        has_lanes = window.get_tile_distribution().get_num_of_dimension_p() in (1, 2)
        gpu = get_target(target)
        access = window.built_for(target=gpu.name).as_access(
            op, gpu.wave_size if has_lanes else None, dialect
        )
        survey = cls(access, None, target, THOROUGH_LANES)
        survey.size_facts += window.assumptions
        return survey

    @cached_property
    def vector_starts(self) -> tuple[NDArray[Any], ...]:
        """The Y index at which each of a thread's vectors starts."""
        count = self.shape[1]
        return (
            self.access.curve.index_of(np.arange(count)) if count else (np.arange(0),) * len(self.access.ys)
        )

    def samples(self, roomy_first: bool = False) -> Iterator[Waves]:
        """Real cases, once for each of a few choices of the symbolic sizes."""
        indices = [symbol for symbol in self.outer if symbol.has_index]
        is_concrete = len(indices) == len(self.outer) and all(
            isinstance(self.counts.get(index), int) for index in indices
        )
        for sizes in self._sample_sizes(roomy_first):
            counts = [Evaluator(sizes)(as_expr(self.counts.get(index, 1))) for index in indices]
            cases = _spread(indices, counts, self._case_budget)
            is_complete = is_concrete and len(cases) == math.prod(counts)
            offset, is_active = self.offset.substitute(sizes), self.is_active.substitute(sizes)
            yield Waves(*self.evaluate(offset, is_active, cases), cases, sizes, is_complete)

    def cover(self) -> Waves | None:
        """None if lanes differ from each other in too many ways as the outer unknowns change."""
        shift = Expr({m: c for m, c in self.offset.terms.items() if not any(map(self._varies_by_lane, m))})
        pattern = self.offset - shift
        values: dict[Atom, range] = {}
        for atom in self._outer_atoms(pattern):
            if (found := self._values_of(atom)) is None:
                return None
            values[atom] = found
        choices = [*values.values(), self._shifts(shift)]
        counts = [choice.stop - choice.start if choice.step == 1 else len(choice) for choice in choices]
        if math.prod(counts) > max(self._case_budget, counts[-1]):
            return None
        stand_ins = [Symbol.index(f"stand-in {place}") for place in range(len(choices))]
        offset = pattern.substitute({atom: s.expr for atom, s in zip(values, stand_ins)}) + stand_ins[-1].expr
        cases = [
            {stand_in: choice[picked[stand_in]] for stand_in, choice in zip(stand_ins, choices)}
            for picked in _spread(stand_ins, counts, math.prod(counts))
        ]
        is_active = all_of(test for test in conjuncts(self.is_active) if test.symbols <= self.inner)
        return Waves(*self.evaluate(offset, is_active, cases), cases, {}, False)

    def evaluate(
        self,
        offset: Expr,
        is_active: Condition,
        cases: Sequence[Mapping[Symbol, int]],
        ys: Sequence[Any] = (),
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        """At the starts of the vectors, or at `ys` in their place. An idle lane gets offset 0."""
        shape = (len(cases), *self.shape)
        self.budget.spend(math.prod(shape) // 20)
        threads = np.arange(self.shape[0] * self.wave_size).reshape(-1, 1, self.wave_size)
        values = {THREAD: threads} | {
            y: at[:, None] for y, at in zip(self.access.ys, ys or self.vector_starts)
        }
        for symbol in cases[0]:
            values[symbol] = np.array([case[symbol] for case in cases], dtype=object).reshape(-1, 1, 1, 1)
        ranges = {symbol: (int(v.min(initial=0)), int(v.max(initial=0))) for symbol, v in values.items()}
        dtype = exact_dtype([offset, *(test.expr for test in is_active.literals())], ranges)
        evaluate = Evaluator({symbol: value.astype(dtype) for symbol, value in values.items()})
        active = np.broadcast_to(evaluate.holds(is_active) & (threads < self.threads), shape).astype(bool)
        offsets = np.where(active, np.asarray(evaluate(offset), dtype=dtype), 0)
        if int(np.abs(offsets).max(initial=0)) * self.bits >= ADDRESS_LIMIT:
            raise LayoutError("the offsets are too large to be addresses")
        return offsets.astype(np.int64), active

    def is_always_multiple(self, value: Expr, factor: int, *given: Condition) -> bool:
        """Whether that is proved for all sizes, blocks and rounds."""
        claim = equal(value % factor, 0)
        if not claim.atoms:
            return bool(claim)
        from layoutalg.verify.search.reasoning import implies

        ranges = [within(index.expr, count) for index, count in self.counts.items()]
        facts = [*self.size_facts, *ranges, *given]
        return implies([*facts, *minimums(symbols_in((claim, *facts)))], claim, self.budget)

    @property
    def _case_budget(self) -> int:
        return max(2, self.lane_budget // max(1, math.prod(self.shape)))

    def _sample_sizes(self, roomy_first: bool) -> Iterator[Sizes]:
        """The smallest sizes make the best counterexamples, and roomy ones the most typical figures."""
        mentioned = symbols_in((*self.size_facts, *(symbol.expr for symbol in self.outer)))
        symbols = [symbol for symbol in mentioned if not symbol.has_index]
        smallest: list[Sizes] = []
        with contextlib.suppress(Exhausted):
            found = ascending_sizes(symbols, self.size_facts, self.budget.allow(BRIEF))
            smallest.extend(islice(found, 1 if roomy_first else _SMALL_SIZE_SAMPLES))
        self.budget.check()
        if not roomy_first or not symbols:
            yield from smallest
        if smallest and symbols:
            own = sorted(symbols_in(self.access.descriptor.base.arguments).intersection(symbols), key=by_key)
            roomy = [at_least(symbol.expr, _ROOMY_SIZE) for symbol in own if symbol.minimum]
            yield preferred_sizes(smallest[0], self.size_facts, roomy, self.budget.allow(BRIEF), alone=True)

    def _varies_by_lane(self, atom: Atom) -> bool:
        return atom in self.inner or not self.inner.isdisjoint(atom.inner)

    def _outer_atoms(self, expr: Expr) -> list[Atom]:
        """The largest parts of an expression that are the same in every lane."""
        operations = [a for a in expr.atoms if isinstance(a, Operation) and self._varies_by_lane(a)]
        sums = [expr, *(side for operation in operations for side in (operation.left, operation.right))]
        atoms = {atom for part in sums for monomial in part.terms for atom in monomial}
        return sorted((atom for atom in atoms if not self._varies_by_lane(atom)), key=by_key)

    def _values_of(self, atom: Atom) -> range | None:
        ranges = {index: (0, count - 1) for index, count in self.counts.items() if isinstance(count, int)}
        if atom.expr.symbols <= ranges.keys():
            low, high = Intervals(ranges)(atom.expr)
            return range(low, high + 1) or None
        if isinstance(atom, Operation) and atom.operator == "%" and (atom.right.constant or 0) > 0:
            return range(atom.right.constant or 0)
        return None

    def _shifts(self, shift: Expr) -> range:
        """The values that a shift common to all lanes can have, modulo 16 bytes."""
        period = max(1, WIDEST_ACCESS_BYTES * 8 // self.bits)
        constant = shift.terms.get((), 0)
        step = math.gcd(period, *(shift - constant).terms.values())
        is_assumed_about = not shift.symbols.isdisjoint(symbols_in(tuple(self.size_facts)))
        while step < period and is_assumed_about and self.is_always_multiple(shift - constant, 2 * step):
            step *= 2
        return range(constant % step, period, step)


def _spread(symbols: Sequence[Symbol], counts: Sequence[int], budget: int) -> list[dict[Symbol, int]]:
    """Every combination if the budget allows; else the first ones, and others spread up to the last."""
    total = math.prod(counts)
    picks: Sequence[int] = range(total)
    if total > budget:
        far = budget // 2
        picks = sorted({*range(budget - far), *((total - 1) * (step + 1) // far for step in range(far))})
    return [dict(zip(symbols, digits(pick, counts))) for pick in picks]
