"""CK's layout functions, which call the Python API of the same names."""

import math
from collections.abc import Callable
from collections.abc import Sequence as Items
from dataclasses import replace
from functools import partial
from inspect import signature
from typing import Any

from layoutalg import api as la
from layoutalg.cpp.errors import Rejected, Unsupported
from layoutalg.cpp.handwritten.builtins.containers import integers_of
from layoutalg.cpp.handwritten.evaluator import integers, objects, spelling, unbound
from layoutalg.cpp.handwritten.evaluator.members import items_of
from layoutalg.cpp.handwritten.evaluator.scopes import Scope
from layoutalg.cpp.handwritten.evaluator.table import SHARED, TABLE, Context
from layoutalg.cpp.handwritten.evaluator.values import (
    INT,
    LONG,
    Applied,
    Int,
    IntType,
    Model,
    Sequence,
    Tuple,
    TypeOf,
    Value,
    boolean,
    listed,
    plain,
)
from layoutalg.cpp.handwritten.source.lexer import Token
from layoutalg.cpp.reading import distribution_of
from layoutalg.expr.evaluate import bounds
from layoutalg.expr.sizes import Runtime, Size, as_integer, as_size
from layoutalg.expr.terms import Expr
from layoutalg.layout import patterns

Converter = Callable[[Context, Value], Any]
TABLE.with_arguments |= {"make_xor_transform", "make_static_distributed_tensor"}


def size(context: Context, value: Value) -> Size:
    number = integers.as_int(value, context.run)
    return as_size(number.value if number.is_number or number.symbols else Runtime(number.value), "a size")


def stride(context: Context, value: Value) -> Size:
    result = size(context, value)
    context.run.symbols.use_as_length(result)
    return result


def length(context: Context, value: Value) -> Size:
    result = stride(context, value)
    if context.run.symbols.case and bounds(result)[1] < 1:
        raise Rejected(f"a length is {result}", rule="empty")
    return result


def shift(context: Context, value: Value) -> Size:
    result = size(context, value)
    context.run.symbols.use_as_shift(result)
    return result


def integer(context: Context, value: Value) -> int:
    return integers.concrete(value, context.run)


def flag(context: Context, value: Value) -> bool:
    return integers.is_true(value, context.run)


def each(convert: Converter) -> Converter:
    return lambda context, value: unbound.gather(partial(convert, context, item) for item in items_of(value))


def model(kind: str) -> Converter:
    def convert(context: Context, value: Value) -> Any:
        if not isinstance(value, Model) or value.kind != kind:
            unbound.require(value, "VALUE")
            raise Unsupported(f"expected {Model(kind, None)}, found {value}")
        return value.value

    return convert


def consumed(kind: str) -> Converter:
    """A layout that another is built from."""

    def convert(context: Context, value: Value) -> Any:
        layout = model(kind)(context, value)
        context.run.consumed.add(layout)
        return layout

    return convert


def as_value(result: Size, kind: IntType = INT) -> Int:
    if isinstance(result, Expr) and result.constant is None:
        names = frozenset(symbol.name for symbol in result.symbols)
        return Int(result, kind, symbols=names, weight=len(result.terms) + len(result.atoms))
    number = as_integer(result, "a size")
    kind = kind if integers.wrapped(number, kind) == number else LONG
    return Int(number, kind, is_number=type(result) is int)


def _register(names: str, kind: str, build: Callable[..., Any], *converters: Converter) -> None:
    """`converters` turn each C++ argument into a Python one. The function's defaults serve for the rest."""

    def run(context: Context, *arguments: Value) -> Value:
        parameters = list(signature(build).parameters.values())[: len(converters)]
        required = sum(parameter.default is parameter.empty for parameter in parameters)
        if not required <= len(arguments) <= len(converters):
            expected = listed(parameter.name for parameter in parameters)
            raise Unsupported(
                f"{names.split()[0]} takes ({expected}), but {len(arguments)} arguments were given"
            )
        values = unbound.gather(partial(convert, context, at) for convert, at in zip(converters, arguments))
        return Model(kind, build(*values))

    TABLE.function(names, f"{SHARED} ck_tile::detail")(run)


def _unmerge(up_lengths: tuple[Size, ...], uses_24_bits: bool = False) -> Any:
    if uses_24_bits:
        raise Unsupported("an unmerge in 24-bit arithmetic is not supported")
    return la.make_unmerge_transform(up_lengths)


def _same_name(kind: str, name: str, *converters: Converter, also: str = "") -> None:
    _register(f"{name} {also}", kind, getattr(la, name), *converters)


_lengths, _strides, _ids = each(length), each(stride), each(each(integer))
_stage = (each(model("transform")), _ids, _ids)
_transform, _descriptor = partial(_same_name, "transform"), partial(_same_name, "descriptor")

# Old CK's other merges are the same map. They differ only in how a coordinate is moved.
_transform("make_merge_transform", _lengths, also="make_merge_transform_v2_magic_division")
_transform(
    "make_merge_transform_v3_division_mod",
    _lengths,
    also="make_merge_transform_v1_carry_check make_merge_transform_v4_no_carry",
)
_transform("make_pass_through_transform", length)
_transform("make_pad_transform", length, shift, shift, flag)
_transform("make_left_pad_transform", length, shift, flag)
_transform("make_right_pad_transform", length, shift, flag)
_transform("make_embed_transform", _lengths, _strides)
_transform("make_freeze_transform", shift)
_transform("make_insert_transform", length)
_transform("make_replicate_transform", _lengths)
_transform("make_slice_transform", length, shift, length)
_transform("make_modulo_transform", length, length)
_transform("make_offset_transform", length, shift)
_transform("make_indexing_transform", length, each(integer))
_register("make_unmerge_transform", "transform", _unmerge, _lengths, flag)
_descriptor("make_naive_tensor_descriptor", _lengths, _strides, integer, integer)
_descriptor("make_naive_tensor_descriptor_with_offset", _lengths, _strides, shift, integer, integer)
_descriptor("make_naive_tensor_descriptor_packed", _lengths, integer)
_descriptor("make_naive_tensor_descriptor_aligned", _lengths, length)
_descriptor("transform_tensor_descriptor", consumed("descriptor"), *_stage)
_same_name("adaptor", "make_single_stage_tensor_adaptor", *_stage)
_register("make_static_tile_distribution", "distribution", distribution_of, consumed("encoding"))
_same_name("encoding", "make_embed_tile_distribution_encoding", consumed("encoding"), consumed("encoding"))
_same_name("encoding", "make_reduce_tile_distribution_encoding", consumed("encoding"), each(integer))
_register("make_static_distributed_tensor", "tile", lambda distribution: distribution, model("distribution"))


@TABLE.function("make_xor_transform", "ck_tile")
@TABLE.function("make_xor_with_modulo_transform", "ck")
def xor_with_modulo(context: Context, lengths: Value) -> Value:
    """Newer CK turns the modulo off with its last template argument."""
    flags = [each for each in context.explicit if isinstance(each, Int)]
    apply_modulo = not flags or flag(context, flags[-1])
    return Model("transform", la.make_xor_transform(_lengths(context, lengths), apply_modulo))


@TABLE.function("make_xor_transform", "ck")
def xor_without_modulo(context: Context, lengths: Value) -> Value:
    return Model("transform", la.make_xor_transform(_lengths(context, lengths), False))


@TABLE.function("chain_tensor_adaptors")
def chain_tensor_adaptors(context: Context, *adaptors: Value) -> Value:
    return Model("adaptor", la.chain_tensor_adaptors(*(model("adaptor")(context, each) for each in adaptors)))


@TABLE.template("tile_distribution_encoding", "ck_tile")
def encoding_type(context: Context, *lists: Value) -> Value:
    if len(lists) != len(objects.ENCODING_PARTS):
        raise Unsupported(
            f"an encoding has six lists ({', '.join(objects.ENCODING_PARTS)}), not {len(lists)}"
        )
    return Applied("tile_distribution_encoding", tuple(map(plain, lists)))


@TABLE.constructor("tile_distribution_encoding")
def _make_encoding(kind: Applied, items: Items[Value], scope: Scope, at: Token) -> Value:
    def part(name: str, written: Value) -> Any:
        convert = _ids if "ss" in name else each(integer)
        return convert(Context(scope, at), objects.construct(written, [], scope, at))

    parts = unbound.gather(partial(part, *pair) for pair in zip(objects.ENCODING_PARTS, kind.arguments))
    spelling.note_encoding(scope.run, kind, encoding := la.TileDistributionEncoding(*parts))
    return Model("encoding", encoding)


@TABLE.template("static_distributed_tensor", "ck_tile")
def tile_type(context: Context, element: Value, distribution: Value) -> Value:
    made = objects.construct(distribution, [], context.scope, context.at)
    return TypeOf(Model("tile", model("distribution")(context, made)))


def _getter(kinds: str, names: str, get: Callable[[Any], Value], is_property: bool = False) -> None:
    TABLE.method(kinds, names, is_property)(lambda context, receiver: get(receiver.value))


def _sizes(sizes: Items[Size]) -> Value:
    return Tuple(tuple(map(as_value, sizes)))


_of_descriptor, _of_distribution = partial(_getter, "descriptor"), partial(_getter, "distribution")
_of_descriptor("get_lengths GetLengths", lambda d: _sizes(d.lengths))
_of_descriptor("get_element_space_size GetElementSpaceSize", lambda d: as_value(d.element_space_size, LONG))
_of_descriptor("get_element_size GetElementSize", lambda d: as_value(math.prod(d.lengths)))
_of_descriptor("get_num_of_dimension GetNumOfDimension", lambda d: Int(len(d.top)))
_of_descriptor("get_tensor_descriptor", lambda d: Model("descriptor", d))
for _spelling in ("is_static", "is_known_at_compile_time", "IsKnownAtCompileTime"):
    _getter("descriptor adaptor", _spelling, lambda d: boolean(d.is_static()))
_of_distribution("get_ys_to_d_descriptor", lambda t: Model("descriptor", t.get_ys_to_d_descriptor()))
_of_distribution("get_ps_ys_to_xs_adaptor", lambda t: Model("adaptor", t.adaptor))
_of_distribution("get_static_tile_distribution_encoding", lambda t: Model("encoding", t.encoding))
_of_distribution("DstrEncode", lambda t: objects.type_of(Model("encoding", t.encoding)), is_property=True)
_getter("distribution tile", "get_lengths", lambda t: _sizes(t.encoding.x_lengths))
_getter("tile", "get_tile_distribution", lambda t: Model("distribution", t))
_getter("tile", "get_thread_buffer_size", lambda t: Int(math.prod(t.encoding.y_lengths)))
_getter("tile", "StaticTileDistribution", lambda t: TypeOf(Model("distribution", t)), is_property=True)


def _register_count(letter: str, part: str) -> None:
    def count(layout: Any) -> Value:
        return Int(len(getattr(getattr(layout, "encoding", layout), part)))

    _getter("encoding distribution", f"NDim{letter}", count, is_property=True)
    _getter("distribution", f"get_num_of_dimension_{letter.lower()}", count)


def _register_list(place: int, name: str, type_name: str) -> None:
    def get(encoding: Any) -> Value:
        return objects.encoding_parts(Model("encoding", encoding))[place]

    _getter("encoding", f"{name}_", get, is_property=True)
    _getter("encoding", type_name, lambda encoding: objects.type_of(get(encoding)), is_property=True)


for _letter, _part in zip("XYPR", ("hs", "ys", "ps", "rs")):
    _register_count(_letter, _part)
_LIST_TYPES = ("RsLengths", "HsLengthss", "Ps2RHssMajor", "Ps2RHssMinor", "Ys2RHsMajor", "Ys2RHsMinor")
for _place, _list_names in enumerate(zip(objects.ENCODING_PARTS, _LIST_TYPES)):
    _register_list(_place, *_list_names)


@TABLE.method("descriptor", "get_length GetLength")
def get_length(context: Context, descriptor: Model, dim: Value) -> Value:
    lengths = descriptor.value.lengths
    return as_value(lengths[integers.position(dim, len(lengths), context.scope)])


@TABLE.method("descriptor", "calculate_offset CalculateOffset")
def calculate_offset(context: Context, descriptor: Model, index: Value) -> Value:
    values, rank = integers_of(context, items_of(index)), len(descriptor.value.top)
    if len(values) != rank or min(values, default=0) < 0:
        raise Unsupported(f"expected {rank} indices that are not negative, found {values}")
    return replace(as_value(*descriptor.value.walk(values).bottom), is_number=False)


def _raking(context: Context, arguments: Items[Value]) -> patterns.Raking:
    threads, rows, columns, vector, pattern, groups = integers_of(context, arguments)
    name = dict(enumerate(patterns.ROW_FACTORS)).get(pattern, str(pattern))
    try:
        return patterns.rake(threads, rows, columns, vector, name, groups, context.run.wave_size)
    except la.LayoutError as error:
        raise Rejected(str(error), rule="static_assert") from None


@TABLE.function("raked_factors", "layoutalg_fallback")
def raked_factors(context: Context, *arguments: Value) -> Value:
    raking = _raking(context, arguments)
    return Sequence((*raking.rows.values(), *raking.columns))


@TABLE.function("raked_distribution", "layoutalg_fallback")
def raked_distribution(context: Context, shuffled: Value, packed: Value, *arguments: Value) -> Value:
    raking = _raking(context, arguments)
    return Model("distribution", raking.distribution(flag(context, shuffled), flag(context, packed)))
