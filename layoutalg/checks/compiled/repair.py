"""A short condition on the sizes under which a compiled launch that goes wrong is proved.

The candidates come from its programs. Runs pick few of them, since a run is cheap, and a proof decides.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Iterator, Sequence

from layoutalg.checks.compiled.cases import lifted_cases
from layoutalg.checks.compiled.hunt import Hunt
from layoutalg.checks.compiled.proof import Proof
from layoutalg.checks.compiled.scope import Scope
from layoutalg.checks.compiled.shapes import Shapes
from layoutalg.checks.compiled.subject import Lifted
from layoutalg.checks.report import Finding
from layoutalg.errors import LayoutError
from layoutalg.expr.budget import LONG, WORK_SPENT, Budget, Exhausted
from layoutalg.expr.conditions import Condition, all_of, conjuncts, equal
from layoutalg.expr.evaluate import Evaluator
from layoutalg.expr.models import Sizes
from layoutalg.expr.polynomials import index_part
from layoutalg.expr.terms import Expr, Operation, as_expr, by_key
from layoutalg.program import ir
from layoutalg.program.rewrite import body_atoms
from layoutalg.progress import progress
from layoutalg.verify.search.candidates import failed_premises
from layoutalg.verify.trusted.kernel.accesses import offsets_fit
from layoutalg.verify.trusted.kernel.model import Model

_WORK, _LEAST_TRIES, _SPARE_TRIES, _MOST_PARTS, _SHAPES_OF_A_TRY = 10 * LONG, 14, 8, 4, 10
_USUAL_TILES = (16, 32, 64, 128, 256)


class Repair:
    def __init__(
        self, scope: Scope, is_audit: bool, cases: Sequence[Lifted], failing: Sizes, budget: Budget
    ) -> None:
        self._scope, self._is_audit, self._cases, self._whole_budget = scope, is_audit, cases, budget
        self._failing = [failing]
        self._unproved: list[Condition] = []  # no run refuted these
        self._running, self._is_cut_short = 0.0, False
        self.condition = functools.cache(self._search)

    def remarks(self) -> list[Finding]:
        """Searches, and says how far it got if it finds nothing."""
        if self.condition() is not None:
            return []
        ending = "; the search stopped at its limit, which a long --timeout raises" * self._is_cut_short
        summary = f"no condition on the sizes was found that repairs it{ending}"
        leads = tuple(
            f"Small shapes ran without a fault if {each}, but that is not proved."
            for each in self._unproved[:1]
        )
        return [Finding("condition", "note", None, summary, leads)]

    @property
    def _widths(self) -> set[int]:
        return {a.width for case in self._cases for a in case.program.accesses() if not a.buffer.is_lds} - {1}

    def _search(self) -> Condition | None:
        self._budget = self._whole_budget.allow(_WORK * self._whole_budget.scale)
        try:
            with progress("looking for a repair"):
                return self._first_proved()
        except (Exhausted, LayoutError) as reason:
            self._is_cut_short = isinstance(reason, Exhausted)
            return None

    def _first_proved(self) -> Condition | None:
        """Tries the fewest and weakest candidates that rule out all failures so far."""
        candidates = list(dict.fromkeys(self._candidates()))
        tried: set[Condition] = set()
        # One run rules out one size at one width, so each of those must be able to have its turn.
        for _ in range(max(_LEAST_TRIES, len(self._widths) * len(self._scope.symbols) + _SPARE_TRIES)):
            sets = (itertools.combinations(candidates, n) for n in range(1, _MOST_PARTS + 1))
            conditions = map(all_of, itertools.chain.from_iterable(sets))
            chosen = next((c for c in conditions if c not in tried and self._excludes_failures(c)), None)
            if chosen is None:
                return None
            if (
                self._budget.remaining < self._running + LONG
            ):  # runs leave a proof its work, but end the search
                raise Exhausted(WORK_SPENT)
            if self._is_proved(chosen):
                return chosen
            tried.add(chosen)
        return None

    def _excludes_failures(self, condition: Condition) -> bool:
        self._budget.spend(5)
        return not any(Evaluator(sizes).holds(condition) for sizes in self._failing)

    def _is_proved(self, condition: Condition) -> bool:
        shapes = Shapes(self._scope, self._is_audit, self._budget)
        shapes.narrow(condition)
        if shapes.smallest is None:
            return False
        hunt = Hunt(self._scope, shapes, self._budget)
        nearby = filter(None, map(shapes.rounded, self._failing[::-1]))
        likely = itertools.chain(nearby, shapes.first(), itertools.islice(shapes.more({}), _SHAPES_OF_A_TRY))
        failing = hunt.find(likely)
        if failing is None:
            cases = lifted_cases(self._scope, self._is_audit, self._budget, conjuncts(condition))
            if proof := Proof(cases, (), self._budget):
                return True
            failing = hunt.find(
                filter(None, (shapes.near(s) for s, _ in proof.suspects(self._scope.symbols)))
            )
        self._running += hunt.units
        self._failing += [failing] if failing else []
        is_clean = bool(hunt.outcomes) and all(each.is_clean for each in hunt.outcomes.values())
        self._unproved += [condition] * is_clean
        return False

    def _candidates(self) -> Iterator[Condition]:
        """Divisibility by a vector, then by a tile, then bounds that the lifter's claims ask for."""
        programs, symbols = [case.program for case in self._cases], self._scope.symbols
        multiples = [(width, symbol.expr) for width in self._widths for symbol in symbols]
        multiples += [pair for program in programs for pair in _tiled_lengths(program)]
        for modulus, length in sorted(set(multiples), key=lambda pair: (pair[0], pair[1].key)):
            yield from filter(lambda test: test.atoms, [equal(length % modulus, 0)])
        may_overflow = max(self._failing[0].values(), default=0) > 2**12
        for program in programs if may_overflow else ():
            fit = offsets_fit(Model(program, self._budget))
            for claim in fit.claims:
                yield from (test for test in failed_premises(claim, fit.facts, self._budget) if test.atoms)
        # Where whole tiles are wrong too, one tile or two may be right.
        for symbol, tile in itertools.product(sorted(self._scope.lengths, key=by_key), _USUAL_TILES[::-1]):
            if programs and tile < self._failing[0][symbol] <= 2 * tile:
                yield symbol.expr <= tile


def _tiled_lengths(program: ir.Program) -> Iterator[tuple[int, Expr]]:
    """`(M + 63) // 64` gives 64 and M."""
    counts = [*program.grid, *(loop.count for loop, _ in program.statements() if isinstance(loop, ir.Loop))]
    for atom in body_atoms(program).union(*(as_expr(count).atoms for count in counts)):
        if isinstance(atom, Operation) and atom.operator == "//" and (tile := atom.right.constant or 0) > 1:
            length = atom.left - atom.left.terms.get((), 0)
            if not index_part(length).terms and not any(each.depth for each in length.atoms):
                common = math.gcd(*length.terms.values())
                yield tile // math.gcd(tile, common), length // common
