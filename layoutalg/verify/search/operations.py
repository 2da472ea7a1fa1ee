"""Removing divisions and xors where the facts allow, and bounding those that stay.

With `0 <= lane < 8`, `(8*i + lane) // (8*C)` becomes `i // C` (`_pass_lanes`). With `0 <= i < C` too, that
becomes 0 (`_cancel`). Each rewrite applies a rule of `trusted/rules.py`.
"""

import math
from collections.abc import Iterator

from layoutalg.expr.conditions import Literal, equal
from layoutalg.expr.polynomials import (
    by_index,
    common_factor,
    divide,
    exact_quotient,
    index_part,
    is_choice,
    outer_operations,
    recombinable,
    split_multiples,
    weight,
)
from layoutalg.expr.terms import ONE, ZERO, Atom, Expr, Operation, Symbol, as_expr, by_key
from layoutalg.verify.search.attempt import Attempt


def work_on(attempt: Attempt, atom: Operation, others: list[Operation]) -> bool:
    """Rewrite the atom, or else record what is known of it. True if it was rewritten."""
    if atom.operator == "^":
        return _work_on_xor(attempt, atom)
    if atom.operator in ("[]", "@"):
        return is_choice(atom) and _work_on_choice(attempt, atom)
    x, d = atom.left, atom.right
    if not attempt.can_show(d >= 1):
        attempt.missed_premises.append(d >= 1)
        return False
    if recombine(attempt, x) or _cancel(attempt, x, d) or _pass_lanes(attempt, x, d):
        return True
    if _nest(attempt, x, d, others):
        attempt.tried.discard(("operation", Operation("//", x, d)))  # it may be the other that went
        return True
    if attempt.first_time("defined", Operation("//", x, d)):
        attempt.apply("division", x, d)
    _bound_quotient(attempt, x, d, others)
    if _join_digits(attempt, x, d):
        return True
    if not atom.has_index:
        return attempt.may_name and _name_length(attempt, x, d, others)
    return any(atom in coordinate.atoms for coordinate in attempt.coordinates) and _name_digits(attempt, x, d)


def _work_on_choice(attempt: Attempt, atom: Operation) -> bool:
    for rule, value in (("positive", ONE), ("not_positive", ZERO)):
        if attempt.apply(rule, atom.left):
            return attempt.replace({atom: value})
    return False


def _name_digits(attempt: Attempt, x: Expr, d: Expr) -> bool:
    """Replace a variable that is divided by a number, such as a thread id, by its two digits."""
    variable = x.atom
    if not isinstance(variable, Symbol) or d.constant is None:
        return False
    high, low = attempt.name(x // d), attempt.name(x % d)
    return _rewrite(attempt, x, d, high, low) and attempt.replace({variable: d * high + low})


def name_coordinate(attempt: Attempt) -> bool:
    """Replace a window coordinate's least digit, so that the whole sum becomes one variable."""
    attempt.coordinates = sorted(
        map(index_part, attempt.coordinates), key=lambda p: math.gcd(*p.terms.values())
    )
    while attempt.coordinates:  # the coarsest first: finer ones are then that plus a lane
        whole = attempt.coordinates.pop()
        is_divided = any(index_part(atom.left) == whole for atom in attempt.operations() if atom.right.atoms)
        if len(whole.terms) > 2 - is_divided and all(isinstance(atom, Symbol) for atom in whole.atoms):
            p = divide(whole, as_expr(math.gcd(*whole.terms.values())))[0]
            for monomial, coefficient in p.terms.items():
                if coefficient == 1 and len(monomial) == 1:
                    for bound in (p >= 0, *(p <= top for top in attempt.signs.upper_bounds(p))):
                        attempt.establish(bound)
                    name = attempt.name(p)
                    attempt.replace({monomial[0]: name - p + monomial[0].expr})
                    digits = {*p.atoms, *name.atoms} - {monomial[0]}
                    attempt.overlook(fact for fact in attempt.sequent.literals if digits <= fact.atoms)
                    return True
    return False


def _rewrite(attempt: Attempt, x: Expr, d: Expr, quotient: Expr, remainder: Expr) -> bool:
    return attempt.replace({Operation("//", x, d): quotient, Operation("%", x, d): remainder})


def _leaving_a_digit(attempt: Attempt, x: Expr, d: Expr) -> Iterator[Expr]:
    """Guesses at q for which `x - d*q` is in [0, d)."""
    whole, rest = split_multiples(x, d)
    if d.constant is not None:
        guesses = [whole + -(attempt.signs.largest(-rest) or 0) // d.constant]
    else:
        guesses = [whole, whole - 1, index_part(whole)] if whole.terms else []
    for q in dict.fromkeys([*guesses, ZERO]):
        if attempt.can_show(x - d * q < d, x - d * q >= 0):
            yield q


def _cancel(attempt: Attempt, x: Expr, d: Expr) -> bool:
    """`(d*q + r) // d == q + r // d`, which is q if `0 <= r < d`."""
    for q in _leaving_a_digit(attempt, x, d):
        return attempt.apply("quotient", x, d, q) and _rewrite(attempt, x, d, q, x - d * q)
    whole = split_multiples(x, d)[0]
    whole = index_part(whole) if x.has_index else whole
    if whole.terms and attempt.apply("shift", x, d, whole):
        rest = x - d * whole
        return _rewrite(attempt, x, d, whole + rest // d, rest % d)
    return False


def _pass_lanes(attempt: Attempt, x: Expr, d: Expr) -> bool:
    """`(g*a + lane) // (g*e) == a // e` if `0 <= lane < g`."""
    strides = [stride for index, stride in by_index(x).items() if index or not x.has_index]
    strides += [Expr({m: c}) for stride in strides if len(stride.terms) > 1 for m, c in stride.terms.items()]
    factors = {common_factor([stride, d]) for stride in strides}
    factors |= {s for s in strides if len(s.terms) > 1 and exact_quotient(d, s) is not None}
    for g in sorted(factors - {ONE, d}, key=weight, reverse=True):
        e = divide(d, g)[0]
        for a in _leaving_a_digit(attempt, x, g):
            if attempt.apply("lanes", a, x - g * a, g, e):
                return _rewrite(attempt, x, d, a // e, g * (a % e) + x - g * a)
    return False


def _nest(attempt: Attempt, x: Expr, d: Expr, others: list[Operation]) -> bool:
    """`z // (c*b) == z // c // b`. Used where one value is divided by both c and c*b, so the two agree."""
    divisions = [(other.left, other.right) for other in others if other.operator in ("//", "%")]
    pairs = [(inner.left, inner.right, d) for inner in outer_operations(x, "%") if x.atom is inner]
    for y, e in divisions:
        if e != d and (y.atoms & x.atoms):
            pairs += [(z, a, c) for z, a, c in ((x, d, e), (y, e, d)) if exact_quotient(x - y, c) is not None]
    for z, whole, c in pairs:
        b = exact_quotient(whole, c)
        if b is not None and b != ONE and c.terms and attempt.apply("nested", z, c, b):
            return _rewrite(attempt, z, whole, z // c // b, c * (z // c % b) + z % c)
    return False


def _join_digits(attempt: Attempt, x: Expr, b: Expr) -> bool:
    """`z // c // b == z // (c*b)`. Used where a vector divides `c*b`, so that its lanes can pass."""
    inner = x.atom
    if not isinstance(inner, Operation) or inner.operator != "//" or not inner.has_index:
        return False
    z, c = inner.left, inner.right
    short = attempt.multiples.get(c * b)
    if short is None or not attempt.sequent.knows(equal(c * b, short)):
        return False
    if not attempt.first_time("join", (x, b)) or not attempt.apply("nested", z, c, b):
        return False
    attempt.replace({Operation("//", x, b): z // (c * b), Operation("%", z, c): z % (c * b) - c * (x % b)})
    if not attempt.sequent.is_closed:
        attempt.abbreviate(c * b, short)
    attempt.first_time("operation", Operation("//", x, b))  # its remainder stays, and would bring it back
    return True


def _bound_quotient(attempt: Attempt, x: Expr, d: Expr, others: list[Operation]) -> None:
    q = x // d
    if not q.has_index:
        _ = attempt.establish(q >= 1) or attempt.establish(q >= 0)
        return
    if not (attempt.sequent.knows(x >= 0) or attempt.establish(x >= 0)) or not attempt.establish(q >= 0):
        for bound in attempt.signs.upper_bounds(-x):
            whole, rest = divide(-bound, d)
            attempt.establish(q >= whole + (rest // d if (rest // d).constant is not None else -1))
    is_bounded = False
    for bound in attempt.signs.upper_bounds(x):
        whole, rest = divide(bound + 1, d)
        if attempt.establish(x <= bound) and rest.constant is not None and d.constant is not None:
            is_bounded |= attempt.establish(q <= whole + (rest - 1) // d)
        elif whole.terms and d.constant is None:
            is_bounded |= attempt.establish(q < whole) or attempt.establish(q <= whole)
    for bound in () if is_bounded or d.constant is not None else attempt.signs.upper_bounds(x):
        whole, rest = divide(_unrounded(bound), d)  # a whole last tile reaches a little past the tensor
        if (rest.constant or 0) > 0 and attempt.establish(x <= d * whole + rest):
            attempt.establish(q <= whole + rest)
    if not is_bounded and d.constant is not None:
        _inherit_bounds(attempt, x, d, others)


def _unrounded(p: Expr) -> Expr:
    """With y for each `c * (y // c)`."""
    for atom in outer_operations(p, "//"):
        times = divide(p, atom.right * atom.expr)[0] if atom.right.constant else ZERO
        p += times * (atom.left - atom.right * atom.expr)
    return p


def _inherit_bounds(attempt: Attempt, x: Expr, d: Expr, others: list[Operation]) -> None:
    """From `k*x <= size`, that `k*d*q <= size`, and perhaps that q is below some count of tiles."""
    counts = [other.expr for other in others if other.operator == "//" and not other.has_index]
    for fact in list(attempt.sequent.literals):
        times = exact_quotient(index_part(fact.expr), -index_part(x)) if fact.relation == ">=" else None
        if times is not None and (times.constant or 0) > 0:
            attempt.establish(fact.expr + times * (x - d * (x // d)) >= 0)
            any(attempt.establish(x // d < count) for count in counts if count.symbols <= fact.symbols)


def _name_length(attempt: Attempt, x: Expr, d: Expr, others: list[Operation]) -> bool:
    """A length such as a convolution's `(...) // stride + 1` is far easier to work with as one symbol."""
    lengths = [*(other.right for other in others), *(fact.expr for fact in attempt.sequent.literals)]
    for length in lengths:
        if len(length.terms) == 2 and (step := (length - x // d).constant or 0) > 0:
            attempt.replace({Operation("%", x, d): x - d * (x // d)})
            return attempt.replace({Operation("//", x, d): attempt.name(length) - step})
    return False


def expand_remainder(attempt: Attempt, remainder: Operation) -> bool:
    x, d = remainder.left, remainder.right
    return attempt.apply("division", x, d) and attempt.replace({remainder: x - d * (x // d)})


def establish_identity(attempt: Attempt, equation: Literal) -> bool:
    """Expanding remainders spoils their bounds, so it is done in a case of its own that is then dropped."""
    branch = attempt.branch(~equation)
    branch.terms, branch.hints, branch.coordinates = [equation.expr], [], []
    while not branch.sequent.is_closed:
        remainders = outer_operations(branch.terms[0], "%")
        if not remainders or not expand_remainder(branch, max(remainders, key=by_key)):
            return False
    attempt.close_branch(~equation, branch)
    return True


def recombine(attempt: Attempt, p: Expr) -> bool:
    """Turn `d * (x // d) + x % d`, found in p, back into x."""
    remainder = recombinable(p)
    return remainder is not None and expand_remainder(attempt, remainder)


def powers_above(attempt: Attempt, *values: Expr) -> list[Expr]:
    """Powers of two that may exceed all these values."""
    powers = [literal.expr for literal in attempt.sequent.literals if literal.relation == "pow2"]
    most = 0
    for value in values:
        if (top := attempt.signs.largest(value)) is None:
            return powers
        most = max(most, top)
    return [as_expr(1 << most.bit_length()), *powers]


def _work_on_xor(attempt: Attempt, atom: Operation) -> bool:
    a, b = atom.left, atom.right
    if recombine(attempt, a) or recombine(attempt, b):
        return True
    inner: Atom | None = a.atom
    if isinstance(inner, Operation) and inner.operator == "^" and inner.right == b:
        for w in powers_above(attempt, inner.left, b):
            if attempt.apply("xor_twice", inner.left, b, w) and attempt.sequent.knows(
                equal(atom.expr, inner.left)
            ):
                return attempt.replace({atom: inner.left})
    for w in powers_above(attempt, a, b):
        attempt.apply("xor_range", a, b, w)
    return False
