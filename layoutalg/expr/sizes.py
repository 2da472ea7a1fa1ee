"""Sizes, as users hand them in and get them back.

Inside, a size is a plain `int` (CK's `number<>`), a `Runtime` (known here, but a run-time value to CK)
or an `Expr`. `as_size` converts on the way in and `public` on the way out.
"""

from __future__ import annotations

import itertools
import operator
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NoReturn

from layoutalg import limits
from layoutalg.errors import LayoutError
from layoutalg.expr.conditions import Condition, as_condition, equal
from layoutalg.expr.terms import Expr, Substitution, Symbol, as_expr

Size = int | Expr
_ARITHMETIC = ("add", "sub", "mul", "floordiv", "mod", "xor")


class Runtime(int):
    """An integer that CK only learns at run time. Arithmetic keeps that mark."""

    __slots__ = ()
    __str__ = int.__repr__

    def __repr__(self) -> str:
        return f"runtime({self})"


def _keeping_runtime(method: Callable[..., Any]) -> Callable[..., Any]:
    def marked(*operands: Any) -> Any:
        result = method(*operands)
        return Runtime(result) if isinstance(result, int) else result

    return marked


for _name in (*_ARITHMETIC, "pow", "lshift", "rshift", "and", "or"):
    for _method in (f"__{_name}__", f"__r{_name}__"):
        setattr(Runtime, _method, _keeping_runtime(getattr(int, _method)))
for _method in ("__neg__", "__pos__", "__abs__"):
    setattr(Runtime, _method, _keeping_runtime(getattr(int, _method)))


def runtime(value: int) -> int:
    """Mark an integer as a run-time value to CK. A plain `int` is a `number<>`.

    >>> runtime(12) // 4
    runtime(3)
    """
    return Runtime(as_integer(value, "runtime's value"))


def symbols(names: str, minimum: int | None = 1) -> Any:
    """SymPy integer symbols that are at least `minimum`: one for one name, else a tuple.

    >>> N, C = symbols("N C")
    """
    from layoutalg.expr.sympy_bridge import to_sympy

    if not isinstance(names, str) or not (words := names.replace(",", " ").split()):
        raise LayoutError(f'symbols takes names in one string, such as "N H W C", not {names!r}')
    least = None if minimum is None else as_integer(minimum, "minimum")
    made = tuple(to_sympy(Symbol.size(word, least).expr) for word in words)
    return made if len(made) > 1 else made[0]


class Traced:
    """A value that a kernel body computes with but Python cannot know: an id, a counter, a symbolic size.

    Every comparison, `==` too, gives a condition, so that an `if` on one fails instead of picking a branch.
    """

    __slots__ = ("expr",)
    __array_ufunc__ = None

    def __init__(self, expr: Expr) -> None:
        self.expr = expr

    def __eq__(self, other: object) -> Condition:  # type: ignore[override]
        return equal(self.expr, as_size(other, "a compared value"))

    def __ne__(self, other: object) -> Condition:  # type: ignore[override]
        return ~(self == other)

    def __neg__(self) -> Traced:
        return Traced(-self.expr)

    def __lshift__(self, bits: int) -> Traced:
        return Traced(self.expr * (1 << _shift(bits)))

    def __rshift__(self, bits: int) -> Traced:
        return Traced(self.expr // (1 << _shift(bits)))

    def __and__(self, mask: int) -> Traced:
        modulus = as_integer(mask, "a mask") + 1
        if modulus < 1 or modulus & (modulus - 1):
            raise LayoutError(f"a mask must be a power of two less 1, not {mask}; write // and % instead")
        return Traced(self.expr % modulus)

    def __divmod__(self, other: object) -> tuple[Traced, Traced]:
        divisor = as_size(other, "a divisor")
        return Traced(self.expr // divisor), Traced(self.expr % divisor)

    def __truediv__(self, other: object) -> NoReturn:
        raise LayoutError(f"`{self}` is an integer; to divide, write //")

    __rand__ = __and__
    __rtruediv__ = __truediv__

    def __bool__(self) -> bool:
        return bool(self != 0)

    def __index__(self) -> NoReturn:
        raise LayoutError(f"`{self}` is not known to Python; to repeat that often, use `gpu.loop({self})`")

    def __repr__(self) -> str:
        return repr(self.expr)


def _shift(bits: int) -> int:
    if as_integer(bits, "a shift") not in range(64):
        raise LayoutError(f"a shift must be from 0 to 63, not {bits}")
    return bits


def _tracing_through(method: str) -> Callable[[Traced, object], Any]:
    def traced(self: Traced, other: object) -> Any:
        result = getattr(self.expr, method)(as_size(other, "an operand"))
        return Traced(result) if isinstance(result, Expr) else result

    return traced


for _name in (*_ARITHMETIC, *(f"r{name}" for name in _ARITHMETIC), "lt", "le", "gt", "ge"):
    setattr(Traced, f"__{_name}__", _tracing_through(f"__{_name}__"))

_is_tracing = ContextVar("is_tracing", default=False)


@contextmanager
def tracing() -> Iterator[None]:
    """Inside this block `public` hands out `Traced` values instead of SymPy expressions."""
    token = _is_tracing.set(True)
    try:
        yield
    finally:
        _is_tracing.reset(token)


def is_sympy(value: object) -> bool:
    return "sympy" in sys.modules and isinstance(value, sys.modules["sympy"].Basic)


def as_size(value: Any, what: str) -> Size:
    """Accept an integer or an integer expression. An expression that is constant is still run-time."""
    if isinstance(value, Traced):
        value = value.expr
    elif type(value) is not int and is_sympy(value):
        from layoutalg.expr.sympy_bridge import from_sympy

        value = from_sympy(value, what)
    if isinstance(value, Expr):
        if value.constant is None:
            return value
        value = Runtime(value.constant)
    if isinstance(value, bool) or not hasattr(value, "__index__") or getattr(value, "shape", ()) != ():
        raise LayoutError(f"{what} must be an integer or an integer expression, not {value!r}")
    number: int = value if isinstance(value, Runtime) else operator.index(value)
    limits.require_at_most(number.bit_length(), limits.MAX_INTEGER_BITS, f"bits in {what}")
    return number


def as_integer(value: Any, what: str) -> int:
    """Accept a known integer, and drop any run-time mark."""
    size = as_size(value, what)
    if isinstance(size, Expr):
        raise LayoutError(f"{what} must be a known integer, not {size}; fill in sizes with .subs()")
    return int(size)


def as_sequence(values: Any, what: str, count: int | None = None) -> tuple[Any, ...]:
    if isinstance(values, str | bytes | set | frozenset | dict) or not isinstance(values, Iterable):
        raise LayoutError(f"{what} must be a sequence, not {values!r}")
    most = limits.MAX_TABLE_LENGTH
    items = tuple(itertools.islice(values, most + 1))  # a range or a generator can be too long to build
    if len(items) > most:
        raise LayoutError(f"entries in {what}: their number is over the limit of {most}")
    if count is not None and len(items) != count:
        raise LayoutError(f"{what} must have {count} entr{'y' if count == 1 else 'ies'}, not {len(items)}")
    return items


def as_sizes(values: Any, what: str, count: int | None = None) -> tuple[Size, ...]:
    items = as_sequence(values, what, count)
    limits.require_at_most(len(items), limits.MAX_RANK, f"entries in {what}")
    return tuple(as_size(item, f"{what}[{place}]") for place, item in enumerate(items))


def as_integers(values: Any, what: str, count: int | None = None) -> tuple[int, ...]:
    return tuple(as_integer(size, f"{what}[{at}]") for at, size in enumerate(as_sizes(values, what, count)))


def public(size: Size) -> Any:
    """A size as users see it: an integer or SymPy, and inside a kernel body a `Traced`."""
    if not isinstance(size, Expr):
        return size
    if size.constant is not None:
        return Runtime(size.constant)
    if _is_tracing.get() or size.has_index:
        return Traced(size)
    from layoutalg.expr.sympy_bridge import to_sympy

    return to_sympy(size)


def public_sizes(sizes: Iterable[Size]) -> tuple[Any, ...]:
    return tuple(map(public, sizes))


def public_condition(condition: Condition | bool) -> Any:
    """A condition as users see it: a bool or SymPy, and inside a kernel body the condition itself."""
    condition = as_condition(condition)
    if not condition.atoms:
        return bool(condition)
    if _is_tracing.get() or any(atom.has_index for atom in condition.atoms):
        return condition
    from layoutalg.expr.sympy_bridge import condition_to_sympy

    return condition_to_sympy(condition)


def is_static(*sizes: Size) -> bool:
    return all(type(size) is int for size in sizes)


def size_key(value: Any) -> Any:
    """A size, or nested tuples of sizes, in a form under which 12 and runtime(12) differ."""
    if isinstance(value, tuple):
        return tuple(map(size_key, value))
    return as_expr(value) if isinstance(value, Runtime) else value


def substitute_sizes(value: Any, replace: Substitution) -> Any:
    """Substitute in a size or in nested tuples of them. What was symbolic stays run-time."""
    if isinstance(value, tuple):
        return tuple(substitute_sizes(item, replace) for item in value)
    return as_size(replace(value), "a size") if isinstance(value, Expr) else value


def symbols_in(value: Any) -> frozenset[Symbol]:
    """The symbols of a size, a condition, or nested tuples of them."""
    if isinstance(value, tuple):
        return frozenset().union(*map(symbols_in, value))
    return value.symbols if isinstance(value, Expr | Condition) else frozenset()


def ceil_div(a: Any, b: Any) -> Any:
    return (a + b - 1) // b
