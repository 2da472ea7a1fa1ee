"""Sizes, as users hand them in and get them back.

Inside, a size is a plain `int` (CK's `number<>`), a `Runtime` (known here, but a run-time value to CK)
or an `Expr`. `as_size` converts on the way in and `public` on the way out.
"""

from __future__ import annotations

import itertools
import math
import operator
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NoReturn

from layoutalg import limits
from layoutalg.errors import LayoutError
from layoutalg.expr.conditions import Condition, as_condition, equal
from layoutalg.expr.terms import ESCAPES, Expr, Substitution, Symbol, as_expr, unknown_to_python

Size = int | Expr
_ARITHMETIC = ("add", "sub", "mul", "floordiv", "mod", "xor")
# Our division is total and a kernel's is not, so whoever traces a kernel is told of each divisor.
ON_DIVISOR: ContextVar[Callable[[Expr], None]] = ContextVar("on_divisor", default=lambda _: None)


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
    if not isinstance(names, str) or not (words := names.replace(",", " ").split()):
        raise LayoutError(f'symbols takes names in one string, such as "N H W C", not {names!r}')
    least = None if minimum is None else as_integer(minimum, "minimum")
    made = tuple(public(Symbol.size(word, least).expr) for word in words)
    return made if len(made) > 1 else made[0]


class TracedCondition:
    """A comparison of traced values. Every operator gives another, so that none is decided by Python."""

    __slots__ = ("condition",)
    __array_ufunc__ = None

    def __init__(self, condition: Condition) -> None:
        self.condition = condition

    def __and__(self, other: object) -> TracedCondition:
        return TracedCondition(self.condition & as_test(other, "each side of &"))

    def __or__(self, other: object) -> TracedCondition:
        return TracedCondition(self.condition | as_test(other, "each side of |"))

    def __invert__(self) -> TracedCondition:
        return TracedCondition(~self.condition)

    def __ne__(self, other: object) -> TracedCondition:  # type: ignore[override]
        a, b = self.condition, as_test(other, "what a condition is compared with")
        return TracedCondition((a & ~b) | (~a & b))

    def __eq__(self, other: object) -> TracedCondition:  # type: ignore[override]
        return ~(self != other)

    __rand__, __ror__, __xor__, __rxor__ = __and__, __or__, __ne__, __ne__

    def __bool__(self) -> bool:
        return bool(self.condition)

    def __repr__(self) -> str:
        return repr(self.condition)


def as_test(value: Any, what: str) -> Condition:
    """Accept a comparison of traced values, a SymPy relation or a bool. `~True` is -2, and so refused."""
    if isinstance(value, TracedCondition):
        return value.condition
    if isinstance(value, Condition | bool) or (getattr(value, "dtype", None) == "bool" and not value.ndim):
        return as_condition(value)
    if is_sympy(value):
        from layoutalg.expr.sympy_bridge import condition_from_sympy

        return condition_from_sympy(value)
    raise LayoutError(f"{what} must be a comparison such as `gpu.thread_id < 64`, not {value!r}")


class Traced:
    """A value that a kernel body computes with but Python cannot know: an id, a counter, a symbolic size.

    Every comparison, `==` too, gives a condition, so that an `if` on one fails instead of picking a branch.
    """

    __slots__ = ("expr",)
    __array_ufunc__ = None

    def __init__(self, expr: Expr) -> None:
        self.expr = expr

    def __eq__(self, other: object) -> TracedCondition:  # type: ignore[override]
        return TracedCondition(equal(self.expr, as_size(other, "a compared value")))

    def __ne__(self, other: object) -> TracedCondition:  # type: ignore[override]
        return ~(self == other)

    def __neg__(self) -> Traced:
        return Traced(-self.expr)

    def __pow__(self, power: int) -> Traced:
        return Traced(as_expr(math.prod([self.expr] * _shift(power, "a power"))))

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
        divisor = Traced(as_expr(as_size(other, "a divisor")))
        return self // divisor, self % divisor  # type: ignore[operator]

    def __truediv__(self, other: object) -> Any:
        if getattr(other, "takes_traced_operands", False):
            return NotImplemented
        raise LayoutError(f"`{self}` is an integer; to divide, write //")

    __rand__ = __and__
    __rtruediv__ = __truediv__

    def __bool__(self) -> bool:
        return bool(self != 0)

    def __index__(self) -> NoReturn:
        raise unknown_to_python(
            f"`{self}` is not known to Python; to repeat that often, use `gpu.loop({self})`"
        )

    def __hash__(self) -> NoReturn:
        raise TypeError(unknown_to_python(f"unhashable type: `{self}` is not known, so it cannot be a key"))

    def __repr__(self) -> str:
        return repr(self.expr)


def _shift(bits: int, what: str = "a shift") -> int:
    if as_integer(bits, what) not in range(64):
        raise LayoutError(f"{what} must be from 0 to 63, not {bits}")
    return bits


def _tracing_through(method: str) -> Callable[[Traced, object], Any]:
    def traced(self: Traced, other: object) -> Any:
        if getattr(other, "takes_traced_operands", False):  # a tile or a pointer
            return NotImplemented
        operand = as_size(other, "an operand")
        if method.endswith(("floordiv__", "mod__")):
            ON_DIVISOR.get()(self.expr if method.startswith("__r") else as_expr(operand))
        result = getattr(self.expr, method)(operand)
        return Traced(result) if isinstance(result, Expr) else TracedCondition(result)

    return traced


for _name in (*_ARITHMETIC, *(f"r{name}" for name in _ARITHMETIC), "lt", "le", "gt", "ge"):
    setattr(Traced, f"__{_name}__", _tracing_through(f"__{_name}__"))


@contextmanager
def tracing(escapes: list[str]) -> Iterator[None]:
    """Inside this block `public` hands out `Traced` values, and `escapes` gets each refusal to decide."""
    token = ESCAPES.set(escapes)
    try:
        yield
    finally:
        ESCAPES.reset(token)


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
    if ESCAPES.get() is not None or size.has_index:
        return Traced(size)
    from layoutalg.expr.sympy_bridge import to_sympy

    return to_sympy(size)


def public_sizes(sizes: Iterable[Size]) -> tuple[Any, ...]:
    return tuple(map(public, sizes))


def public_condition(condition: Condition | bool) -> Any:
    """A condition as users see it: a bool or SymPy, and inside a kernel body a `TracedCondition`."""
    condition = as_condition(condition)
    if not condition.atoms:
        return bool(condition)
    if ESCAPES.get() is not None or any(atom.has_index for atom in condition.atoms):
        return TracedCondition(condition)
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
