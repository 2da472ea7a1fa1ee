"""An integer that differs between threads, as Welford's count does, is taken to count what one has loaded."""

from __future__ import annotations

from collections.abc import Mapping

from layoutalg.expr.conditions import TRUE, Condition, all_of, equal
from layoutalg.expr.evaluate import Evaluator
from layoutalg.expr.terms import Expr, Substitution, Symbol, as_expr, entries_in
from layoutalg.program import ir
from layoutalg.verify.trusted.kernel.labels.algebra import Kind, Labels
from layoutalg.verify.trusted.kernel.labels.elements import Elements
from layoutalg.verify.trusted.kernel.labels.goal import NotFollowed, Origins
from layoutalg.verify.trusted.kernel.labels.needs import Held, Stated
from layoutalg.verify.trusted.kernel.labels.reach import Reach
from layoutalg.verify.trusted.kernel.labels.supports import Support
from layoutalg.verify.trusted.kernel.labels.terms import UNIT
from layoutalg.verify.trusted.kernel.model import Model
from layoutalg.verify.trusted.kernel.reals import Term

_LARGE = 2**20


def counted(
    model: Model,
    labels: Labels,
    loads: Mapping[ir.Access, Origins],
    counters: Mapping[Symbol, Expr],
    number: Expr,
    each: Elements,
) -> Held:
    """`loads` are those so far. Of a loop that is under way, the rounds before this one count."""
    goal, terms = labels.terms.goal, labels.terms
    found = [
        (load, axis, k) for load, at in loads.items() for axis in labels.bases if (k := at[axis]) is not None
    ]
    if not goal or not found or found[0][1] in goal.masks or entries_in(number.atoms):
        return Held(labels.unknown((1, *each.shape)))
    (first, axis, _), parts, base = found[0], set[Support](), None
    for load, _, k in (each for each in found if (each[0].buffer, each[1]) == (first.buffer, axis)):
        origin, at = Elements(model.program.block, load.lengths).split(k)
        base = at[:, :1] if base is None else base
        part = Support.of(origin + offset for offset in set((at - base)[0].tolist()))
        for loop in model.loops_around[load][-1:]:
            if step := origin.terms.get((loop.counter,)):
                rounds = loop.counter.expr if loop.counter in counters else as_expr(loop.count)
                part = part.substituted(Substitution({loop.counter: 0})).repeated(step, rounds)
        parts.add(part)
    support, at = sum(parts, Support()), labels.unknown((1, *each.shape))["at"]
    at[..., labels.bases[axis]] = base
    start = each.fitted(at[0, ..., labels.bases[axis]])
    ends = [end for end, _ in support.in_order]
    symbols = number.symbols.union(*(end.symbols for end in ends))
    if not {s for s in symbols if s.has_index} <= {*ir.BLOCK, ir.THREAD, *each.ys, *counters}:
        return Held(labels.unknown((1, *each.shape)))
    count = support.count_below(goal.lengths[axis], start)
    far = Evaluator({symbol: 0 if symbol.has_index else _LARGE for symbol in symbols | count.symbols})
    more = int(far(number - count)) if not counters.keys().isdisjoint(number.symbols) else 0

    def state(reach: Reach) -> tuple[Condition, Condition]:
        if reach.spans[axis].split:
            raise NotFollowed("blocks share a sum, and count its terms")
        return TRUE, equal(number, count + more) & all_of(start + end >= 0 for end in ends)

    total = Term(terms.reduction("sum", UNIT, axis, support.substituted(Substitution(counters))))
    kind = Kind(terms.of("add", [total, terms.number(more, "int64")]), labels.nowhere)
    return Held(labels.made(kind, at), [Stated("a count is that of the terms that were taken in", state)])
