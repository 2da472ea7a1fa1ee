"""Which transform a descriptor's counterexample comes from, and what is wrong with its arguments."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from layoutalg.checks.report import Finding
from layoutalg.layout.adaptor import Step, TensorAdaptor
from layoutalg.layout.transforms import Embed, Merge, Unmerge, Xor
from layoutalg.verify.trusted.verdict import Status

_Values = Mapping[int, Any]  # of each dimension of the graph


class Cause(NamedTuple):
    step: int
    text: str


def causes(d: TensorAdaptor, findings: Iterable[Finding]) -> list[Cause]:
    found: list[Cause] = []
    for finding in findings:
        example = finding.counterexample
        if finding.role == "requirement" and finding.status is Status.REFUTED and example is not None:
            sized = d.subs(example.sizes) if example.sizes else d
            if not sized.size_symbols and all(len(index) == len(d.top) for index in example.indices):
                walks = [sized.walk(index).values for index in example.indices]
                found += list(_blamed(sized, finding.name, walks))[-1:]
    return list(dict.fromkeys(found))


def _blamed(d: TensorAdaptor, name: str, walks: Sequence[_Values]) -> Iterator[Cause]:
    """From memory upwards. The last is where the walk first goes wrong."""
    lengths: _Values = d.dimension_lengths
    for number, step in enumerate(d.steps):
        text = ""
        if any(_leaves(step, walk, lengths) for walk in walks) and name in ("padding_valid", "injective"):
            text = _why_outside(step, lengths)
        elif name in ("injective", "bijective") and len(walks) == 2 and _joins(step, *walks):
            text = _why_joined(step)
        elif name in ("vector_safe", "wanted_vector") and isinstance(step.transform, Xor):
            rows, columns = ({walk[dim] for walk in walks} for dim in step.upper)
            is_reordered = len(rows) == 1 and len({w[step.lower[1]] - w[step.upper[1]] for w in walks}) > 1
            if is_reordered and len(columns) > 1:
                text = "the xor reorders the elements of a vector; unmerge the vector off its column first"
        if text:
            yield Cause(number, text)


def _leaves(step: Step, walk: _Values, lengths: _Values) -> bool:
    def is_inside(dims: Iterable[int]) -> bool:
        return all(dim not in lengths or 0 <= walk[dim] < lengths[dim] for dim in dims)

    return is_inside(step.upper) and not is_inside(step.lower)


def _joins(step: Step, first: _Values, second: _Values) -> bool:
    return all(first[dim] == second[dim] for dim in step.lower) and any(
        first[dim] != second[dim] for dim in step.upper
    )


def _why_outside(step: Step, lengths: _Values) -> str:
    transform, below = step.transform, tuple(lengths.get(dim) for dim in step.lower)
    own: Any = transform.upper_lengths
    if isinstance(transform, Xor | Merge) and transform.low_lengths != below:
        return f"the {transform.kind} is given the lengths {transform.low_lengths}, and they are {below}"
    if isinstance(transform, Xor) and own[1] & (own[1] - 1):
        return f"the xor's width, {own[1]}, is not a power of two"
    if isinstance(transform, Xor):
        return f"the xor has {own[0]} rows, and does not reduce them modulo its width, {own[1]}"
    if isinstance(transform, Unmerge):
        return f"the unmerge's lengths {own} make {math.prod(own)}, and the dimension below has {below[0]}"
    if transform.kind == "pass_through":
        return f"the pass_through is given the length {own[0]}, and it is {below[0]}"
    return ""


def _why_joined(step: Step) -> str:
    if not isinstance(step.transform, Embed):
        return ""
    pairs: Any = zip(step.transform.coefficients, step.transform.up_lengths)
    span = 1
    for stride, length in sorted((abs(stride), length) for stride, length in pairs if length > 1):
        if stride < span:
            return f"the stride {stride} is less than the {span} elements that the smaller strides span"
        span += stride * (length - 1)
    return ""
