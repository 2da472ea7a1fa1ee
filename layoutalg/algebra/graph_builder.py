"""Building a transform graph from the top down, with lengths filled in and no pass-throughs.

>>> builder = GraphBuilder(Facts(), [12])
>>> row, column = builder.split(builder.top[0], [3, 4])
>>> builder.descriptor(builder.combined([row, column], [10, 1])).get_transforms()
(embed(up_lengths=(3, 4), coefficients=(10, 1)), merge(low_lengths=(3, 4)))
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from layoutalg.algebra.facts import Facts, tidy
from layoutalg.expr.sizes import Size, size_key
from layoutalg.layout.adaptor import Step, TensorAdaptor
from layoutalg.layout.descriptor import Promise, TensorDescriptor
from layoutalg.layout.transform import Transform
from layoutalg.layout.transforms import Embed, Freeze, Insert, Merge, Offset, PassThrough, Slice, Unmerge


class GraphBuilder:
    """Each dimension is an integer handle, and may be consumed once."""

    def __init__(self, facts: Facts, top_lengths: Sequence[Size]) -> None:
        self.facts = facts
        self.lengths = list(top_lengths)
        self.top = tuple(range(len(top_lengths)))
        self._steps: list[Step] = []

    def add(self, transform: Transform, upper: Sequence[int], *lengths: Size) -> tuple[int, ...]:
        """The transform's lower dimensions. They have `lengths`, or else those that it declares."""
        lengths = lengths or transform.lower_lengths or (1,) * transform.get_num_of_lower_dimension()
        lower = tuple(range(len(self.lengths), len(self.lengths) + len(lengths)))
        self.lengths += [tidy(length) if self.facts.at_most(0, length) else 1 for length in lengths]
        self._steps.append(Step(transform, lower, tuple(upper)))
        return lower

    def constant(self, value: Size) -> int:
        return self.add(Freeze(value), (), value + 1)[0]

    def shifted(self, dim: int, amount: Size) -> int:
        if self.facts.same(amount, 0):
            return dim
        return self.add(Offset(self.lengths[dim], amount), (dim,), self.lengths[dim] + amount)[0]

    def combined(self, dims: Sequence[int], strides: Sequence[Size]) -> int:
        """One embed, even of one dimension by 1."""
        lengths = tuple(self.lengths[dim] for dim in dims)
        reach = sum((n - 1) * stride for n, stride in zip(lengths, strides) if self.facts.at_most(0, stride))
        return self.add(Embed(lengths, tuple(strides)), dims, 1 + reach)[0]

    def scaled(self, dim: int, factor: Size) -> int:
        return dim if self.facts.same(factor, 1) else self.combined([dim], [factor])

    def split(self, dim: int, lengths: Sequence[Size]) -> tuple[int, ...]:
        """The digits of a dimension, slowest first."""
        return (dim,) if len(lengths) == 1 else self.add(Merge(tuple(lengths)), (dim,))

    def joined(self, dims: Sequence[int]) -> int:
        """The row-major position of some dimensions."""
        lengths = tuple(self.lengths[dim] for dim in dims)
        return self.add(Unmerge(lengths), dims, math.prod(lengths))[0]

    def adaptor(
        self, bottom: Sequence[int], top_names: Sequence[str] = (), bottom_names: Sequence[str] = ()
    ) -> TensorAdaptor:
        steps, ends = self._finished(bottom)
        numbers = {dim: n for n, dim in enumerate([*ends, *(dim for step in steps for dim in step.upper)])}

        def renumber(dims: Sequence[int]) -> tuple[int, ...]:
            return tuple(numbers[dim] for dim in dims)

        renumbered = tuple(Step(step.transform, renumber(step.lower), renumber(step.upper)) for step in steps)
        labels = (*zip(renumber(ends), bottom_names), *zip(renumber(self.top), top_names))
        return TensorAdaptor(
            renumbered,
            renumber(ends),
            renumber(self.top),
            self.facts.assumptions,
            labels,
            build=self.facts.build,
        )

    def descriptor(
        self, offset: int, top_names: Sequence[str] = (), promise: Promise | None = None
    ) -> TensorDescriptor:
        """The last transforms added must be what a descriptor starts with."""
        a = self.adaptor([offset], top_names, ["offset"])
        return TensorDescriptor(
            a.steps, a.bottom, a.top, a.assumptions, a.labels, promise or Promise(), build=a.build
        )

    def _finished(self, bottom: Sequence[int]) -> tuple[list[Step], list[int]]:
        """The steps from the bottom up, with every loose end tied and every top length as it was given."""
        steps, ends = list(self._steps), list(bottom)
        producers = {dim: place for place, step in enumerate(steps) for dim in step.lower}
        consumed = {dim for step in steps for dim in step.upper}.union(ends)
        loose = [dim for dim in range(len(self.lengths)) if dim not in consumed]
        for dim in sorted(loose, key=lambda dim: producers.get(dim, -1), reverse=True):
            steps.insert(producers.get(dim, -1) + 1, Step(Insert(self.lengths[dim]), (), (dim,)))
        real = {dim: n for step in steps for dim, n in zip(step.upper, step.transform.upper_lengths)}
        inner = {
            dim: len(self.lengths) + dim
            for dim in self.top
            if dim not in real or size_key(real[dim]) != size_key(self.lengths[dim])
        }
        steps = [step._replace(upper=tuple(inner.get(dim, dim) for dim in step.upper)) for step in steps]
        for dim, below in inner.items():
            length = self.lengths[dim]
            is_whole = self.facts.same(real.get(dim, length), length)
            steps.insert(
                0, Step(PassThrough(length) if is_whole else Slice(real[dim], 0, length), (below,), (dim,))
            )
        return steps[::-1], [inner.get(dim, dim) for dim in ends]
