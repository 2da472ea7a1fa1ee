"""Random arithmetic on labels, held against the same arithmetic on floats.

Wherever a label says something and its premises hold, its term must be the float. The term is evaluated here
from the definitions of its atoms, with nothing of the prover's algebra.
"""

import math
import random
from collections import Counter

import numpy as np
import pytest

from layoutalg.expr.budget import Budget
from layoutalg.expr.terms import ZERO, Symbol, as_expr
from layoutalg.program import ir
from layoutalg.verify.trusted.kernel.labels.algebra import NO_NUMBER, UNKNOWN, Kind, Labels
from layoutalg.verify.trusted.kernel.labels.goal import Goal
from layoutalg.verify.trusted.kernel.labels.supports import Support
from layoutalg.verify.trusted.kernel.labels.terms import UNIT
from layoutalg.verify.trusted.kernel.reals import Term

LENGTH, WIDTH = Symbol.size("N"), 4
X, K = ir.Buffer("x", "float32", False, None), Symbol.index("k")
SUM = ir.Definition((), (), X, ZERO, ir.Reduced("add", K, LENGTH.expr, ir.Input(X, K.expr)))
FLOATS = {
    **{name: getattr(np, name) for name in ("add", "subtract", "multiply", "divide", "exp", "exp2", "sqrt")},
    "negative": np.negative,
    "maximum": np.fmax,
    "minimum": np.fmin,
    "if_equal": lambda a, b, x, y: np.where(a == b, x, y),
    "if_less": lambda a, b, x, y: np.where(a < b, x, y),
}


class Undefined(Exception):
    pass


class Row:
    """Four lanes with an element of x each; the first `length` are real. Values are (labels, floats)."""

    def __init__(self, seed):
        self.random, self.labels = random.Random(seed), Labels(Goal(SUM, ()), Budget())
        self.length = self.random.randint(1, WIDTH)
        self.x = [self.random.uniform(-2, 2) * (k < self.length) for k in range(WIDTH)]

    def made(self, kind, column):
        at = self.labels.unknown([WIDTH])["at"]
        at[:, column] = range(WIDTH)
        return self.labels.made(kind, at)

    def loaded(self):
        kind = Kind(self.labels.terms.input("x", 0, "float32"), (ZERO,), frozenset([("x", 0)]))
        return self.made(kind, 0), np.array(self.x)

    def count(self):
        term = Term(self.labels.terms.reduction("sum", UNIT, 0, Support.of([ZERO])))
        return self.made(Kind(term, (None,)), 1), 1.0 * (np.arange(WIDTH) < self.length)

    def constant(self, value):
        return self.labels.everywhere(self.labels.terms.number(value, "float32"), [WIDTH]), np.full(
            WIDTH, value
        )

    def masked(self, value, filler):
        def operate(pair):
            pair.cleared.add((0, 0))
            return self.labels.terms.either(self.labels.terms.kept(0), *pair.terms)

        other = self.constant(filler)
        labels = self.labels.combined([value[0], other[0]], ("mask", 0), lambda *_: (), operate)
        return labels, np.where(value[0]["at"][:, 0] < self.length, value[1], other[1])

    def __call__(self, operator, *values):
        labels = self.labels.compute(operator, [each[0] for each in values], "float32")
        for need in self.labels.taken:
            for lane in np.flatnonzero(need.where):
                first = need.premise.support.in_order[0][0].constant if need.premise.support else 0
                if need.names is None or NO_NUMBER in need.names:
                    labels[lane]["kind"] *= first + need.at[lane, 0] < self.length
        self.labels.taken.clear()
        with np.errstate(all="ignore"):
            return labels, FLOATS[operator](*(each[1] for each in values))

    def value(self, total, k, base):
        atoms = self.labels.terms.atoms
        finite, infinite = 0.0, 0.0
        for monomial, coefficient in total.items():
            product = float(coefficient) * math.prod(self.atom(atoms[n], k, base) for n in monomial)
            if any(atoms[n][0] == "infinity" for n in monomial):
                infinite += product
            else:
                finite += product
        return math.copysign(math.inf, infinite) if infinite else finite

    def atom(self, atom, k, base):
        name, operands, *place = atom
        if name == "input":
            return self.x[k]
        if name in ("sum", "max", "min", "any"):
            ends = [(end.constant + base, weight) for end, weight in place[1].in_order]
            counts = Counter({j: sum(w for end, w in ends if end <= j) for j in range(self.length)})
            terms = [self.value(dict(operands[0]), j, base) if operands else 1 for j in counts.elements()]
            return {"sum": sum, "max": max, "min": min, "any": max}[name](terms or [0])
        numbers = [self.value(dict(operand), k, base) for operand in operands]
        if (name == "1/" and abs(numbers[0]) < 1e-6) or (name == "sqrt" and numbers[0] < 1e-6):
            raise Undefined
        if name in ("if_equal", "if_less", "1/ or 0") and 0 < abs(sum(numbers[:2])) < 1e-9:
            raise Undefined  # rounding decides
        named = {"kept": k < self.length, "infinity": 1, "ln(2)": math.log(2), "log2(e)": math.log2(math.e)}
        if name in named:
            return named[name]
        if name.startswith("1/"):
            return numbers[0] and 1 / numbers[0]
        return (
            {"maximum": max, "minimum": min}[name](numbers)
            if name[0] == "m"
            else float(FLOATS[name](*numbers))
        )

    def agreeing(self, value):
        """How many lanes say something."""
        count = 0
        for label, number in zip(*value):
            kind, (k, base) = self.labels.kinds[label["kind"]], label["at"]
            if label["kind"] == UNKNOWN or ((NO_NUMBER, 0) in kind.padded and k >= self.length):
                continue
            try:
                found = self.value(self.labels.terms.as_polynomial(kind.term), k, base)
            except (Undefined, OverflowError):
                continue
            if not 1e6 < abs(found) < math.inf:
                assert found == pytest.approx(number, rel=1e-5, abs=1e-6), self.labels.terms.show(
                    kind.term.sum, 4
                )
                count += 1
        return count


def crossed(value, step):
    return tuple(each[np.arange(WIDTH) ^ step] for each in value)


@pytest.mark.parametrize("seeds", [range(60), pytest.param(range(60, 4000), marks=pytest.mark.campaign)])
def test_random_arithmetic_says_only_what_is_so(seeds):
    said = 0
    for row in map(Row, seeds):
        choose, x = row.random.choice, row.loaded()
        values = [
            x,
            row.count(),
            row.masked(x, -math.inf),
            row.masked(x, 0.0),
            row.constant(choose([0.0, 0.5, -math.inf])),
        ]
        for _ in range(14):
            operator = choose([*FLOATS, "add", "add", "subtract", "multiply", "maximum"])
            operands = [choose(values[-4:] + values) for _ in range(ir.OPERAND_COUNTS.get(operator, 2))]
            if len(operands) == 2 and choose([True, False]):
                operands[1] = crossed(choose(operands), choose([1, 2, 3]))
            if operator.startswith("if_"):  # floats would round two equal terms apart
                operands[:2] = values[1 if operator == "if_equal" else 0], choose(values[3:5])
            values.append(row(operator, *operands))
            said += row.agreeing(values[-1])
    assert said > 20 * len(seeds)


def test_zero_over_what_may_be_zero_is_not_zero():
    row = Row(0)
    labels, _ = row("divide", row.constant(0.0), row.masked(row.loaded(), 0.0))
    assert (labels["kind"] == UNKNOWN).all()


@pytest.mark.parametrize("seed", range(8))
def test_a_butterfly_of_welfords_merges_gives_the_moments_of_the_row(seed):
    row = Row(seed)
    zero = row.constant(0.0)
    count, mean, squares = row.count(), row.masked(row.loaded(), 0.0), zero
    for step in (1, 2):
        both, gap = row("add", count, crossed(count, step)), row("subtract", crossed(mean, step), mean)
        share = row("if_equal", both, zero, zero, row("divide", crossed(count, step), both))
        cross = row("multiply", row("multiply", gap, gap), row("multiply", count, share))
        squares = row("add", squares, row("add", crossed(squares, step), cross))
        count, mean = both, row("add", mean, row("multiply", gap, share))
    assert row.agreeing(mean) == row.agreeing(squares) == WIDTH
    whole = [Support.between(ZERO, as_expr(WIDTH))]
    assert [row.labels.supports[each[0][0]["kind"]] for each in (mean, squares)] == [{0: whole}] * 2
