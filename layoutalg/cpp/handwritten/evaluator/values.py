"""What an expression can evaluate to. Types, templates and namespaces are values too."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from layoutalg.cpp.errors import MAX_PARTS, LimitExceeded, Missing
from layoutalg.cpp.handwritten.parser import syntax


class Value:
    @property
    def parts(self) -> int:
        """The size of this value written out, which a few lines of C++ can double again and again."""
        return 1

    def __post_init__(self) -> None:
        if self.parts > MAX_PARTS:
            raise LimitExceeded(f"this value has more than the limit of {MAX_PARTS:,} parts")


def _count(values: Iterable[Value]) -> int:
    return 1 + sum(value.parts for value in values)


def listed(values: Iterable[object]) -> str:
    return ", ".join(map(str, values))


class Type(Value):
    pass


@dataclass(frozen=True)
class IntType(Type):
    name: str
    bits: int
    signed: bool
    enumerators: dict[str, Value] | None = field(default=None, compare=False)
    enumeration: Enumeration | None = None

    def __str__(self) -> str:
        return self.name


class Enumeration(NamedTuple):
    declaration: syntax.Enum
    home: Value  # a scope
    promoted: IntType


BOOL = IntType("bool", 1, False)
INT = IntType("int", 32, True)
UNSIGNED = IntType("unsigned int", 32, False)
LONG = IntType("long", 64, True)
SIZE_T = IntType("unsigned long", 64, False)
LONG_LONG = IntType("long long", 64, True)
UNSIGNED_LONG_LONG = IntType("unsigned long long", 64, False)


@dataclass(frozen=True)
class Scalar(Type):
    """A type of which only the size matters here, such as `half_t`."""

    name: str
    size: int
    is_class: bool = False

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Applied(Type):
    """A built-in template with its arguments, such as `sequence<1, 2>`."""

    name: str
    arguments: tuple[Value, ...]
    origin: str = ""  # of a tuple or an array that is not CK's: "std", "built-in" or "tie"

    @cached_property
    def parts(self) -> int:
        return _count(self.arguments)

    def __str__(self) -> str:
        return f"{self.name}<{listed(self.arguments)}>"


@dataclass(frozen=True)
class Modified(Type):
    base: Value
    modifier: str

    @cached_property
    def parts(self) -> int:
        return 1 + self.base.parts

    def __str__(self) -> str:
        return f"{self.base} {self.modifier}"


@dataclass(frozen=True)
class TypeOf(Type):
    """The type of a layout, a transform or a lambda, known by the one value that it came from."""

    value: Value

    def __str__(self) -> str:
        return f"the type of {self.value}"


@dataclass(frozen=True)
class Int(Value):
    """An integer, boolean or enumerator. It is a `number<>` if `is_number`, and else run-time to CK."""

    value: Any  # an int, or an expression of the run-time values in `symbols`
    type: IntType = INT
    is_number: bool = False
    symbols: frozenset[str] = frozenset()
    weight: int = field(default=1, compare=False)

    @property
    def parts(self) -> int:
        return self.weight

    def __str__(self) -> str:
        return str(bool(self.value)).lower() if self.type == BOOL else str(self.value)


@dataclass(frozen=True)
class Sequence(Value):
    values: tuple[int, ...]

    @property
    def parts(self) -> int:
        return len(self.values)

    def __str__(self) -> str:
        return f"sequence<{listed(self.values)}>{{}}"


@dataclass(frozen=True)
class Tuple(Value):
    """A tuple or, if it has an `element_type`, an array."""

    items: tuple[Value, ...]
    element_type: Value | None = None
    origin: str = ""  # as that of its type

    @cached_property
    def parts(self) -> int:
        return _count(self.items)

    def __str__(self) -> str:
        return f"{'a tuple' if self.element_type is None else 'an array'} of {len(self.items)} items"


@dataclass(frozen=True)
class Pack(Value):
    items: tuple[Value, ...]

    @cached_property
    def parts(self) -> int:
        return _count(self.items)

    def __str__(self) -> str:
        return listed(self.items) or "an empty pack"


@dataclass(frozen=True)
class Model(Value):
    """An object of the Python API. `kind` is descriptor, adaptor, transform, encoding, distribution or
    tile, which is known by its distribution."""

    kind: str
    value: Any

    def __str__(self) -> str:
        return f"{'an' if self.kind[0] in 'ae' else 'a'} {self.kind}"


@dataclass(frozen=True)
class Unbound(Value):
    """A name that only -D can give a value, such as `Problem`. Its members are unbound in turn."""

    path: str
    at_run_time: bool = False  # if so, it becomes a symbol where an integer is needed
    aliases: tuple[str, ...] = field(default=(), compare=False)  # other ways to write the path
    is_result: bool = field(default=False, compare=False)  # of calling the path
    lacks: Missing | None = None  # set if it is no name, but a template argument that could not be computed
    type: Value | None = field(default=None, compare=False)  # as declared, if that is known
    is_const: bool = field(default=False, compare=False)  # then each call of a getter gives the same value

    @property
    def parts(self) -> int:
        return len(self.path)

    def __str__(self) -> str:
        return self.path


@dataclass(frozen=True)
class Builtin(Value):
    """A function or, if `is_type`, a template, written in Python."""

    name: str
    run: Callable[..., Value]
    is_type: bool = False
    explicit: tuple[Value, ...] = ()
    receiver: Value | None = None

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Inert(Value):
    """Something that may be passed around but not computed with, such as a string."""

    description: str
    type: Value | None = None

    def __str__(self) -> str:
        return self.description


VOID = Inert("void")


def plain(value: Value) -> Value:
    """`value` without `const` and references."""
    while isinstance(value, Modified) and value.modifier != "*":
        value = value.base
    return value


def qualified(kind: Value, modifier: str) -> Value:
    """`kind` with one more modifier. References collapse, and take no `const`."""
    if not isinstance(kind, Modified) or modifier == "*" or kind.modifier == "*":
        return Modified(kind, modifier)
    if kind.modifier == "&&" and modifier == "&":
        return Modified(kind.base, "&")
    if kind.modifier in (modifier, syntax.INEXACT) or (
        kind.modifier != "const" and modifier != syntax.INEXACT
    ):
        return kind
    return Modified(kind, modifier)


def is_reference(kind: Value | None) -> bool:
    """Whether `kind` is, or may be, a reference."""
    return isinstance(kind, Modified) and kind.modifier in ("&", "&&", syntax.INEXACT)


def boolean(truth: bool) -> Int:
    return Int(int(truth), BOOL)


def number(value: int) -> Int:
    return Int(value, is_number=True)
