"""A position in a list of tokens, and what the parser knows about names."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from layoutalg.cpp.errors import MAX_NESTING, CppError, LimitExceeded, Unsupported
from layoutalg.cpp.handwritten.source.lexer import Token
from layoutalg.cpp.handwritten.source.preprocessor import UNDECIDED

CLOSERS = {"(": ")", "[": "]", "{": "}"}
_END = ""


@dataclass
class KnownNames:
    """Every name declared so far in any scope. It decides whether a `<` opens an argument list."""

    templates: set[str] = field(default_factory=set)
    others: set[str] = field(default_factory=set)
    aliases: set[str] = field(default_factory=set)
    functions: set[str] = field(default_factory=set)  # those that are not the built-ins' or of CK's core
    virtuals: set[str] = field(default_factory=set)
    friends: set[str] = field(default_factory=set)
    # By name: the qualifier of each declaration such as `Row<half_t>::Pitch`, and why it was not read.
    qualified: dict[str, list[tuple[str, CppError]]] = field(default_factory=dict)
    count: int = 0  # of declarations
    is_numbering: bool = True  # False in headers found by name, which have no place in the text


class Cursor:
    def __init__(self, tokens: list[Token], end: Token) -> None:
        """`end` is the place to blame when the tokens run out."""
        self.tokens = [*tokens, end._replace(text=_END)]
        self.words = [token.text for token in self.tokens] + [_END] * 3
        self.position = 0
        self.depth = 0

    @property
    def token(self) -> Token:
        return self.tokens[self.position]

    @property
    def word(self) -> str:
        return self.words[self.position]

    def peek(self, ahead: int = 1) -> str:
        return self.words[self.position + ahead]

    def advance(self) -> Token:
        token = self.token
        if token.text == _END:
            raise self.unexpected("more text")
        self.position += 1
        return token

    def accept(self, *words: str) -> bool:
        if self.words[self.position] in words:
            self.position += 1
            return True
        return False

    def expect(self, word: str) -> None:
        if not self.accept(word):
            raise self.unexpected(f"`{word}`")

    def unexpected(self, wanted: str) -> Unsupported:
        if self.word.startswith(UNDECIDED):
            return Unsupported(self.word.removeprefix(UNDECIDED), self.token.place)
        found = f"`{self.word[:40]}`" if self.word else "the end"
        return Unsupported(f"cannot parse this: expected {wanted}, found {found}", self.token.place)

    def unsupported(self, construct: str) -> Unsupported:
        return Unsupported(f"{construct} is not supported", self.token.place)

    @contextmanager
    def nested(self) -> Iterator[None]:
        self.depth += 1
        try:
            self._require_shallow(self.depth)
            yield
        finally:
            self.depth -= 1

    def _require_shallow(self, depth: int) -> None:
        if depth > MAX_NESTING:
            raise LimitExceeded(f"this nests deeper than the limit of {MAX_NESTING}", self.token.place)

    def skip_brackets(self) -> list[Token]:
        """Pass the bracket at the cursor and its partner, and return the tokens between them."""
        start, opener, closer = self.position, self.word, CLOSERS[self.word]
        depth = 0
        for index in range(start, len(self.tokens)):
            depth += (self.words[index] == opener) - (self.words[index] == closer)
            self._require_shallow(depth)  # else each level would skip all those inside it again
            if depth == 0:
                self.position = index + 1
                return self.tokens[start + 1 : index]
        raise self.unclosed(self.token)

    def unclosed(self, opener: Token) -> CppError:
        """Nothing after such a bracket can be read, so this is not an error that the parser recovers from."""
        return CppError(f"this `{opener.text}` is never closed", opener.place)

    def skip_until(self, *stops: str) -> list[Token]:
        """Pass everything before the first of `stops` outside brackets, and return it."""
        start = self.position
        while self.word not in (*stops, ")", "]", "}", _END):
            if self.word in CLOSERS:
                self.skip_brackets()
            else:
                self.position += 1
        return self.tokens[start : self.position]
