"""Random expression trees, and their value in plain Python integers."""

import itertools
import operator

from hypothesis import strategies as st

from layoutalg.expr.conditions import COMPARISONS, power_of_two
from layoutalg.expr.terms import Symbol, as_expr, lookup

X, Y, Z = SYMBOLS = tuple(Symbol.size(name, None) for name in "xyz")
TABLE = (3, -1, 4, 0)
IN_PYTHON = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "//": lambda a, b: a // b if b else 0,
    "%": lambda a, b: a % b if b else a,
    "^": operator.xor,
    "[]": lambda a: TABLE[min(max(a, 0), len(TABLE) - 1)],
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "pow2": lambda a: 0 < a < 2**63 and a.bit_count() == 1,
    "and": operator.and_,
    "or": operator.or_,
    "not": operator.not_,
}
SYMBOLIC = {
    **IN_PYTHON,
    **COMPARISONS,
    "//": operator.floordiv,
    "%": operator.mod,
    "[]": lambda a: lookup(TABLE, a),
    "pow2": power_of_two,
    "not": operator.invert,
}
ARITHMETIC = ("+", "-", "*", "//", "%", "^", "[]")
RELATIONS = (*COMPARISONS, "pow2")


def random_tree(rng, depth=3, operators=ARITHMETIC):
    """A leaf is a symbol or an integer; any other node is (operator, operands...)."""
    if depth == 0 or rng.random() < 0.15:
        return rng.choice(SYMBOLS) if rng.random() < 0.65 else rng.randint(-6, 6)
    if rng.random() < 0.25:  # so that there are common factors to cancel
        return "*", rng.choice((-6, -4, -2, 2, 3, 4, 6)), random_tree(rng, depth - 1, operators)
    name = rng.choice(operators)
    return name, *(random_tree(rng, depth - 1, operators) for _ in range(1 if name == "[]" else 2))


def random_test(rng, depth=2, operators=ARITHMETIC):
    if depth == 0 or rng.random() < 0.3:
        name = rng.choice(RELATIONS)
        return name, *(random_tree(rng, 2, operators) for _ in range(1 if name == "pow2" else 2))
    name = rng.choice(("and", "or", "not"))
    return name, *(random_test(rng, depth - 1, operators) for _ in range(1 if name == "not" else 2))


def value_of(tree, point):
    if isinstance(tree, tuple):
        return IN_PYTHON[tree[0]](*(value_of(part, point) for part in tree[1:]))
    return point[tree] if isinstance(tree, Symbol) else tree


def built(tree):
    """The tree as an Expr or a Condition."""
    if isinstance(tree, tuple):
        return SYMBOLIC[tree[0]](*map(built, tree[1:]))
    return tree.expr if isinstance(tree, Symbol) else as_expr(tree)


def grid(values):
    return [dict(zip(SYMBOLS, point)) for point in itertools.product(values, repeat=len(SYMBOLS))]


def random_points(rng, count, reach=9):
    return [{symbol: rng.randint(-reach, reach) for symbol in SYMBOLS} for _ in range(count)]


# A seeded generator gives far more varied trees than one that Hypothesis steers towards the simplest.
generators = st.randoms(use_true_random=True)
