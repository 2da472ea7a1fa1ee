"""The declarations of a preprocessed file, found by matching brackets.

An outline only says what to ask the compiler for. A mistake in it gives a program that does not compile.

>>> text = "namespace a { template <class P, int N = 2> struct S { static auto f(int m) { return m; } }; }"
>>> [(each.kind, each.title, each.parameters) for each in declarations(tokens_of(text, 0, len(text), 1), "x")]
[('class', 'S', ()), ('function', 'S::f', ('m',))]
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Literal, NamedTuple

from layoutalg.cpp.errors import MAX_NESTING, LimitExceeded
from layoutalg.place import Place

_TOKEN = re.compile(
    r"""\n\#.* | \n | (?:u8|[uUL])?R"([^(\s]*)\((?s:.*?)\)\1" | [^\W\d]\w* | \.?\d(?:[eEpP][+-]|'\w|[\w.])*
    | "(?:\\.|[^"\\\n])*" | '(?:\\.|[^'\\\n])*' | :: | -> | \.\.\. | << | && | \|\| | [-+*/%&|^<=!]= | \S""",
    re.VERBOSE,
)
_OPENERS, _CLOSERS = ("(", "[", "{"), (")", "]", "}")
_TAKE_BRACKETS = ("__attribute__", "__declspec", "decltype", "alignas", "explicit", "noexcept", "requires")
_TYPE_WORDS = frozenset(
    "auto bool char const double float int long short signed unsigned void volatile".split()
)
_NO_TYPE = ("const", "volatile", "struct", "class", "enum", "typename")


class Token(NamedTuple):
    text: str
    line: int
    offset: int


class Parameter(NamedTuple):
    """Of a template."""

    name: str
    is_type: bool
    is_pack: bool
    default: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Declaration:
    kind: Literal["namespace", "class", "function", "variable", "alias"]
    name: str
    outer: tuple[Declaration, ...]
    place: Place
    tokens: Sequence[Token]  # all of it, after any `template <...>`
    head: tuple[str, ...]  # the words before its name
    template: tuple[Parameter, ...] | None = None
    signature: tuple[str, ...] = ()  # a function's parameter list, a class's bases, or an alias's target
    parameters: tuple[str, ...] = ()  # the names of a function's
    is_specialisation: bool = False

    @property
    def title(self) -> str:
        """As reports name it: with its classes, and without its namespaces."""
        return "::".join(each.name for each in (*self.outer, self) if each.kind != "namespace")

    @property
    def path(self) -> tuple[str, ...]:
        return tuple(each.name for each in (*self.outer, self) if each.name)

    @property
    def words(self) -> list[str]:
        return [token.text for token in self.tokens]

    @property
    def lines(self) -> range:
        return range(self.tokens[0].line, self.tokens[-1].line + 1)

    @property
    def is_lambda(self) -> bool:
        return self.kind == "variable" and self.words[len(self.head) + 1 :][:2] == ["=", "["]

    @property
    def qualifiers(self) -> list[str]:
        """Those that follow a method's parameters."""
        words = self.words
        end = after(words, after(words, len(self.head) + 1) if self.is_specialisation else len(self.head) + 1)
        return list(takewhile(lambda word: word in ("const", "volatile", "&", "&&"), words[end:]))

    @property
    def owner(self) -> Declaration | None:
        return self.outer[-1] if self.outer and self.outer[-1].kind == "class" else None


def tokens_of(text: str, start: int, end: int, line: int) -> list[Token]:
    tokens = []
    for match in _TOKEN.finditer(text, start, end):
        if match[0][0] != "\n":
            tokens.append(Token(match[0], line, match.start()))
        line += match[0].count("\n")
    return tokens


def words_of(text: str) -> list[str]:
    return [token.text for token in tokens_of(text, 0, len(text), 1)]


def after(words: Sequence[str], at: int) -> int:
    """Past the word at `at`, or past the brackets or template arguments that it opens."""
    if words[at] in _OPENERS:
        depth = 0
        for end in range(at, len(words)):
            depth += (words[end] in _OPENERS) - (words[end] in _CLOSERS)
            if not depth:
                return end + 1
        return len(words)
    if words[at] == "<":
        depth, end = 1, at + 1
        while end < len(words) and words[end] not in (";", *_CLOSERS):
            depth += (words[end] == "<" and words[end - 1].isidentifier()) - (words[end] == ">")
            end = after(words, end) if words[end] in _OPENERS else end + 1
            if not depth:
                return end
    return at + 1


def split(words: Sequence[str], separator: str) -> list[Sequence[str]]:
    """At each separator that is outside brackets."""
    pieces, start, at = [], 0, 0
    while at < len(words):
        if words[at] == separator:
            pieces.append(words[start:at])
            start = at + 1
        at = after(words, at)
    return [*pieces, words[start:]] if words else []


def _declared_name(words: Sequence[str]) -> str:
    """Of a parameter without its default. Empty if it has none."""
    if "[" in words and words[-1] == "]":
        start = max(at for at in range(len(words)) if words[at] == "[" and words[at - 1] != "]")
        words = words[:start] or words
    words = [word for word in words if word not in ("(", ")")]
    has_type = any(word not in _NO_TYPE for word in words[:-1])
    is_name = has_type and words[-1].isidentifier() and words[-1] not in _TYPE_WORDS and words[-2] != "::"
    return words[-1] if is_name else ""


def _template_parameter(words: Sequence[str]) -> Parameter:
    declared, *default = split(words, "=")
    rest = [word for word in declared[1:] if word != "..."]
    is_type = words[0] == "template" or (words[0] in ("typename", "class") and len(rest) <= 1)
    name = (rest[-1] if rest and rest[-1] != "class" else "") if is_type else _declared_name(declared)
    return Parameter(name, is_type, "..." in declared, tuple(default[0]) if default else ())


def declarations(tokens: Sequence[Token], file: str) -> list[Declaration]:
    return list(_Scanner(tokens, file).members(0, len(tokens), ()))


class _Scanner:
    def __init__(self, tokens: Sequence[Token], file: str) -> None:
        self._tokens, self._file = tokens, file
        self._words = [*(token.text for token in tokens), *";;;"]  # so that looking ahead never runs out

    def _after(self, at: int) -> int:
        return max(min(after(self._words, at), len(self._tokens)), at + 1)

    def members(self, at: int, end: int, outer: tuple[Declaration, ...]) -> Iterator[Declaration]:
        if len(outer) > MAX_NESTING:
            raise LimitExceeded(f"declarations nest deeper than the limit of {MAX_NESTING}")
        words = self._words
        while at < end:
            template = None
            while words[at] == "template" and words[at + 1] == "<":
                close = self._after(at + 1)
                template = tuple(
                    map(_template_parameter, filter(None, split(words[at + 2 : close - 1], ",")))
                )
                at = close
            if words[at] in ("public", "protected", "private"):
                at += 2
            elif words[at] == "extern" and words[at + 2] == "{":
                at += 3  # its members are those of the namespace around it, and its `}` is passed over
            elif words[at] in (";", *_CLOSERS):
                at += 1
            else:
                mark = self._mark(at)
                stop = self._end(at, mark)
                yield from self._declaration(at, mark, min(stop, end), outer, template)
                at = stop

    def _mark(self, at: int) -> int:
        """The first `(`, `{`, `=`, `:` or `;` of a declaration, which shows its kind."""
        words = self._words
        while words[at] not in ("(", "{", "=", ":", ";", "operator") and at < len(self._tokens):
            at = self._after(at + 1 if words[at] in _TAKE_BRACKETS and words[at + 1] == "(" else at)
        return min(at, len(self._tokens))

    def _end(self, start: int, at: int) -> int:
        words = self._words
        ends_with_body = words[at] in ("(", "operator") or "namespace" in words[start:at]
        while at < len(self._tokens) and words[at] != ";":
            is_body = words[at] == "{"
            at = self._after(at) if words[at] in _OPENERS else at + 1
            if is_body and ends_with_body and words[at] not in (",", "{"):
                return at
        return at + 1

    def _declaration(
        self,
        start: int,
        mark: int,
        end: int,
        outer: tuple[Declaration, ...],
        template: tuple[Parameter, ...] | None,
    ) -> Iterator[Declaration]:
        words = self._words
        outside, at = [], start  # the places of the words before the mark that are in no brackets
        while at < mark:
            outside += [at] * (words[at].isidentifier() and words[at] not in (*_TAKE_BRACKETS, "final"))
            at = self._after(at)
        keywords = {words[at] for at in outside}
        if (
            not outside
            or words[mark] == "operator"
            or keywords & {"enum", "static_assert", "concept"}
            or ("friend" in keywords and words[end - 1] != "}")
        ):
            return
        last = outside[-1]
        name, place = words[last], Place(self._file, self._tokens[last].line)

        def made(kind: Literal["class", "function", "variable", "alias"], *signature: str) -> Declaration:
            parameters = [each for each in split(signature, ",") if each and list(each) != ["void"]]
            names = [_declared_name(split(each, "=")[0]) for each in parameters] * (kind == "function")
            numbered = tuple(name or f"argument{number}" for number, name in enumerate(names))
            head, is_special = tuple(words[start:last]), words[last + 1] == "<"
            tokens = self._tokens[start:end]
            return Declaration(
                kind, name, outer, place, tokens, head, template, signature, numbered, is_special
            )

        if "namespace" in keywords:
            if words[mark] == "{":
                for each in [words[at] for at in outside if words[at] not in ("namespace", "inline")] or [""]:
                    outer = (*outer, Declaration("namespace", each, outer, place, (), ()))
                yield from self.members(mark + 1, end - 1, outer)
        elif (
            words[last - 1] == "::" and last > start
        ):  # it is declared elsewhere, and defined or imported here
            return
        elif keywords & {"struct", "class", "union"} and words[mark] in ("{", ":", ";"):
            body = next((at for at in range(mark, end) if words[at] == "{"), end)
            yield (declared := made("class", *words[mark + 1 : body]))
            yield from self.members(
                body + 1, self._after(body) - 1 if body < end else end, (*outer, declared)
            )
        elif keywords & {"using", "typedef"}:
            yield made(
                "alias", *(words[mark + 1 : end - 1] if words[mark] == "=" else words[start + 1 : last])
            )
        elif words[mark] == "(":
            yield made("function", *words[mark + 1 : self._after(mark) - 1])
        elif words[mark] != ":":
            yield (first := made("variable"))
            at = mark
            while at < end:
                if words[at] == "," and words[at + 1].isidentifier() and words[at + 2] in ("=", "{", "("):
                    yield replace(
                        first, name=words[at + 1], place=Place(self._file, self._tokens[at + 1].line)
                    )
                at = self._after(at)
