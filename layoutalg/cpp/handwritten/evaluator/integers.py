"""C++ integer arithmetic: promotions, unsigned wrap-around, truncating division, and overflow as an error."""

import operator
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from layoutalg.cpp.errors import Missing, Need, Rejected, Unsupported
from layoutalg.cpp.handwritten.evaluator import classes, unbound
from layoutalg.cpp.handwritten.evaluator.scopes import Object, Run, Scope
from layoutalg.cpp.handwritten.evaluator.values import (
    BOOL,
    INT,
    LONG,
    LONG_LONG,
    SIZE_T,
    UNSIGNED,
    UNSIGNED_LONG_LONG,
    Inert,
    Int,
    IntType,
    Scalar,
    Unbound,
    Value,
    boolean,
)
from layoutalg.cpp.handwritten.source.lexer import Token
from layoutalg.cpp.handwritten.source.preprocessor import is_library
from layoutalg.cpp.reading import Note
from layoutalg.expr.conditions import at_least
from layoutalg.expr.evaluate import bounds
from layoutalg.expr.sizes import Size
from layoutalg.expr.terms import as_expr

_INTEGER = re.compile(r"(0x[0-9a-f]{1,32}|0b[01]{1,64}|0[0-7]{0,32}|[1-9][0-9]{0,32})(u?l{0,2}|l{1,2}u|u?z)")
_Operators = dict[str, Callable[[Any, Any], Any]]
COMPARISONS: _Operators = {"==": operator.eq, "!=": operator.ne, "<": operator.lt, ">": operator.gt}
COMPARISONS |= {"<=": operator.le, ">=": operator.ge}
_RING: _Operators = {"+": operator.add, "-": operator.sub, "*": operator.mul}
_BITWISE: _Operators = {"&": operator.and_, "|": operator.or_, "^": operator.xor}
SIZE_TEST = Note("sizes were compared")  # in a trail, it tells an assertion on sizes from one on flags
OPERATORS = {*COMPARISONS, *_RING, *_BITWISE, "/", "%", "<<", ">>"}


def literal(text: str) -> Value:
    if text in ("true", "false"):
        return boolean(text == "true")
    match = _INTEGER.fullmatch(text.lower().replace("'", "")) if text[0].isdigit() else None
    if match is None:
        kinds = {"f": Scalar("float", 4)} | dict.fromkeys("0123456789.", Scalar("double", 8))
        return Inert(f"the literal {text[:40]}, which is not an integer", kinds.get(text[-1]))
    digits, suffix = match.groups()
    value = int(digits, 8 if digits.isdigit() and digits[0] == "0" else 0)
    for kind in (LONG_LONG, UNSIGNED_LONG_LONG) if "ll" in suffix else (INT, UNSIGNED, LONG, SIZE_T):
        is_wide_enough = kind.bits == 64 or not suffix.strip("u")
        has_right_sign = "u" not in suffix if kind.signed else "u" in suffix or digits[0] == "0"
        if is_wide_enough and has_right_sign and wrapped(value, kind) == value:
            return Int(value, kind)
    raise Unsupported(f"the literal {text} does not fit in 64 bits")


def wrapped(value: int, kind: IntType) -> int:
    if kind == BOOL:
        return int(value != 0)
    lowest = -(1 << (kind.bits - 1)) if kind.signed else 0
    return (value - lowest) % (1 << kind.bits) + lowest


def as_int(value: Value, run: Run) -> Int:
    """`value` where an integer is needed. A run-time value without a binding becomes a symbol."""
    if isinstance(value, Int):
        return value
    if isinstance(value, Unbound):
        if not value.at_run_time:
            raise unbound.missing(value)
        kind = INT if value.type is None or isinstance(value.type, Unbound) else value.type
        if not isinstance(kind, IntType):
            raise Unsupported(f"expected an integer, found {value} of type {kind}")
        if kind == BOOL or kind.enumeration:
            raise unbound.missing(value, "BOOL" if kind == BOOL else "VALUE")
        if value.path in run.symbols.case:
            return Int(wrapped(run.symbols.case[value.path], kind), kind)
        return Int(run.symbols.named(value.path, kind.signed), kind, symbols=frozenset([value.path]))
    if isinstance(value, Object) and (constant := classes.integral_value(value.type)) is not None:
        return as_int(constant, run)
    raise Unsupported(f"expected an integer, found {value}")


def known(value: Value, run: Run) -> Int:
    """`value` where a symbol will not do: in a template argument, a constant or a branch."""
    if isinstance(value, Unbound):
        raise unbound.missing(value)
    result = as_int(value, run)
    if result.symbols:
        raise Missing(Need(path) for path in sorted(result.symbols))
    return result


def concrete(value: Value, run: Run) -> int:
    return int(known(value, run).value)


def is_true(value: Value, run: Run) -> bool:
    if isinstance(value, Unbound):
        raise unbound.missing(value, "BOOL")
    return concrete(value, run) != 0


def convert(value: Int, kind: IntType, run: Run, at: Token) -> Int:
    if not value.symbols or (kind.bits < 32 and kind != value.type):
        return Int(wrapped(concrete(value, run), kind), kind)
    if not kind.signed:
        _rely_on(run, value.value, 0, at, "becomes unsigned")
    return _fitting(replace(value, type=kind))


def _fitting(result: Int) -> Int:
    """Symbols are taken not to overflow, which will not do where even the smallest values wrap."""
    low, high = bounds(result.value)
    limit = 1 << (result.type.bits - result.type.signed)
    if low >= limit or (high < -limit and result.type.signed):
        raise Unsupported(f"{result} wraps around in {result.type}; on run-time values that is not supported")
    return result


def exactly(value: Value, kind: IntType, run: Run) -> Int:
    """A conversion that may not change the value, as of a template argument."""
    number = concrete(value, run)
    if wrapped(number, kind) != number:
        raise Rejected(f"{number} does not fit in {kind}")
    return Int(number, kind)


def promoted(kind: IntType) -> IntType:
    return kind.enumeration.promoted if kind.enumeration else INT if kind.bits < 32 else kind


def common_type(left: IntType, right: IntType) -> IntType:
    kinds = promoted(left), promoted(right)
    if set(kinds) == {LONG_LONG, SIZE_T}:
        return UNSIGNED_LONG_LONG
    return max(kinds, key=lambda kind: (kind.bits, not kind.signed, "long long" in kind.name))


def result_type(symbol: str, left: IntType, right: IntType) -> IntType:
    if symbol in COMPARISONS or symbol in ("&&", "||"):
        return BOOL
    return promoted(left) if symbol in ("<<", ">>") else common_type(left, right)


def unary(symbol: str, operand: Int, run: Run, at: Token) -> Int:
    if symbol == "!":
        result = boolean(not is_true(operand, run))
    elif symbol == "~":
        kind = promoted(operand.type)
        result = Int(wrapped(~concrete(operand, run), kind), kind)
    else:
        result = binary(symbol, Int(0), operand, run, at)
    return replace(result, is_number=operand.is_number)


def binary(symbol: str, left: Int, right: Int, run: Run, at: Token) -> Int:
    """`left symbol right`. It is a `number<>` if both operands are."""
    kind = result_type(symbol, left.type, right.type)
    if symbol in COMPARISONS and left.type != BOOL and not left.type.enumeration:
        run.trail[SIZE_TEST] = None
    if symbol in _RING and not kind.signed and (left.symbols or right.symbols):
        operands = _nearest_zero(left, kind), _nearest_zero(right, kind)
    elif symbol not in ("<<", ">>"):
        common = common_type(left.type, right.type)
        operands = convert(left, common, run, at), convert(right, common, run, at)
    else:
        operands = left, right
    if left.symbols or right.symbols:
        return _symbolic(symbol, *operands, kind, run, at)
    value = _exact(symbol, operands[0].value, operands[1].value, kind)
    if kind.signed and symbol != "<<" and wrapped(value, kind) != value:
        raise Rejected(f"{left} {symbol} {right} overflows {kind}")
    return Int(wrapped(value, kind), kind, left.is_number and right.is_number)


def _nearest_zero(operand: Int, kind: IntType) -> Int:
    """Unsigned sums and products wrap, so 2**32 - 1 acts as -1 does wherever the result is not negative."""
    return operand if operand.symbols else Int(wrapped(operand.value, replace(kind, signed=True)), kind)


def _exact(symbol: str, left: int, right: int, kind: IntType) -> int:
    if symbol in ("/", "%"):
        if right == 0:
            raise Rejected(f"division by zero: {left} {symbol} 0")
        quotient = abs(left) // abs(right) * (-1 if (left < 0) != (right < 0) else 1)
        return quotient if symbol == "/" else left - quotient * right
    if symbol in ("<<", ">>"):
        if not 0 <= right < kind.bits:
            raise Rejected(f"{left} {symbol} {right} shifts by more than {kind} holds")
        return left << right if symbol == "<<" else left >> right
    return int((COMPARISONS.get(symbol) or _RING.get(symbol) or _BITWISE[symbol])(left, right))


def _symbolic(symbol: str, left: Int, right: Int, kind: IntType, run: Run, at: Token) -> Int:
    symbols = left.symbols | right.symbols
    if symbol in ("<<", ">>"):
        power = Int(_exact("<<", 1, concrete(right, run), kind), kind)
        return _symbolic("*" if symbol == "<<" else "/", left, power, kind, run, at)
    if symbol in COMPARISONS:
        outcome = run.symbols.decide(COMPARISONS[symbol], left.value - right.value)
        if outcome is not None:
            return boolean(outcome)
    if symbol in COMPARISONS or symbol in _BITWISE:
        advice = f"\nThe result of `{symbol}` depends on these run-time values, and symbols cannot follow it."
        raise Missing((Need(path) for path in sorted(symbols)), advice=advice)
    # The weight is tested before the operation, which may multiply out two long sums.
    weight = left.weight * right.weight + 1 if symbol == "*" else left.weight + right.weight
    result = Int(0, kind, symbols=symbols, weight=weight)
    if symbol in _RING:
        value = _RING[symbol](left.value, right.value)
        if not kind.signed:
            _rely_on(run, value, 0, at, "is unsigned")
    else:
        if not right.symbols and right.value == 0:
            raise Rejected(f"division by zero: {left} {symbol} 0")
        if bounds(left.value)[1] < 0 or bounds(right.value)[1] < 0:
            raise Unsupported(
                f"{left} {symbol} {right} on run-time values with a negative side is not supported"
            )
        # C++ rounds towards zero and the model rounds down. They agree only on these operands.
        _rely_on(run, left.value, 0, at, "is divided, and C++ rounds towards zero")
        _rely_on(run, right.value, 1, at, "is a divisor")
        run.symbols.use_as_length(right.value)
        value = left.value // right.value if symbol == "/" else left.value % right.value
    return _fitting(replace(result, value=value))


def _rely_on(run: Run, value: Size, least: int, at: Token, why: str) -> None:
    """Record that the model follows C++ here only if `value` is at least `least`."""
    run.symbols.relied_on.update(as_expr(value).symbols)
    if bounds(value)[0] < least:
        place = None if is_library(at.file) else at.place
        run.trail[Note(f"{value} {why}", place, at_least(value, least))] = None


def position(index: Value, length: int, scope: Scope) -> int:
    place = concrete(index, scope.run)
    if not 0 <= place < length:
        raise Rejected(f"index {place} is outside a container of {length} items")
    return place
