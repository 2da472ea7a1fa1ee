"""Scalar types, type traits, integral constants and integer functions."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce

from layoutalg.cpp.errors import NoMatch
from layoutalg.cpp.handwritten.evaluator import (
    classes,
    expressions,
    integers,
    members,
    objects,
    templates,
    unbound,
)
from layoutalg.cpp.handwritten.evaluator.scopes import Scope
from layoutalg.cpp.handwritten.evaluator.table import SHARED, TABLE, Context
from layoutalg.cpp.handwritten.evaluator.values import (
    BOOL,
    INT,
    LONG,
    SIZE_T,
    UNSIGNED,
    Applied,
    Instance,
    Int,
    IntType,
    Scalar,
    Tuple,
    Value,
    boolean,
    plain,
)
from layoutalg.cpp.handwritten.source.lexer import Token

_USHORT = IntType("unsigned short", 16, False)
_EVERYWHERE = f"std {SHARED}"

# In CK, bf16_t is an unsigned short and half_t is _Float16, so is_same takes those as one type.
_SCALARS: dict[str, dict[str, Value]] = {
    "": {
        "bool": BOOL,
        "char,int8_t": IntType("char", 8, True),
        "unsigned char,uint8_t": IntType("unsigned char", 8, False),
        "short,int16_t": IntType("short", 16, True),
        "unsigned short,ushort,uint16_t": _USHORT,
        "int,int32_t": INT,
        "unsigned int,uint,uint32_t": UNSIGNED,
        "long,int64_t,ptrdiff_t": LONG,
        "unsigned long,uint64_t,size_t": SIZE_T,
        "void": Scalar("void", 0),
        "float": Scalar("float", 4),
        "double": Scalar("double", 8),
        "_Float16": Scalar("half_t", 2),
    },
    SHARED: {
        "index_t": INT,
        "long_index_t": LONG,
        "half_t,fp16_t": Scalar("half_t", 2),
        "bf16_t,bfloat16_t,bhalf_t": _USHORT,
        "fp32_t": Scalar("float", 4),
        "fp64_t": Scalar("double", 8),
        "fp8_t,f8_t": Scalar("fp8_t", 1),
        **{name: Scalar(name, 1) for name in ("bf8_t", "pk_int4_t", "pk_fp4_t", "pk_i4_t", "e8m0_t")},
    },
}
for _namespace, _types in _SCALARS.items():
    for _spellings, _type in _types.items():
        for _name in _spellings.split(","):
            TABLE.names[_namespace, _name] = _type
            if not _namespace and _name.endswith("_t"):
                TABLE.names["std", _name] = TABLE.names[SHARED, _name] = _type


def _constant(value: Int) -> Value:
    return Applied("constant", (Int(value.value, value.type),))


@TABLE.template("constant")
def constant(context: Context, value: Value) -> Value:
    return _constant(integers.known(value, context.scope.run))


@TABLE.template("integral_constant", _EVERYWHERE)
def integral_constant(context: Context, kind: Value, value: Value) -> Value:
    kind = unbound.require(plain(kind), "TYPE")
    if not isinstance(kind, IntType):
        raise NoMatch(f"an integral constant cannot be of type {kind}")
    return _constant(integers.exactly(value, kind, context.scope.run))


@TABLE.template("number Number")
def number(context: Context, value: Value) -> Value:
    return integral_constant(context, INT, value)


@TABLE.template("long_number LongNumber")
def long_number(context: Context, value: Value) -> Value:
    return integral_constant(context, LONG, value)


@TABLE.template("bool_constant", _EVERYWHERE)
def bool_constant(context: Context, value: Value) -> Value:
    return _constant(boolean(integers.is_true(value, context.scope.run)))


@TABLE.constructor("constant")
def _make_constant(kind: Applied, items: Sequence[Value], scope: Scope, at: Token) -> Value:
    return replace(integers.as_int(kind.arguments[0], scope.run), is_number=True)


@TABLE.method("number", "value", is_property=True)
def _value(context: Context, receiver: Int) -> Value:
    return Int(receiver.value, receiver.type)


@TABLE.template("remove_cvref_t remove_cv_t remove_const_t remove_reference_t decay_t", _EVERYWHERE)
def remove_cvref(context: Context, kind: Value) -> Value:
    return plain(kind)


@TABLE.template("is_same", _EVERYWHERE)
def is_same(context: Context, left: Value, right: Value) -> Value:
    return _constant(boolean(templates.same(left, right)))


@TABLE.template("is_base_of_v", _EVERYWHERE)
def is_base_of(context: Context, base: Value, derived: Value) -> Value:
    base, derived = (unbound.require(plain(each), "TYPE") for each in (base, derived))
    return boolean(isinstance(derived, Instance) and base in [derived, *classes.ancestors(derived)])


@TABLE.template("conditional_t", "std")
def conditional(context: Context, test: Value, yes: Value, no: Value) -> Value:
    return yes if integers.is_true(test, context.scope.run) else no


@TABLE.template("tuple_element_t", _EVERYWHERE)
def tuple_element(context: Context, index: Value, kind: Value) -> Value:
    kind = unbound.require(plain(kind), "'tuple<...>'")
    if not isinstance(kind, Applied) or kind.name != "tuple":
        raise NoMatch(f"expected a tuple type, found {kind}")
    return kind.arguments[members.position(index, len(kind.arguments), context.scope)]


@TABLE.function("get_warp_size")
def get_warp_size(context: Context) -> Value:
    return Int(context.scope.run.wave_size)


def _operands(context: Context, values: Sequence[Value]) -> list[Int]:
    if len(values) == 1 and isinstance(values[0], Tuple) and values[0].element_type is objects.BRACED:
        values = values[0].items
    if not values:
        raise NoMatch("this function needs at least one argument")
    return expressions.gather(partial(integers.as_int, value, context.scope.run) for value in values)


def _extreme(context: Context, comparison: str, values: Sequence[Value]) -> Value:
    run, at = context.scope.run, context.at

    def pick(left: Int, right: Int) -> Int:
        kind = left.type if left.type == right.type else integers.common_type(left.type, right.type)
        chosen = left if integers.binary(comparison, left, right, run, at).value else right
        return left if left == right else integers.convert(chosen, kind, run, at)

    return reduce(pick, _operands(context, values))


@TABLE.function("min", _EVERYWHERE)
def minimum(context: Context, *values: Value) -> Value:
    return _extreme(context, "<=", values)


@TABLE.function("max", _EVERYWHERE)
def maximum(context: Context, *values: Value) -> Value:
    return _extreme(context, ">=", values)


def _known_operands(context: Context, values: Sequence[Value]) -> tuple[list[int], bool]:
    known = [integers.known(each, context.scope.run) for each in _operands(context, values)]
    return [each.value for each in known], all(each.is_number for each in known)


@TABLE.function("gcd", _EVERYWHERE)
def gcd(context: Context, *values: Value) -> Value:
    numbers, is_number = _known_operands(context, values)
    return replace(integers.exactly(Int(math.gcd(*numbers)), INT, context.scope.run), is_number=is_number)


@TABLE.function("lcm", _EVERYWHERE)
def lcm(context: Context, *values: Value) -> Value:
    numbers, is_number = _known_operands(context, values)
    return replace(integers.exactly(Int(math.lcm(*numbers)), INT, context.scope.run), is_number=is_number)


@TABLE.function("next_power_of_two")
def next_power_of_two(context: Context, *values: Value) -> Value:
    (value, *_), is_number = _known_operands(context, values or context.explicit)
    power = integers.exactly(Int(1 << (value - 1).bit_length()), INT, context.scope.run)
    return replace(power, is_number=is_number or not values)


@TABLE.function("__builtin_amdgcn_readfirstlane amd_wave_read_first_lane", "")
def read_first_lane(context: Context, value: Value) -> Value:
    return value
