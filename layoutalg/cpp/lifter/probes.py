"""The small program that a name and its -D bindings stand for. It hands what it makes to `found`."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from layoutalg.cpp.lifter.entries import Entry, Part, members_of
from layoutalg.cpp.lifter.hints import Hints
from layoutalg.cpp.lifter.layouts import KINDS
from layoutalg.cpp.lifter.outline import Declaration, Parameter, after, split, words_of
from layoutalg.cpp.lifter.unit import NotCompiled, Unit, moved_to_function

Side = Literal["device", "host"]
DIALECT = 0  # the number of the probe that shows it
_VALUE = re.compile(r"[-+(~!\s]*(\d|(true|false|sizeof)\b).*|(?!decltype).*[)}]", re.DOTALL)
_SAFE_WORD = re.compile(r"(?!_Pragma|asm|__asm)[\w.'+-]+|[-+*/%&|^~!=<>?:,()\[\]{}]+", re.ASCII)
_TRANSPARENT = ("typename", "template", "remove_cvref_t", "remove_cv_t", "ck_tile", "<", ">")

_NAMES = " || ".join(f'is_named<T>("{name}<")' for name in (*KINDS, "ck_tile::tuple", "ck::Tuple"))
# A layout is told by the name of its type, as asking for a member would instantiate any other class too.
# A class that is returned by value is complete already, and may hold layouts.
_SUPPORT = f"""
# 1 "<probe support>"
namespace layoutalg_probe {{
template <class... T> struct list {{}};
template <class T> constexpr bool is_named(const char* name) {{
    const char* own = __builtin_strchr(__PRETTY_FUNCTION__, '=') + 2;
    return __builtin_strncmp(own, name, __builtin_strlen(name)) == 0;
}}
template <class T> constexpr bool is_layout = {_NAMES};
template <int N, class T> BOTH void found(const T&) {{}}
template <class T> BOTH T& object() {{ __builtin_trap(); }}
template <class T> BOTH T& no_object() {{ __builtin_trap(); }}
template <int I, class... T> BOTH __type_pack_element<I, T...>&& argument(list<T...>) {{ __builtin_trap(); }}
template <int N, class F> BOTH void ask(F make) {{
    using T = decltype(make());
    if constexpr (is_layout<__remove_cvref(T)>) found<N>(make());
    else if constexpr (__is_class(T)) {{ if constexpr (!__is_empty(T)) found<N>(make()); }}
}}
template <int N, class T> BOTH void ask_type() {{
    if constexpr (is_layout<__remove_cvref(T)>) found<N>(no_object<__remove_cvref(T)>());
}}
}}
""".replace("BOTH", "__attribute__((host, device))")


@dataclass(frozen=True)
class Probe:
    namespaces: tuple[str, ...]  # in sight of the bindings
    stand_ins: str  # the structs that member paths describe
    expression: str
    is_type: bool = False
    owner: str = ""  # the class that it is asked of
    arity: int = 0
    sides: tuple[Side, Side] = ("device", "host")  # each may have an overload of its own

    def text(self, number: int, side: Side, library: str) -> str:
        usings = "".join(
            f"using namespace ::{'::'.join(self.namespaces[: n + 1])}; " for n in range(len(self.namespaces))
        )
        if self.is_type:
            question = f"ask_type<{number}, {self.expression}>()"
        else:
            question = f"ask<{number}>([]() -> decltype(auto) {{ return ({self.expression}); }})"
        head = f'extern "C" __attribute__(({side})) void {function_name(number)}()'
        members = f"{usings}{self.stand_ins} {head} {{ ::layoutalg_probe::{question}; }}"
        return f'# 1 "<probe {number}>"\nnamespace {library}::layoutalg_{number} {{ {members} }}\n'


_OF_DIALECT = Probe(
    (), "", "decltype(make_naive_tensor_descriptor_packed(make_tuple(number<2>{}, number<4>{})))", True
)


def function_name(number: int) -> str:
    return f"layoutalg_probe_{number}"


def _deduction(arity: int) -> str:
    """Declares what gives the parameters' types, of the one overload that has this many."""
    names = ", ".join(f"T{n}" for n in range(arity))
    classes = ", ".join(f"class T{n}" for n in range(arity))
    head = f"{classes}> __attribute__((host, device)) list<{names}> parameters_{arity}"
    forms = [f"template <class R, {head}(R (*)({names}));"]
    forms += [f"template <class R, class C, {head}(R (C::*)({names}){const});" for const in ("", " const")]
    return f'# 1 "<probe support>"\nnamespace layoutalg_probe {{ {" ".join(forms)} }}\n'


def program(unit: Unit, side: Side, probes: Mapping[int, Probe]) -> str:
    """Both sides compile what the device's preprocessor gave, so that the target's macros hold on either."""
    own = unit.header.library_of(unit.header.path)
    texts = [_OF_DIALECT.text(DIALECT, side, "ck_tile")] * ("ck_tile" in unit.libraries)
    texts += map(_deduction, sorted({probe.arity for probe in probes.values()} - {0}))
    for number, probe in probes.items():
        library = next(
            name for name in (*probe.namespaces[:1], own, *unit.libraries) if name in unit.libraries
        )
        texts.append(probe.text(number, side, library))
    return "".join([unit.for_device if side == "device" else unit.text, _SUPPORT, *texts])


def _sides(entry: Entry) -> tuple[Side, Side]:
    """The likelier first. Code that says nothing is the host's, unless it is constexpr."""
    declaration = entry.declaration
    head = declaration.head
    is_global = (
        declaration.kind == "variable" and not declaration.owner and not moved_to_function(declaration)
    )
    is_code = declaration.kind == "function" or is_global
    is_hosts = is_code and "device" not in head and ("host" in head or "constexpr" not in head)
    return ("host", "device") if is_hosts else ("device", "host")


def as_cpp(name: str, text: str) -> str:
    """The text of a binding, if it is one expression or type, and so can be nothing more in a program."""
    words = words_of(text)
    stack: list[str] = []
    for word in words:
        if word in ("(", "[", "{"):
            stack.append(")]}"["([{".index(word)])
        elif not _SAFE_WORD.fullmatch(word) or (
            word in (")", "]", "}") and (not stack or stack.pop() != word)
        ):
            stack.append("")
            break
    if stack or "".join(words) != "".join(text.split()) or re.search(r"//|/\*|<%|%>|%:|:>", text):
        raise NotCompiled(f"{name} is not one C++ expression or type")
    return " ".join(text.split())


@dataclass
class Writer:
    """Writes the probe of one entry under one set of bindings."""

    unit: Unit
    entry: Entry
    bindings: Mapping[str, str]
    aliases: Mapping[str, str] | None
    hints: Callable[[], Hints]
    aliases_used: dict[str, str] = field(default_factory=dict)
    owners: list[tuple[Declaration, str]] = field(default_factory=list)  # so far, each as it is spelt
    used: set[str] = field(default_factory=set)
    stand_ins: dict[str, str] = field(default_factory=dict)

    def probe(self) -> Probe:
        *classes, last = self.entry.parts
        owner = "".join(f"::{name}" for name in self.entry.namespaces)
        for part in classes:
            owner += f"::{self._spelt(part)}"
            self.owners.append((part.declaration, owner))
        declaration, name = last.declaration, self._spelt(last)
        expression = f"{owner}::{name}"
        if declaration.kind == "function":
            types = (
                f"decltype(::layoutalg_probe::parameters_{len(declaration.parameters)}(&{expression})){{}}"
            )
            arguments = (
                f"::layoutalg_probe::argument<{n}>({types})" for n in range(len(declaration.parameters))
            )
            if classes and "static" not in declaration.head:
                qualifiers = " ".join(declaration.qualifiers)  # they choose among overloads
                receiver = f"{owner} {qualifiers}{'&' * ('&' not in qualifiers)}"
                expression = f"static_cast<{receiver}>(::layoutalg_probe::object<{owner}>()).{name}"
            expression += f"({', '.join(arguments)})"
        self._refuse_hidden()
        self._refuse_overrides()
        self._refuse_unplaced()
        stand_ins = " ".join(self.stand_ins.values())
        return Probe(
            tuple(self.entry.namespaces),
            stand_ins,
            expression,
            declaration.kind == "alias",
            owner * bool(classes),
            len(declaration.parameters),
            _sides(self.entry),
        )

    def _value(self, name: str, is_pack: bool = False) -> str:
        self.used.add(name)
        text = as_cpp(f"-D {name}", self.bindings[name])
        if not is_pack and len(split(words_of(text), ",")) > 1:
            raise NotCompiled(f"-D {name} is not one C++ expression or type")
        return text

    def _spelt(self, part: Part) -> str:
        declaration = part.declaration
        template = declaration.template or ()
        if not template and part.arguments is None:
            return declaration.name
        given = [as_cpp("--function", _joined(words)) for words in part.arguments or ()]
        needed = len(given)
        defaults: dict[int, Parameter] = {}
        for parameter in template[len(given) :]:
            if parameter.name in self.bindings:
                text = self._value(parameter.name, parameter.is_pack)
                text = text.removeprefix("{").removesuffix("}") if parameter.is_pack else text
                given += [text if parameter.is_type or parameter.is_pack else f"({text})"] * bool(text)
            elif parameter.default and not any(
                name.startswith(f"{parameter.name}::") for name in self.bindings
            ):
                earlier = {
                    each.name: text if each.is_type else f"({text})" for each, text in zip(template, given)
                }
                defaults[len(given)] = parameter
                given.append(_joined([earlier.get(word, word) for word in parameter.default]))
                continue
            else:
                given.append(self._alias(parameter) or self._stand_in(parameter, declaration))
            needed = len(given)
        for parameter in (each for at, each in defaults.items() if at < needed):
            self._refuse_ambiguous(parameter, template)
        return f"{declaration.name}<{', '.join(given[:needed])}>"

    def _alias(self, parameter: Parameter) -> str | None:
        """The type of that name in a struct on the way to the entry, or else in the user's file."""
        if self.aliases is None or not parameter.is_type or parameter.is_pack:
            return None
        for owner, spelt in reversed(self.owners):
            members = members_of(self.unit, owner, parameter.name)
            if any((each.kind, each.template) == ("alias", None) for each in members):
                return f"{spelt}::{parameter.name}"
        if (alias := self.aliases.get(parameter.name)) is not None:
            self.aliases_used[parameter.name] = alias
        return alias

    def _refuse_ambiguous(self, parameter: Parameter, template: Sequence[Parameter]) -> None:
        """A default that is written out is looked up from the probe, and not from its own scope."""
        for before, word in zip(("", *parameter.default), parameter.default):
            is_free = word.isidentifier() and before != "::" and all(word != each.name for each in template)
            if is_free and len({each.path for each in self.unit.named(word)}) > 1:
                raise NotCompiled(f"{word}, in the default of {parameter.name}, has several meanings")

    @property
    def _neighbours(self) -> list[Declaration]:
        return [*self.unit.own, *self.unit.declarations(self.entry.declaration.place.file)]

    def _refuse_hidden(self) -> None:
        """A qualified name reaches into an unnamed namespace only if there is no such name around it."""
        first = self.entry.parts[0].declaration
        if not all(each.name for each in first.outer) and any(
            each.path == first.path and len(each.outer) < len(first.outer) for each in self._neighbours
        ):
            raise NotCompiled(f"another {first.name} hides this one, which is in an unnamed namespace")

    def _refuse_unplaced(self) -> None:
        """A member that a stand-in lacks is no error where the code tests for it."""
        if not self.stand_ins or self.entry.name in (hints := self.hints()).layouts:
            return
        for name in sorted(self.bindings.keys() - {*self.used, *hints.used, *self.unit.build.macros}):
            is_member = re.search(rf":: *{re.escape(name)}\b", self.unit.text)
            if is_member:
                raise NotCompiled(f"-D {name} may be a member of a template's parameter; give its full path")

    def _stand_in(self, parameter: Parameter, declaration: Declaration) -> str:
        """A struct that has just the members that are bound."""
        lacking = NotCompiled(f"the template parameter {parameter.name or 'with no name'} has no binding")
        if not parameter.is_type or parameter.is_pack:
            raise lacking
        hints, name = self.hints(), parameter.name or "Unnamed"
        if self.entry.name in hints.incomplete:
            raise NotCompiled("some bindings are missing")
        members = {path: binding for path, binding in self._paths() if path[0] == name}
        is_needless = name not in declaration.words or (
            self.entry.name in hints.layouts and name not in declaration.signature
        )
        if not members and not is_needless:
            raise lacking
        self.stand_ins[name] = f"struct {name}_ {{ {self._members(members, 1)}}};"
        return f"{name}_"

    def _members(self, paths: Mapping[tuple[str, ...], str], depth: int) -> str:
        text = ""
        for name in dict.fromkeys(path[depth] for path in paths):
            below = {path: binding for path, binding in paths.items() if path[depth] == name}
            binding = next((binding for path, binding in below.items() if len(path) == depth + 1), None)
            if binding is None:  # the struct's own name must differ from those of its members
                inner = f"{name}_{depth}"
                text += f"struct {inner} {{ {self._members(below, depth + 1)}}}; using {name} = {inner}; "
            elif len(below) > 1:
                raise NotCompiled(f"-D {binding} is bound, and so is one of its members")
            elif _VALUE.fullmatch(self.bindings[binding]) or binding in self.hints().values:
                text += f"static constexpr auto {name} = ({self._value(binding)}); "
            else:
                text += f"using {name} = {self._value(binding)}; "
        return text

    def _paths(self) -> Iterator[tuple[tuple[str, ...], str]]:
        """The member paths that the bindings stand for: as written, as read, or as the text has them."""
        written = {name: name for name in self.bindings if "::" in name}
        found = {}
        for chain in _chains(self._words):
            endings = ("::".join(chain[start:]) for start in range(1, len(chain)))
            if binding := next((ending for ending in endings if ending in self.bindings), None):
                found["::".join(chain)] = binding
        hints = self.hints()
        if self.entry.name not in hints.layouts and len(set(found.values())) < len(found):
            raise NotCompiled("a short binding could mean more than one member")
        for path, binding in (found | hints.paths | written).items():
            if len(names := tuple(path.split("::"))) > 1 and all(map(str.isidentifier, names)):
                yield names, binding

    @property
    def _words(self) -> list[str]:
        """Of the class around the entry, or else of its file."""
        declaration = self.entry.declaration
        tokens = declaration.owner.tokens if declaration.owner else self.unit.tokens(declaration.place.file)
        return [token.text for token in tokens]

    def _refuse_overrides(self) -> None:
        """-D may set a local or a constant, which no caller can, unless that only repeats a member path."""
        direct = {each.name for part in self.entry.parts for each in part.declaration.template or ()}
        others = [name for name in self.bindings if name not in direct and name not in self.unit.build.macros]
        if not others:
            return
        hints = self.hints()
        words = [*self._words, *(token.text for token in self.unit.tokens(self.unit.header.path))]
        for name in others:
            short = name.rpartition("::")[2]
            if name.partition("::")[0] in direct or name in self.entry.declaration.parameters:
                continue
            repeats = [_ends_in(value, short) for value in _initialisers(words, short)]
            is_override = name in hints.overrides or (self.entry.name not in hints.layouts and bool(repeats))
            if is_override and not (name in self.used and repeats and all(repeats)):
                raise NotCompiled(f"-D {name} sets a local or a constant, which no C++ can")


def _joined(words: Sequence[str]) -> str:
    return " ".join(words).replace("> >", ">>").replace("> =", ">=")


def _initialisers(words: Sequence[str], name: str) -> Iterator[Sequence[str]]:
    for at in range(1, len(words) - 1):
        is_declared = words[at] == name and (words[at - 1].isidentifier() or words[at - 1] == ">")
        if is_declared and words[at + 1] in ("=", "{"):
            end = at + 1
            while end < len(words) and words[end] not in (";", ",", ")"):
                end = after(words, end)
            yield words[at + 2 : end]


def _as_chain(words: Sequence[str]) -> list[str]:
    """The names of `typename A::B::c`, perhaps inside `remove_cvref_t`. Empty for anything else."""
    names = "".join(word for word in words if word not in _TRANSPARENT).lstrip(":").split("::")
    return names if len(names) > 1 and all(map(str.isidentifier, names)) and set(names) <= set(words) else []


def _ends_in(words: Sequence[str], name: str) -> bool:
    return _as_chain(words)[-1:] == [name]


def _chains(words: Sequence[str]) -> Iterator[list[str]]:
    """The qualified names in the text, with an alias at the start replaced by what it stands for."""
    text = " ".join(words)
    aliases = {
        name: _as_chain(target.split()) or target.split()
        for name, target in re.findall(r"using (\w+) = ([^;]*) ;", text)
    }
    for written in dict.fromkeys(re.findall(r"(?<![\w:])(?<!:: )\w+(?: :: \w+)+", text)):
        chain = written.split(" :: ")
        for _ in aliases:
            if not (target := aliases.get(chain[0])) or target[0] == chain[0]:
                break
            chain[:1] = target
        yield chain
