"""Coordinates: an index with the value of every dimension below it, so that it can be moved by steps."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from layoutalg.errors import LayoutError
from layoutalg.expr.conditions import all_of, within
from layoutalg.expr.sizes import Size, as_sizes, public_condition
from layoutalg.layout.adaptor import require_type
from layoutalg.layout.descriptor import TensorDescriptor
from layoutalg.layout.transform import Index, public_index


@dataclass(frozen=True)
class TensorCoordinate:
    hidden: tuple[Size, ...]
    top: tuple[int, ...]

    def get_index(self) -> Index:
        return public_index([self.hidden[dim] for dim in self.top])

    def get_offset(self) -> Any:
        return public_index(self.hidden[:1])[0]


def make_tensor_coordinate(d: TensorDescriptor, index: Sequence[Any]) -> TensorCoordinate:
    require_type(d, TensorDescriptor, "the descriptor")
    values = d.walk(as_sizes(index, "the index", len(d.top))).values
    return TensorCoordinate(tuple(values[dim] for dim in range(len(values))), d.top)


def move_tensor_coordinate(d: TensorDescriptor, c: TensorCoordinate, step: Sequence[Any]) -> TensorCoordinate:
    """The coordinate moved by `step`, each transform updating its lower index as CK's does."""
    _require_match(d, c)
    hidden = list(c.hidden)
    changes = dict(zip(d.top, as_sizes(step, "the step", len(d.top))))
    for dim, change in changes.items():
        hidden[dim] += change
    for transform, lower, upper in reversed(d.steps):
        lower_step = transform.lower_step(
            tuple(changes[dim] for dim in upper),
            tuple(hidden[dim] for dim in lower),
            tuple(hidden[dim] for dim in upper),
        )
        for dim, change in zip(lower, lower_step):
            changes[dim] = change
            hidden[dim] += change
    return TensorCoordinate(tuple(hidden), d.top)


def coordinate_has_valid_offset(d: TensorDescriptor, c: TensorCoordinate) -> Any:
    """Whether the index is within the lengths and passes every pad test; a SymPy condition if symbolic."""
    _require_match(d, c)
    inside = [within(c.hidden[dim], length) for dim, length in zip(d.top, d.lengths)]
    tests = [step.transform.unmasked(tuple(c.hidden[dim] for dim in step.upper)) for step in d.steps]
    return public_condition(all_of([*inside, *tests]))


def _require_match(d: TensorDescriptor, c: TensorCoordinate) -> None:
    require_type(d, TensorDescriptor, "the descriptor")
    require_type(c, TensorCoordinate, "the coordinate")
    if c.top != d.top or len(c.hidden) != d.dimension_count:
        raise LayoutError("the coordinate was made for another descriptor")
