"""The table in a refutation: indices followed down through each transform."""

from collections.abc import Collection, Mapping, Sequence

from layoutalg.layout.adaptor import TensorAdaptor
from layoutalg.layout.transforms import PassThrough

_MAX_ROWS = 24


def steps_around(graph: TensorAdaptor, above: Collection[int] = (), below: Collection[int] = ()) -> set[int]:
    """The steps that feed the dimensions `above`, and those that the dimensions `below` feed."""
    found, feeding, fed = set(), set(above), set(below)
    steps = list(enumerate(graph.steps))  # from the bottom up
    for number, step in steps:
        if not feeding.isdisjoint(step.lower):
            found.add(number)
            feeding.update(step.upper)
    for number, step in reversed(steps):
        if not fed.isdisjoint(step.upper):
            found.add(number)
            fed.update(step.lower)
    return found


def trace_table(
    graph: TensorAdaptor,
    heading: str,
    columns: Mapping[str, Sequence[int]],
    steps: Collection[int] | None = None,
) -> list[str]:
    walks = [graph.walk(index) for index in columns.values()]
    rows = [[heading, *columns]]
    for number, (transform, lower, upper) in reversed(list(enumerate(graph.steps))):
        if isinstance(transform, PassThrough) or not lower or (steps is not None and number not in steps):
            continue
        above, below = (", ".join(graph.names[dim] for dim in dims) for dims in (upper, lower))
        cells = [
            ", ".join(str(walk.values[dim]) for dim in lower) + ("" if walk.tests[number] else " masked")
            for walk in walks
        ]
        route = below if above in (below, "") else f"{above} -> {below}"
        rows.append([f"  {transform.kind.removesuffix('_v3_division_mod'):<9} {route}", *cells])
    if len(rows) > _MAX_ROWS:
        rows[_MAX_ROWS // 2 : -_MAX_ROWS // 2] = [["  ...", *[""] * len(walks)]]
    widths = [max(map(len, column)) for column in zip(*rows)]
    return ["   ".join(cell.ljust(width) for cell, width in zip(row, widths)).rstrip() for row in rows]
