"""Reading the template parameters and run-time arguments of the built-in kernels."""

from collections.abc import Sequence
from typing import Any

from layoutalg import api as la
from layoutalg.expr import sizes as size
from layoutalg.expr.terms import Expr, as_expr


def parameter(value: Any, what: str, least: int = 1) -> int:
    """A compile-time parameter."""
    return _at_least(size.as_integer(value, what), least, what)  # type: ignore[no-any-return]


def parameters(values: Any, what: str, count: int, least: int = 1) -> tuple[int, ...]:
    return tuple(
        parameter(value, f"each of {what}", least) for value in size.as_integers(values, what, count)
    )


def argument(value: Any, what: str, least: int | None = None) -> Any:
    """A run-time argument, which may be symbolic."""
    return size.public(as_expr(_at_least(size.as_size(value, what), least, what)))


def arguments(values: Any, what: str, count: int | None, least: int | None = None) -> tuple[Any, ...]:
    return tuple(argument(value, f"each of {what}", least) for value in size.as_sizes(values, what, count))


def per_dimension(values: Any, what: str, count: int, least: int) -> tuple[Any, ...]:
    """One argument for each of `count` dimensions; a single value serves them all."""
    return arguments(values if hasattr(values, "__len__") else (values,) * count, what, count, least)


def _at_least(value: Any, least: int | None, what: str) -> Any:
    if least is not None and isinstance(value, int) and value < least:
        raise la.LayoutError(f"{what} must be at least {least}, not {value}")
    return value


def exprs(values: Sequence[Any]) -> list[Expr]:
    """Arguments as expressions, on which comparisons give conditions whether or not they are symbolic."""
    return [as_expr(size.as_size(value, "an argument")) for value in values]


def dot(indices: Sequence[Any], strides: Sequence[Any]) -> Any:
    return sum(index * stride for index, stride in zip(indices, strides, strict=True))


def channels_per_group(channels: Any, groups: Any) -> Expr:
    total, count = exprs([channels, argument(groups, "the number of groups", 1)])
    each = total // count if count.atom is None else total.substitute({count.atom: 1})
    if each * count != total:
        hint = f"; write them as {count}*C" if total.atoms or count.atoms else ""
        raise la.LayoutError(f"{total} channels cannot be shared evenly among {count} groups{hint}")
    return each
