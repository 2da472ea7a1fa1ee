"""What the parser makes of a module's functions and variables."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from layoutalg.errors import LayoutError
from layoutalg.llvm.types import Type


class IrError(LayoutError):
    """Text that is not LLVM's, or uses syntax that is not known."""


class Unsupported(LayoutError):
    """Valid code whose meaning is not known. The message names it; the caller adds the source line."""


class Register(NamedTuple):
    type: Type
    name: str


class Address(NamedTuple):
    """Of a function or a global variable."""

    type: Type
    name: str


class Number(NamedTuple):
    """The bits of an integer, a float or a null pointer. Of any other type, 0 is `zeroinitializer`."""

    type: Type
    bits: int


class Undefined(NamedTuple):
    """`undef` or `poison`."""

    type: Type


class Text(NamedTuple):
    type: Type
    data: bytes


class Aggregate(NamedTuple):
    type: Type
    items: tuple[Operand, ...]


class Expression(NamedTuple):
    type: Type
    instruction: Instruction


Operand = Register | Address | Number | Undefined | Text | Aggregate | Expression


@dataclass(eq=False, slots=True)
class Instruction:
    """`invoke` is a call followed by a branch, and inline assembly has the opcode `asm`."""

    opcode: str
    type: Type
    operands: tuple[Operand, ...] = ()  # of a call: the arguments, then the callee
    result: str | None = None
    flags: frozenset[str] = frozenset()  # such as nsw, volatile or an atomic ordering
    detail: str = ""  # a comparison's predicate, an atomic's operation, or assembly text
    constraints: str = ""  # of assembly
    element: Type | None = None  # what alloca allocates, and what getelementptr steps over
    indices: tuple[int, ...] = ()  # of extractvalue, insertvalue and shufflevector, where -1 is undefined
    labels: tuple[str, ...] = ()  # where a branch goes, a switch's default first; where a phi comes from
    location: str | None = None  # a DILocation

    @property
    def callee(self) -> str | None:
        """Of a call that names its function."""
        return self.operands[-1].name if isinstance(self.operands[-1], Address) else None


class Parameter(NamedTuple):
    type: Type
    name: str
    copied: Type | None  # of `byval` and `byref`: the parameter points to a copy of this type


@dataclass(eq=False)
class Function:
    name: str
    result: Type
    parameters: tuple[Parameter, ...]
    location: str | None  # a DISubprogram
    attributes: str  # the text of its attribute group
    blocks: dict[str, list[Instruction]] = field(default_factory=dict)  # the entry first


class Variable(NamedTuple):
    name: str
    type: Type
    space: int
    is_constant: bool
    initial: Operand | None  # None if it is defined elsewhere
