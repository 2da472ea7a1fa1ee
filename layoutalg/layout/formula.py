"""A graph written out as Python assignments, from the top dimensions down.

Each name is assigned once. A dimension with no name of its own is written in place unless it grows long.
"""

from layoutalg.expr.terms import Expr, Operation, Symbol, as_expr
from layoutalg.layout.adaptor import TensorAdaptor
from layoutalg.layout.transform import Transform
from layoutalg.layout.transforms import Indexing, PassThrough

_LONGEST_IN_PLACE = 20  # characters
_LONGEST_LINE = 80


def formula_lines(layout: TensorAdaptor) -> list[str]:
    taken = {*layout.size_symbols, "valid", "table"}
    lines, tests = [], []

    def variable(dim: int) -> Expr:
        name = layout.names[dim]
        while name in taken:
            name += "_"
        taken.add(name)
        return Symbol.index(name).expr

    values = {dim: variable(dim) for dim in layout.top}
    lines += [
        f"# {values[dim]} is the index along {layout.names[dim]}"
        for dim in layout.top
        if str(values[dim]) != layout.names[dim]
    ]
    wanted = _dimensions_to_name(layout)
    for transform, lower, upper in reversed(layout.steps):
        assignments = []
        for dim, result in zip(lower, transform.lower(tuple(values[dim] for dim in upper))):
            values[dim] = value = as_expr(result)
            is_lookup = isinstance(transform, Indexing) and isinstance(value.atom, Operation)
            if is_lookup:
                lines.append(f"table = {transform.arguments[1]}")
            is_long = len(str(value)) > _LONGEST_IN_PLACE and not isinstance(value.atom, Symbol)
            if dim in wanted or is_lookup or is_long:
                values[dim] = variable(dim)
                assignments.append(f"{values[dim]} = {value}")
        together = ";  ".join(assignments)
        lines += [together] if 0 < len(together) <= _LONGEST_LINE else assignments
        if any(transform.masked_sides):
            tests.append(_pad_test(transform, values[lower[0]]))
    return [*lines, f"valid = {' and '.join(reversed(tests))}"] if tests else lines


def _dimensions_to_name(layout: TensorAdaptor) -> set[int]:
    """The bottom, and for each given name the lowest dimension that has it and is really computed."""
    given = {name for _, name in layout.labels} - set(layout.top_names)
    lowest: dict[str, int] = {}
    for transform, lower, _ in layout.steps:
        if not isinstance(transform, PassThrough):
            for dim in lower:
                lowest.setdefault(layout.names[dim], dim)
    return {*layout.bottom, *(dim for name, dim in lowest.items() if name in given)}


def _pad_test(pad: Transform, lower: Expr) -> str:
    index = f"({lower})" if isinstance(lower.atom, Operation) else str(lower)
    below, above = pad.masked_sides
    return "0 <= " * below + index + f" < {as_expr(pad.arguments[0])}" * above
