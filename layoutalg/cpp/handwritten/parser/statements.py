"""Statements, and the parser as a whole."""

from collections.abc import Callable
from typing import TypeVar

from layoutalg.cpp.errors import Unsupported
from layoutalg.cpp.handwritten.parser import syntax
from layoutalg.cpp.handwritten.parser.cursor import KnownNames
from layoutalg.cpp.handwritten.parser.declarations import DeclarationParser
from layoutalg.cpp.handwritten.parser.expressions import is_name
from layoutalg.cpp.handwritten.parser.syntax import Block, Deferred, Node
from layoutalg.cpp.handwritten.source.lexer import Token, spell
from layoutalg.cpp.handwritten.source.preprocessor import UNDECIDED
from layoutalg.cpp.handwritten.stack import recursive

T = TypeVar("T")
_DECLARATION_WORDS = {"using", "typedef", "static_assert", "struct", "class", "enum", "template", "namespace"}
_DECLARATION_WORDS |= {"inline", "extern", ";"}


def parse_expression(tokens: list[Token], end: Token, known: KnownNames) -> Node:
    return Parser(tokens, tokens[-1] if tokens else end, known, frozenset()).whole_expression()


def parse_file(tokens: list[Token], known: KnownNames) -> list[Node]:
    """The declarations of a file, and among them the statements of pasted code."""
    if not tokens:
        return []
    parser = Parser(tokens, tokens[-1], known, frozenset())
    parser.in_function = False
    return parser.statements_to_end()


class Parser(DeclarationParser):
    def whole_expression(self) -> Node:
        node = self.expression()
        if self.word:
            raise self.unexpected("an operator or `;`")
        return node

    def _deferred(
        self, tokens: list[Token], parse: Callable[["Parser"], T], is_type: bool = False
    ) -> Deferred[T]:
        end, known, values, order = self.token, self.known, self.values, self.order

        def resume(tokens: list[Token]) -> T:
            parser = Parser(tokens, tokens[-1] if tokens else end, known, values)
            parser.order, parser.is_type = order, is_type
            return parse(parser)

        return Deferred(tokens, resume)

    def deferred_expression(self, tokens: list[Token], is_type: bool = False) -> Deferred[Node]:
        return self._deferred(tokens, Parser.whole_expression, is_type)

    def deferred_body(self) -> Deferred[Block]:
        at = self.token
        return self._deferred(self.skip_brackets(), lambda parser: Block(at, parser.statements_to_end()))

    def opens_initialiser(self) -> bool:
        return (self.in_function and not self._owner) or self.peek()[:1].isdigit()

    def lambda_expression(self) -> Node:
        at, values = self.token, self.values
        captures = spell(self.skip_brackets()).replace(" ", "").split(",")
        if any("=" in capture[1:] for capture in captures):
            raise Unsupported("a lambda capture with an initialiser is not supported", at.place)
        template = self.parameters("<", ">") if self.word == "<" else None
        while self.accept("__host__", "__device__"):
            pass
        function = self.function(at, "lambda", None)
        function.template = template
        function.specifiers |= {"static"}  # it needs no object
        self.values = values
        return syntax.Lambda(at, function, captures)

    def statements_to_end(self) -> list[Node]:
        statements: list[Node] = []
        while self.word:
            statements += self.recovering(self._statement)
        return statements

    def _statement(self) -> list[Node]:
        self.specifiers(only_attributes=True)
        at = self.token
        if not self.in_function:
            self.order = syntax.LAST
        if self.word.startswith(UNDECIDED):
            return self.undecided()
        if self.word == "{":
            return [self._body()]
        if self.accept("if"):
            self.accept("constexpr")
            condition, then = self._condition(), self._body()
            return [syntax.If(at, condition, then, self._body() if self.accept("else") else None)]
        if self.accept("for"):
            return [self._for(at)]
        if self.accept("while"):
            return [syntax.Loop(at, self._condition(), None, self._body())]
        if self.accept("switch"):
            return [self._switch(at)]
        if self.accept("return", "break", "continue"):
            value = None if self.word in (";", "") else self.expression()
            self.end_statement()
            return [syntax.Jump(at, value)]
        if self._starts_declaration():
            declared = self.declaration()
            if self.in_function:
                variables = {each.name for each in declared if isinstance(each, syntax.Variable)}
                self.values |= variables & self.known.templates
            return declared
        effect = self.deferred_expression(self.skip_until(";"))
        self.end_statement()
        return [syntax.Effect(at, effect)]

    def _starts_declaration(self) -> bool:
        start = self.position
        try:
            if self.word in _DECLARATION_WORDS or self.specifiers() or self.word in ("auto", "union"):
                return True
            self.simple_type(declaring=True)
            while self.accept("&", "&&", "*") or self.specifiers():
                pass
            return self.word == "operator" or (is_name(self.word) and self.peek() in tuple("=;({[,"))
        except Unsupported:
            return False
        finally:
            self.position = start

    @recursive
    def _body(self) -> Block:
        """A block, or one statement in place of one."""
        at, values = self.token, self.values
        try:
            if self.word == "{":
                return Block(at, self.braced(self._statement))
            with self.nested():
                return Block(at, self.recovering(self._statement))
        finally:
            self.values = values

    def _condition(self) -> Node:
        """A condition in brackets. If it cannot be read, that matters only when it is reached."""
        at = self.token
        if self.word != "(":
            raise self.unexpected("`(`")
        try:
            return self.deferred_expression(self.skip_brackets()).syntax
        except Unsupported as error:
            return syntax.Unreadable(at, "", error)

    def _for(self, at: Token) -> Node:
        start = self.position
        self.expect("(")
        head = [token.text for token in self.skip_until(";")]
        if self.word != ";" and ":" in head[1:]:
            self.position = start + 1
            variable = self.parameter(of_template=False)
            self.expect(":")
            items = self.expression()
            self.expect(")")
            return syntax.Each(at, variable, items, self._body())
        self.position = start + 1
        first = self._statement()
        condition = None if self.word == ";" else self.expression()
        self.expect(";")
        step = None if self.word == ")" else self.expression()
        self.expect(")")
        return Block(at, [*first, syntax.Loop(at, condition, step, self._body())])

    @recursive
    def _switch(self, at: Token) -> Node:
        switch = syntax.Switch(at, self._condition(), [], [])
        self.expect("{")
        with self.nested():
            while not self.accept("}"):
                if self.word.startswith(UNDECIDED):  # it may hold labels
                    raise self.unexpected("a statement")
                if self.word in ("case", "default"):
                    value = self.binary(1) if self.advance().text == "case" else None
                    self.expect(":")
                    switch.labels.append((value, len(switch.statements)))
                else:
                    switch.statements += self.recovering(self._statement)
            return switch
