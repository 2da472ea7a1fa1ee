"""Sequences, tuples and arrays."""

from collections.abc import Iterable
from collections.abc import Sequence as Items
from functools import partial

from layoutalg.cpp.errors import MAX_PARTS, LimitExceeded, NoMatch, Rejected
from layoutalg.cpp.handwritten.evaluator import calls, expressions, integers, members, objects
from layoutalg.cpp.handwritten.evaluator.members import items_of
from layoutalg.cpp.handwritten.evaluator.scopes import Scope
from layoutalg.cpp.handwritten.evaluator.table import SHARED, TABLE, Context
from layoutalg.cpp.handwritten.evaluator.values import (
    INT,
    VOID,
    Applied,
    Int,
    Sequence,
    Tuple,
    Value,
    number,
    plain,
)
from layoutalg.cpp.handwritten.source.lexer import Token

_EVERYWHERE = f"std {SHARED}"
_CONTAINERS = "sequence tuple"


def integers_of(context: Context, values: Iterable[Value]) -> tuple[int, ...]:
    exact = (partial(integers.exactly, value, INT, context.scope.run) for value in values)
    return tuple(each.value for each in expressions.gather(exact))


def _count(context: Context, value: Value) -> int:
    count = integers.concrete(value, context.scope.run)
    if count < 0:
        raise Rejected(f"a container cannot have {count} items")
    if count > MAX_PARTS:
        raise LimitExceeded(f"{count:,} items are more than the limit of {MAX_PARTS:,}")
    context.scope.run.step(count)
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


@TABLE.template("tuple Tuple", _EVERYWHERE)
def tuple_type(context: Context, *kinds: Value) -> Value:
    return Applied("tuple", kinds)


@TABLE.template("array Array statically_indexed_array StaticallyIndexedArray", _EVERYWHERE)
def array_type(context: Context, kind: Value, length: Value) -> Value:
    return Applied("array", (plain(kind), Int(_count(context, length))))


@TABLE.constructor("sequence")
def _make_sequence(kind: Applied, items: Items[Value], scope: Scope, at: Token) -> Value:
    if items:
        raise NoMatch(f"{kind} takes no values")
    return Sequence(tuple(integers.concrete(each, scope.run) for each in kind.arguments))


@TABLE.constructor("tuple")
def _make_tuple(kind: Applied, items: Items[Value], scope: Scope, at: Token) -> Value:
    if not items:
        made = expressions.gather(partial(objects.construct, each, [], scope, at) for each in kind.arguments)
        return Tuple(tuple(made))
    if len(items) != len(kind.arguments):
        raise NoMatch(f"{kind} cannot hold {len(items)} values")
    return Tuple(tuple(objects.converted(item, each, scope, at) for item, each in zip(items, kind.arguments)))


@TABLE.constructor("array")
def _make_array(kind: Applied, items: Items[Value], scope: Scope, at: Token) -> Value:
    element, length = kind.arguments[0], integers.concrete(kind.arguments[1], scope.run)
    if len(items) == 1 and isinstance(items[0], Tuple) and not isinstance(element, Applied):
        items = items[0].items  # std::array's double braces, or a copy
    if len(items) > length or 0 < len(items) < length:
        raise NoMatch(
            f"{len(items)} values for {kind} are not supported: CK and std fill the rest differently"
        )
    values = [objects.converted(item, element, scope, at) for item in items]
    return Tuple(tuple(values or [objects.construct(element, [], scope, at)] * length), element)


@TABLE.function("make_tuple tie make_pair forward_as_tuple", _EVERYWHERE)
def make_tuple(context: Context, *items: Value) -> Value:
    return Tuple(items)


@TABLE.function("make_multi_index make_array")
def make_multi_index(context: Context, *items: Value) -> Value:
    element = plain(context.explicit[0]) if context.explicit else INT
    return Tuple(
        tuple(objects.converted(item, element, context.scope, context.at) for item in items), element
    )


@TABLE.function("to_multi_index to_array")
def to_multi_index(context: Context, container: Value) -> Value:
    return make_multi_index(context, *items_of(container))


@TABLE.function("make_sequence")
def make_sequence(context: Context, *items: Value) -> Value:
    return Sequence(integers_of(context, items))


@TABLE.function("to_sequence")
def to_sequence(context: Context, container: Value) -> Value:
    return make_sequence(context, *items_of(container))


@TABLE.function("sequence_to_tuple_of_number")
def sequence_to_tuple(context: Context, container: Value) -> Value:
    return Tuple(items_of(container))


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


@TABLE.function("generate_tuple generate_tie")
def generate_tuple(context: Context, function: Value, count: Value) -> Value:
    return Tuple(tuple(_call(context, function, number(index)) for index in range(_count(context, count))))


@TABLE.function("generate_sequence_v2")
def generate_sequence(context: Context, function: Value, count: Value) -> Value:
    return to_sequence(context, generate_tuple(context, function, count))


@TABLE.function("generate_array")
def generate_array(context: Context, function: Value, count: Value) -> Value:
    return to_multi_index(context, generate_tuple(context, function, count))


@TABLE.function("transform_tuples transform_sequences")
def transform(context: Context, function: Value, first: Value, *others: Value) -> Value:
    columns = [items_of(each) for each in (first, *others)]
    if isinstance(first, Sequence):  # CK passes plain integers here, not numbers
        columns = [tuple(map(Int, integers_of(context, column))) for column in columns]
    if len(set(map(len, columns))) > 1:
        raise Rejected("the containers differ in length")
    return _like(context, first, [_call(context, function, *row) for row in zip(*columns)])


@TABLE.method("sequence", "transform Transform")
def transform_method(context: Context, container: Sequence, function: Value) -> Value:
    return transform(context, function, container)


@TABLE.function("container_reduce")
def container_reduce(
    context: Context, container: Value, function: Value, result: Value, *span: Value
) -> Value:
    begin, end, step = (*integers_of(context, span), None, None, None)[:3]
    for item in items_of(container)[begin : end : step or None]:
        result = _call(context, function, item, result)
    return result


@TABLE.function("reduce_on_sequence")
def reduce_on_sequence(context: Context, container: Value, function: Value, start: Value) -> Value:
    return objects.converted(
        container_reduce(context, container, function, start), INT, context.scope, context.at
    )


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
        raise NoMatch(f"expected one index, found {len(indices)}")
    item = members.element(container, indices[0], context.scope, context.at)
    is_plain_index = isinstance(indices[0], Int) and not indices[0].is_number and not context.explicit
    if isinstance(container, Sequence) and isinstance(item, Int) and is_plain_index:
        return Int(item.value)
    return item


@TABLE.method(_CONTAINERS, "size Size GetSize")
def size(context: Context, container: Value) -> Value:
    return Int(len(items_of(container)))


@TABLE.method(_CONTAINERS, "front Front")
def front(context: Context, container: Value) -> Value:
    return at(context, container, number(0))


@TABLE.method(_CONTAINERS, "back Back")
def back(context: Context, container: Value) -> Value:
    return at(context, container, number(len(items_of(container)) - 1))


@TABLE.method("sequence", "reverse Reverse")
def reverse(context: Context, container: Sequence) -> Value:
    return Sequence(container.values[::-1])


@TABLE.method("sequence", "pop_front PopFront")
def pop_front(context: Context, container: Sequence) -> Value:
    return Sequence(container.values[1:])


@TABLE.method("sequence", "pop_back PopBack")
def pop_back(context: Context, container: Sequence) -> Value:
    return Sequence(container.values[:-1])


def _spread(context: Context, items: Items[Value]) -> tuple[int, ...]:
    return (
        items[0].values if len(items) == 1 and isinstance(items[0], Sequence) else integers_of(context, items)
    )


@TABLE.method("sequence", "push_front PushFront")
def push_front(context: Context, container: Sequence, *items: Value) -> Value:
    return Sequence(_spread(context, items) + container.values)


@TABLE.method("sequence", "push_back PushBack")
def push_back(context: Context, container: Sequence, *items: Value) -> Value:
    return Sequence(container.values + _spread(context, items))


@TABLE.method("sequence", "extract Extract reorder_new_to_old ReorderGivenNew2Old")
@TABLE.function("get_container_subset container_reorder_given_new2old pick_sequence_elements_by_ids")
def extract(context: Context, container: Value, *indices: Value) -> Value:
    places = map(number, _spread(context, indices))
    return _like(
        context, container, [members.element(container, at, context.scope, context.at) for at in places]
    )


@TABLE.method("sequence", "modify Modify")
def modify(context: Context, container: Sequence, index: Value, value: Value) -> Value:
    items = list(items_of(container))
    items[members.position(index, len(items), context.scope)] = value
    return _like(context, container, items)
