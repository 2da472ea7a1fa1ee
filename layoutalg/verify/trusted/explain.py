"""Replaying a failing point in Python integers, and saying what goes wrong.

Each function takes a layout with its sizes filled in, and returns None if the point does not fail.
"""

from collections.abc import Sequence

from layoutalg.layout.adaptor import TensorAdaptor
from layoutalg.layout.distribution import TileDistribution
from layoutalg.text import printable, tuple_text
from layoutalg.verify.trusted.claims import Failure
from layoutalg.verify.trusted.counterexample_table import steps_around, trace_table
from layoutalg.verify.trusted.mapping import Layout, graph_of, is_valid, mapping_of

Index = tuple[int, ...]
_MAX_LANES_COUNTED = 4096


def failure(indices: Sequence[Index], *lines: str) -> Failure:
    return Failure(tuple(indices), "\n".join(map(printable, lines)))


def _named(graph: TensorAdaptor, values: Sequence[int]) -> str:
    return ", ".join(f"{graph.names[dim]} {value}" for dim, value in zip(graph.bottom, values))


def _table(layout: Layout, indices: Sequence[Index], steps: set[int] | None = None) -> list[str]:
    graph = graph_of(layout)
    return trace_table(
        graph, f"index {tuple_text(graph.top_names)}", {tuple_text(i): i for i in indices}, steps
    )


def out_of_range(layout: Layout, index: Index, bottom_only: bool) -> Failure | None:
    mapping = mapping_of(layout, with_replicas=False)
    graph, walk = mapping.graph, mapping.graph.walk(index)
    for dim in graph.bottom if bottom_only else mapping.lower_dims():
        if is_valid(graph, index) and not mapping.is_inside(dim, walk.values[dim]):
            start, extent = mapping.range_of(dim)
            what = "the element space" if graph.names[dim] == "offset" else "its real length"
            return failure(
                [index],
                *_table(layout, [index], steps_around(graph, above=[dim])),
                f"No pad masks it, yet {graph.names[dim]} = {walk.values[dim]} is outside {what}, "
                f"[{start}, {start + (extent or 0)}).",
            )
    return None


def collision(layout: Layout, first: Index, second: Index) -> Failure | None:
    graph = mapping_of(layout).graph
    shared = graph.walk(first).bottom
    if first == second or shared != graph.walk(second).bottom:
        return None
    if not (is_valid(graph, first) and is_valid(graph, second)):
        return None
    sentence = f"{tuple_text(first)} and {tuple_text(second)} share {_named(graph, shared)}."
    return failure([first, second], *_table(layout, [first, second]), sentence, *_naming_faults(layout))


def missed(layout: Layout, result: Index) -> Failure:
    sentence = f"No valid index reaches {_named(mapping_of(layout).graph, result)}."
    return failure([], sentence, *_naming_faults(layout))


def _naming_faults(layout: Layout) -> list[str]:
    if not isinstance(layout, TileDistribution):
        return []
    e, names = layout.encoding, dict(layout.component_labels)
    return [
        f"Component {names.get(component, component)} of length {e.length_of(component)} is named "
        + (f"more than once, by {' and '.join(users)}." if users else "by no P or Y.")
        for component in e.components
        if len(users := e.users_of(component)) != 1 and e.length_of(component) != 1
    ]


def empty(layout: Layout) -> Failure | None:
    graph = graph_of(layout)
    for dim, length in graph.dimension_lengths.items():
        if length == 0:
            return failure([], f"{graph.names[dim]} has length 0, so the layout is empty.")
    return None


def unsafe_vector(
    graph: TensorAdaptor, lanes: Sequence[Index], lane: int, checks_lengths: bool
) -> Failure | None:
    """`lanes` are a vector's indices. A window tests pads alone; a descriptor its lengths too."""

    def passes(index: Index) -> bool:
        return is_valid(graph, index) if checks_lengths else bool(graph.walk(index).unmasked)

    start, other = lanes[0], lanes[lane]
    first, offset = (graph.walk(index).bottom[-1] for index in (start, other))
    if passes(start) != passes(other):
        count = sum(passes(lanes[n]) != passes(start) for n in range(min(len(lanes), _MAX_LANES_COUNTED)))
        elements = f"{count} {'element is' if count == 1 else 'elements are'}"
        if len(lanes) > _MAX_LANES_COUNTED:
            elements = "some elements are"
        if passes(start):
            sentence = (
                f"CK tests element 0 only, so {elements} moved that should be padding or lie past the end."
            )
        else:
            sentence = f"CK tests element 0 only, so {elements.replace(' el', ' real el')} read as zero."
    elif passes(start) and offset != first + lane:
        sentence = (
            f"CK moves offset {first + lane} as element {lane}, but that element is at offset {offset}."
        )
    else:
        return None
    moving = [dim for dim, a, b in zip(graph.top, start, other) if a != b]
    columns = {"element 0": start, f"element {lane}": other}
    table = trace_table(graph, f"vector at {tuple_text(start)}", columns, steps_around(graph, below=moving))
    return failure([start, other], *table, sentence)


def misaligned(graph: TensorAdaptor, start: Index, length: int) -> Failure | None:
    offset = graph.walk(start).bottom[-1]
    if not is_valid(graph, start) or offset % length == 0:
        return None
    sentence = f"The vector at {tuple_text(start)} starts at offset {offset}, not at a multiple of {length}."
    return failure([start], *_table(graph, [start]), sentence)


def other_lengths(a: TensorAdaptor, b: TensorAdaptor) -> Failure | None:
    if len(a.bottom) != len(b.bottom):
        return failure([], f"One has {len(a.bottom)} bottom dimensions and the other {len(b.bottom)}.")
    if a.lengths == b.lengths:
        return None
    return failure(
        [], f"The lengths differ: {tuple_text(a.get_lengths())} and {tuple_text(b.get_lengths())}."
    )


def difference(a: TensorAdaptor, b: TensorAdaptor, index: Index) -> Failure | None:
    results = [_named(a, g.walk(index).bottom) if is_valid(g, index) else "padding" for g in (a, b)]
    if results[0] == results[1]:
        return None
    tables = [trace_table(g, name, {tuple_text(index): index}) for name, g in (("first", a), ("second", b))]
    sentence = f"At {tuple_text(index)} the first gives {results[0]} and the second {results[1]}."
    return failure([index], *tables[0], *tables[1], sentence)
