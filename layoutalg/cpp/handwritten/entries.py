"""Which declarations of a file may give a layout, and evaluating one with its parameters left to -D."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import partial
from itertools import pairwise, takewhile

from layoutalg.cpp.errors import CppError, Missing, NoMatch, Unsupported
from layoutalg.cpp.handwritten.evaluator import (
    classes,
    expressions,
    lookup,
    members,
    objects,
    templates,
    unbound,
)
from layoutalg.cpp.handwritten.evaluator.scopes import (
    Cell,
    ClassScope,
    Frame,
    Instance,
    NamespaceScope,
    Run,
    Scope,
    Template,
)
from layoutalg.cpp.handwritten.evaluator.values import Pack, Tuple, Unbound, Value, plain
from layoutalg.cpp.handwritten.parser import syntax
from layoutalg.cpp.handwritten.parser.statements import parse_expression
from layoutalg.cpp.handwritten.parser.syntax import Declaration, Name, Node, Parameter
from layoutalg.cpp.handwritten.source.lexer import Token, tokenize
from layoutalg.cpp.handwritten.source.preprocessor import is_library
from layoutalg.cpp.handwritten.unit import Unit
from layoutalg.text import printable

_BUILDS_A_LAYOUT = re.compile(
    r"make_naive_tensor_\w+|transform_tensor_\w+|\w*tile_distribution(_encoding\w*)?|\w*2DStaticTileDistribution"
)
_LAYOUT_NAME = re.compile(r"(?i)(make|get)\w*(distribution|descriptor|desc\b|desc_|dstr|encod)")


@dataclass(frozen=True)
class Entry:
    """A declaration, with the namespaces and classes around it."""

    outer: tuple[Declaration, ...]
    declaration: Declaration
    asked_of: tuple[str, Sequence[Name]] | None = None  # the struct that --function names, and its path

    @property
    def name(self) -> str:
        if self.asked_of:
            return f"{self.asked_of[0]}::{self.declaration.name}"
        classes = [each.name for each in self.outer if not isinstance(each, syntax.Namespace)]
        return "::".join([*classes, self.declaration.name])

    @property
    def path(self) -> list[Name]:
        outer = self.asked_of[1] if self.asked_of else [Name(each.at, each.name) for each in self.outer]
        return [*outer, Name(self.declaration.at, self.declaration.name)]


def _declared(nodes: Sequence[Node], outer: tuple[Declaration, ...] = ()) -> Iterator[Entry]:
    for node in nodes:
        if isinstance(node, Declaration) and not isinstance(node, syntax.Namespace):
            yield Entry(outer, node)
        if isinstance(node, syntax.Namespace | syntax.Class):
            yield from _declared(node.members or (), (*outer, node))


def entries_of(nodes: Sequence[Node], file: str) -> list[Entry]:
    """All declarations. A member of `Base<Derived>` is listed under each such Derived of `file`."""
    entries = list(_declared(nodes))
    heirs: dict[str, list[Entry]] = {}
    for entry in entries:
        heir = entry.declaration
        for base in heir.bases if isinstance(heir, syntax.Class) and heir.at.file == file else ():
            if isinstance(base, Name) and base.text != heir.name and syntax.mentions(base, {heir.name}):
                heirs.setdefault(base.text, []).append(entry)
    return [each for entry in entries for each in _through_heirs(entry, heirs)]


def _through_heirs(entry: Entry, heirs: dict[str, list[Entry]]) -> list[Entry]:
    found = heirs.get(entry.outer[-1].name, []) if entry.outer else []
    return [replace(entry, outer=(*heir.outer, heir.declaration)) for heir in found] or [entry]


def mentions_layouts(node: Node) -> bool:
    return any(_BUILDS_A_LAYOUT.fullmatch(word) for word in syntax.words_in(node))


def looks_like_layout(words: Sequence[str]) -> bool:
    return any(_BUILDS_A_LAYOUT.fullmatch(word) or _LAYOUT_NAME.match(word) for word in words)


def makes_layout(node: Node) -> bool:
    """Whether a statement looks as if it gives a layout, so that a failure in it may not be passed over."""
    called = (word for word in syntax.words_in(node) if word != getattr(node, "name", None))
    return mentions_layouts(node) or any(
        word.startswith(("M", "G")) and _LAYOUT_NAME.match(word) for word in called
    )


def may_be_layout(entry: Entry) -> bool:
    declaration = entry.declaration
    if isinstance(declaration, syntax.Class | syntax.Enum) or getattr(declaration, "body", True) is None:
        return False
    if isinstance(declaration, syntax.Variable | syntax.Alias):
        return makes_layout(declaration)
    return bool(_LAYOUT_NAME.match(declaration.name)) or mentions_layouts(declaration)


def _outer_name(words: Sequence[str]) -> str:
    """The last name outside brackets in the expression that `words` start with: `c` in `a<x>::b(y).c();`."""
    depth, name = 0, ""
    for word in takewhile(lambda word: word != ";", words[2:] if words[:1] == ["decltype"] else words):
        depth += (word in ("(", "<", "{")) - (word in (")", ">", "}"))
        name = word if depth == 0 and word.isidentifier() else name
    return name


def returned_words(declaration: Declaration) -> set[str]:
    """The functions whose result a declaration may hand on as it is."""
    words = [token.text for token in syntax.tokens_in(declaration)]
    if not isinstance(declaration, syntax.Function):
        return {_outer_name(words)}
    starts = [index + 1 for index, word in enumerate(words) if word == "return"]
    returned = {_outer_name(words[start:]) for start in starts if may_return_layout(declaration)}
    # As in `auto d = Other(); return d;`
    starts = [
        index + 2 for index, pair in enumerate(pairwise(words)) if pair[0] in returned and pair[1] == "="
    ]
    return returned | {_outer_name(words[start:]) for start in starts}


def _by_name(entries: Sequence[Entry]) -> dict[str, list[Entry]]:
    named: dict[str, list[Entry]] = {}
    for entry in entries:
        named.setdefault(entry.declaration.name, []).append(entry)
    return named


def likely_layouts(everything: Sequence[Entry], own: Sequence[Entry]) -> set[Declaration]:
    """The declarations of `own` that build a layout, are named like one, or hand on one that is."""
    named = _by_name(everything)

    def is_likely(entry: Entry, seen: set[Declaration]) -> bool:
        if entry.declaration in seen or isinstance(entry.declaration, syntax.Class | syntax.Enum):
            return False
        seen.add(entry.declaration)
        sources = (other for word in returned_words(entry.declaration) for other in named.get(word, ()))
        return may_be_layout(entry) or any(
            is_likely(other, seen) for other in sources if may_return_layout(other.declaration)
        )

    return {entry.declaration for entry in own if is_likely(entry, set())}


def may_return_layout(declaration: Declaration) -> bool:
    """Whether it is a function whose declared result leaves that open."""
    if not isinstance(declaration, syntax.Function) or declaration.body is None or not declaration.returns:
        return False
    result = objects.bare(declaration.returns)
    is_integer = objects.is_plainly_written(result) and not isinstance(result, syntax.Auto)
    return not is_integer and result.at.text not in ("void", "float", "double")


def members_asked(name: str, path: Sequence[Name], struct: Instance) -> list[Entry]:
    """Those that it has or inherits. A name hides the same name in a base, unless `using` brings that in."""
    found: list[Entry] = []
    homes: dict[str, ClassScope] = {}
    brought_in: set[str] = set()
    for scope in (each for each in classes.lineage(struct) if not is_library(each.definition.at.file)):
        own = [each for each in scope.definition.members or () if isinstance(each, Declaration)]
        usings = [each for each in own if isinstance(each, syntax.Alias) and _brings_in_function(each, scope)]
        brought_in.update(each.name for each in usings)
        for member in (each for each in own if each not in usings):
            entry, home = (
                Entry((scope.definition,), member, (name, tuple(path))),
                homes.setdefault(member.name, scope),
            )
            if home is scope or member.name in brought_in:
                found.append(entry)
            elif scope not in classes.lineage(home.instance) and may_be_layout(entry):
                why = f"{home.instance} and {scope.instance} both have it; name each with --function"
                found.append(
                    replace(entry, declaration=syntax.Unreadable(member.at, member.name, Unsupported(why)))
                )
    return found


def _brings_in_function(alias: syntax.Alias, scope: ClassScope) -> bool:
    inherited = (
        each for base in classes.lineage(scope.instance)[1:] for each in base.declarations.get(alias.name, ())
    )
    return alias.target.tokens[-1].text == alias.name and any(
        isinstance(each, syntax.Function) for each in inherited
    )


def inherited_layouts(own: list[Entry], everything: list[Entry]) -> list[str]:
    """The layout functions that the classes of a file inherit from other files."""
    if not any(getattr(e.declaration, "bases", None) or isinstance(e.declaration, syntax.Alias) for e in own):
        return []
    names, files = {entry.name for entry in own}, {entry.declaration.at.file for entry in own}
    foreign = (each for each in _members_of(own, everything) if each.declaration.at.file not in files)
    chosen = (each.name for each in foreign if may_return_layout(each.declaration) and may_be_layout(each))
    return [name for name in dict.fromkeys(chosen) if name not in names]


def parse_path(written: str, unit: Unit) -> list[Name]:
    tokens = tokenize(written.removesuffix("()"), "--function")
    parts = []
    with suppress(Unsupported):
        node: Node | None = parse_expression(tokens, Token("", "--function", 1, False), unit.known)
        while isinstance(node, Name):
            parts.append(node)
            node = node.qualifier
        if node is None:
            return [part for part in reversed(parts) if part.text]
    raise CppError(f"cannot read the function name {written!r}; expected Function or Struct::Function")


def qualified(path: list[Name], everything: list[Entry], file: str) -> list[Name]:
    """Complete a path with the namespaces and classes that its first name was declared in."""
    name = path[0].text
    own = [entry for entry in everything if entry.declaration.at.file == file]
    found = [entry for entry in own if entry.declaration.name == name]
    if not found and len(path) == 1:
        found = _inherited(name, own, everything)
    found = found or [entry for entry in everything if entry.declaration.name == name]
    if len(path) > 1:  # a namespace's own class comes before the aliases of that name in other classes
        found = [entry for entry in found if entry.name == name] or found
    distinct = {"::".join(part.text for part in entry.path): entry for entry in found}
    if len(distinct) > 1 and len(path) == 1:
        choices = [entry.name for entry in distinct.values()]
        choices = choices if len(set(choices)) == len(choices) else list(distinct)
        raise CppError(f"{name} is ambiguous in {printable(file)}; name one of {', '.join(choices)}")
    if distinct:
        first = min(distinct.values(), key=lambda entry: len(entry.outer))
        inside = [entry for entry in everything if first.declaration in entry.outer[-1:]]
        last = next((entry for entry in inside if entry.declaration.name == path[-1].text), first)
        return [*first.path[:-1], *(replace(part, at=last.declaration.at) for part in path)]
    if len(path) > 1:
        return [replace(part, at=part.at._replace(file=file)) for part in path]
    names = sorted({entry.declaration.name for entry in own if may_be_layout(entry)})
    owners = [entry for entry in own if entry.name == entry.declaration.name]
    if not names and len(owners) == 1 and isinstance(owners[0].declaration, syntax.Class | syntax.Alias):
        return [*owners[0].path, replace(path[0], at=owners[0].declaration.at)]  # its base was not included
    in_reach = {each.declaration.name for each in (*own, *_members_of(own, everything))}
    near = get_close_matches(name, sorted(in_reach)) or get_close_matches(
        name, _names_of(everything), cutoff=0.8
    )
    hints = f"; it has {', '.join(near or names[:20])}" * bool(near or names)
    raise CppError(f"{printable(file)} declares no {name}{hints}")


def _names_of(everything: list[Entry]) -> list[str]:
    return sorted({each.declaration.name for each in everything if not is_library(each.declaration.at.file)})


def _inherited(name: str, own: list[Entry], everything: list[Entry]) -> list[Entry]:
    """The member `name`, as seen from each class of the file that derives from its owner."""
    found: dict[tuple[Declaration, ...], Entry] = {}
    for member in _members_of(own, everything):
        if member.declaration.name == name:
            found.setdefault(member.outer, member)
    return list(found.values())


def _members_of(own: list[Entry], everything: list[Entry]) -> Iterator[Entry]:
    """The members of each class of the file, its own first and then those that it inherits."""
    by_name = _by_name(everything)
    for entry in own:
        lineage = [entry.declaration] if entry.name == entry.declaration.name else []
        for each in lineage:
            parents = [base.text for base in getattr(each, "bases", ()) if isinstance(base, Name)]
            if isinstance(each, syntax.Alias):
                parents = [token.text for token in each.target.tokens[:1]]
            bases = (other.declaration for parent in parents for other in by_name.get(parent, ()))
            lineage += [base for base in bases if base not in lineage]
        members = [member for each in lineage for member in getattr(each, "members", None) or ()]
        outer = (*entry.outer, entry.declaration)
        yield from (Entry(outer, member) for member in members if isinstance(member, Declaration))


def follow(path: Sequence[Name], run: Run) -> Value:
    """What `path` names. A template that is given no arguments takes them from -D."""
    scope: Scope = run.namespace(run.unit.root)
    value: Value = scope
    for index, part in enumerate(path):
        if index == 0:
            value = lookup.find(part.text, scope).read(run)
        else:
            _refuse_misspelt(value, part.text)
            value = members.member(value, part.text, scope, part.at)
        if isinstance(value, Unbound) and index < len(path) - 1:
            near = ", ".join(
                get_close_matches(part.text, sorted(run.unit.known.templates | run.unit.known.others))
            )
            raise CppError(
                f"{run.file} declares no {value}{f'; it has {near}' * bool(near)}{lookup.include_advice(run)}"
            )
        if part.arguments is not None:
            value = expressions.applied(value, scope.evaluate_all(part.arguments), scope, part.at)
        elif isinstance(value, Template):
            parameters = _open_parameters(templates.parameters_of(value), {}, value.scope)
            value = templates.instantiate(value, templates.arguments_in(parameters))
        value = plain(value)
        if isinstance(value, Instance):
            value.is_entry = True
            run.owners.append(value)
        scope = value if isinstance(value, NamespaceScope) else scope
    return value


def _refuse_misspelt(owner: Value, name: str) -> None:
    with suppress(Missing, Unsupported):
        if (
            isinstance(owner, Instance)
            and not classes.declares(owner, name)
            and members.certainly_lacks(owner, name)
        ):
            names = sorted({each for scope in classes.lineage(owner) for each in scope.declarations})
            if near := get_close_matches(name, names):
                raise CppError(f"{owner} has no member {name}; it has {', '.join(near)}")


def _from_alias(parameter: Parameter, run: Run) -> Value | None:
    """The type of that name in a struct on the way to the function, or else in the user's file."""
    name, aliases = parameter.name, run.bindings.aliases
    if aliases is None or parameter.type is not None or parameter.is_pack:
        return None
    for owner in reversed(run.owners):
        declared = next(filter(None, (each.declarations.get(name) for each in classes.lineage(owner))), [])
        if declared and all(isinstance(each, syntax.Alias) and each.template is None for each in declared):
            cell = classes.member(name, owner)
            return None if cell is None else cell.read(run)
    if name not in aliases:
        return None
    run.bindings.aliases_used[name] = aliases[name]
    return unbound.bound(run, name, aliases[name])


def _open_parameters(parameters: Sequence[Parameter], given: dict[str, Value], home: Scope) -> Scope:
    """A scope in which each template parameter has its binding, its default, or else stays unbound."""
    run = home.run
    scope = home.inner()
    for parameter in parameters:
        key = templates.key_of(parameter)
        value = given.get(key) or unbound.resolve(run, Unbound(parameter.name))
        if isinstance(value, Unbound) and parameter.default and not run.bindings.mentions([parameter.name]):
            with suppress(Missing):
                value = expressions.evaluate(parameter.default, scope)
            if parameter.name in (run.bindings.aliases or ()):
                run.bindings.defaults_used.add(parameter.name)
        elif isinstance(value, Unbound):
            value = _from_alias(parameter, run) or value
        if parameter.is_pack and not isinstance(value, Pack):
            unbound.require(value, "'{...}'")
            value = Pack(value.items if isinstance(value, Tuple) else (value,))
        scope.cells[key] = Cell(templates.argument(parameter, value, scope))
    return scope


def enter(function: syntax.Function, home: Scope, explicit: Sequence[Value]) -> Scope | None:
    """The scope of a call whose arguments are run-time values, or None if the bindings rule it out."""
    run = home.run
    assert function.body is not None
    words = [token.text for token in function.body.tokens]
    run.entry_names = {name for name, following in pairwise(words) if following == "="}
    template = function.template or []
    try:
        scope = _open_parameters(template, templates.positional(template, explicit, function.name), home)
        if not templates.satisfies(function, scope):
            return None
    except NoMatch:
        if all("enable_if" not in " ".join(syntax.words_in(each)) for each in template):
            raise
        return None
    body = Scope(run, scope, Frame(function.name, is_entry=True))
    for parameter in function.parameters:
        argument = partial(_open_argument, parameter, body)
        body.cells[parameter.name] = Cell(compute=argument, is_mutable=True, is_exact=False)
        run.origins[parameter.name] = parameter
    return body


def _open_argument(parameter: Parameter, body: Scope) -> Value:
    kind = objects.type_if_known(parameter.type, body)
    is_const = objects.mentions_const(parameter.type)
    value = unbound.resolve(body.run, Unbound(parameter.name, at_run_time=True, type=kind, is_const=is_const))
    with suppress(Unsupported):
        virtuals = body.run.unit.known.virtuals  # with one, the object may be of a derived class
        if kind and objects.is_stateless(kind) and not any(classes.declares(kind, name) for name in virtuals):
            return objects.construct(kind, [], body, parameter.at)
    is_open = isinstance(value, Unbound) or isinstance(kind, Unbound)
    return value if is_open else objects.converted(value, kind, body, parameter.at)
