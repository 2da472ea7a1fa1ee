"""Conditionals and includes. CK's core headers are not included: the built-ins stand for them."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from layoutalg.cpp.errors import MAX_INCLUDE_DEPTH, MAX_TOKENS, LimitExceeded, Place, Unsupported
from layoutalg.cpp.handwritten.source.lexer import Token, logical_lines, read_source, spell, tokenize
from layoutalg.cpp.handwritten.source.macros import Macros

_CORE = re.compile(r"(^|/)(ck_tile/(core|host)[/.]|ck/(utility|tensor_description|host_utility|library)/)")
_CONFIGURATION = {"ck_tile": "ck_tile/core/config.hpp", "ck": "ck/ck.hpp"}
_NEVER_NEEDED = re.compile(r"hip/|ck/(config|ck)\.h")


def is_core(path: str) -> bool:
    return _CORE.search(path.replace(os.sep, "/")) is not None


@dataclass
class _Conditional:
    opened: Token
    active: bool
    settled: bool  # no later branch can be taken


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
        self._binding = binding
        self._holds = holds
        self._once: set[Path] = set()
        self._seen: set[Path] = set()
        self._lines: dict[Path, list[list[Token]]] = {}
        self._chain: list[str] = []
        self._size = 0

    def run(self, text: str, file: str) -> list[Token]:
        self._seen.add(Path(file).resolve())
        return self._process(logical_lines(text, file), file)

    def include_once(self, path: Path) -> list[Token]:
        return [] if path.resolve() in self._seen else self._include_file(path)

    def _include_file(self, path: Path) -> list[Token]:
        real = path.resolve()
        if real in self._once:
            return []
        self._seen.add(real)
        if real not in self._lines:
            self._lines[real] = logical_lines(read_source(path), str(path))
        return self._process(self._lines[real], str(path))

    def _process(self, lines: list[list[Token]], file: str) -> list[Token]:
        self._size += 100 + sum(map(len, lines))
        if self._size > MAX_TOKENS:
            raise LimitExceeded(f"{file} and its includes pass the limit of {MAX_TOKENS:,} tokens")
        output: list[Token] = []
        text: list[Token] = []
        conditionals: list[_Conditional] = []
        self._chain.append(file)
        try:
            for line in lines:
                active = not conditionals or conditionals[-1].active
                if line[0].text != "#":
                    if active:
                        text += line
                elif len(line) > 1 and not self._conditional(line, conditionals, active) and active:
                    output += self.macros.expand(text)
                    output += self._directive(line[1], line[2:])
                    text = []
        finally:
            self._chain.pop()
        if conditionals:
            raise Unsupported("this #if has no #endif", conditionals[-1].opened.place)
        return output + self.macros.expand(text)

    def _conditional(self, line: list[Token], conditionals: list[_Conditional], active: bool) -> bool:
        """Follow #if and its kin. False for any other directive."""
        name = line[1]
        if name.text in ("if", "ifdef", "ifndef"):
            conditionals.append(_Conditional(name, active=False, settled=not active))
        elif name.text not in ("elif", "elifdef", "elifndef", "else", "endif"):
            return False
        elif not conditionals:
            raise Unsupported(f"this #{name.text} has no #if", name.place)
        current = conditionals[-1]
        if name.text == "endif":
            conditionals.pop()
        else:
            current.active = not current.settled and (name.text == "else" or self._test(name, line[2:]))
            current.settled |= current.active
        return True

    def _test(self, directive: Token, tokens: list[Token]) -> bool:
        if not tokens:
            raise Unsupported(f"#{directive.text} needs a condition", directive.place)
        if directive.text.endswith("def"):
            return self._is_defined(tokens[0]) != directive.text.endswith("ndef")
        numbers: list[Token] = []
        for token in self._answer_queries(self.macros.expand(self._answer_queries(tokens))):
            if token.text.isidentifier() and token.text not in ("true", "false", "and", "or", "not"):
                value = self._binding(token.text) if self._is_defined(token) else None
                numbers += [token._replace(text=made.text) for made in tokenize(value or "0", "")]
            else:
                numbers.append(token)
        return self._holds(numbers)

    def _answer_queries(self, tokens: list[Token]) -> list[Token]:
        """Replace `defined X`, `__has_include(X)` and the like by 0 or 1."""
        answered = []
        rest = iter(tokens)
        for token in rest:
            if token.text == "defined" or token.text.startswith("__has_"):
                operand = [next(rest, token)]
                if operand[0].text == "(":
                    operand = list(takewhile(lambda inner: inner.text != ")", rest))
                if not operand:
                    raise Unsupported(f"{token.text} needs an operand", token.place)
                if token.text == "defined":
                    answer = self._is_defined(operand[0])
                else:
                    answer = token.text == "__has_include" and bool(self._find(spell(operand)[1:-1], token))
                token = token._replace(text=str(int(answer)))
            answered.append(token)
        return answered

    def _is_defined(self, name: Token) -> bool:
        if name.text in self.macros.defined or self._binding(name.text) is not None:
            return True
        if self.not_found and not name.text.startswith("__"):
            self.guesses.setdefault(name.text, name.place)
        return False

    def _directive(self, name: Token, tokens: list[Token]) -> list[Token]:
        if name.text in ("define", "undef", "include") and not tokens:
            raise Unsupported(f"#{name.text} needs a name", name.place)
        if name.text == "define":
            self.macros.define(tokens)
            self.guesses.pop(tokens[0].text, None)
        elif name.text == "undef":
            self.macros.defined.pop(tokens[0].text, None)
        elif name.text == "include":
            return self._include(name, spell(self.macros.expand(tokens)))
        elif name.text == "error":
            raise Unsupported(f"#error {spell(tokens)}", name.place)
        elif name.text == "pragma":
            if spell(tokens) == "once":
                self._once.add(Path(name.file).resolve())
        elif name.text not in ("warning", "line") and not name.text.isdigit():
            raise Unsupported(f"the directive #{name.text} is not supported", name.place)
        return []

    def _include(self, directive: Token, written: str) -> list[Token]:
        name = written[1:-1]
        if is_core(name):
            configuration = self._find(_CONFIGURATION["ck_tile" if "ck_tile/" in name else "ck"], directive)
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
