"""The trusted core: a step that is accepted loses no solution, and each kind of invalid step is refused."""

import inspect
import itertools
from collections import Counter

import pytest
from hypothesis import given, settings

from layoutalg.expr.budget import Budget, Exhausted
from layoutalg.expr.conditions import FALSE, TRUE, Literal, all_of, equal, within
from layoutalg.expr.evaluate import Evaluator
from layoutalg.expr.smtlib import Encoding, Problem
from layoutalg.expr.terms import ONE, ZERO, Symbol, as_expr, total
from layoutalg.verify.trusted.claims import Claim, Exists, variables
from layoutalg.verify.trusted.proof import Proof, check_proof
from layoutalg.verify.trusted.rules import RULES
from layoutalg.verify.trusted.sequent import (
    Abbreviate,
    Apply,
    Define,
    Enumerate,
    InvalidStep,
    Lattice,
    Replace,
    Sequent,
    Solve,
    Split,
    Sum,
    constant_bound,
    is_plainly_nonnegative,
)
from tests.support.trees import SYMBOLS, X, Y, Z, built, generators, grid, random_test, random_tree

x, y, z = (symbol.expr for symbol in SYMBOLS)
FRESH = Symbol.index("fresh")


def sequent_of(*facts):
    return Sequent(facts, Budget())


def after(facts, *steps):
    sequent = sequent_of(*facts)
    for step in steps:
        sequent.take(step)
    return sequent


def solver_step(*facts):
    return Solve(False, 8, Problem(sequent_of(*facts).facts, Encoding(False, 8)).text)


def admits(sequent, point):
    at = Evaluator(point)
    return (
        not sequent.is_closed
        and at.holds(all_of(sequent.facts))
        and all(at(atom.expr) >= least for atom, least in sequent.minimum.items())
        and all(at(atom.expr) <= most for atom, most in sequent.maximum.items())
    )


@given(generators)
def test_a_sequent_has_exactly_the_solutions_of_its_conditions(rng):
    tests = [built(random_test(rng, 0)) for _ in range(4)]
    tests += [~test for test in tests]
    facts = [rng.choice(tests) | rng.choice(tests) & rng.choice([*tests, TRUE]) for _ in range(2)]
    facts.insert(rng.randint(0, 2), rng.choice(tests))
    sequent = sequent_of(*facts)
    for point in grid((-1, 0, 1, 2)):
        assert admits(sequent, point) == Evaluator(point).holds(all_of(facts))


class RandomProver:
    """Takes steps blindly, on facts that hold at one point. Most are refused; none may lose the point."""

    def __init__(self, rng):
        self.rng, self.point = rng, {symbol: rng.randint(-1, 4) for symbol in SYMBOLS}
        facts = [self.made_true(built(random_test(rng, 1))) for _ in range(2)]
        facts += [equal(term := self.term(), Evaluator(self.point)(term)) for _ in range(2)]
        for symbol, value in self.point.items():
            facts += [symbol.expr >= value - rng.randint(0, 1), symbol.expr <= value + rng.randint(0, 2)]
        self.sequent = sequent_of(*facts)

    def made_true(self, condition):
        return condition if Evaluator(self.point).holds(condition) else ~condition

    def term(self):
        return built(random_tree(self.rng, self.rng.randint(0, 1)))

    def fact(self):
        return self.rng.choice([*self.sequent.literals, x >= 99])

    def evidence(self, count):
        def a_sum():
            parts = tuple((self.rng.choice((ONE, -ONE, self.term())), self.fact()) for _ in range(2))
            return Sum(self.rng.choice((ONE, self.term())), parts[: self.rng.randint(0, 2)])

        return tuple(self.rng.choice((None, None, a_sum())) for _ in range(count))

    def step(self):
        rng, kind = self.rng, self.rng.choice((Apply,) * 5 + (Define, Replace, Abbreviate, Split, Enumerate))
        symbol, near_fact = rng.choice(SYMBOLS), self.fact().expr + rng.randint(-1, 1)
        if kind is Apply:
            name = rng.choice([*RULES, "bound", "bound", "bound"])
            terms = [rng.choice((self.term(), near_fact)) for _ in inspect.signature(RULES[name]).parameters]
            return Apply(name, tuple(terms), self.evidence(len(RULES[name](*terms)[0])))
        if kind is Split:
            return Split(Literal(">=", near_fact), (self.step(), Enumerate(SYMBOLS)))
        return {
            Define: Define(rng.choice((symbol, Symbol.index(f"t{len(self.point)}"))), self.term()),
            Replace: Replace(((symbol, symbol.expr - near_fact),)),
            Abbreviate: Abbreviate(near_fact + x * y, x * y),
            Enumerate: Enumerate(tuple(rng.sample(SYMBOLS, rng.randint(0, 3)))),
        }[kind]


def test_no_accepted_step_loses_a_solution():
    accepted = Counter()

    @settings(max_examples=2 * settings().max_examples)
    @given(generators)
    def take_random_steps(rng):
        prover = RandomProver(rng)
        for _ in range(40):
            step = prover.step()
            try:
                prover.sequent.take(step)
            except (InvalidStep, ValueError):  # the latter for an abbreviation of 0
                continue
            accepted[type(step)] += 1
            if isinstance(step, Define):
                prover.point.setdefault(step.symbol, Evaluator(prover.point)(step.term))
            assert admits(prover.sequent, prover.point), step

    take_random_steps()
    assert set(accepted) == {Apply, Define, Replace, Abbreviate, Split}


@settings(max_examples=10 * settings().max_examples)
@given(generators)
def test_what_is_plainly_nonnegative_is_so_at_every_point(rng):
    minimum = {symbol: rng.randint(-2, 3) for symbol in SYMBOLS}
    products = [rng.choice((ONE, x, y, z)) * rng.choice((ONE, x, y)) * rng.choice((x, y)) for _ in range(3)]
    p = total(rng.choice((-2, -1, 1, 1, 2, 3)) * product for product in (*products, x, z))
    p += rng.randint(-1, 2) - Evaluator(minimum)(p)
    if is_plainly_nonnegative(p, minimum):
        for steps in grid((0, 1, 2, 50)):
            assert Evaluator({symbol: minimum[symbol] + steps[symbol] for symbol in SYMBOLS})(p) >= 0


@pytest.mark.parametrize(
    ("p", "is_plain"),
    [
        (x * y - 6, True),
        (x * y - 7, False),
        (x * y - 3 * x, True),
        (x * y - 4 * x + 2, False),
        (x * x - 4 * x + 4, True),
        (x * x - 5 * x + 6, False),
        (z + 1, True),
        (x * z + 2, False),
        (z * z - 1, False),
        (x + FRESH.expr, False),
        (ZERO, True),
    ],
    ids=str,
)
def test_signs_are_read_from_the_minimums(p, is_plain):
    assert is_plainly_nonnegative(p, {X: 2, Y: 3, Z: -1}) == is_plain


def test_a_long_product_is_not_expanded():
    symbols = [Symbol.size(f"n{place:02}") for place in range(60)]
    product = ONE
    for symbol in symbols:
        product *= symbol.expr
    assert is_plainly_nonnegative(product - 1, dict.fromkeys(symbols, 1))
    assert not is_plainly_nonnegative(product * product - 2 * product + 1, dict.fromkeys(symbols, 1))


def test_only_a_bound_on_one_atom_is_recorded():
    assert constant_bound(x >= 3) == (X, 1, 3)
    assert constant_bound(x <= -3) == (X, -1, -3)
    assert constant_bound(x >= 0) == (X, 1, 0)
    others = [x * y >= 1, x + y >= 0, x + y >= 1, ~equal(x, 1), Literal(">=", 2 * x - 4)]
    assert [constant_bound(other) for other in others] == [None] * 5


ORDERED = [x >= y, y >= z]
BOTH = Sum(ONE, ((ONE, x >= y), (ONE, y >= z)))
MEETING = [equal(5 * x + 3 * y, 0), *(test for v in (x, y) for test in (v <= 2, v >= -2))]
BOX = [within(x, 4), within(y, 4)]
NO_SOLUTION = [equal(x * x, 2 * y), equal(x % 2, 1)]


def lattice(strides=(5, 3), reach=2):
    shown = [Sum(ONE, ((ONE, fact),)) for fact in MEETING[1:]]
    return Lattice(((strides[0], x, reach), (strides[1], y, reach)), (None, *shown))


@pytest.mark.parametrize(
    ("facts", "step", "learnt"),
    [
        (ORDERED, Apply("bound", (x - z,), (BOTH,)), x >= z),
        ([y >= 1, x * y >= 0], Apply("bound", (x,), (Sum(y, ((ONE, x * y >= 0),)),)), x >= 0),
        ([equal(x, y)], Apply("bound", (x - y,), (Sum(ONE, ((-ONE, equal(x, y)),)),)), x >= y),
        ([y >= 1], Apply("division", (x, y), (None,)), x % y < y),
        ([x >= 0], Define(FRESH, x + 1), equal(FRESH.expr, x + 1)),
        ([equal(x, y + 1), z % x >= 2], Replace(((X, y + 1),)), z % (y + 1) >= 2),
        ([equal(x * y, z), x * x * y >= 5], Abbreviate(x * y, z), x * z >= 5),
        ([*BOX, x * y >= 7], Split(x <= 2, (Enumerate((X, Y)),)), x >= 3),
        (MEETING, lattice(), equal(x, 0)),
        ([*BOX, equal(x * y, 5)], Enumerate((X, Y)), FALSE),
        (NO_SOLUTION, solver_step(*NO_SOLUTION), FALSE),
    ],
)
def test_a_valid_step_adds_its_conclusion(facts, step, learnt):
    sequent = after(facts, step)
    assert sequent.is_closed == (learnt is FALSE)
    assert sequent.is_closed or learnt in sequent.literals


def bound(p, scale, *parts):
    return Apply("bound", (p,), (Sum(as_expr(scale), tuple((as_expr(k), fact) for k, fact in parts)),))


INVALID = {
    "a premise that is no fact": ([], Apply("division", (x, y), (None,))),
    "a false premise": ([], Apply("bound", (-ONE,), (None,))),
    "a sum for a false premise": ([], bound(-ONE, 1)),
    "a later premise not shown": ([x >= 0], Apply("squeeze", (x,), (None, None))),
    "a plain sign for an equation": ([x >= 0], Apply("dominant_stride", (ONE, x, ZERO), (None,) * 3)),
    "a sum for an equation": ([x >= 0], Apply("dominant_stride", (ONE, x, ZERO), (Sum(ONE, ()), None, None))),
    "a sum that falls short by 1": (ORDERED, Apply("bound", (x - z - 1,), (BOTH,))),
    "a sum of what is no fact": ([], bound(x - y, 1, (1, x >= y))),
    "a negative multiple": (ORDERED, bound(y - x, 1, (-1, x >= y))),
    "a multiple of unknown sign": (ORDERED, bound(z * (x - y), 1, (z, x >= y))),
    "a negative scale": ([x <= -2], bound(x, -1, (1, x <= -2))),
    "a scale of 0": ([], bound(x, 0)),
    "a sum of an inequation": ([~equal(x, 0)], bound(x, 1, (1, ~equal(x, 0)))),
    "defining a symbol of a fact": ([x >= 1], Define(X, ZERO)),
    "defining a symbol of a clause": ([(x >= 1) | (x <= -1)], Define(X, ZERO)),
    "defining a symbol by itself": ([], Define(X, x + 1)),
    "defining an operation": ([], Define((x % 2).atom, as_expr(5))),
    "replacing without an equation": ([x >= 1], Replace(((X, ZERO),))),
    "replacing by one equation of two": ([equal(x, 1), y >= 1], Replace(((X, ONE), (Y, ZERO)))),
    "abbreviating without an equation": ([x * y >= z], Abbreviate(x * y, z)),
    "a case left open": ([x >= 0], Split(x >= 5, ())),
    "an invalid step in a case": ([x >= 0], Split(x >= 5, (Apply("bound", (-ONE,), (None,)),))),
    "enumerating without an upper bound": ([x >= 0], Enumerate((X,))),
    "enumerating without a lower bound": ([x <= 0], Enumerate((X,))),
    "enumerating one symbol without bounds": (BOX, Enumerate((X, Z))),
    "a solution at the top corner": ([*BOX, x * y >= 9], Enumerate((X, Y))),
    "a solution at the bottom corner": ([*BOX, x + y <= 0], Enumerate((X, Y))),
    "enumerating too few symbols": ([*BOX, equal(x * y, 5)], Enumerate((X,))),
    "strides that meet": (MEETING, lattice(reach=5)),
    "strides of another equation": (MEETING, lattice((7, 3))),
    "a reach that is not shown": (MEETING, lattice(reach=1)),
    "a fractional stride": (MEETING, lattice((5.5, 3))),
    "a problem with a solution": ([x >= 0], solver_step(x >= 0)),
    "the text of another problem": (NO_SOLUTION, solver_step(x >= 1, y >= x, y <= 0)),
    "too wide an xor": (NO_SOLUTION, solver_step(*NO_SOLUTION)._replace(xor_bits=10**9)),
    "what is not a step": ([], "qed"),
}


@pytest.mark.parametrize("name", INVALID)
def test_an_invalid_step_is_refused_and_changes_nothing(name):
    facts, step = INVALID[name]
    sequent = sequent_of(*facts)
    with pytest.raises(InvalidStep):
        sequent.take(step)
    assert (sequent.facts, sequent.is_closed) == (sequent_of(*facts).facts, False)


def test_facts_simplify_clauses_and_tighten_bounds():
    sequent = sequent_of((x >= 1) | (y >= 1), (x <= 0) & ((x >= 1) | (z >= 2)), z >= 1, x <= 5)
    assert set(sequent.facts) == {x <= 0, y >= 1, z >= 2, z >= 1, x <= 5}
    assert (sequent.minimum, sequent.maximum) == ({Y: 1, Z: 2}, {X: 0})
    assert sequent.knows(y * z >= 2)
    assert sequent_of(x >= 1, x <= 0).is_closed
    assert sequent_of((x >= 1) & (x <= 0)).is_closed


def test_evidence_cannot_be_left_out():
    with pytest.raises(ValueError, match="shorter"):
        after([x >= 0], Apply("squeeze", (x,), (None,)))


def test_a_replaced_symbol_is_still_not_new():
    with pytest.raises(InvalidStep):
        after([equal(x, y), x >= 1], Replace(((X, y),)), Define(X, ZERO))


def test_nothing_of_a_case_outlasts_it():
    facts = [*BOX, x * y >= 7, (z >= 5) | (z <= -5)]
    case = (x <= 2, (Define(FRESH, ONE), Split(y <= 2, (Enumerate((X, Y)),)), Enumerate((X, Y))))
    sequent, expected = after(facts, Split(*case)), sequent_of(*facts, x >= 3)
    assert vars(sequent) | {"budget": None} == vars(expected) | {"budget": None}


def test_no_step_is_taken_after_the_budget():
    with pytest.raises(Exhausted):
        Sequent([], Budget(units=0)).take(Apply("bound", (ONE,), (None,)))


def test_a_solver_that_gives_up_closes_nothing():
    fact = equal(x * x * x + y * y * y + z * z * z, 33)
    sequent = Sequent([fact], Budget(units=10_000))
    with pytest.raises(Exhausted):
        sequent.take(solver_step(fact))
    assert not sequent.is_closed


def halves(length):
    """Every i below the length is twice some j below 3, or one more."""
    (i,), (j,) = variables("i", [length]), variables("j", [3])
    exists = Exists((j,), within(i.symbol.expr - 2 * j.symbol.expr, 2))
    proof = Proof(({j.symbol: i.symbol.expr // 2},), (Enumerate((i.symbol,)),))
    return Claim("i is reached", ((i,),), TRUE, FALSE, (exists,)), proof


def test_a_witness_counts_only_within_its_range():
    for (length, is_true), looks_at_every_point in itertools.product([(6, True), (7, False)], [False, True]):
        claim, proof = halves(length)
        try:
            check_proof(claim, [], Proof((), None) if looks_at_every_point else proof, Budget())
        except InvalidStep:
            assert not is_true
        else:
            assert is_true


@pytest.mark.parametrize(
    ("length", "change", "reason"),
    [
        (6, {"steps": ()}, "the steps end before"),
        (6, {"witnesses": (None,)}, "finds a solution"),
        (x, {"steps": None}, "enumeration does not show"),
        (2**40, {"steps": None}, "too many points"),
        (2**40, {}, "too many points"),
    ],
)
def test_an_incomplete_proof_is_refused(length, change, reason):
    claim, proof = halves(length)
    with pytest.raises(InvalidStep, match=reason):
        check_proof(claim, [], proof._replace(**change), Budget())
