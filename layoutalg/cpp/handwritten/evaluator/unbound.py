"""Names that the code leaves open: reading their bindings, and saying which are missing."""

import re
from collections.abc import Callable, Iterable
from typing import TypeVar

from layoutalg.cpp.errors import Missing, Need, Unsupported
from layoutalg.cpp.handwritten.evaluator.scopes import Run
from layoutalg.cpp.handwritten.evaluator.table import TABLE
from layoutalg.cpp.handwritten.evaluator.values import BOOL, Int, IntType, Unbound, Value
from layoutalg.cpp.handwritten.parser.statements import parse_expression
from layoutalg.cpp.handwritten.source.lexer import Token, tokenize
from layoutalg.cpp.reading import Note
from layoutalg.text import printable

T = TypeVar("T")
_FLAG = re.compile(r"(k?([Ii]s|[Hh]as|Use|Pad|Do|Fixed|Transpose|Async|Store)[A-Z]).*")


def bound(run: Run, name: str, text: str = "") -> Value:
    """The value of the binding `name`: a C++ expression or type, as written inside CK's namespace."""

    def compute() -> Value:
        file = f"-D {name}"
        tokens = run.unit.preprocessor.macros.expand(tokenize(text or run.bindings.text(name) or "", file))
        node = parse_expression(tokens, Token("", file, 1, False), run.unit.known)
        value = run.namespace(run.unit.root).evaluate(node)
        if isinstance(value, Unbound):
            given = printable(text or run.bindings.texts[name])
            raise Unsupported(f"-D {name}={given}: {value} is not declared. {_advice(str(value))}")
        if isinstance(value, Int):
            run.bindings.values.add(name)
        return value

    return run.once(("-D", name, text), compute)


def _advice(undeclared: str) -> str:
    """`fp16` and `float16` name a type in Python and in --dtype, so they get tried in -D too."""
    spelling = re.sub("^float(?=[0-9])", "fp", undeclared) + "_t"
    if any(name == spelling for _, name in TABLE.names):
        return f"In C++ it is {spelling}"
    return (
        "Expected an integer, true, false or a type such as half_t. A type from CK's headers needs -I "
        "and its namespace, as in tensor_layout::gemm::RowMajor"
    )


def resolve(run: Run, path: Unbound) -> Value:
    """The value bound to `path` if there is one, else `path` itself."""
    name = run.bindings.first_of(path.path, *path.aliases)
    if name is None:
        if (name := run.bindings.ending(path.path, run.abbreviations)) is None:
            return path
        if name in run.entry_names | run.origins.keys():
            run.notes[Note(f"-D {name} was also taken for {path}")] = None
    run.bindings.paths[path.path] = name
    return bound(run, name)


def declared(run: Run, value: Unbound, origin: object) -> Value:
    """A run-time value that `origin` declares. Two declarations of one name must not become one symbol."""
    if run.origins.setdefault(value.path, origin) is not origin:
        raise Unsupported(f"two different run-time values are named {value}; rename one, or give it a value")
    return resolve(run, value)


def extended(owner: Unbound, suffix: str) -> Unbound:
    """The path of a member or an element. `suffix` is `::name`, `.name` or `[index]`."""
    at_run_time = owner.at_run_time and not suffix.startswith("::")
    aliases = tuple(alias + suffix for alias in owner.aliases)
    return Unbound(owner.path + suffix, at_run_time, aliases, is_const=owner.is_const)


def missing(value: Unbound, kind: str = "INT") -> Missing:
    """The error for a value that is needed. `kind` is a placeholder that tells what to give."""
    if value.lacks is not None:
        return value.lacks
    if kind == "INT" and _FLAG.fullmatch(value.path.rpartition(":")[2]):
        kind = "BOOL"
    return Missing([Need(value.path, kind)])


def require_integer(value: Value, kind: object) -> None:
    """Where the code shows that a flag or an enumerator is wanted."""
    if (
        isinstance(value, Unbound)
        and not value.at_run_time
        and value.lacks is None
        and isinstance(kind, IntType)
    ):
        if kind.enumerators:
            example = f"{kind.name}::{next(iter(kind.enumerators))}"
            raise Missing([Need(value.path, f"{kind.name}::NAME", example=example)])
        if kind == BOOL:
            raise missing(value, "BOOL")


def require(value: Value, kind: str) -> Value:
    if isinstance(value, Unbound):
        raise missing(value, kind)
    return value


def gather(actions: Iterable[Callable[[], T]]) -> list[T]:
    """Run every action, so that all the bindings they miss are reported at once."""
    results = []
    missing = None
    for action in actions:
        try:
            results.append(action())
        except Missing as error:
            missing = error if missing is None else missing.joined(error)
        except Unsupported:
            if missing is None:
                raise
    if missing is not None:
        raise missing
    return results
