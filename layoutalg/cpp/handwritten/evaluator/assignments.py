"""Assignment to variables, elements and fields. Values are immutable, so a whole variable is replaced."""

from layoutalg.cpp.errors import CppError, Unsupported
from layoutalg.cpp.handwritten.evaluator import expressions, lookup, objects, operators
from layoutalg.cpp.handwritten.evaluator.scopes import Cell, Scope
from layoutalg.cpp.handwritten.evaluator.values import Functions, Model, Object, Value
from layoutalg.cpp.handwritten.parser import syntax
from layoutalg.cpp.handwritten.parser.syntax import Node


def local(name: str, scope: Scope) -> Cell | None:
    return next(
        (level.cells[name] for level in scope.outwards() if level.frame and name in level.cells), None
    )


def variable(node: Node, scope: Scope) -> Cell | None:
    """The cell that `node` names, if it is a plain name."""
    if isinstance(node, syntax.Name) and node.qualifier is None and node.arguments is None and node.text:
        return lookup.find(node.text, scope)
    return None


def assign(node: syntax.Assignment, scope: Scope) -> Value:
    if isinstance(node.target, syntax.Name) and node.target.text == "ignore":
        return expressions.evaluate(node.value, scope)
    old, value = expressions.evaluate_all([node.target, node.value], scope)
    if any(isinstance(each, syntax.Assignment) for each in syntax.walk(node.target)):
        raise Unsupported("an assignment inside the target of another is not supported")
    if node.operator:
        value = operators.combine(node.operator, old, value, scope, node.at)
    value = objects.assigned(old, value, scope, node.at)
    _store(node.target, value, scope)
    return old if node.gives_old_value else value


def _store(target: Node, value: Value, scope: Scope) -> None:
    if isinstance(target, syntax.Index | syntax.Call):
        owner, indices = _subscript(target)
        container, *index = expressions.evaluate_all([owner, *indices], scope)
        if len(index) != 1:
            raise Unsupported("assigning to the result of this call is not supported")
        _store(owner, objects.with_element(container, index[0], value, scope, target.at), scope)
    elif isinstance(target, syntax.Member):
        holder = expressions.evaluate(target.owner, scope)
        if not isinstance(holder, Object) or target.name.text not in dict(holder.fields):
            raise Unsupported(f"assigning to a member of {holder} is not supported")
        fields = dict(holder.fields) | {target.name.text: value}
        _store(target.owner, Object(holder.type, tuple(fields.items())), scope)
    else:
        cell = variable(target, scope)
        if cell is None or not cell.is_mutable:
            raise Unsupported("assigning to anything but a local variable that is not const is not supported")
        cell.value = value
        cell.trail.update(scope.run.trail)


def _subscript(target: syntax.Index | syntax.Call) -> tuple[Node, list[Node]]:
    """The container and index of `a[i]`, `a(i)`, `a.at(i)` or `a.at<i>()`."""
    if isinstance(target, syntax.Index):
        return target.owner, [target.index]
    if isinstance(target.callee, syntax.Member) and target.callee.name.text in ("at", "At", "get"):
        return target.callee.owner, target.callee.name.arguments or target.arguments
    return target.callee, target.arguments


def spoil(statement: Node, error: CppError, scope: Scope) -> None:
    """After a statement has failed, the variables that it could have changed are no longer known."""
    pending = [(name, scope) for name in syntax.words_in(statement)]
    seen = set()
    for name, home in pending:
        cell = local(name, home)
        if cell is None or cell in seen or cell.is_busy:
            continue
        seen.add(cell)
        if isinstance(cell.value, Functions):
            for function, captured in cell.value.overloads:
                pending += [(word, captured) for word in syntax.words_in(function)]
        elif cell.is_mutable and cell.error is None and not isinstance(cell.value, Model):
            cell.error = error
