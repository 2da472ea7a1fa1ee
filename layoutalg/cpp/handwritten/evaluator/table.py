"""The shape of the table of built-ins. The evaluator knows CK's functions only through it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from inspect import Signature, signature
from typing import TypeVar

from layoutalg.cpp.errors import CppError, Unsupported
from layoutalg.cpp.handwritten.evaluator.scopes import Run, Scope
from layoutalg.cpp.handwritten.evaluator.values import Builtin, Value, listed
from layoutalg.cpp.handwritten.source.lexer import Token
from layoutalg.errors import LayoutError

SHARED = "layoutalg_shared"  # the namespace of the prelude that both of CK's libraries use
_signature = cache(signature)
F = TypeVar("F", bound=Callable[..., Value])


@dataclass(frozen=True)
class Context:
    """The first argument of every built-in: where it was called, and with which `<arguments>`."""

    scope: Scope
    at: Token
    explicit: tuple[Value, ...] = ()

    @property
    def run(self) -> Run:
        return self.scope.run


@dataclass
class Table:
    names: dict[tuple[str, str], Value] = field(default_factory=dict)  # by namespace and name
    members: dict[tuple[str, str], Builtin] = field(default_factory=dict)  # by kind of value and name
    constructors: dict[str, Callable[..., Value]] = field(default_factory=dict)  # by name of template
    with_arguments: set[str] = field(default_factory=set)  # the functions that heed `Context.explicit`

    def function(self, names: str, namespaces: str = SHARED, is_type: bool = False) -> Callable[[F], F]:
        def register(run: F) -> F:
            spellings = names.split()
            for namespace in namespaces.split() or [""]:
                for name in spellings:
                    self.names[namespace, name] = Builtin(spellings[0], run, is_type)
            return run

        return register

    def template(self, names: str, namespaces: str = SHARED) -> Callable[[F], F]:
        return self.function(names, namespaces, is_type=True)

    def method(self, kinds: str, names: str, is_property: bool = False) -> Callable[[F], F]:
        """A property is run as soon as it is named, like a template, so it shares `is_type`."""

        def register(run: F) -> F:
            for kind in kinds.split():
                for name in names.split():
                    self.members[kind, name] = Builtin(name, run, is_property)
            return run

        return register

    def constructor(self, template: str) -> Callable[[F], F]:
        def register(run: F) -> F:
            self.constructors[template] = run
            return run

        return register

    def template_names(self) -> set[str]:
        names = {name for (_, name), value in self.names.items() if isinstance(value, Builtin)}
        return names | {name for (_, name), member in self.members.items() if not member.is_type}


TABLE = Table()  # filled by the modules of cpp.builtins


def run_built_in(built_in: Builtin, arguments: Sequence[Value], scope: Scope, at: Token) -> Value:
    if built_in.explicit and built_in.name not in TABLE.with_arguments:
        raise Unsupported(f"{built_in} with template arguments is not supported")
    context = Context(scope, at, built_in.explicit)
    leading = [context] if built_in.receiver is None else [context, built_in.receiver]
    expected: Signature = _signature(built_in.run)
    try:
        expected.bind(*leading, *arguments)
    except TypeError:
        names = listed(list(expected.parameters)[len(leading) :])
        raise Unsupported(f"{built_in} takes ({names}), but {len(arguments)} arguments were given") from None
    scope.run.step(len(arguments))
    try:
        return built_in.run(*leading, *arguments)
    except CppError:
        raise
    except LayoutError as error:
        raise CppError(f"{built_in}: {error}") from None
