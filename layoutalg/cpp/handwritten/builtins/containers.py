"""Sequences, tuples and arrays."""

from collections.abc import Iterable
from collections.abc import Sequence as Items
from functools import partial, reduce

from layoutalg.cpp.errors import MAX_PARTS, LimitExceeded, Rejected, Unsupported
from layoutalg.cpp.handwritten.evaluator import calls, integers, members, objects, unbound
from layoutalg.cpp.handwritten.evaluator.members import items_of
from layoutalg.cpp.handwritten.evaluator.scopes import Scope
from layoutalg.cpp.handwritten.evaluator.table import SHARED, TABLE, Context
from layoutalg.cpp.handwritten.evaluator.values import (
    INT,
    SIZE_T,
    VOID,
    Applied,
    Int,
    Sequence,
    Tuple,
    Unbound,
    Value,
    boolean,
    is_reference,
    number,
    plain,
)
from layoutalg.cpp.handwritten.source.lexer import Token

_EVERYWHERE = f"std {SHARED}"
_CONTAINERS = "sequence tuple"
TABLE.with_arguments |= {"make_array", "to_array", "at", "get", "At"}


def integers_of(context: Context, values: Iterable[Value]) -> tuple[int, ...]:
    exact = (partial(integers.exactly, value, INT, context.run) for value in values)
    return tuple(each.value for each in unbound.gather(exact))


def _count(context: Context, value: Value) -> int:
    count = integers.concrete(value, context.run)
    if count < 0:
        raise Rejected(f"a container cannot have {count} items")
    if count > MAX_PARTS:
        raise LimitExceeded(f"{count:,} items are more than the limit of {MAX_PARTS:,}")
    context.run.step(count)
    return count


def _like(context: Context, model: Value, items: Iterable[Value]) -> Value:
    """A container of the same kind as `model`."""
    if isinstance(model, Tuple):
        return Tuple(tuple(items), model.element_type)
    return Sequence(integers_of(context, items))


def _call(context: Context, function: Value, *arguments: Value) -> Value:
    return calls.call(function, arguments, context.scope, context.at)


@TABLE.template("sequence Sequence")
def sequence_type(context: Context, *values: Value) -> Value:
    return Applied("sequence", tuple(map(Int, integers_of(context, values))))


def _register_containers(origin: str, namespace: str) -> None:
    TABLE.template("tuple Tuple", namespace)(lambda context, *kinds: Applied("tuple", kinds, origin))
    TABLE.template("array Array", namespace)(partial(_array_type, origin))
    TABLE.function("make_tuple make_pair", namespace)(lambda context, *items: Tuple(items, origin=origin))


def _array_type(origin: str, context: Context, kind: Value, length: Value) -> Value:
    return Applied("array", (plain(kind), Int(_count(context, length))), origin)


_register_containers("", SHARED)
_register_containers("std", "std")
TABLE.template("built_in_array", "std")(partial(_array_type, "built-in"))
TABLE.function("tie forward_as_tuple", _EVERYWHERE)(lambda context, *items: Tuple(items, origin="tie"))


@TABLE.template("statically_indexed_array StaticallyIndexedArray")
def indexed_array_type(context: Context, kind: Value, length: Value) -> Value:
    return Applied("tuple", (kind,) * _count(context, length))


@TABLE.constructor("sequence")
def _make_sequence(kind: Applied, items: Items[Value], scope: Scope, at: Token) -> Value:
    if items:
        raise Unsupported(f"{kind} takes no values")
    return Sequence(tuple(integers.concrete(each, scope.run) for each in kind.arguments))


@TABLE.constructor("tuple")
def _make_tuple(kind: Applied, items: Items[Value], scope: Scope, at: Token) -> Value:
    has_reference = any(map(is_reference, kind.arguments))
    if items and has_reference and not all(objects.is_stateless(plain(each)) for each in kind.arguments):
        raise Unsupported("a tuple of references is not supported")
    if not items:
        made = unbound.gather(partial(objects.construct, each, [], scope, at) for each in kind.arguments)
        return Tuple(tuple(made), origin=kind.origin)
    if len(items) != len(kind.arguments):
        raise Unsupported(f"{kind} cannot hold {len(items)} values")
    values = (objects.converted(item, plain(each), scope, at) for item, each in zip(items, kind.arguments))
    return Tuple(tuple(values), origin=kind.origin)


@TABLE.constructor("array")
def _make_array(kind: Applied, items: Items[Value], scope: Scope, at: Token) -> Value:
    element, length = kind.arguments[0], integers.concrete(kind.arguments[1], scope.run)
    if len(items) == 1 and isinstance(items[0], Tuple) and not isinstance(element, Applied):
        items = items[0].items  # std::array's double braces, or a copy
    if len(items) > length or 0 < len(items) < length:
        raise Unsupported(
            f"{len(items)} values for {kind} are not supported: CK and std fill the rest differently"
        )
    values = [objects.converted(item, element, scope, at) for item in items]
    return Tuple(tuple(values or [objects.construct(element, [], scope, at)] * length), element, kind.origin)


def _array(context: Context, element: Value, items: Iterable[Value]) -> Value:
    return Tuple(
        tuple(objects.converted(item, element, context.scope, context.at) for item in items), element
    )


TABLE.function("make_multi_index")(lambda context, *items: _array(context, INT, items))
TABLE.function("to_multi_index")(lambda context, container: _array(context, INT, items_of(container)))
TABLE.function("sequence_to_tuple_of_number")(lambda context, container: Tuple(items_of(container)))


@TABLE.function("make_array")
def make_array(context: Context, *items: Value) -> Value:
    if context.explicit:
        return _array(context, plain(context.explicit[0]), items)
    values = [integers.as_int(each, context.run) if isinstance(each, Unbound) else each for each in items]
    kinds = set(map(objects.type_of, values))
    if len(kinds) == 1:
        return _array(context, kinds.pop(), values)
    numbers = [integers.as_int(each, context.run).type for each in values]
    return _array(context, reduce(integers.common_type, numbers, INT), values)


@TABLE.function("to_array")
def to_array(context: Context, container: Value) -> Value:
    if len(context.explicit) != 2:
        raise Unsupported("to_array takes a type and a length as its template arguments")
    element, length = context.explicit
    return _array(context, plain(element), items_of(container)[: _count(context, length)])


TABLE.function("make_sequence")(lambda context, *items: Sequence(integers_of(context, items)))


@TABLE.function("to_sequence")
def to_sequence(context: Context, container: Value) -> Value:
    return Sequence(integers_of(context, items_of(container)))


@TABLE.function("range_sequence")
def range_sequence(context: Context, begin: Value, end: Value, step: Value) -> Value:
    first, last, stride = integers_of(context, (begin, end, step))
    if stride == 0:
        raise Rejected("a range cannot have a step of 0")
    count = _count(context, Int(max(0, (last - first) // stride)))
    return Sequence(tuple(range(first, last, stride))[:count])


@TABLE.function("for_each_number")
def for_each_number(context: Context, indices: Value, body: Value) -> Value:
    for index in items_of(indices):
        _call(context, body, index)
    return VOID


@TABLE.function("generate_tuple")
def generate_tuple(context: Context, function: Value, count: Value) -> Value:
    return Tuple(tuple(_call(context, function, number(index)) for index in range(_count(context, count))))


@TABLE.function("generate_tie")
def generate_tie(context: Context, function: Value, count: Value) -> Value:
    return Tuple(items_of(generate_tuple(context, function, count)), origin="tie")


@TABLE.function("generate_sequence_v2")
def generate_sequence(context: Context, function: Value, count: Value) -> Value:
    return to_sequence(context, generate_tuple(context, function, count))


@TABLE.function("generate_array")
def generate_array(context: Context, function: Value, count: Value) -> Value:
    items = items_of(generate_tuple(context, function, count))
    return _array(context, objects.type_of(items[0]) if items else INT, items)


@TABLE.function("transform_tuples transform_sequences")
def transform(context: Context, function: Value, first: Value, *others: Value) -> Value:
    columns = [items_of(each) for each in (first, *others)]
    if isinstance(first, Sequence):  # CK passes plain integers here, not numbers
        columns = [tuple(map(Int, integers_of(context, column))) for column in columns]
    if len(set(map(len, columns))) > 1:
        raise Rejected("the containers differ in length")
    results = tuple(_call(context, function, *row) for row in zip(*columns))
    return Tuple(results) if isinstance(first, Tuple) else _like(context, first, results)


@TABLE.function("container_reduce")
def container_reduce(
    context: Context, container: Value, function: Value, result: Value, *span: Value
) -> Value:
    begin, end, step = (*integers_of(context, span), None, None, None)[:3]
    if min(integers_of(context, span), default=0) < 0 or step == 0:
        raise Unsupported("container_reduce with a negative bound or step is not supported")
    for item in items_of(container)[begin:end:step]:
        result = _call(context, function, item, result)
    return result


@TABLE.function("reduce_on_sequence")
def reduce_on_sequence(context: Context, container: Value, function: Value, start: Value) -> Value:
    result = Int(integers_of(context, [start])[0])
    for item in integers_of(context, items_of(container)):
        step = integers.as_int(_call(context, function, result, Int(item)), context.run)
        result = integers.convert(step, INT, context.run, context.at)
    return result


@TABLE.function("container_concat merge_sequences concat_tuple")
def concatenate(context: Context, first: Value, *others: Value) -> Value:
    return _like(context, first, [item for each in (first, *others) for item in items_of(each)])


@TABLE.function("unpack")
def unpack(context: Context, function: Value, container: Value) -> Value:
    return _call(context, function, *items_of(container))


@TABLE.method(_CONTAINERS, "at get At")
@TABLE.function("get", "std")
def at(context: Context, container: Value, *indices: Value) -> Value:
    indices = indices or context.explicit
    if len(indices) != 1:
        raise Unsupported(f"expected one index, found {len(indices)}")
    index = number(integers.concrete(indices[0], context.run)) if context.explicit else indices[0]
    return members.element(container, index, context.scope, context.at)


@TABLE.method(_CONTAINERS, "size")
def size(context: Context, container: Value) -> Value:
    is_unsigned = isinstance(container, Tuple) and (not container.element_type or container.origin == "std")
    return Int(len(items_of(container)), SIZE_T if is_unsigned else INT)


def _spread(context: Context, items: Items[Value]) -> tuple[int, ...]:
    return (
        items[0].values if len(items) == 1 and isinstance(items[0], Sequence) else integers_of(context, items)
    )


_of_any, _of_sequence = partial(TABLE.method, _CONTAINERS), partial(TABLE.method, "sequence")
TABLE.method("tuple", "IsTuple")(lambda context, own: boolean(True))
_of_any("Size GetSize")(lambda context, own: Int(len(items_of(own))))
_of_any("front Front")(lambda context, own: at(context, own, number(0)))
_of_any("back Back")(lambda context, own: at(context, own, number(len(items_of(own)) - 1)))
_of_sequence("reverse Reverse")(lambda context, own: Sequence(own.values[::-1]))
_of_sequence("pop_front PopFront")(lambda context, own: Sequence(own.values[1:]))
_of_sequence("pop_back PopBack")(lambda context, own: Sequence(own.values[:-1]))
_of_sequence("push_front PushFront")(lambda context, own, *new: Sequence(_spread(context, new) + own.values))
_of_sequence("push_back PushBack")(lambda context, own, *new: Sequence(own.values + _spread(context, new)))
_of_sequence("transform Transform")(lambda context, own, function: transform(context, function, own))


@TABLE.method("sequence", "extract Extract reorder_new_to_old ReorderGivenNew2Old")
@TABLE.function("get_container_subset container_reorder_given_new2old pick_sequence_elements_by_ids")
def extract(context: Context, container: Value, *indices: Value) -> Value:
    places = map(number, _spread(context, indices))
    return _like(
        context, container, [members.element(container, n, context.scope, context.at) for n in places]
    )


@TABLE.method("sequence", "modify Modify")
def modify(context: Context, container: Sequence, index: Value, value: Value) -> Value:
    items = list(items_of(container))
    items[integers.position(index, len(items), context.scope)] = value
    return _like(context, container, items)
