"""CK's objects as layoutalg's. What is known at compile time comes from their types, the rest from memory."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from layoutalg.cpp.errors import CppError, Unsupported
from layoutalg.cpp.lifter.cpp_types import CppType
from layoutalg.cpp.reading import Layout, at_run_time, base_of, distribution_of
from layoutalg.expr.conditions import Condition, all_of, at_least
from layoutalg.expr.sizes import Size
from layoutalg.expr.terms import Expr, Symbol, as_expr
from layoutalg.layout import transforms
from layoutalg.layout.adaptor import Step
from layoutalg.layout.descriptor import Promise, TensorDescriptor
from layoutalg.layout.distribution import TileDistribution
from layoutalg.layout.encoding import TileDistributionEncoding
from layoutalg.layout.transform import UNKNOWN, Transform
from layoutalg.program.dtypes import dtype_name
from layoutalg.program.ir import AddressSpace
from layoutalg.program.view import make_tensor_view
from layoutalg.program.window import TileWindow

_CONSTANTS = ("ck_tile::constant", "ck_tile::integral_constant", "ck::integral_constant")
_SEQUENCES = ("ck_tile::sequence", "ck::Sequence")
_ADDRESS_SPACES: dict[int, AddressSpace] = {0: "generic", 1: "global", 2: "lds"}
_PADS: dict[str, tuple[Callable[..., Transform], tuple[str, ...]]] = {
    "pad": (transforms.Pad, ("left", "right")),
    "leftpad": (transforms.LeftPad, ("left",)),
    "rightpad": (transforms.RightPad, ("right",)),
}
# CK's bf16_t is an unsigned short, and its 8-bit floats are _BitInts.
_ELEMENTS = {
    "_Float16": "fp16",
    "__bf16": "bf16",
    "unsigned short": "bf16",
    "_BitInt": "fp8",
    "unsigned _BitInt": "bf8",
}


class Empty(CppError):
    """A length is below 0 whatever the run-time values are."""


@dataclass(frozen=True)
class Stored:
    """A C++ object. `integer` reads the run-time integer of a type at an offset in the outermost object."""

    type: CppType
    offset: int
    integer: Callable[[CppType, int], Expr]

    def __getitem__(self, name: str) -> Stored:
        if (member := self.type.field(name)) is None:
            raise Unsupported(f"this {self.type.name} has no {name}, as those of known versions of CK have")
        return Stored(member.type, self.offset + member.offset, self.integer)

    def argument(self, place: int) -> Stored:
        """A template argument whose type says all."""
        type = self.type.arguments[place]
        assert isinstance(type, CppType)
        return Stored(type, 0, _no_object)

    def flag(self, place: int, default: bool = False) -> bool:
        given = self.type.arguments[place : place + 1]
        return given[0] == 1 if given else default

    @property
    def items(self) -> list[Stored]:
        if self.type.name == "ck_tile::array":
            element = self["data"].type.base
            count = self.type.arguments[1]
            assert isinstance(count, int)
            return [Stored(element, self.offset + i * element.size, self.integer) for i in range(count)]
        if not self.type.is_tuple:
            raise Unsupported(f"cannot follow sizes that are kept in a {self.type.name}")
        return [Stored(item.type, self.offset + item.offset, self.integer) for item in self.type.items]

    @property
    def is_constant(self) -> bool:
        return self.type.name in _CONSTANTS

    @property
    def size(self) -> Size:
        if self.is_constant and isinstance(value := self.type.arguments[-1], int):
            return value
        if not self.type.is_integer:
            raise Unsupported(f"cannot follow a size of the type {self.type.name}")
        return at_run_time(self.integer(self.type, self.offset))

    @property
    def sizes(self) -> Any:
        """Tuples and sequences nest as they do in CK."""
        if self.type.name in _SEQUENCES:
            return tuple(self.type.arguments)
        if self.is_constant or self.type.is_integer:
            return self.size
        return tuple(item.sizes for item in self.items)


def _no_object(type: CppType, offset: int) -> Expr:
    raise Unsupported("a type does not hold run-time sizes")


def parts(stored: Stored, suffix: str = "") -> Iterator[tuple[str, Stored]]:
    """The layouts in a value, which may be a tuple, an array or a struct, each with the way to it."""
    if stored.type.is_tuple:
        for index, item in enumerate(stored.items):
            yield from parts(item, f"{suffix}[{index}]")
    elif stored.type.name in KINDS:
        yield suffix, stored
    elif stored.type.tag == "array_type":
        element = stored.type.base
        for index in range(stored.type.count if any(parts(replace(stored, type=element))) else 0):
            item = replace(stored, type=element, offset=stored.offset + index * element.size)
            yield from parts(item, f"{suffix}[{index}]")
    elif stored.type.tag in ("structure_type", "class_type"):
        for member in (each for each in stored.type.members if each.is_plain):
            field = replace(stored, type=member.type, offset=stored.offset + member.offset)
            yield from parts(field, f"{suffix}.{member.name}" if member.name else suffix)


class Builder:
    def __init__(self, target: str, dialect: str | None) -> None:
        self._target, self._dialect = target, dialect
        self._in_shifts: set[Symbol] = set()
        self._lengths: set[Symbol] = set()
        self.existence: Condition = all_of(())  # that no length is below 1

    @staticmethod
    def may_be_zero(builders: Sequence[Builder]) -> set[str]:
        """The symbols that are used in a pad, an offset or an origin, and are no length or stride."""
        shifts = {symbol.name for each in builders for symbol in each._in_shifts}
        return shifts - {symbol.name for each in builders for symbol in each._lengths}

    def _strides(self, sizes: tuple[Size, ...]) -> tuple[Size, ...]:
        for terms in (as_expr(size).terms for size in sizes):
            if len(terms) == 1:
                self._lengths.update(atom for atom in next(iter(terms)) if isinstance(atom, Symbol))
        return sizes

    def _checked(self, lengths: tuple[Size, ...]) -> tuple[Size, ...]:
        if negative := [length for length in lengths if isinstance(length, int) and length < 0]:
            raise Empty(f"a length is {negative[0]}; a length cannot be negative")
        self.existence &= all_of(at_least(length, 1) for length in lengths)
        return self._strides(lengths)

    def _shift(self, stored: Stored) -> Size:
        size = stored.size
        self._in_shifts |= as_expr(size).symbols
        return size

    def _transform(self, stored: Stored, below: list[Size | None]) -> Transform:
        library, _, name = stored.type.name.partition("::")
        kind = name.lower().replace("_", "") if library in ("ck", "ck_tile") else ""
        if kind.startswith("mergev"):
            # Old CK's other merges are the same map. They differ only in how a coordinate is moved.
            make = transforms.Merge if kind.startswith("mergev2") else transforms.MergeDivisionMod
            return make(self._checked(stored["low_lengths_"].sizes))
        if kind == "freeze":
            return transforms.Freeze(self._shift(stored["low_idx_"]))
        if kind in _PADS:
            return self._pad(kind, stored)
        if kind == "slice":  # CK keeps the lower length only in the type
            begin, (end,) = self._shift(stored["slice_begin_"]), self._checked((stored["slice_end_"].size,))
            self._checked(stored["up_lengths_"].sizes)
            low = stored.argument(0)
            length = low.size if low.is_constant else at_run_time(end if below[0] is None else below[0])
            return transforms.Slice(length, begin, end)
        if kind not in _FROM_UPPER_LENGTHS:
            raise Unsupported(f"cannot follow the transform {stored.type.name}")
        return _FROM_UPPER_LENGTHS[kind](self, stored, self._checked(stored["up_lengths_"].sizes))

    def _pad(self, kind: str, stored: Stored) -> Transform:
        make, sides = _PADS[kind]
        pads = [self._shift(stored[f"{side}_pad_length_"]) for side in sides]
        (upper,), low = stored["up_lengths_"].sizes, stored.argument(0)
        length = low.size if low.is_constant else at_run_time(as_expr(upper) - sum(pads))
        _require_equal(f"the padded length of this {kind}", upper, length + sum(pads))
        return make(*self._checked((length,)), *pads, stored.flag(1 + len(pads)))

    def _unmerge(self, stored: Stored, lengths: tuple[Size, ...]) -> Transform:
        if stored.flag(1):
            raise Unsupported("cannot follow an unmerge in 24-bit arithmetic")
        return transforms.Unmerge(lengths)

    def descriptor(self, stored: Stored) -> TensorDescriptor:
        lowers, uppers, top = (stored.argument(place).sizes for place in (1, 2, 3))
        steps: list[Step] = []
        lengths: dict[int, Size] = {}
        for each, lower, upper in zip(stored["transforms_"].items, lowers, uppers):
            steps.append(Step(self._transform(each, [lengths.get(dim) for dim in lower]), lower, upper))
            lengths.update(zip(upper, steps[-1].transform.upper_lengths))
        if base_of(steps) is None:
            raise Unsupported(
                "cannot follow a descriptor that does not start from make_naive_tensor_descriptor"
            )
        promise = self._promise(stored, steps[0])
        made = TensorDescriptor(tuple(steps), (0,), top, labels=((0, "offset"),), promise=promise)
        _require_equal("the element space size", stored["element_space_size_"].size, made.element_space_size)
        return made

    def _promise(self, stored: Stored, first: Step) -> Promise:
        is_packed = isinstance(first.transform, transforms.Unmerge)
        if stored.type.name.startswith("ck::"):
            return Promise(UNKNOWN, 1 if is_packed else UNKNOWN)
        lengths, strides = stored.argument(5).sizes, stored.argument(6).sizes
        last = first.upper[-1]
        is_derived = is_packed and self._dialect == "develop"  # these headers add claims of their own
        others = (dim for dim in range(is_derived, len(lengths)) if dim != last)
        if any((lengths[dim], strides[dim]) != (UNKNOWN, UNKNOWN) for dim in others):
            raise Unsupported("cannot follow a guaranteed vector on any but the last of the first dimensions")
        is_own_length = is_derived and lengths[last] == as_expr(first.transform.upper_lengths[-1]).constant
        return Promise(UNKNOWN if is_own_length else lengths[last], strides[last])

    def encoding(self, stored: Stored) -> TileDistribution:
        return distribution_of(TileDistributionEncoding(*(stored.argument(n).sizes for n in range(6))))

    def window(self, stored: Stored) -> TileWindow:
        view = stored["bottom_tensor_view_"]
        buffer = view["buf_"]
        space, element = buffer.type.arguments[:2]
        if not isinstance(space, int) or space not in _ADDRESS_SPACES or not isinstance(element, CppType):
            raise Unsupported("cannot follow a window on any memory but generic, global or LDS")
        descriptor = self.descriptor(view["desc_"])
        _require_equal("the buffer's size", buffer["buffer_size_"].size, descriptor.element_space_size)
        origin = [self._shift(each) for each in stored["window_origin_"].items]
        has_distribution = stored.type.name.endswith("distribution")
        return TileWindow(
            make_tensor_view(self._dtype(element), descriptor, _ADDRESS_SPACES[space]),
            self._checked(stored["window_lengths_"].sizes),
            origin,
            self.encoding(stored.argument(2).argument(2)) if has_distribution else None,
        )

    def _dtype(self, element: CppType) -> str:
        name = _ELEMENTS.get(element.name.partition("(")[0], element.name.rpartition("::")[2])
        if name == element.name and element.encoding in ("signed", "unsigned"):
            name = f"{'u' * (element.encoding == 'unsigned')}int{8 * element.size}"
        return dtype_name(name, self._target)

    def _linear_window(self, stored: Stored) -> Layout:
        raise Unsupported("cannot follow a tile_window_linear, whose accesses are not those of other windows")


def _require_equal(what: str, stored: Size, model: Size) -> None:
    if as_expr(stored) != as_expr(model):
        raise Unsupported(f"CK makes {what} {stored}, but exact arithmetic makes it {model}")


_FROM_UPPER_LENGTHS: dict[str, Callable[[Builder, Stored, tuple[Size, ...]], Transform]] = {
    "passthrough": lambda builder, stored, lengths: transforms.PassThrough(*lengths),
    "embed": lambda builder, stored, lengths: transforms.Embed(
        lengths, builder._strides(stored["coefficients_"].sizes)
    ),
    "vectorize": lambda builder, stored, lengths: transforms.Embed(lengths, (stored["vector_size_"].size,)),
    "unmerge": Builder._unmerge,
    "insert": lambda builder, stored, lengths: transforms.Insert(*lengths),
    "replicate": lambda builder, stored, lengths: transforms.Replicate(lengths),
    "modulo": lambda builder, stored, lengths: transforms.Modulo(
        builder._checked((stored["modulus_"].size,))[0], *lengths
    ),
    "offset": lambda builder, stored, lengths: transforms.Offset(
        lengths[0], builder._shift(stored["offset_length_"])
    ),
    **dict.fromkeys(
        ("xor", "xort"), lambda builder, stored, lengths: transforms.Xor(lengths, stored.flag(1, True))
    ),
}
KINDS: dict[str, Callable[[Builder, Stored], Layout]] = {
    "ck_tile::tensor_descriptor": Builder.descriptor,
    "ck::TensorDescriptor": Builder.descriptor,
    "ck_tile::tensor_view": lambda builder, stored: builder.descriptor(stored["desc_"]),
    "ck_tile::tile_distribution_encoding": Builder.encoding,
    "ck_tile::tile_distribution": lambda builder, stored: builder.encoding(stored.argument(2)),
    "ck_tile::static_distributed_tensor": lambda builder, stored: builder.encoding(
        stored.argument(1).argument(2)
    ),
    "ck_tile::tile_window_with_static_distribution": Builder.window,
    "ck_tile::tile_window_with_static_lengths": Builder.window,
    "ck_tile::tile_window_linear": Builder._linear_window,
}
