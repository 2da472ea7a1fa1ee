"""The syntax tree. A type is written like an expression, and told from one only when it is evaluated."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Generic, TypeVar, dataclass_transform

from layoutalg.cpp.errors import CppError
from layoutalg.cpp.handwritten.source.lexer import Token

T = TypeVar("T")
LAST = 2**62  # an `order` after every declaration
INEXACT = "?"  # a modifier for qualifiers that the reader does not track


class Deferred(Generic[T]):
    """Tokens that are parsed when first needed."""

    def __init__(self, tokens: list[Token], parse: Callable[[list[Token]], T]) -> None:
        self.tokens = tokens
        self._parse = parse
        self._syntax: T | None = None

    @property
    def syntax(self) -> T:
        """No `cached_property`: Python 3.11's holds a lock, which would block the parser's next stack."""
        if self._syntax is None:
            self._syntax = self._parse(self.tokens)
        return self._syntax


@dataclass_transform(eq_default=False, field_specifiers=(field,))
@dataclass(eq=False)
class Node:
    """Each kind of node is a dataclass, and equal only to itself."""

    at: Token

    def __init_subclass__(cls) -> None:
        dataclass(eq=False)(cls)


# Expressions and types


class Literal(Node):
    """A number, character, string, `true` or `false`."""


class Name(Node):
    """`qualifier::text<arguments>`. The global namespace has the empty name."""

    text: str
    arguments: list[Node] | None = None
    qualifier: Node | None = None
    order: int = LAST  # it sees the declarations of namespaces up to this one


class Member(Node):
    owner: Node
    name: Name


class Call(Node):
    callee: Node
    arguments: list[Node]


class Braces(Node):
    type: Node | None
    items: list[Node]


class Index(Node):
    owner: Node
    index: Node


class Unary(Node):
    operator: str
    operand: Node


class Binary(Node):
    operator: str
    left: Node
    right: Node
    written: list[Token]  # kept for a division, whose dropped remainder is reported


class Assignment(Node):
    operator: str  # empty for plain `=`
    target: Node
    value: Node
    gives_old_value: bool = False


class Ternary(Node):
    condition: Node
    then: Node
    otherwise: Node


class Cast(Node):
    type: Node
    operand: Node


class Query(Node):
    """`sizeof`, `sizeof...` or `decltype`."""

    keyword: str
    operand: Node


class Modified(Node):
    """A type with `const`, `&`, `&&` or `*`."""

    type: Node
    modifier: str


class Auto(Node):
    """The placeholder type."""


class Expansion(Node):
    pattern: Node


class Fold(Node):
    operator: str
    operands: list[Node]  # the Expansion and the initial value, in written order
    from_left: bool


class Lambda(Node):
    function: Function
    captures: list[str]  # as written: `&`, `=`, `&name` or `name`


# Statements


class Block(Node):
    statements: list[Node]


class If(Node):
    condition: Node
    then: Node
    otherwise: Node | None


class Loop(Node):
    condition: Node | None
    step: Node | None
    body: Node


class Each(Node):
    """A range-based `for`."""

    variable: Parameter
    items: Node
    body: Node


class Switch(Node):
    subject: Node
    statements: list[Node]
    labels: list[tuple[Node | None, int]]  # a case's value, or None for default, and its first statement


class Jump(Node):
    """`return`, `break` or `continue`."""

    value: Node | None = None


class Effect(Node):
    """An expression as a statement."""

    expression: Deferred[Node]


class Unpacking(Node):
    """A structured binding."""

    names: list[str]
    value: Deferred[Node]
    is_reference: bool


class Assertion(Node):
    condition: Deferred[Node]
    message: str


class UsingNamespace(Node):
    namespace: Node
    order: int = 0


# Declarations


class Parameter(Node):
    name: str
    type: Node | None  # None for a template's type parameter
    default: Node | None
    is_pack: bool


class Declaration(Node):
    name: str
    template: list[Parameter] | None = field(default=None, kw_only=True)
    pattern: list[Node] | None = field(default=None, kw_only=True)  # the arguments of a specialisation
    constraint: Node | None = field(default=None, kw_only=True)
    order: int = field(default=0, kw_only=True)  # its place among the declarations of the unit


class Variable(Declaration):
    type: Node
    value: Deferred[Node] | None
    specifiers: frozenset[str]


class Alias(Declaration):
    """`using name = target`, a typedef, or `using Other::name`."""

    target: Deferred[Node]


class Function(Declaration):
    parameters: list[Parameter]
    returns: Node | None
    body: Deferred[Block] | None
    specifiers: frozenset[str] = frozenset()  # `const` is that of a method


class Class(Declaration):
    bases: list[Node]
    members: list[Node] | None  # None if only declared
    has_private: bool = False

    @cached_property
    def declarations(self) -> dict[str, list[Declaration]]:
        return by_name(self.members or ())


class Enum(Declaration):
    scoped: bool
    enumerators: dict[str, Node | None]
    underlying: Node | None


class Namespace(Declaration):
    members: list[Node]


class Unreadable(Declaration):
    """A declaration or statement that could not be parsed. Using it raises `error`."""

    error: CppError
    tokens: list[Token] = field(default_factory=list)
    parsed: Node | None = None  # set if it could be parsed, but stands under an #if that cannot be decided


def by_name(members: Sequence[Node]) -> dict[str, list[Declaration]]:
    table: dict[str, list[Declaration]] = {}
    for member in members:
        if isinstance(member, Declaration):
            enumerators = member.enumerators if isinstance(member, Enum) and not member.scoped else ()
            for name in (member.name, *enumerators):
                table.setdefault(name, []).append(member)
    return table


def walk(node: Node) -> Iterator[Node]:
    """`node` and all the parsed nodes inside it."""
    pending: list[object] = [node]
    while pending:
        item = pending.pop()
        if isinstance(item, list):
            pending += item
        elif isinstance(item, Node):
            yield item
            pending += [part for name, part in vars(item).items() if name not in ("tokens", "written")]


def words_in(node: Node) -> set[str]:
    """Every word of `node`, those of its unparsed parts included."""
    words = set()
    for inner in walk(node):
        words.add(inner.at.text)
        for part in (inner, *vars(inner).values()):
            words.update(token.text for token in getattr(part, "tokens", ()))
    return words


def tokens_in(node: Node) -> list[Token]:
    """The tokens of the unparsed parts of `node`, such as a body or an initialiser."""
    return [token for part in vars(node).values() for token in getattr(part, "tokens", ())]


def mentions(node: Node, names: set[str]) -> bool:
    return not names.isdisjoint(unqualified_names(node))


def unqualified_names(node: Node) -> set[str]:
    return {inner.text for inner in walk(node) if isinstance(inner, Name) and inner.qualifier is None}
