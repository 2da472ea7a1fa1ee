"""Macro definitions and their expansion."""

from dataclasses import dataclass

from layoutalg.cpp.errors import MAX_MACRO_TOKENS, MAX_NESTING, LimitExceeded, Unsupported
from layoutalg.cpp.handwritten.source.lexer import Token, spell
from layoutalg.cpp.handwritten.stack import recursive

# A token, with the macros that made it and so may not expand in it again.
_Marked = tuple[Token, frozenset[str]]


@dataclass(frozen=True)
class Macro:
    parameters: list[str] | None
    body: list[Token]


class Macros:
    def __init__(self) -> None:
        self.defined: dict[str, Macro] = {}
        self._made = 0

    def define(self, tokens: list[Token]) -> None:
        """Take in what follows `#define`."""
        name, *rest = tokens
        if not rest or rest[0].text != "(" or rest[0].spaced:
            self.defined[name.text] = Macro(None, rest)
            return
        words = [token.text for token in rest]
        if ")" not in words:
            raise Unsupported(f"the parameters of macro {name.text} lack their )", name.place)
        close = words.index(")")
        parameters = ["__VA_ARGS__" if word == "..." else word for word in words[1:close] if word != ","]
        self.defined[name.text] = Macro(parameters, rest[close + 1 :])

    def expand(self, tokens: list[Token]) -> list[Token]:
        if self.defined.keys().isdisjoint([token.text for token in tokens]):
            return tokens
        unmarked: frozenset[str] = frozenset()
        return [token for token, _ in self._expand([(token, unmarked) for token in tokens], 0)]

    @recursive
    def _expand(self, tokens: list[_Marked], depth: int) -> list[_Marked]:
        output: list[_Marked] = []
        stack = tokens[::-1]
        while stack:
            token, hidden = marked = stack.pop()
            macro = self.defined.get(token.text)
            is_call = bool(stack) and stack[-1][0].text == "("
            if macro is None or token.text in hidden or (macro.parameters is not None and not is_call):
                output.append(marked)
                continue
            if max(depth, len(hidden)) > MAX_NESTING:
                raise LimitExceeded(f"macros nest deeper than the limit of {MAX_NESTING}", token.place)
            arguments = {} if macro.parameters is None else self._arguments(stack, macro.parameters, token)
            body = self._substitute(macro, arguments, token, depth)
            hidden |= {token.text}
            stack.extend((made, marks | hidden) for made, marks in reversed(body))
        return output

    def _count(self, tokens: int, call: Token) -> None:
        self._made += tokens
        if self._made > MAX_MACRO_TOKENS:
            raise LimitExceeded(f"macros make more than the limit of {MAX_MACRO_TOKENS:,} tokens", call.place)

    def _arguments(
        self, stack: list[_Marked], parameters: list[str], call: Token
    ) -> dict[str, list[_Marked]]:
        stack.pop()
        arguments: list[list[_Marked]] = [[]]
        depth = 0
        while stack:
            self._count(1, call)
            marked = stack.pop()
            word = marked[0].text
            if word == ")" and depth == 0:
                arguments += [[]] * len(parameters)
                return dict(zip(parameters, arguments))
            depth += (word == "(") - (word == ")")
            takes_the_rest = parameters[len(arguments) - 1 :] == ["__VA_ARGS__"]
            if word == "," and depth == 0 and not takes_the_rest:
                arguments.append([])
            else:
                arguments[-1].append(marked)
        raise Unsupported(f"this call of macro {call.text} lacks its )", call.place)

    def _substitute(
        self, macro: Macro, arguments: dict[str, list[_Marked]], call: Token, depth: int
    ) -> list[_Marked]:
        result: list[_Marked] = []
        words = ["", *(token.text for token in macro.body), ""]
        left_is_empty = True
        for before, token, after in zip(words, macro.body, words[2:]):
            if token.text == "##" or (token.text == "#" and after in arguments):
                continue
            piece: list[_Marked] = [(token._replace(file=call.file, line=call.line), frozenset())]
            if token.text in arguments:
                piece = arguments[token.text]
                if before == "#":
                    text = spell(token for token, _ in piece).replace('"', '\\"')
                    piece = [(call._replace(text=f'"{text}"'), frozenset())]
                elif "##" not in (before, after):
                    piece = self._expand(piece, depth + 1)
            self._count(len(piece), call)
            if before == "##" and piece and not left_is_empty and result[-1][0].text != ",":
                left = result.pop()[0]
                pasted = left._replace(text=left.text + piece[0][0].text)
                self._count(len(pasted.text), call)
                piece = [(pasted, frozenset()), *piece[1:]]
            left_is_empty = not piece and (before != "##" or left_is_empty)
            result += piece
        return result
