"""Conditionals and includes. CK's core headers are not included: the built-ins stand for them."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path

from layoutalg.cpp.errors import MAX_INCLUDE_DEPTH, MAX_TOKENS, LimitExceeded, Unsupported
from layoutalg.cpp.handwritten.source import predefined
from layoutalg.cpp.handwritten.source.headers import HeaderIndex, original
from layoutalg.cpp.handwritten.source.lexer import Token, logical_lines, read_source, spell, tokenize
from layoutalg.cpp.handwritten.source.macros import Macros
from layoutalg.place import Place
from layoutalg.text import printable

PRELUDE = "<built-in>"
_CORE = re.compile(
    r"(^|/)(ck_tile/(core|host)(_hip)?[/.]|ck/(utility|tensor_description|host_utility|library)/)"
)
_CONFIGURATION = {"ck_tile": "ck_tile/core/config.hpp", "ck": "ck/ck.hpp"}
_NEVER_NEEDED = re.compile(r"hip/|ck/(config|ck)\.h")
_CONDITIONALS = ("if", "ifdef", "ifndef", "elif", "elifdef", "elifndef", "else", "endif")
_OPERATOR_WORDS = ("true", "false", "and", "or", "not", "xor", "bitand", "bitor", "compl", "not_eq")
_ANSWERS = {True: "1", False: "0", None: '"unknown"'}  # a string fails the condition, unless && or || skip it
UNDECIDED = "#if "  # starts a token that says why; all the branches follow it, in round brackets


def is_core(path: str) -> bool:
    return _CORE.search(path.replace(os.sep, "/")) is not None


def is_library(file: str) -> bool:
    return file == PRELUDE or is_core(file)


def _identity(path: Path) -> Path:
    return original(Path(os.path.realpath(path)))


@dataclass
class _Conditional:
    opened: Token
    active: bool
    settled: bool  # no later branch can be taken
    doubt: str = ""  # why it cannot be told which of the branches from here on is taken
    tokens: list[Token] = field(default_factory=list)  # of those branches


class _Undecided(Exception):
    """A condition depends on what only the compiler knows."""


class Preprocessor:
    """`binding` gives the text of a -D, which a condition reads as a macro; `holds` evaluates a condition."""

    def __init__(
        self,
        include_dirs: Sequence[Path],
        binding: Callable[[str], str | None],
        holds: Callable[[list[Token]], bool],
    ) -> None:
        self.include_dirs = include_dirs
        self.macros = Macros()
        self.not_found: dict[str, Place] = {}
        self.guesses: dict[str, Place] = {}  # macros taken as undefined while an include was not found
        self.indexes = {library: HeaderIndex(library, include_dirs) for library in _CONFIGURATION}
        self.libraries: set[str] = set()  # those whose core the text includes
        self._doubts: list[str] = []  # of the undecided conditionals that are open
        self._doubtful: dict[str, str] = {}  # the macros that such conditionals set
        self._binding = binding
        self._holds = holds
        self._once: set[Path] = set()
        self._seen: set[Path] = set()
        self._opened: set[Path] = set()
        self._lines: dict[Path, list[list[Token]]] = {}
        self._chain: list[str] = []
        self._size = 0

    def run(self, text: str, file: str) -> list[Token]:
        self._seen.add(_identity(Path(file)))
        return self._process(logical_lines(text, file), file)

    def files_read(self) -> set[str]:
        indexed = (path for index in self.indexes.values() for path in index.files_read)
        return {os.path.abspath(path) for path in (*self._opened, *indexed)}

    def include_once(self, path: Path) -> list[Token]:
        return [] if _identity(path) in self._seen else self._include_file(path)

    def _include_file(self, path: Path) -> list[Token]:
        real = _identity(path)
        if real in self._once:
            return []
        self._seen.add(real)
        self._opened.add(path)
        if real not in self._lines:
            self._lines[real] = logical_lines(read_source(path), str(path))
        return self._process(self._lines[real], str(path))

    def _process(self, lines: list[list[Token]], file: str) -> list[Token]:
        self._size += 100 + sum(map(len, lines))
        if self._size > MAX_TOKENS:
            raise LimitExceeded(f"{printable(file)} and its includes pass the limit of {MAX_TOKENS:,} tokens")
        output: list[Token] = []
        text: list[Token] = []
        conditionals: list[_Conditional] = []
        self._chain.append(file)

        def holder() -> list[Token]:
            return next((each.tokens for each in reversed(conditionals) if each.doubt), output)

        def flush() -> None:
            holder().extend(self._expand(text))
            text.clear()

        try:
            for line, following in zip(lines, [*lines[1:], []]):
                active = not conditionals or conditionals[-1].active
                if line[0].text != "#":
                    text += line if active else []
                elif len(line) > 1 and line[1].text in _CONDITIONALS:
                    if conditionals and conditionals[-1].doubt:
                        flush()
                    was_open = len(self._doubts)
                    outer = holder()
                    closed = self._conditional(line, following, conditionals, active)
                    if len(self._doubts) > was_open:
                        outer += self._expand(text)
                        text.clear()
                    holder().extend(closed)
                elif len(line) > 1 and active:
                    flush()
                    holder().extend(self._directive(line[1], line[2:]))
        finally:
            self._chain.pop()
        if conditionals:
            raise Unsupported("this #if has no #endif", conditionals[-1].opened.place)
        return output + self._expand(text)

    def _expand(self, tokens: list[Token]) -> list[Token]:
        """A macro whose definition is in doubt stops whoever needs the text that it stands in."""
        expanded = self.macros.expand(tokens)
        marked = []
        for token in expanded:
            doubt = self._doubtful.get(token.text)
            marked += _undecided(doubt, token, [token]) if doubt else [token]
        return marked

    def _conditional(
        self, line: list[Token], following: list[Token], conditionals: list[_Conditional], active: bool
    ) -> list[Token]:
        """Follow #if and its kin. The #endif of an undecided one gives its branches, marked as such."""
        name = line[1]
        if name.text.startswith("if"):
            conditionals.append(_Conditional(name, active=False, settled=not active))
        elif not conditionals:
            raise Unsupported(f"this #{name.text} has no #if", name.place)
        current = conditionals[-1]
        if name.text == "endif":
            conditionals.pop()
            if current.doubt:
                self._doubts.pop()
                return _undecided(current.doubt, current.opened, current.tokens)
        elif not current.doubt:
            try:
                current.active = not current.settled and (name.text == "else" or self._test(line, following))
                current.settled |= current.active
            except _Undecided as undecided:
                current.active, current.doubt = True, str(undecided)
                self._doubts.append(current.doubt)
        return []

    def _test(self, line: list[Token], following: list[Token]) -> bool:
        _, directive, *tokens = line
        if not tokens:
            raise Unsupported(f"#{directive.text} needs a condition", directive.place)
        doubts: list[str] = []
        if directive.text.endswith("def"):
            is_defined = self._is_defined(tokens[0], doubts)
            is_guard = predefined.is_include_guard(tokens[0].text, [token.text for token in following])
            if doubts and not is_guard:
                raise _Undecided(doubts[0])
            return bool(is_defined) != directive.text.endswith("ndef")
        numbers: list[Token] = []
        for token in self._answer_queries(self.macros.expand(self._answer_queries(tokens, doubts)), doubts):
            if token.text.isidentifier() and token.text not in _OPERATOR_WORDS:
                is_defined = self._is_defined(token, doubts)
                value = (self._binding(token.text) if is_defined else None) or _ANSWERS[is_defined and False]
                numbers += [token._replace(text=made.text) for made in tokenize(value, "")]
            else:
                numbers.append(token)
        try:
            return self._holds(numbers)
        except Unsupported:
            if doubts:
                raise _Undecided(doubts[0]) from None
            raise

    def _answer_queries(self, tokens: list[Token], doubts: list[str]) -> list[Token]:
        """Replace `defined X`, `__has_include(X)` and the like by their answers."""
        answered = []
        rest = iter(tokens)
        for token in rest:
            if token.text == "defined" or token.text.startswith("__has_"):
                operand = [next(rest, token)]
                if operand[0].text == "(":
                    operand = list(takewhile(lambda inner: inner.text != ")", rest))
                if not operand:
                    raise Unsupported(f"{token.text} needs an operand", token.place)
                answer: bool | None = None
                if token.text == "defined":
                    answer = self._is_defined(operand[0], doubts)
                elif token.text == "__has_include":
                    answer = self._has_include(spell(operand), token)
                if answer is None and token.text != "defined":
                    doubts.append(
                        f"only the compiler can answer {token.text}({spell(operand)}), at {token.place}"
                    )
                token = token._replace(text=_ANSWERS[answer])
            answered.append(token)
        return answered

    def _has_include(self, written: str, at: Token) -> bool | None:
        if self._find(written[1:-1], at, beside=written.startswith('"')):
            return True
        return None if predefined.may_be_installed(written) else False

    def _is_defined(self, name: Token, doubts: list[str]) -> bool | None:
        """None if it cannot be told. The reason is then added to `doubts`."""
        if name.text in self.macros.defined or self._binding(name.text) is not None:
            return True
        if doubt := self._doubtful.get(name.text):
            doubts.append(doubt)
            return None
        if name.text.startswith("__has_include"):
            return True
        if source := self._possible_source(name):
            doubts.append(
                f"the #if at {name.place} tests the macro {name.text}, which {source} may define; "
                f"give -D {name.text}=VALUE"
            )
            return None
        if self.not_found and not name.text.startswith("__"):
            self.guesses.setdefault(name.text, name.place)
        return False

    def _possible_source(self, name: Token) -> str:
        """Who may define a macro that the text has not."""
        if predefined.is_never_defined(name.text):
            return ""
        if predefined.is_the_compilers(name.text):
            return "the compiler or its headers"
        if not name.text.startswith("CK_") or is_core(name.file) or name.file.endswith("ck/ck.hpp"):
            return ""
        library = "ck_tile" if name.text.startswith("CK_TILE_") else "ck"
        if not any(self._find(header, name) for header in _CONFIGURATION.values()):
            return "CK's configuration (give its folder with -I)"
        unread = [
            path for path in self.indexes[library].defining(name.text) if _identity(path) not in self._seen
        ]
        return next((path.name for path in unread if "/ops/" not in path.as_posix()), "")

    def _directive(self, name: Token, tokens: list[Token]) -> list[Token]:
        if name.text in ("define", "undef", "include") and not tokens:
            raise Unsupported(f"#{name.text} needs a name", name.place)
        if self._doubts and name.text in ("define", "undef"):
            self.macros.defined.pop(tokens[0].text, None)
            self._doubtful[tokens[0].text] = self._doubts[-1]
        elif name.text == "define":
            self._doubtful.pop(tokens[0].text, None)
            self.macros.define(tokens)
            self.guesses.pop(tokens[0].text, None)
        elif name.text == "undef":
            self._doubtful.pop(tokens[0].text, None)
            self.macros.defined.pop(tokens[0].text, None)
        elif name.text == "include":
            return self._include(name, spell(self.macros.expand(tokens)))
        elif name.text == "error" and not self._doubts:
            raise Unsupported(f"#error {spell(tokens)}", name.place)
        elif name.text == "pragma":
            if spell(tokens) == "once":
                self._once.add(_identity(Path(name.file)))
            elif tokens and tokens[0].text == "pop_macro":
                macro = spell(tokens[1:]).strip('(") ')
                self.macros.defined.pop(macro, None)
                self._doubtful[macro] = f"#pragma pop_macro, at {name.place}, is not supported"
        elif name.text not in ("warning", "line", "error") and not name.text.isdigit():
            raise Unsupported(f"the directive #{name.text} is not supported", name.place)
        return []

    def _include(self, directive: Token, written: str) -> list[Token]:
        name = written[1:-1]
        if is_core(name):
            library = "ck_tile" if "ck_tile/" in name else "ck"
            self.libraries.add(library)
            configuration = self._find(_CONFIGURATION[library], directive)
            return self.include_once(configuration) if configuration else []
        path = self._find(name, directive, beside=written.startswith('"'))
        if path is None:
            if written.startswith('"') and not _NEVER_NEEDED.match(name):
                self.not_found.setdefault(name, directive.place)
            return []
        if len(self._chain) > MAX_INCLUDE_DEPTH:
            last = " -> ".join(Path(file).name for file in self._chain[-4:])
            raise LimitExceeded(
                f"includes nest deeper than the limit of {MAX_INCLUDE_DEPTH} ({last}); "
                "if that is a cycle, add #pragma once",
                directive.place,
            )
        return self._include_file(path)

    def _find(self, name: str, directive: Token, beside: bool = True) -> Path | None:
        folders = [Path(directive.file).parent] * beside + list(self.include_dirs)
        return next((folder / name for folder in folders if os.path.isfile(folder / name)), None)


def _undecided(doubt: str, at: Token, tokens: list[Token]) -> list[Token]:
    words = [token.text for token in tokens]
    if any(words.count(opener) != words.count(closer) for opener, closer in ("()", "{}")):
        raise Unsupported(doubt, at.place)
    marker, opener, closer = (at._replace(text=text) for text in (UNDECIDED + doubt, "(", ")"))
    return [marker, opener, *tokens, closer] if tokens else []
