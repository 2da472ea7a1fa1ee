"""Assignment to variables, elements and fields. Values are immutable, so a whole variable is replaced."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise

from layoutalg.cpp.errors import CppError, Unsupported
from layoutalg.cpp.handwritten.evaluator import lookup, objects, operators, scopes, unbound
from layoutalg.cpp.handwritten.evaluator.scopes import Cell, Functions, Object, Scope
from layoutalg.cpp.handwritten.evaluator.values import Model, Value
from layoutalg.cpp.handwritten.parser import syntax
from layoutalg.cpp.handwritten.parser.syntax import Node

_TEMPORARIES = (syntax.Literal, syntax.Lambda, syntax.Braces)
_WRITES = re.compile(r"([-+*/%&|^]|<<)?=|\+\+|--|swap|exchange|mem(cpy|set|move)")
_READS_LAYOUTS = re.compile(
    r"(make|get|load|store|transform|pad|calculate|is|generate)_\w+|(Get|Calculate)\w+"
)


def variable(node: Node, scope: Scope) -> Cell | None:
    """The cell that `node` names, if it is a plain name."""
    if isinstance(node, syntax.Name) and node.qualifier is None and node.arguments is None and node.text:
        return lookup.find(node.text, scope, node.order)
    return None


def assign(node: syntax.Assignment, scope: Scope) -> Value:
    if isinstance(node.target, syntax.Name) and node.target.text == "ignore":
        return scope.evaluate(node.value)

    def read_target() -> Value:
        with scope.run.without_effects():  # it is evaluated again to store the value
            return scope.evaluate(node.target)

    value, old = unbound.gather([lambda: scope.evaluate(node.value), read_target])
    symbols = [f"{node.operator}=", *[node.at.text] * (node.at.text in ("++", "--"))]
    operators.refuse_overloaded(symbols, [old, value], scope)
    if node.operator:
        value = operators.combine(node.operator, old, value, scope, node.at)
    value = objects.assigned(old, value, scope, node.at)
    _store(node.target, value, scope)
    return old if node.gives_old_value else value


def _store(target: Node, value: Value, scope: Scope) -> None:
    if isinstance(target, syntax.Index | syntax.Call):
        owner, indices = _subscript(target)
        container, *index = scope.evaluate_all([owner, *indices])
        if len(index) != 1:
            raise Unsupported("assigning to the result of this call is not supported")
        _store(owner, objects.with_element(container, index[0], value, scope, target.at), scope)
    elif isinstance(target, syntax.Member):
        holder = scope.evaluate(target.owner)
        if not isinstance(holder, Object) or target.name.text not in dict(holder.fields):
            raise Unsupported(f"assigning to a member of {holder} is not supported")
        fields = dict(holder.fields) | {target.name.text: value}
        _store(target.owner, Object(holder.type, tuple(fields.items())), scope)
    else:
        cell = variable(target, scope)
        if cell is None or not cell.is_mutable:
            error = Unsupported(
                "assigning to a constant, a field, a global or through this reference is not supported"
            )
            if cell is not None and not cell.is_const:  # the caller may go on without this statement
                cell.error = error
            raise error
        if cell.born < scope.run.frozen:
            raise Unsupported(
                "a side effect in an assignment's target or an unevaluated operand is not supported"
            )
        scope.run.writes += 1
        stale = Unsupported("reading a reference into a variable that has changed is not supported")
        _end_borrows(cell, stale)
        cell.value = value
        cell.trail.update(scope.run.trail)


def _subscript(target: syntax.Index | syntax.Call) -> tuple[Node, list[Node]]:
    """The container and index of `a[i]`, `a(i)`, `a.at(i)` or `a.at<i>()`."""
    if isinstance(target, syntax.Index):
        return target.owner, [target.index]
    if isinstance(target.callee, syntax.Member) and target.callee.name.text in ("at", "At", "get"):
        return target.callee.owner, target.callee.name.arguments or target.arguments
    return target.callee, target.arguments


def alias(cell: Cell) -> Cell:
    """A reference to a whole variable is that variable. `decltype` could tell them apart, so it may not."""
    cell.is_exact = False
    return cell


def borrow(copy: Cell, written: Sequence[Node], scope: Scope, kind: Node | None = None) -> Cell:
    """Let `copy` stand for a reference to what `written` gives, until a variable behind it is written."""
    copy.is_mutable = copy.is_exact = False
    lvalues = [node for node in written if not isinstance(node, _TEMPORARIES)]
    may_write = kind is not None and not objects.mentions_const(kind)
    for cell in scopes.reachable(lvalues, scope):
        cell.borrowers.append(copy)
        copy.is_view |= may_write and (cell.is_mutable or cell.is_view)
    return copy


def _end_borrows(cell: Cell, error: CppError) -> None:
    borrowers, cell.borrowers = cell.borrowers, []
    for borrower in borrowers:
        borrower.error = borrower.error or error
        _end_borrows(borrower, error)


def pin(written: Sequence[Node], scope: Scope) -> None:
    """A tuple of references holds copies, so the variables behind it may no longer be written."""
    for cell in scopes.reachable(written, scope):
        cell.is_view |= cell.is_mutable
        cell.is_mutable = False


def runs_users_code(words: Sequence[str], cells: Iterable[Cell], scope: Scope) -> bool:
    """Whether `words` hold an assignment, a lambda or a function that is no built-in."""
    return (
        any(map(_WRITES.fullmatch, words))
        or not scope.run.unit.known.functions.isdisjoint(words)
        or any(isinstance(cell.value, Functions) for cell in cells)
    )


def spoil(statement: Node, error: CppError, scope: Scope) -> None:
    """After a statement has failed, the variables that it could have changed are no longer known."""
    cells = scopes.reachable([statement], scope)
    words = [token.text for token in syntax.tokens_in(statement)]
    called = [word for word, after in pairwise(words) if after == "(" and word.isidentifier()]
    # Pasted code goes on to make windows and tiles of its layouts, which only reads them.
    only_reads = not runs_users_code(words, cells, scope) and all(map(_READS_LAYOUTS.fullmatch, called))
    only_reads &= words[:1] != ["{"]  # the arguments of a constructor
    is_tied = any(cell.is_view or getattr(cell.value, "origin", "") == "tie" for cell in cells)
    if not only_reads and (is_tied or (scope.frame and scope.frame.may_write_receiver)):
        raise error
    for cell in cells:
        if cell.is_mutable and cell.error is None and not (only_reads and isinstance(cell.value, Model)):
            cell.error = error
            _end_borrows(cell, error)
