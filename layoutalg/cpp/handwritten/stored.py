"""Rebuild a layout from what CK stores of it, as its type or its printed form shows it."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from layoutalg.cpp.errors import Unsupported
from layoutalg.cpp.reading import Layout, at_run_time, base_of
from layoutalg.expr.conditions import Condition, at_least, equal
from layoutalg.expr.sizes import Size
from layoutalg.expr.terms import Symbol
from layoutalg.layout import transforms
from layoutalg.layout.adaptor import Step
from layoutalg.layout.descriptor import Promise, TensorDescriptor
from layoutalg.layout.distribution import make_static_tile_distribution
from layoutalg.layout.encoding import TileDistributionEncoding
from layoutalg.layout.transform import TRANSFORM_KINDS, UNKNOWN, Transform

_SYMBOLIC = "a type does not hold run-time sizes: each is a symbol, taken to fit what is below"
_RUN_TIME = ("int", "long", "unsigned", "index_t", "long_index_t")
_PLAIN_WORDS = (*_RUN_TIME, "true", "false", "bool", "void", "nullptr")


class Term(NamedTuple):
    name: str
    items: list[Item]

    def inner(self, name: str) -> Term:
        for item in self.items:
            if isinstance(item, Term) and item.name == name:
                return item
        raise Unsupported(f"this {self.name} holds no {name}")

    def is_generic(self) -> bool:
        """Whether it names template parameters, as the declaration quoted in a message does."""
        return any(
            item.is_generic()
            if isinstance(item, Term)
            else isinstance(item, str) and item not in _PLAIN_WORDS
            for item in self.items
        )


Item = Term | int | str


def _plain(item: Item) -> Any:
    """An integer, a word, or nested lists of them."""
    if not isinstance(item, Term):
        return {"true": True, "false": False}.get(item, item) if isinstance(item, str) else item
    if item.name in ("constant", "integral_constant", "number", "Number", "long_number") and item.items:
        return _plain(item.items[-1])
    return [_plain(each) for each in item.items]


def build_layout(term: Term, is_type: bool) -> tuple[Layout, list[str]]:
    """The layout, and what had to be assumed because the text does not show it."""
    if term.name == "tile_distribution":
        term = term.inner("tile_distribution_encoding")
    try:
        if term.name != "tile_distribution_encoding":
            builder = _DescriptorBuilder(is_type, is_old=term.name == "TensorDescriptor")
            return builder.descriptor(term), list(builder.notes)
        lists = [_plain(item) for item in term.items if isinstance(item, Term)][:6]
        return make_static_tile_distribution(TileDistributionEncoding(*lists)), []
    except (TypeError, IndexError, KeyError, AttributeError):
        raise Unsupported(f"this {term.name} does not have the parts that CK gives one") from None


class _DescriptorBuilder:
    def __init__(self, is_type: bool, is_old: bool) -> None:
        self.is_type, self.is_old = is_type, is_old
        self.lengths: dict[int, Size] = {}
        self._offset_dim: int | None = None  # above a base offset, so with no length of its own
        self.facts: list[Condition] = []
        self.notes: dict[str, None] = {}
        if not is_type:
            self.notes["print() does not show which lengths are number<>s; all are taken to be"] = None

    def descriptor(self, term: Term) -> TensorDescriptor:
        items: list[Any] = term.items
        if not self.is_type:
            adaptor = term.inner("tensor_adaptor").items
            items = [*adaptor[:3], *adaptor[4:], *items[1:]]  # without the bottom dimension, which is 0
        lowers, uppers, top, space, *guarantees = map(_plain, items[1:7]) if items[4:] else [[]] * 4
        steps = []
        unused = {0}
        for stored, lower, upper in zip(items[0].items, lowers, uppers):
            if not unused.issuperset(lower) or not {0, *self.lengths}.isdisjoint(upper):
                raise Unsupported(
                    f"the dimensions {lower} and {upper} of this {stored.name} do not fit the rest"
                )
            transform = self._transform(stored, lower, upper)
            counts = transform.get_num_of_lower_dimension(), len(transform.upper_lengths)
            if counts != (len(set(lower)), len(set(upper))) or counts != (len(lower), len(upper)):
                raise Unsupported(f"this {stored.name} cannot join the dimensions {lower} and {upper}")
            self.lengths.update(zip(upper, transform.upper_lengths))
            unused = unused.difference(lower).union(upper)
            steps.append(Step(transform, tuple(lower), tuple(upper)))
        is_numbered = sorted(self.lengths) == list(range(1, len(self.lengths) + 1))
        if sorted(top) != sorted(unused) or len(steps) != len(items[0].items) or not is_numbered:
            raise Unsupported("the dimensions of this descriptor do not fit its transforms")
        return self._finished(steps, tuple(top), space, guarantees)

    def _finished(
        self, steps: list[Step], top: tuple[int, ...], space: Any, guarantees: list[list[int]]
    ) -> TensorDescriptor:
        if (base := base_of(steps)) is None:
            raise Unsupported("only a descriptor that starts from make_naive_tensor_descriptor is supported")
        promise = Promise(*(int(each[steps[0].upper[-1]]) for each in guarantees))
        if self.is_old and isinstance(base, transforms.Unmerge):
            promise = Promise(UNKNOWN, 1)
        first = steps[0].transform
        if not self.is_type and promise.vector_length == UNKNOWN and isinstance(first, transforms.Unmerge):
            # Newer CK claims the last length unless it is a run-time value, which print() does not show.
            *outer, last = first.up_lengths
            steps[0] = steps[0]._replace(transform=transforms.Unmerge((*outer, at_run_time(last))))
        if promise.vector_length < 1 and promise.vector_length != UNKNOWN:
            raise Unsupported(f"the guaranteed vector length is {promise.vector_length}")
        result = TensorDescriptor(tuple(steps), (0,), top, labels=((0, "offset"),), promise=promise)
        size = result.element_space_size
        if isinstance(space, int) and isinstance(size, int) and space != size:
            raise Unsupported(f"the element space has size {space}, but the lengths and strides span {size}")
        if space in _RUN_TIME and isinstance(first, transforms.Offset):
            steps[0] = steps[0]._replace(transform=transforms.Offset(size, first.offset))
            result = TensorDescriptor(tuple(steps), (0,), top, labels=result.labels, promise=promise)
        return result.assuming(*self.facts) if self.facts else result

    def _transform(self, stored: Term, lower: Sequence[int], upper: Sequence[int]) -> Transform:
        name = stored.name.lower().replace("_", "")
        kind = next((each for each in _KINDS if name.startswith(each)), None)
        if kind is None:
            raise Unsupported(f"the transform {stored.name} is not supported in a type or in printed text")
        arguments = [_plain(item) for item in stored.items]
        if self.is_type:
            return self._from_type(kind, name, arguments, lower, upper)
        return self._from_print(kind, name, arguments, lower)

    def _from_print(self, kind: str, name: str, fields: list[Any], lower: Sequence[int]) -> Transform:
        """print() shows upper lengths, where the factories take lower ones."""
        first, *rest = fields
        if kind.endswith("pad"):
            self.notes["print() does not show whether a pad's check is skipped; none is taken to be"] = None
            return _KINDS[kind](first[0] - sum(rest), *rest)
        if kind == "xor":
            self.notes["print() does not show xor's modulo flag; it is taken to be on"] = None
        if kind == "slice":
            return transforms.Slice(self.lengths[lower[0]], *rest)
        if kind == "modulo":
            return transforms.Modulo(first, rest[0][0])
        if kind in ("passthrough", "insert", "offset"):
            return _KINDS[kind](first[0], *rest)
        return _maker(kind, name)(first, *rest[: kind == "embed"])

    def _from_type(
        self, kind: str, name: str, arguments: list[Any], lower: Sequence[int], upper: Sequence[int]
    ) -> Transform:
        """A type shows only that a size is run-time. Each becomes a symbol, or the length it must equal."""
        below = [self.lengths.get(dim) for dim in lower]
        label = upper[0] if upper else lower[0]
        first, *rest = arguments

        def sized(value: Any, symbol: str, minimum: int = 1, known: Size | None = None) -> Any:
            if value not in _RUN_TIME:
                return value
            self.notes[_SYMBOLIC] = None
            return Symbol.size(symbol, minimum).expr if known is None else at_run_time(known)

        if kind in ("merge", "xor"):
            lengths = [sized(value, "", known=known) for value, known in zip(first, below)]
            return _maker(kind, name)(lengths, *rest[: kind == "xor"])
        if kind in ("embed", "unmerge", "replicate"):
            lengths = [sized(value, f"length{dim}") for value, dim in zip(first, upper)]
            if kind != "embed":
                if kind == "unmerge" and below[0] is not None and any(value in _RUN_TIME for value in first):
                    self.facts.append(equal(math.prod(lengths), below[0]))
                return _KINDS[kind](lengths)
            strides = [sized(value, f"stride{dim}") for value, dim in zip(rest[0], upper)]
            is_symbolic = any(value in _RUN_TIME for value in (*first, *rest[0]))
            if is_symbolic and below[0] is not None and lower[0] != self._offset_dim:
                self.facts.append(at_least(below[0] - 1, sum((n - 1) * s for n, s in zip(lengths, strides))))
            return transforms.Embed(tuple(lengths), tuple(strides))
        is_run_time = any(value in _RUN_TIME for value in rest or [first])
        if kind in ("freeze", "slice", "modulo", "offset") and is_run_time:
            raise Unsupported(
                f"a type does not hold the run-time arguments of a {kind}; paste the code instead"
            )
        if kind == "offset" and lower[0] == 0:
            self._offset_dim = upper[0]
        first = sized(first, f"length{label}", known=below[0] if below else None)
        return _KINDS[kind](first, *(sized(value, f"pad{label}_{at}", 0) for at, value in enumerate(rest)))


def _maker(kind: str, name: str) -> Callable[..., Transform]:
    return transforms.MergeDivisionMod if name.startswith(("mergev3", "mergev4")) else _KINDS[kind]


# By the start of CK's class name in lower case without underscores, which serves both of its libraries.
_KINDS: dict[str, Callable[..., Transform]] = {
    kind.replace("_", ""): TRANSFORM_KINDS[kind] for kind in TRANSFORM_KINDS if kind != "indexing"
}
