"""A translation unit: the declarations of a file, of what it includes and of CK headers found by name."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from layoutalg.cpp.handwritten.parser import syntax
from layoutalg.cpp.handwritten.parser.cursor import KnownNames
from layoutalg.cpp.handwritten.parser.statements import parse_file
from layoutalg.cpp.handwritten.parser.syntax import Declaration, Node
from layoutalg.cpp.handwritten.source import predefined
from layoutalg.cpp.handwritten.source.lexer import Token
from layoutalg.cpp.handwritten.source.preprocessor import PRELUDE, Preprocessor, is_core

LIBRARIES = ("ck_tile", "ck")
_OLD_SPELLINGS = re.compile(r"\b(Number|Sequence)\s*<|\bck::|\bmake_xor_with_modulo_transform\b")
_NEW_SPELLINGS = re.compile(r"\b(number|sequence)\s*<|\bck_tile\b")


@dataclass(eq=False)
class Space:
    """A namespace, with all the places that open it merged."""

    path: tuple[str, ...]
    parent: Space | None
    children: dict[str, Space] = field(default_factory=dict)
    declarations: dict[str, list[Declaration]] = field(default_factory=dict)
    usings: list[syntax.UsingNamespace] = field(default_factory=list)

    def child(self, name: str) -> Space:
        return self.children.setdefault(name, Space((*self.path, name), self))

    def add(self, members: Sequence[Node]) -> None:
        for member in members:
            if isinstance(member, syntax.Namespace):
                self.child(member.name).add(member.members)
            elif isinstance(member, syntax.UsingNamespace):
                self.usings.append(member)
        plain = [member for member in members if not isinstance(member, syntax.Namespace)]
        for name, declarations in syntax.by_name(plain).items():
            earlier = self.declarations.setdefault(name, [])
            is_built_in = bool(earlier) and earlier[0].at.file == PRELUDE
            earlier += [each for each in declarations if not is_built_in or _extends_built_in(each)]


def _extends_built_in(declaration: Declaration) -> bool:
    """The prelude replaces CK's own definitions, but a user may specialise or overload it."""
    is_overload = isinstance(declaration, syntax.Function | syntax.Unreadable)
    return (is_overload or declaration.pattern is not None) and not is_core(declaration.at.file)


class Unit:
    def __init__(
        self,
        include_dirs: Sequence[Path],
        target: str,
        binding: Callable[[str], str | None],
        holds: Callable[[Unit, list[Token]], bool],
        templates: set[str],
    ) -> None:
        self.root = Space((), None)
        self.known = KnownNames(set(templates))
        self.preprocessor = Preprocessor(include_dirs, binding, lambda tokens: holds(self, tokens))
        self.libraries: Sequence[str] = LIBRARIES[:1]  # whose names pasted code may use unqualified

        prelude = predefined.definitions(target)
        prelude += Path(__file__).with_name("builtins").joinpath("prelude.hpp").read_text(encoding="utf-8")
        self._add(self.preprocessor.run(prelude, PRELUDE))

    def read(self, text: str, file: str) -> list[Node]:
        """Take in the main file, and return what it and its includes hold at the top level."""
        tokens = self.preprocessor.run(text, file)
        code = " ".join(token.text for token in tokens if token.file == file).replace(" ::", "::")
        if _OLD_SPELLINGS.search(code):
            self.libraries = LIBRARIES if _NEW_SPELLINGS.search(code) else LIBRARIES[1:]
        nodes = self._add(tokens)
        self.known.is_numbering = False
        return nodes

    def search(self, space: Space, name: str) -> None:
        """Read the CK headers that declare `name`, if `space` is one of CK's namespaces."""
        if space.path and space.path[0] in LIBRARIES:
            for path in self.preprocessor.indexes[space.path[0]].declaring(name):
                self._add(self.preprocessor.include_once(path))

    def _add(self, tokens: list[Token]) -> list[Node]:
        members = parse_file(tokens, self.known)
        self.root.add(members)
        return members
