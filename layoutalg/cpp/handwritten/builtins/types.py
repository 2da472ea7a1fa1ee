"""Scalar types, type traits, integral constants and integer functions."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce

from layoutalg.cpp.errors import Unsupported
from layoutalg.cpp.handwritten.evaluator import (
    classes,
    equality,
    integers,
    objects,
    operators,
    unbound,
)
from layoutalg.cpp.handwritten.evaluator.scopes import Instance, Scope
from layoutalg.cpp.handwritten.evaluator.table import SHARED, TABLE, Context
from layoutalg.cpp.handwritten.evaluator.values import (
    BOOL,
    INT,
    LONG,
    LONG_LONG,
    SIZE_T,
    UNSIGNED,
    UNSIGNED_LONG_LONG,
    VOID,
    Applied,
    Inert,
    Int,
    IntType,
    Modified,
    Scalar,
    Tuple,
    TypeOf,
    Value,
    boolean,
    plain,
    qualified,
)
from layoutalg.cpp.handwritten.parser.declarations import CONSTRUCTOR
from layoutalg.cpp.handwritten.parser.syntax import INEXACT
from layoutalg.cpp.handwritten.source.lexer import Token

_USHORT = IntType("unsigned short", 16, False)
_EVERYWHERE = f"std {SHARED}"
TABLE.with_arguments |= {"min", "max", "next_power_of_two", "declval"}

# In CK, bf16_t is an unsigned short and half_t is _Float16, so is_same takes those as one type.
_SCALARS: dict[str, dict[str, Value]] = {
    "": {
        "bool": BOOL,
        "char": IntType("char", 8, True),
        "signed char,int8_t": IntType("signed char", 8, True),
        "unsigned char,uint8_t": IntType("unsigned char", 8, False),
        "short,int16_t": IntType("short", 16, True),
        "unsigned short,ushort,uint16_t": _USHORT,
        "int,int32_t": INT,
        "unsigned int,uint,uint32_t": UNSIGNED,
        "long,int64_t,ptrdiff_t": LONG,
        "unsigned long,uint64_t,size_t": SIZE_T,
        "long long": LONG_LONG,
        "unsigned long long": UNSIGNED_LONG_LONG,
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
        "bf8_t": Scalar("bf8_t", 1),
        "pk_fp4_t,pk_float4_e2m1_t": Scalar("pk_fp4_t", 1, is_class=True),
        "e8m0_t,e8m0_bexp_t": Scalar("e8m0_t", 1, is_class=True),
        **{name: Scalar(name, 1, is_class=True) for name in ("pk_int4_t", "pk_i4_t")},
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


@TABLE.template("integral_constant")
def integral_constant(context: Context, kind: Value, value: Value) -> Value:
    kind = unbound.require(plain(kind), "TYPE")
    if not isinstance(kind, IntType):
        raise Unsupported(f"an integral constant cannot be of type {kind}")
    return _constant(integers.exactly(value, kind, context.run))


@TABLE.constructor("constant")
def _make_constant(kind: Applied, items: Sequence[Value], scope: Scope, at: Token) -> Value:
    return replace(integers.as_int(kind.arguments[0], scope.run), is_number=True)


TABLE.template("constant")(lambda context, value: _constant(integers.known(value, context.run)))
TABLE.template("number Number")(lambda context, value: integral_constant(context, INT, value))
TABLE.template("long_number LongNumber")(lambda context, value: integral_constant(context, LONG, value))
TABLE.template("bool_constant")(lambda context, flag: _constant(boolean(integers.is_true(flag, context.run))))
TABLE.method("number", "value", is_property=True)(lambda context, own: Int(own.value, own.type))


def _without(modifiers: Sequence[str], context: Context, kind: Value) -> Value:
    return kind.base if isinstance(kind, Modified) and kind.modifier in modifiers else kind


TABLE.template("remove_cvref_t decay_t", _EVERYWHERE)(lambda context, kind: plain(kind))
TABLE.template("remove_cv_t remove_const_t", _EVERYWHERE)(partial(_without, ["const"]))
TABLE.template("remove_reference_t", _EVERYWHERE)(partial(_without, ["&", "&&"]))
TABLE.template("is_same")(lambda context, left, right: _constant(boolean(equality.same(left, right))))
TABLE.template("is_same_v", _EVERYWHERE)(lambda context, left, right: boolean(equality.same(left, right)))
TABLE.function("get_warp_size")(lambda context: Int(context.run.wave_size))


@TABLE.function("declval", "std")
def declval(context: Context) -> Value:
    kind = plain(context.explicit[0]) if context.explicit else VOID
    if isinstance(kind, Applied | Instance) and (
        classes.declares(kind, CONSTRUCTOR) or not objects.is_stateless(kind)
    ):
        return Inert(f"a value of type {kind}", kind)
    return objects.construct(kind, [], context.scope, context.at)


@TABLE.template("is_base_of_v", _EVERYWHERE)
def is_base_of(context: Context, base: Value, derived: Value) -> Value:
    base, derived = (unbound.require(plain(each), "TYPE") for each in (base, derived))
    if isinstance(derived, Applied | TypeOf):
        raise Unsupported(f"the bases of {derived} are not known")
    return boolean(isinstance(derived, Instance) and base in [derived, *classes.ancestors(derived)])


@TABLE.template("conditional_t", "std")
def conditional(context: Context, test: Value, yes: Value, no: Value) -> Value:
    return yes if integers.is_true(test, context.run) else no


@TABLE.template("tuple_element_t", _EVERYWHERE)
def tuple_element(context: Context, index: Value, kind: Value) -> Value:
    is_qualified = isinstance(kind, Modified)
    kind = unbound.require(plain(kind), "'tuple<...>'")
    if not isinstance(kind, Applied) or kind.name != "tuple":
        raise Unsupported(f"expected a tuple type, found {kind}")
    element = kind.arguments[integers.position(index, len(kind.arguments), context.scope)]
    return qualified(element, INEXACT) if is_qualified else element


def _operands(context: Context, values: Sequence[Value]) -> list[Int]:
    if len(values) == 1 and isinstance(values[0], Tuple) and values[0].element_type is objects.BRACED:
        values = values[0].items
    if not values:
        raise Unsupported("this function needs at least one argument")
    if context.explicit:
        kind = plain(context.explicit[0])
        values = [objects.converted(each, kind, context.scope, context.at) for each in values]
    return unbound.gather(partial(integers.as_int, value, context.run) for value in values)


def _extreme(comparison: str, context: Context, *values: Value) -> Value:
    run, at = context.run, context.at

    def pick(left: Int, right: Int) -> Int:
        operators.refuse_overloaded(["<", ">"], [left, right], context.scope)
        kind = left.type if left.type == right.type else integers.common_type(left.type, right.type)
        chosen = left if integers.binary(comparison, left, right, run, at).value else right
        return left if left == right else integers.convert(chosen, kind, run, at)

    return reduce(pick, _operands(context, values))


TABLE.function("min", _EVERYWHERE)(partial(_extreme, "<="))
TABLE.function("max", _EVERYWHERE)(partial(_extreme, ">="))


def _known_operands(context: Context, values: Sequence[Value]) -> tuple[list[int], bool]:
    known = [integers.known(each, context.run) for each in _operands(context, values)]
    return [each.value for each in known], all(each.is_number for each in known)


@TABLE.function("gcd")
def gcd(context: Context, *values: Value) -> Value:
    numbers, is_number = _known_operands(context, values)
    return Int(math.gcd(*(integers.wrapped(each, INT) for each in numbers)), is_number=is_number)


def _in_common_type(function: Callable[..., int], context: Context, *values: Value) -> Value:
    run = context.run
    known = [integers.known(each, run) for each in _operands(context, values)]
    kinds = {each.type for each in known}
    if any(each.value < 0 for each in known) or any(kind.bits < 32 for kind in kinds):
        raise Unsupported(f"{function.__name__} of negative or narrow integers is not supported")
    kind = reduce(integers.common_type, kinds)
    result = integers.exactly(Int(function(*(each.value for each in known)), kind), kind, run)
    return replace(result, is_number=all(each.is_number for each in known))


TABLE.function("gcd", "std")(partial(_in_common_type, math.gcd))
TABLE.function("lcm", _EVERYWHERE)(partial(_in_common_type, math.lcm))


@TABLE.function("next_power_of_two")
def next_power_of_two(context: Context, *values: Value) -> Value:
    (value, *_), is_number = _known_operands(replace(context, explicit=()), values or context.explicit)
    if value < 1:
        raise Unsupported(f"next_power_of_two({value}) is undefined")
    power = integers.exactly(Int(1 << (value - 1).bit_length()), INT, context.run)
    return replace(power, is_number=is_number or not values)


@TABLE.function("__builtin_amdgcn_readfirstlane amd_wave_read_first_lane", "")
def read_first_lane(context: Context, value: Value) -> Value:
    if "threadIdx" in str(value):
        raise Unsupported("reading another lane's value is not supported")
    return replace(value, is_number=False) if isinstance(value, Int) else value
