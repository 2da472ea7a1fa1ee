"""Integer expressions: sparse polynomials whose unknowns are symbols, quotients, remainders and xors.

>>> n = Symbol.size("N").expr
>>> (8 * n + 3) % 4, (n + 1) * (n - 1), (n + 7) // 8
(3, N*N - 1, (N + 7) // 8)

Division rounds down and is total: `x // 0` is 0 and `x % 0` is `x`, so that `x == d*(x // d) + x % d`
always holds. Nothing here knows a bound on any symbol; every simplification holds for all integers.
"""

from __future__ import annotations

import atexit
import hashlib
import math
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextvars import ContextVar
from functools import lru_cache
from operator import attrgetter
from typing import Any, ClassVar, Self
from weakref import WeakValueDictionary

from layoutalg import limits
from layoutalg.errors import UnknownToPython
from layoutalg.expr.printing import format_sum

by_key, _has_index = attrgetter("key"), attrgetter("has_index")
# While a kernel is traced: each sign that Python decided something that it cannot know.
ESCAPES: ContextVar[list[str] | None] = ContextVar("escapes", default=None)
_LIBRARIES = sys.stdlib_module_names | {"layoutalg", "numpy", "sympy", "mpmath", "ml_dtypes"}


def is_library(namespace: Mapping[str, Any]) -> bool:
    """Whether a module's globals are those of code that is not the user's."""
    return str(namespace.get("__name__")).partition(".")[0] in _LIBRARIES


def unknown_to_python(message: str) -> UnknownToPython:
    """The error is remembered, since a kernel that catches it goes on as if it had an answer."""
    if (escapes := ESCAPES.get()) is not None:
        escapes.append(f"The kernel catches this error: {message}.")
    return UnknownToPython(message)


_LARGE = 2**15 - 1  # a number this large is printed as a limit, alone on its side
_MAX_PRINTED_DEPTH = 8  # shared atoms make the full text exponential in the depth


class Atom:
    """An unknown of a polynomial. Atoms are interned, so identity is equality."""

    __slots__ = ("__weakref__", "depth", "has_index", "inner", "key")
    _interned: ClassVar[WeakValueDictionary[tuple[object, ...], Any]] = WeakValueDictionary()
    _interning: ClassVar = threading.RLock()

    key: str  # the same in every process; an atom sorts after those inside it
    depth: int
    has_index: bool
    inner: frozenset[Atom]

    @property
    def expr(self) -> Expr:
        return Expr({(self,): 1})

    def _intern(self, identity: tuple[object, ...]) -> Self:
        """This finished atom, or the one that another thread made first."""
        with self._interning:
            first: Self = self._interned.setdefault(identity, self)
        return first


class Symbol(Atom):
    """A size (one value for a whole layout) or an index (a value that ranges over a dimension)."""

    __slots__ = ("minimum", "name", "original")
    name: str
    minimum: int | None
    original: Any  # the user's SymPy symbol, if `la.symbols` did not make it

    def __new__(cls, name: str, minimum: int | None, is_index: bool, original: Any = None) -> Symbol:
        identity = (name, minimum, is_index, original)
        symbol: Symbol | None = cls._interned.get(identity)
        if symbol is None:
            symbol = object.__new__(cls)
            symbol.name, symbol.minimum, symbol.original = name, minimum, original
            symbol.depth, symbol.has_index, symbol.inner = 0, is_index, frozenset()
            symbol.key = f"0000{is_index:d}{name} {minimum}"
            return symbol._intern(identity)
        return symbol

    @classmethod
    def size(cls, name: str, minimum: int | None = 1) -> Symbol:
        return cls(name, minimum, False)

    @classmethod
    def index(cls, name: str) -> Symbol:
        return cls(name, None, True)

    def __reduce__(self) -> tuple[object, ...]:
        return Symbol, (self.name, self.minimum, self.has_index, self.original)

    def __repr__(self) -> str:
        return self.name


class Operation(Atom):
    """`left // right`, `left % right`, `left ^ right`, `table[left]` (operator `[]`), or an `entry` (`@`)."""

    __slots__ = ("left", "operator", "right", "table")
    operator: str
    left: Expr
    right: Expr
    table: tuple[int, ...]

    def __new__(cls, operator: str, left: Expr, right: Expr, table: tuple[int, ...] = ()) -> Operation:
        identity = (operator, left, right, table)
        atom: Operation | None = cls._interned.get(identity)
        if atom is None:
            atom = object.__new__(cls)
            atom.operator, atom.left, atom.right, atom.table = identity
            atom.inner = left.atoms | right.atoms
            atom.depth = 1 + max((inner.depth for inner in atom.inner), default=0)
            atom.has_index = left.has_index or right.has_index or operator == "@"
            digest = hashlib.blake2b(f"{left.key}|{right.key}|{table}".encode(), digest_size=12)
            atom.key = f"{atom.depth:04}{digest.hexdigest()}{operator}"
            return atom._intern(identity)
        return atom

    def apply(self, left: Any, right: Any) -> Any:
        """This operation on other operands: integers, arrays or expressions."""
        if self.operator == "@":
            if not isinstance(left, Expr):
                raise KeyError(self)  # like a symbol, it has a value only if it is given one
            return Operation("@", left, ZERO, self.table).expr
        return lookup(self.table, left) if self.operator == "[]" else OPERATORS[self.operator](left, right)

    def __reduce__(self) -> tuple[object, ...]:
        return Operation, (self.operator, self.left, self.right, self.table)

    def __repr__(self) -> str:
        return repr(self.expr)


Monomial = tuple[Atom, ...]


@lru_cache(maxsize=2**14)
def multiply_monomials(a: Monomial, b: Monomial) -> Monomial:
    return tuple(sorted(a + b, key=by_key)) if a and b else a or b


@lru_cache(maxsize=2**14)
def monomial_key(monomial: Monomial) -> tuple[int, tuple[str, ...]]:
    """A monomial order: by degree, then by the last atoms."""
    return len(monomial), tuple(map(by_key, reversed(monomial)))


# An atom that dies is looked up among the interned ones, which needs this module's names still to exist.
atexit.register(multiply_monomials.cache_clear)
atexit.register(monomial_key.cache_clear)


class Expr:
    """An immutable polynomial. `==` compares forms; `<` and its kin build conditions."""

    __slots__ = ("_atoms", "_hash", "terms")
    __array_ufunc__ = None  # makes NumPy integers defer to our reflected operators

    def __init__(self, terms: dict[Monomial, int]) -> None:
        self.terms = terms
        self._hash: int | None = None
        self._atoms: frozenset[Atom] | None = None

    @property
    def atoms(self) -> frozenset[Atom]:
        """Every atom, at any depth."""
        if self._atoms is None:
            outer = frozenset([atom for monomial in self.terms for atom in monomial])
            self._atoms = outer.union(*[atom.inner for atom in outer if atom.depth])
        return self._atoms

    @property
    def symbols(self) -> frozenset[Symbol]:
        return frozenset([atom for atom in self.atoms if isinstance(atom, Symbol)])

    @property
    def has_index(self) -> bool:
        return any(map(_has_index, self.atoms))

    @property
    def constant(self) -> int | None:
        """The value, if there is no unknown."""
        if len(self.terms) > 1:
            return None
        return self.terms.get(()) if self.terms else 0

    @property
    def atom(self) -> Atom | None:
        """The atom, if this is one bare atom."""
        if len(self.terms) == 1:
            ((monomial, coefficient),) = self.terms.items()
            if coefficient == 1 and len(monomial) == 1:
                return monomial[0]
        return None

    @property
    def key(self) -> str:
        return ";".join(sorted(f"{c}*{[atom.key for atom in m]}" for m, c in self.terms.items()))

    def sorted_terms(self) -> list[tuple[Monomial, int]]:
        """The terms, leading one first."""
        return sorted(self.terms.items(), key=lambda term: monomial_key(term[0]), reverse=True)

    def substitute(self, values: Mapping[Any, Expr | int]) -> Expr:
        """Replace atoms, all at once and at any depth."""
        return Substitution(values)(self)

    def __hash__(self) -> int:
        if self._hash is None:
            self._hash = hash(frozenset(self.terms.items()))
        return self._hash

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Expr) and self.terms == other.terms:
            return True
        if ESCAPES.get() is not None and (self.atoms or (isinstance(other, Expr) and other.atoms)):
            asker = sys._getframe(1)
            while asker.f_code.co_name == "__eq__" and asker.f_back:  # of a descriptor, say
                asker = asker.f_back
            if not is_library(asker.f_globals):
                raise unknown_to_python(
                    f"Python cannot tell whether `{self}` is `{other}`; compare what a getter such as "
                    "get_lengths() gives"
                )
        return False

    def __reduce__(self) -> tuple[object, ...]:
        return Expr, (self.terms,)

    def __bool__(self) -> bool:
        raise TypeError("an expression has no truth value")

    def __repr__(self) -> str:
        return _format(self, 0)

    def __add__(self, other: Expr | int) -> Expr:
        return self._plus(as_expr(other), 1)

    def __sub__(self, other: Expr | int) -> Expr:
        return self._plus(as_expr(other), -1)

    def __rsub__(self, other: int) -> Expr:
        return as_expr(other)._plus(self, -1)

    def __neg__(self) -> Expr:
        return self * -1

    def _plus(self, other: Expr, sign: int) -> Expr:
        if not other.terms:
            return self
        terms = self.terms.copy()
        for monomial, coefficient in other.terms.items():
            if total := terms.get(monomial, 0) + sign * coefficient:
                terms[monomial] = total
            else:
                del terms[monomial]
        return Expr(terms)

    def __mul__(self, other: Expr | int) -> Expr:
        factor = other.constant if isinstance(other, Expr) else int(other)
        if factor is not None:
            if factor == 1:
                return self
            return Expr({m: c * factor for m, c in self.terms.items()}) if factor else ZERO
        assert isinstance(other, Expr)
        count = len(self.terms) * len(other.terms)
        limits.require_at_most(count, limits.MAX_POLYNOMIAL_TERMS, "terms in one symbolic product")
        if len(self.terms) == 1 or len(other.terms) == 1:  # no two products are alike
            pairs = other.terms.items()
            return Expr({multiply_monomials(a, b): c * d for a, c in self.terms.items() for b, d in pairs})
        terms: dict[Monomial, int] = {}
        for a, a_coefficient in self.terms.items():
            for b, b_coefficient in other.terms.items():
                monomial = multiply_monomials(a, b)
                terms[monomial] = terms.get(monomial, 0) + a_coefficient * b_coefficient
        return Expr({m: c for m, c in terms.items() if c})

    def __floordiv__(self, other: Expr | int) -> Expr:
        return _divide(self, as_expr(other))[0]

    def __rfloordiv__(self, other: int) -> Expr:
        return as_expr(other) // self

    def __mod__(self, other: Expr | int) -> Expr:
        return _divide(self, as_expr(other))[1]

    def __rmod__(self, other: int) -> Expr:
        return as_expr(other) % self

    def __xor__(self, other: Expr | int) -> Expr:
        other = as_expr(other)
        if self.constant is not None and other.constant is not None:
            return as_expr(self.constant ^ other.constant)
        if not self.terms or not other.terms:
            return self + other
        return ZERO if self == other else Operation("^", self, other).expr

    __radd__ = __add__
    __rmul__ = __mul__
    __rxor__ = __xor__

    def __ge__(self, other: Expr | int) -> Condition:
        return literal(">=", self - other)

    def __gt__(self, other: Expr | int) -> Condition:
        return literal(">=", self - other - 1)

    def __le__(self, other: Expr | int) -> Condition:
        return literal(">=", as_expr(other) - self)

    def __lt__(self, other: Expr | int) -> Condition:
        return literal(">=", as_expr(other) - self - 1)


ZERO = Expr({})
ONE = Expr({(): 1})


def _format(expr: Expr, depth: int) -> str:
    if depth > _MAX_PRINTED_DEPTH:
        return "..."
    terms, alone = sorted(expr.terms.items(), key=_reading_order), expr.atom is not None
    return format_sum(((c, [_format_atom(atom, depth, alone) for atom in m]) for m, c in terms), "*")


def _reading_order(term: tuple[Monomial, int]) -> tuple[object, ...]:
    monomial, coefficient = term
    return not monomial, coefficient < 0, -len(monomial), -abs(coefficient), [atom.key for atom in monomial]


def _format_atom(atom: Atom, depth: int, stands_alone: bool) -> str:
    if isinstance(atom, Symbol):
        return atom.name
    assert isinstance(atom, Operation)
    if atom.operator == "[]":
        return f"table[{_format(atom.left, depth + 1)}]"
    if atom.operator == "@":
        return f"{entries_in([atom])[atom]}[{_format(atom.left, depth + 1)}]"
    text = f"{_format_operand(atom.left, depth)} {atom.operator} {_format_operand(atom.right, depth)}"
    return text if stands_alone else f"({text})"


def _format_operand(expr: Expr, depth: int) -> str:
    text = _format(expr, depth + 1)
    return text if isinstance(expr.atom, Symbol) or text.isdigit() else f"({text})"


def as_expr(value: Expr | int) -> Expr:
    if isinstance(value, Expr):
        return value
    return Expr({(): int(value)}) if value else ZERO


def total(values: Iterable[Expr | int]) -> Expr:
    terms: dict[Monomial, int] = {}
    for value in values:
        for monomial, coefficient in as_expr(value).terms.items():
            terms[monomial] = terms.get(monomial, 0) + coefficient
    return Expr({m: c for m, c in terms.items() if c})


def _divide(dividend: Expr, divisor: Expr) -> tuple[Expr, Expr]:
    """Lemmas `zero_divisor`, `zero_dividend`, `whole_multiples` and `common_factor`."""
    by = divisor.constant
    if by == 0 or not dividend.terms:
        return ZERO, dividend
    if by is None:
        return Operation("//", dividend, divisor).expr, Operation("%", dividend, divisor).expr
    whole = Expr({m: c // by for m, c in dividend.terms.items() if c % by == 0})
    rest = dividend - whole * by
    if rest.constant is not None:
        return whole + rest.constant // by, as_expr(rest.constant % by)
    common = math.gcd(by, *rest.terms.values())
    rest, divisor = Expr({m: c // common for m, c in rest.terms.items()}), as_expr(by // common)
    return whole + Operation("//", rest, divisor).expr, Operation("%", rest, divisor).expr * common


def floor_div(a: Any, b: Any) -> Any:
    """Total `a // b` on integers, arrays or expressions."""
    if isinstance(a, Expr) or isinstance(b, Expr):
        return a // b
    if isinstance(b, int):
        return a // b if b else a * 0
    return a // (b + (b == 0)) * (b != 0)


def modulo(a: Any, b: Any) -> Any:
    """Total `a % b` on integers, arrays or expressions."""
    if isinstance(a, Expr) or isinstance(b, Expr):
        return a % b
    return a - b * floor_div(a, b)  # NumPy divides by a constant much faster than it takes remainders


def lookup(table: tuple[int, ...], index: Any) -> Any:
    """`table[index]` on an integer, array or expression; an index outside reads the nearer end."""
    if isinstance(index, Expr):
        if index.constant is None:
            return Operation("[]", index, ZERO, table).expr
        return as_expr(lookup(table, index.constant))
    if isinstance(index, int):
        return table[min(max(index, 0), len(table) - 1)]
    import numpy as np

    return np.array(table, dtype=index.dtype)[np.clip(index, 0, len(table) - 1).astype(np.intp)]


def entry(buffer: str, offset: Expr) -> Expr:
    """The integer at `offset` of a buffer that never changes."""
    return Operation("@", offset, ZERO, tuple(map(ord, buffer))).expr


def entries_in(atoms: Iterable[Atom]) -> dict[Operation, str]:
    """The entries among some atoms, inner ones first, each with the name of its buffer."""
    found = {atom for atom in atoms if isinstance(atom, Operation) and atom.operator == "@"}
    return {atom: "".join(map(chr, atom.table)) for atom in sorted(found, key=by_key)}


def is_positive(value: Expr) -> Expr:
    """1 or 0. A lookup clamps its index."""
    return as_expr(lookup((0, 1), value))


def maximum(a: Expr, b: Expr) -> Expr:
    return b + (a - b) * is_positive(a - b)


def minimum(a: Expr, b: Expr) -> Expr:
    return a + b - maximum(a, b)


OPERATORS: dict[str, Callable[[Any, Any], Any]] = {"//": floor_div, "%": modulo, "^": lambda a, b: a ^ b}


class Substitution:
    """Replaces atoms in many expressions, rebuilding each shared atom once."""

    def __init__(self, values: Mapping[Any, Expr | int]) -> None:
        self.replaced = frozenset(values)
        self._images: dict[Atom, Expr] = {atom: as_expr(value) for atom, value in values.items()}

    def __call__(self, expr: Expr) -> Expr:
        if self.replaced.isdisjoint(expr.atoms):
            return expr
        stale = [a for a in expr.atoms if a not in self._images and not self.replaced.isdisjoint(a.inner)]
        for atom in sorted(stale, key=by_key):  # inner atoms first, so that depth needs no recursion
            assert isinstance(atom, Operation)
            self._images[atom] = atom.apply(self._rebuild(atom.left), self._rebuild(atom.right))
        return self._rebuild(expr)

    def _rebuild(self, expr: Expr) -> Expr:
        terms: dict[Monomial, int] = {}
        images = self._images
        for monomial, coefficient in expr.terms.items():
            kept = tuple([atom for atom in monomial if atom not in images])
            if len(kept) == len(monomial):
                terms[monomial] = terms.get(monomial, 0) + coefficient
                continue
            part = Expr({kept: coefficient})
            for atom in monomial:
                if atom in images:
                    part = images[atom] * part
            for product, factor in part.terms.items():
                terms[product] = terms.get(product, 0) + factor
        return Expr({m: c for m, c in terms.items() if c})


# The xor lemmas are proved over 64-bit vectors, so "a power of two" means one of these.
POWERS_OF_TWO = tuple(2**exponent for exponent in range(63))


def _is_power_of_two(value: Any) -> Any:
    return (value >= 1) & (value <= POWERS_OF_TWO[-1]) & ((value & (value - 1)) == 0)


RELATIONS: dict[str, Callable[[Any], Any]] = {
    ">=": lambda value: value >= 0,
    "==": lambda value: value == 0,
    "!=": lambda value: value != 0,
    "pow2": _is_power_of_two,
    "!pow2": lambda value: _is_power_of_two(value) ^ True,
}
_OPPOSITE = {"==": "!=", "!=": "==", "pow2": "!pow2", "!pow2": "pow2"}


class Condition:
    """A `Literal` or a `Junction`. Combine with `&`, `|` and `~`."""

    __slots__ = ()
    __array_ufunc__ = None

    @property
    def atoms(self) -> frozenset[Atom]:
        raise NotImplementedError

    def literals(self) -> Iterator[Literal]:
        raise NotImplementedError

    def map_literals(self, change: Callable[[Literal], Condition]) -> Condition:
        raise NotImplementedError

    def __invert__(self) -> Condition:
        raise NotImplementedError

    @property
    def symbols(self) -> frozenset[Symbol]:
        return frozenset(atom for atom in self.atoms if isinstance(atom, Symbol))

    def substitute(self, values: Mapping[Any, Expr | int] | Substitution) -> Condition:
        replace = values if isinstance(values, Substitution) else Substitution(values)
        if replace.replaced.isdisjoint(self.atoms):
            return self
        return self.map_literals(lambda old: literal(old.relation, replace(old.expr)))

    def __and__(self, other: Condition | bool) -> Condition:
        return all_of((self, other))

    def __or__(self, other: Condition | bool) -> Condition:
        return any_of((self, other))

    __rand__ = __and__
    __ror__ = __or__

    def __bool__(self) -> bool:
        if self is TRUE or self is FALSE:
            return self is TRUE
        raise unknown_to_python(
            f"Python cannot branch on `{self}`, which is not known yet; in a kernel write "
            "`with gpu.when(...)`, and join conditions with &, | and ~"
        )


class Literal(Condition):
    """`expr >= 0`, `expr == 0`, `expr != 0`, or `expr` is (not) a power of two. Build with `literal`."""

    __slots__ = ("_hash", "expr", "relation")

    def __init__(self, relation: str, expr: Expr) -> None:
        self.relation, self.expr = relation, expr
        self._hash: int | None = None

    @property
    def atoms(self) -> frozenset[Atom]:
        return self.expr.atoms

    def literals(self) -> Iterator[Literal]:
        yield self

    def map_literals(self, change: Callable[[Literal], Condition]) -> Condition:
        return change(self)

    def __invert__(self) -> Literal:
        if self.relation == ">=":  # Lemma `opposite`.
            return Literal(">=", -1 - self.expr)
        return Literal(_OPPOSITE[self.relation], self.expr)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Literal) and self.relation == other.relation and self.expr == other.expr

    def __hash__(self) -> int:
        if self._hash is None:
            self._hash = hash((self.relation, self.expr))
        return self._hash

    def __reduce__(self) -> tuple[object, ...]:
        return Literal, (self.relation, self.expr)  # a hash holds in one process only

    def sides(self) -> tuple[Expr, str, Expr]:
        """The comparison as people write it: few minus signs, and a lone number on the right."""
        expr, relation = self.expr, self.relation
        left = Expr({monomial: c for monomial, c in expr.terms.items() if c > 0 and monomial})
        if not left.terms or (relation == ">=" and expr.terms.get((), 0) >= _LARGE):
            left = Expr({monomial: -c for monomial, c in expr.terms.items() if monomial})
            return left, relation.replace(">", "<"), left + expr
        right = left - expr
        if relation == ">=" and right.constant is None and right.terms.get(()) == 1:
            return left, ">", right - 1
        return left, relation, right

    def __repr__(self) -> str:
        if self.relation.endswith("pow2"):
            return f"{'not ' * (self.relation == '!pow2')}is_power_of_two({self.expr})"
        return "{} {} {}".format(*self.sides())


class Junction(Condition):
    """All, or any, of two or more parts. Build with `all_of` and `any_of`."""

    __slots__ = ("_atoms", "_members", "needs_all", "parts")

    def __init__(self, needs_all: bool, parts: tuple[Condition, ...]) -> None:
        self.needs_all, self.parts = needs_all, parts
        self._members = frozenset(parts)
        self._atoms: frozenset[Atom] | None = None

    @property
    def atoms(self) -> frozenset[Atom]:
        if self._atoms is None:
            self._atoms = frozenset().union(*[part.atoms for part in self.parts])
        return self._atoms

    def literals(self) -> Iterator[Literal]:
        for part in self.parts:
            yield from part.literals()

    def map_literals(self, change: Callable[[Literal], Condition]) -> Condition:
        return _join(self.needs_all, (part.map_literals(change) for part in self.parts))

    def __invert__(self) -> Condition:
        return _join(not self.needs_all, (~part for part in self.parts))

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Junction)
            and self.needs_all == other.needs_all
            and self._members == other._members
        )

    def __hash__(self) -> int:
        return hash((self.needs_all, self._members))

    def __reduce__(self) -> tuple[object, ...]:
        return _join, (self.needs_all, self.parts)

    def __repr__(self) -> str:
        parts = [f"({part})" if isinstance(part, Junction) else str(part) for part in self.parts]
        return (" and " if self.needs_all else " or ").join(parts) or str(self.needs_all)


TRUE: Condition = Junction(True, ())
FALSE: Condition = Junction(False, ())


def as_condition(value: Condition | bool) -> Condition:
    if isinstance(value, Condition):
        return value
    return TRUE if value else FALSE


def literal(relation: str, expr: Expr) -> Condition:
    """The literal in lowest terms, or TRUE or FALSE if that is plain from its form.

    Lemmas `rounding` and `lowest_terms`.
    """
    if (value := expr.constant) is not None:
        return as_condition(RELATIONS[relation](value))
    if relation.endswith("pow2"):
        return Literal(relation, expr)
    divisor = math.gcd(*[c for monomial, c in expr.terms.items() if monomial])
    if relation != ">=":
        if expr.terms.get((), 0) % divisor:
            return as_condition(relation == "!=")
        if expr.terms[max(expr.terms, key=monomial_key)] < 0:
            divisor = -divisor
    if divisor != 1:  # only the constant can leave a remainder, and rounding it down is exact
        expr = Expr({monomial: c // divisor for monomial, c in expr.terms.items() if c // divisor})
    return Literal(relation, expr)


def _join(needs_all: bool, conditions: Iterable[Condition | bool]) -> Condition:
    neutral, decisive = (TRUE, FALSE) if needs_all else (FALSE, TRUE)
    parts: dict[Condition, None] = {}
    for condition in map(as_condition, conditions):
        if condition is decisive:
            return decisive
        if isinstance(condition, Junction) and condition.needs_all == needs_all:
            parts.update(dict.fromkeys(condition.parts))
        else:
            parts[condition] = None
    if len(parts) > 1:
        return Junction(needs_all, tuple(parts))
    return next(iter(parts), neutral)


def all_of(conditions: Iterable[Condition | bool]) -> Condition:
    return _join(True, conditions)


def any_of(conditions: Iterable[Condition | bool]) -> Condition:
    return _join(False, conditions)
