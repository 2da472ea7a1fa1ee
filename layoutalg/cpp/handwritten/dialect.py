"""Tell which CK a checkout is by what its headers do."""

from contextlib import suppress

from layoutalg.cpp.errors import CppError
from layoutalg.cpp.handwritten.evaluator import expressions, statements
from layoutalg.cpp.handwritten.evaluator.scopes import Cell, Frame, Run, Scope
from layoutalg.cpp.handwritten.evaluator.values import INT, Applied, Int, Pack, Tuple, number
from layoutalg.cpp.handwritten.parser import syntax

_FACTORY = "make_naive_tensor_descriptor_packed"
_LENGTHS = (16, 4)
_CLAIMED_LENGTHS = 5  # their place among the arguments of CK's tensor_descriptor


def has_descriptors(run: Run) -> bool:
    return bool(run.unit.preprocessor.indexes["ck_tile"].declaring(_FACTORY))


def dialect_of_headers(run: Run) -> str | None:
    """Run CK's own factory of packed descriptors: only the newer one claims the last length as a vector.

    None if it cannot be run.
    """
    library = run.unit.root.child("ck_tile")
    run.unit.search(library, _FACTORY)
    for function in library.declarations.get(_FACTORY, ()):
        if isinstance(function, syntax.Function) and function.body and function.template:
            with suppress(CppError):
                claim = _last_claim(function, function.body.syntax, run.namespace(library).inner())
                return {-1: "2024", _LENGTHS[-1]: "develop"}.get(claim)
    return None


def _last_claim(function: syntax.Function, body: syntax.Block, outer: Scope) -> int:
    lengths = Tuple(tuple(map(number, _LENGTHS)))
    for parameter in function.template or ():
        kinds = Pack(tuple(Applied("constant", (Int(length, INT),)) for length in _LENGTHS))
        outer.cells[parameter.name] = Cell(
            expressions.evaluate(parameter.default, outer) if parameter.default else kinds
        )
    scope = Scope(outer.run, outer, Frame(function.name))
    scope.cells.update((parameter.name, Cell(lengths)) for parameter in function.parameters[:1])
    for statement in body.statements:
        if isinstance(statement, syntax.Jump):
            kind = getattr(statement.value, "type", None) or getattr(statement.value, "callee", None)
            for written in (getattr(kind, "arguments", None) or [])[_CLAIMED_LENGTHS:][:1]:
                for claim in getattr(expressions.evaluate(written, scope), "arguments", ())[-1:]:
                    return int(getattr(claim, "value", 0))
        statements.execute(statement, scope)
    return 0
