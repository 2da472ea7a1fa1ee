"""Which of a policy's constants are its tile's lengths and its vector.

Equal values do not tell: kM and kBlockSize may both be 256. So each constant is doubled and halved, and the
layout is read again. A name stands for a length only if the two are equal every time and move together.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from layoutalg.cpp.handwritten import entries
from layoutalg.cpp.handwritten.parser import syntax
from layoutalg.cpp.handwritten.parser.expressions import is_name
from layoutalg.cpp.handwritten.reader import Reader
from layoutalg.errors import LayoutError
from layoutalg.expr.sizes import as_integers
from layoutalg.layout.descriptor import TensorDescriptor
from layoutalg.layout.distribution import TileDistribution

_MOST_CONSTANTS = 100


@dataclass(frozen=True)
class TileNames:
    """C++ for each length and for the vector. None leaves it a number."""

    lengths: tuple[str | None, ...]
    vector: str | None = None
    pinned: tuple[tuple[str, int], ...] = ()  # the lengths are right only while these keep their values
    home: str = ""  # the function whose locals are among them


class Constant(NamedTuple):
    binding: str  # the -D that sets it
    spelling: str | None  # None if it is out of sight of the code that is written
    value: int
    home: str = ""  # its function, if it is a local


class Sample(NamedTuple):
    sizes: tuple[int, ...]  # the lengths, and last the vector
    values: Mapping[str, int]  # by binding
    drops_remainder: bool = False


class _Probe(NamedTuple):
    changed: Constant
    is_halved: bool
    found: Sample
    moved: set[Constant]  # that one, and all that follow from it


Sampler = Callable[[Mapping[str, int]], Sample | None]  # reads the layout with these constants changed


def is_spelling(text: str) -> bool:
    return text.isascii() and all(map(is_name, text.split("::")))


def integers_of(bindings: Mapping[str, str]) -> dict[str, int]:
    texts = {name: {"true": "1", "false": "0"}.get(text, text) for name, text in bindings.items()}
    return {name: int(text) for name, text in texts.items() if re.fullmatch("0|[1-9][0-9]{0,8}", text)}


def sizes_of(layout: object, dim: int) -> tuple[int, ...]:
    """Its lengths, and its vector along `dim`."""
    if isinstance(layout, TileDistribution):
        return as_integers((*layout.encoding.x_lengths, layout.encoding.hs[dim][-1]), "the lengths")
    if not isinstance(layout, TensorDescriptor):
        raise LayoutError("only a descriptor or a distribution has a tile")
    vectors, strides = layout.get_top_dimension_safe_vector_length_strides()
    return (*as_integers(layout.lengths, "the lengths"), vectors[dim] if strides[dim] == 1 else 1)


class Trace:
    """How the sizes of one layout answer to a change in each constant."""

    def __init__(self, constants: Sequence[Constant], usual: Sample, sample: Sampler) -> None:
        self.constants, self.usual, self._sample = constants, usual, sample

    @cached_property
    def _probes(self) -> list[_Probe]:
        probes = []
        for constant in self.constants:
            halved = [constant.value // 2] * bool(constant.value and constant.spelling)
            for value in (constant.value * 2 or 1, *halved):
                if (found := self._sample({constant.binding: value})) and min(found.sizes[:-1]) > 0:
                    moved = {c for c in self.constants if found.values.get(c.binding, c.value) != c.value}
                    probes.append(_Probe(constant, value < constant.value, found, moved))
        return probes

    def _parting(self, place: int, name: Constant | None) -> Iterator[_Probe]:
        """The changes that part a size from a name, or with no name from its present value."""
        for probe in self._probes:
            size, values = probe.found.sizes[place], probe.found.values
            expected = self.usual.sizes[place] if name is None else values.get(name.binding, size)
            # Half of a length may be too little for whole vectors or waves, which is no fault of its name.
            is_rounded_down = name and probe.is_halved and probe.found.drops_remainder and size < expected
            if size != expected and not is_rounded_down:
                yield probe

    def _name(self, place: int, in_sight: Sequence[Constant]) -> tuple[Constant | None, list[Constant]]:
        """The best name for a size, and what must keep its value for that to be right."""
        # No user can change by itself a constant that follows from others, so what that does is no evidence.
        own = [probe for probe in self._probes if probe.changed in in_sight]
        derived = {each for probe in own for each in probe.moved - {probe.changed}}
        size, choices = self.usual.sizes[place], []
        for name in (each for each in in_sight if each.value == size):
            parting = list(self._parting(place, name))
            culprits = [probe.changed for probe in parting]
            pins = [each for each in culprits if each in in_sight and each not in derived]
            is_guarded = all(
                probe.changed in derived or not probe.moved.isdisjoint(pins) for probe in parting
            )
            pairs = ((probe.found.sizes[place], probe.found.values.get(name.binding)) for probe in own)
            if is_guarded and name not in culprits and any(new == value != size for new, value in pairs):
                choices.append(((len(pins), len(parting), not name.home), name, pins))
        if choices:
            return min(choices, key=lambda choice: choice[0])[1:]
        return None, [probe.changed for probe in self._parting(place, None) if probe.changed in in_sight]

    def names(self, vector: int, with_locals: bool = True) -> TileNames:
        in_sight = [each for each in self.constants if each.spelling and (with_locals or not each.home)]
        *lengths, (along, _) = (self._name(place, in_sight) for place in range(len(self.usual.sizes)))
        along = along if self.usual.sizes[-1] == vector else None
        pins = list(dict.fromkeys(pin for _, pins in lengths for pin in pins))
        used = [each for each in (*(name for name, _ in lengths), along, *pins) if each]
        return TileNames(
            tuple(name and name.spelling for name, _ in lengths),
            along and along.spelling,
            tuple((pin.spelling or "", pin.value) for pin in pins),
            next((each.home for each in used if each.home), ""),
        )


class PolicyConstants:
    """The constants behind one layout of a C++ file. Only the hand-written reader can set a local."""

    def __init__(
        self,
        reader: Reader,
        name: str | None,
        bindings: Mapping[str, str],
        dim: int,
        aliases: Mapping[str, str] | None = None,
    ) -> None:
        self._aliases = aliases
        self._reader, self._name, self._bindings, self._dim = reader, name, bindings, dim
        self._given = integers_of(bindings)
        self._usual = self._sample({})
        self._read = reader.bindings

    def spelling(self, binding: str) -> str | None:
        """`-D kM=128` is `Problem::Shape::kM` to the code that reads it."""
        paths = [path for path, name in self._read.paths.items() if name == binding]
        owner, _, short = binding.rpartition("::")
        if binding in self._read.overrides:
            paths = [short] if not owner or owner in self._homes else []
        elif not paths and binding in self._read.used:
            paths = [binding]
        return next(filter(is_spelling, paths), None)

    def trace(self) -> Trace | None:
        if self._usual is None:
            return None
        constants = {
            name: Constant(name, self.spelling(name), value)
            for name, value in self._given.items()
            if name in self._read.used
        }
        for owner, name, value, is_local, is_near in self._read.constants:
            binding, is_in_sight = _binding(owner, name), is_near or (is_local and owner in self._homes)
            # What is out of sight matters where it could hide in a length: as a factor of 1, or a term of 0.
            if binding in self._usual.values and value >= 0 and (is_in_sight or value < 2):
                constants[binding] = Constant(binding, name if is_in_sight else None, value, owner * is_local)
        if len(constants) > _MOST_CONSTANTS:
            return None
        return Trace(list(constants.values()), self._usual, self._sample)

    @cached_property
    def _homes(self) -> set[str]:
        """The function that was asked for, or the one whose result the variable holds."""
        last = re.sub(r"<.*>|\(\)", "", (self._name or "").rpartition("::")[2])
        variables = [each.declaration for each in self._reader.declared() if each.name == self._name]
        called = (entries.returned_words(each) for each in variables if isinstance(each, syntax.Variable))
        return {last}.union(*called)

    def _sample(self, changes: Mapping[str, int]) -> Sample | None:
        try:
            (reading,) = self._reader.read({**self._bindings, **changes}, self._name, self._aliases)
            sizes = sizes_of(reading.require(), self._dim)
        except (ValueError, IndexError):  # a LayoutError, several layouts, or another rank
            return None
        seen: dict[str, set[int]] = {}
        for each in self._reader.bindings.constants:
            seen.setdefault(_binding(each.owner, each.name), set()).add(each.value)
        values = {binding: value for binding, (value, *others) in seen.items() if not others}
        is_alike = not changes or (self._usual is not None and len(sizes) == len(self._usual.sizes))
        drops_remainder = any(note.condition is None for note in reading.trail)
        return Sample(sizes, {**values, **self._given, **changes}, drops_remainder) if is_alike else None


def _binding(owner: str, name: str) -> str:
    return f"{owner}::{name}" if owner else name
