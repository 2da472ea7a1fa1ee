"""Evaluate expressions and types."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import Any

from layoutalg.cpp.errors import CppError, Missing, NoMatch, Rejected, Unsupported
from layoutalg.cpp.handwritten.evaluator import (
    assignments,
    calls,
    classes,
    integers,
    lookup,
    members,
    objects,
    operators,
    scopes,
    spelling,
    table,
    templates,
    unbound,
)
from layoutalg.cpp.handwritten.evaluator.scopes import (
    Cell,
    ClassScope,
    Functions,
    Instance,
    NamespaceScope,
    Scope,
    Template,
)
from layoutalg.cpp.handwritten.evaluator.values import (
    SIZE_T,
    VOID,
    Builtin,
    Inert,
    Int,
    Pack,
    Scalar,
    Tuple,
    Unbound,
    Value,
    boolean,
    is_reference,
    plain,
    qualified,
)
from layoutalg.cpp.handwritten.parser import syntax
from layoutalg.cpp.handwritten.parser.syntax import Node
from layoutalg.cpp.handwritten.source.lexer import Token
from layoutalg.cpp.handwritten.source.preprocessor import is_library
from layoutalg.cpp.handwritten.stack import recursive
from layoutalg.errors import LayoutError


@recursive
def evaluate(node: Node, scope: Scope) -> Value:
    run = scope.run
    try:
        run.descend()
        return _EVALUATORS[type(node)](node, scope)
    except CppError as error:
        blame(error, node.at)
        raise
    except LayoutError as error:  # the model refuses what the code built
        raise CppError(str(error), node.at.place) from None
    finally:
        run.depth -= 1


def blame(error: CppError, at: Token) -> None:
    """Give an error its place: the innermost one outside CK's core, which is where a user can act."""
    if error.place is None or (is_library(error.place.file) and not is_library(at.file)):
        error.place = at.place


def evaluate_all(nodes: Sequence[Node], scope: Scope) -> list[Value]:
    """The items of a list, with packs expanded."""
    values = unbound.gather(partial(evaluate, node, scope) for node in nodes)
    spread: list[Value] = []
    for node, value in zip(nodes, values):
        spread += value.items if isinstance(node, syntax.Expansion) and isinstance(value, Pack) else [value]
    return spread


def applied(value: Value, arguments: Sequence[Value], scope: Scope, at: Token) -> Value:
    """`value<arguments...>`"""
    if isinstance(value, Instance) and value.template.primary.template is not None:
        value = value.template  # a class template's own name, inside it
    if isinstance(value, Template):
        return templates.instantiate(value, arguments)
    if isinstance(value, Builtin) and value.is_type:
        return table.run_built_in(value, arguments, scope, at)
    if isinstance(value, Builtin | Functions):
        return replace(value, explicit=tuple(arguments))
    raise Unsupported(f"{value} is not a template")


def _with_arguments(value: Value, name: syntax.Name, scope: Scope, owner: Value | None = None) -> Value:
    """One -D or one symbol stands for a member of an unbound `owner`, whatever the arguments."""
    if name.arguments is None:
        return value
    if isinstance(owner, Unbound) and not isinstance(value, Functions | Template):
        _require_one_use(owner, name, scope)
        return value
    if isinstance(value, Unbound):
        advice = lookup.include_advice(scope.run)
        raise Unsupported(f"the template {value} is not declared, or is not supported{advice}")
    arguments = []
    for argument in name.arguments:
        try:
            arguments += evaluate_all([argument], scope)
        except Missing as missing:
            if isinstance(argument, syntax.Expansion):
                raise
            # Go on, to find what else the template needs. No two such arguments may compare equal.
            arguments.append(Unbound(f"?{scope.run.steps}", lacks=missing))
    spelling.note_type(scope.run, name, made := applied(value, arguments, scope, name.at))
    return made


def _require_one_use(owner: Unbound, name: syntax.Name, scope: Scope) -> None:
    try:
        arguments: object = evaluate_all(name.arguments or [], scope)
    except (Missing, Unsupported):
        arguments = [node.at.text for each in name.arguments or () for node in syntax.walk(each)]
    if scope.run.getters.setdefault((owner.path, name.text), arguments) != arguments:
        raise Unsupported(
            f"{name.text}, whose definition is not known, is used with different template arguments; "
            "give its class with -D"
        )


def _name(node: syntax.Name, scope: Scope) -> Value:
    run = scope.run
    if node.qualifier is not None:
        owner = evaluate(node.qualifier, scope)
        value = _on_this(members.member(owner, node.text, scope, node.at, order=node.order), scope)
        return _with_arguments(value, node, scope, plain(owner))
    if not node.text:
        return run.namespace(run.unit.root)
    if node.text == "this":
        return (scope.frame and scope.frame.receiver) or Unbound("this", at_run_time=True)
    value = lookup.find(node.text, scope, node.order).read(run)
    if _has_state(value):
        raise Unsupported("copying a mutable lambda is not supported")
    return _with_arguments(_on_this(value, scope), node, scope)


def _has_state(value: Value | None) -> bool:
    return isinstance(value, Functions) and any(
        "mutable" in function.specifiers and home.cells for function, home in value.overloads
    )


def _callee(node: Node, scope: Scope) -> Value:
    cell = scopes.local(node.text, scope) if isinstance(node, syntax.Name) and not node.qualifier else None
    return cell.read(scope.run) if cell and _has_state(cell.value) else evaluate(node, scope)


def _on_this(value: Value, scope: Scope) -> Value:
    """One method calls another on its own object."""
    if isinstance(value, Functions) and scope.frame and isinstance(home := value.overloads[0][1], ClassScope):
        kind = getattr(scope.frame.receiver, "type", None)
        if isinstance(kind, Instance) and home in classes.lineage(kind):
            return replace(value, receiver=scope.frame.receiver)
    return value


def _member(node: syntax.Member, scope: Scope) -> Value:
    owner = evaluate(node.owner, scope)
    if isinstance(owner, Unbound) and owner.path == "this":  # the member, and no local of that name
        home = next((level for level in scope.outwards() if isinstance(level, ClassScope)), None)
        if home is None:
            return _name(node.name, scope.run.namespace(scope.run.unit.root))
        owner = home.instance
    value = members.member(owner, node.name.text, scope, node.at, ".")
    return _with_arguments(value, node.name, scope, owner)


def _call(node: syntax.Call, scope: Scope) -> Value:
    run = scope.run
    writes = run.writes
    parts: list[Callable[[], Any]] = [
        lambda: _callee(node.callee, scope),
        lambda: evaluate_all(node.arguments, scope),
    ]
    callee, arguments = unbound.gather(parts)
    if run.writes != writes:
        _require_unchanged(node.arguments[:-1], arguments, scope)
        if isinstance(node.callee, syntax.Member) and (receiver := getattr(callee, "receiver", None)):
            _require_unchanged([node.callee.owner], [receiver], scope)
    if isinstance(node.callee, syntax.Name) and node.callee.qualifier is None:
        callee = _with_associated(callee, node.callee, arguments, scope)
    if isinstance(callee, Builtin) and callee.name in ("tie", "generate_tie"):
        assignments.pin(node.arguments, scope)
    writes = run.writes
    result = calls.call(callee, arguments, scope, node.at, node.arguments)
    if run.writes != writes and isinstance(callee, Builtin):  # its callback wrote
        _require_unchanged(node.arguments, arguments, scope)
    if isinstance(callee, Builtin):
        spelling.note_call(run, node, result)
    return result


def _require_unchanged(written: Sequence[Node], arguments: Sequence[Value], scope: Scope) -> None:
    """Whether a callee sees what a later argument wrote depends on whether it takes a reference."""
    for node, value in zip(written, arguments):
        if isinstance(node, syntax.Expansion):
            return
        if isinstance(node, syntax.Name | syntax.Index | syntax.Member):
            with scope.run.without_effects():
                if evaluate(node, scope) != value and not isinstance(value, Functions):
                    raise Unsupported("an operand that another operand changes is not supported")


def _with_associated(callee: Value, name: syntax.Name, arguments: Sequence[Value], scope: Scope) -> Value:
    """Add the overloads that argument-dependent lookup finds."""
    run = scope.run
    is_function = (
        not callee.is_type if isinstance(callee, Builtin) else isinstance(callee, Functions | Unbound)
    )
    if not is_function or name.text not in run.unit.known.functions or scopes.local(name.text, scope):
        return callee
    if isinstance(callee, Functions) and not isinstance(callee.overloads[0][1], NamespaceScope):
        return callee
    associated = lookup.by_arguments(name.text, arguments, scope)
    if not associated:
        return callee
    found = lookup.merged([*[callee] * (not isinstance(callee, Unbound)), *associated], syntax.LAST, run)
    if not isinstance(found, Functions):
        return found if isinstance(callee, Unbound) else callee
    return replace(found, explicit=getattr(callee, "explicit", ()), horizon=name.order)


def _braces(node: syntax.Braces, scope: Scope) -> Value:
    if node.type is None:
        return Tuple(tuple(evaluate_all(node.items, scope)), objects.BRACED)
    kind, *items = evaluate_all([node.type, *node.items], scope)
    return objects.construct(kind, items, scope, node.at)


def _index(node: syntax.Index, scope: Scope) -> Value:
    writes = scope.run.writes
    owner, index = evaluate_all([node.owner, node.index], scope)
    if scope.run.writes != writes:
        _require_unchanged([node.owner], [owner], scope)
    return members.element(owner, index, scope, node.at)


def _cast(node: syntax.Cast, scope: Scope) -> Value:
    kind, value = evaluate_all([node.type, node.operand], scope)
    if is_reference(kind) and isinstance(value, Int) and value.type != plain(kind) and node.at.text == "(":
        raise Unsupported("a cast that reinterprets a value is not supported")
    return objects.converted(value, plain(kind), scope, node.at)


def _query(node: syntax.Query, scope: Scope) -> Value:
    with scope.run.without_effects():
        try:
            value = evaluate(node.operand, scope)
        except Rejected as error:  # the compiler computes no value here
            if error.rule != "compiles" or error.in_constant:
                raise
            raise error.doubted(f"in the operand of {node.keyword}") from None
        if node.keyword == "decltype":
            return _declared_type(node.operand, value, scope)
    if node.keyword == "sizeof":
        return Int(objects.size_of(value, scope), SIZE_T)
    if not isinstance(value, Pack):
        raise Unsupported(f"sizeof... needs a parameter pack, found {value}")
    return Int(len(value.items), SIZE_T)


def _declared_type(operand: Node, value: Value, scope: Scope) -> Value:
    """`decltype`. Qualifiers that are not tracked are marked, so that no test of the type can go wrong."""
    if isinstance(value, Functions) and value.overloads[0][0].name != "lambda":
        (function, _), *others = value.overloads
        if others or function.template or "static" not in function.specifiers:
            raise Unsupported(f"the type of {value} is not supported")
    kind = Scalar("void", 0) if value is VOID else objects.type_of(value)
    if (cell := assignments.variable(operand, scope)) is not None:
        kind = qualified(kind, "const") if cell.is_const else kind
        is_exact = cell.is_exact
    elif isinstance(operand, syntax.Call):
        is_exact = calls.returns_plain_value(evaluate(operand.callee, scope))
    else:
        is_exact = isinstance(operand, syntax.Literal | syntax.Braces | syntax.Unary | syntax.Query)
        is_exact |= isinstance(operand, syntax.Binary) and operand.operator != ","
    return kind if is_exact or isinstance(kind, Unbound) else qualified(kind, syntax.INEXACT)


def _expanded(node: syntax.Expansion, scope: Scope) -> list[Scope] | None:
    """One scope for each element of the packs in `node`. None if it has none."""
    counted = [each for each in syntax.walk(node) if isinstance(each, syntax.Query | syntax.Expansion)]
    inner = [each for each in counted[1:] if getattr(each, "keyword", "sizeof...") == "sizeof..."]
    expanded_inside = {id(name) for each in inner for name in syntax.walk(each)}
    words = {
        name.text
        for name in syntax.walk(node)
        if isinstance(name, syntax.Name) and name.qualifier is None and id(name) not in expanded_inside
    }
    packs = {}
    for word in sorted(words):
        cell = next((level.cells[word] for level in scope.outwards() if word in level.cells), None)
        if cell is not None and isinstance(pack := cell.value, Pack):
            cell.read(scope.run)
            packs[word] = [Cell(item, is_exact=cell.is_exact) for item in pack.items]
    if len(set(map(len, packs.values()))) > 1:
        raise NoMatch(f"the packs {', '.join(packs)} differ in length")
    rows = (dict(zip(packs, row)) for row in zip(*packs.values()))
    return [scope.inner(row) for row in rows] if packs else None


def _expansion(node: syntax.Expansion, scope: Scope) -> Value:
    scopes = _expanded(node, scope)
    return Pack(tuple(evaluate(node.pattern, each) for each in ([scope] if scopes is None else scopes)))


def _fold(node: syntax.Fold, scope: Scope) -> Value:
    operands: list[tuple[Node, Scope]] = []
    from_left = node.from_left
    for each in node.operands:
        assert isinstance(each, syntax.Expansion)
        scopes = _expanded(each, scope)
        from_left |= scopes is None and each is node.operands[0]  # the initial value comes first
        operands += [(each.pattern, inner) for inner in ([scope] if scopes is None else scopes)]
    if node.operator in ("&&", "||"):
        decisive = node.operator == "||"
        for index, operand in enumerate(operands):
            if integers.is_true(evaluate(*operand), scope.run) == decisive:
                for skipped in operands[index + 1 :]:
                    operators.require_well_formed(*skipped)
                return boolean(decisive)
        return boolean(not decisive)
    items = [evaluate(*operand) for operand in operands]
    if node.operator == ",":
        return items[-1] if items else VOID
    if not items:
        raise NoMatch(f"an empty pack cannot be folded with {node.operator}")
    combine = partial(operators.combine, node.operator, scope=scope, at=node.at)
    if from_left:
        return reduce(combine, items)
    return reduce(lambda right, left: combine(left, right), reversed(items))


def _lambda(node: syntax.Lambda, scope: Scope) -> Value:
    """A variable captured by value is copied now, so that later assignments do not reach the lambda."""
    captured, is_mutable = scope.snapshot().inner(), "mutable" in node.function.specifiers
    for name in syntax.words_in(node.function):
        is_copied = name in node.captures or ("=" in node.captures and f"&{name}" not in node.captures)
        cell = scopes.local(name, scope) if is_copied else None
        if cell is not None and cell.is_mutable:
            captured.cells[name] = Cell(
                cell.value, None, cell.error, dict(cell.trail), is_mutable, is_exact=False
            )
    return Functions([(node.function, captured)])


def _unreadable(node: syntax.Unreadable, scope: Scope) -> Value:
    raise node.error


_EVALUATORS: dict[type, Callable[[Any, Scope], Value]] = {
    syntax.Literal: lambda node, scope: integers.literal(node.at.text),
    syntax.Name: _name,
    syntax.Member: _member,
    syntax.Call: _call,
    syntax.Braces: _braces,
    syntax.Index: _index,
    syntax.Unary: operators.unary,
    syntax.Binary: operators.binary,
    syntax.Ternary: operators.ternary,
    syntax.Assignment: assignments.assign,
    syntax.Cast: _cast,
    syntax.Query: _query,
    syntax.Modified: lambda node, scope: qualified(evaluate(node.type, scope), node.modifier),
    syntax.Auto: lambda node, scope: Inert("`auto`"),
    syntax.Expansion: _expansion,
    syntax.Fold: _fold,
    syntax.Lambda: _lambda,
    syntax.Unreadable: _unreadable,
}
