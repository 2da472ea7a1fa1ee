"""Expressions and types."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from layoutalg.cpp.errors import Unsupported
from layoutalg.cpp.handwritten.parser import syntax
from layoutalg.cpp.handwritten.parser.cursor import Cursor, KnownNames
from layoutalg.cpp.handwritten.parser.syntax import Name, Node
from layoutalg.cpp.handwritten.source.lexer import Token
from layoutalg.cpp.handwritten.stack import recursive

_LEVELS = ["||", "&&", "|", "^", "&", "== !=", "< > <= >=", "<< >>", "+ -", "* / %"]
_PRECEDENCE = {operator: level for level, names in enumerate(_LEVELS, 1) for operator in names.split()}
_ASSIGNMENTS = {"=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>="}
_SPELLED_OPERATORS = {"and": "&&", "or": "||", "not": "!", "xor": "^", "bitand": "&", "bitor": "|"}
_INTEGER_WORDS = {"unsigned", "signed", "long", "short", "int", "char"}
_REFUSED = {"new", "delete", "throw", "reinterpret_cast", "dynamic_cast", "requires", "alignof", "typeid"}
_REFUSED |= {"noexcept", "asm", "__asm__", "goto", "try", "do", "co_await", "operator", "nullptr"}
_KEYWORDS = {"if", "else", "for", "while", "switch", "case", "default", "return", "break", "continue"}
_KEYWORDS |= {"using", "typedef", "namespace", "template", "struct", "class", "union", "enum", "const"}
_KEYWORDS |= {"static_assert", "sizeof", "true", "false", "constexpr", "static", "typename", "auto"}
_KEYWORDS |= _REFUSED | _INTEGER_WORDS | _SPELLED_OPERATORS.keys()


def is_name(word: str) -> bool:
    return word.isidentifier() and word not in _KEYWORDS


def _is_operand(word: str) -> bool:
    return word[:1].isdigit() or is_name(word) or word in ("sizeof", "true", "false")


class ExpressionParser(Cursor, ABC):
    def __init__(self, tokens: list[Token], end: Token, known: KnownNames, values: frozenset[str]) -> None:
        super().__init__(tokens, end)
        self.known = known
        self.values = values  # the locals and parameters in sight, which hide templates of the same name
        self.order = syntax.LAST
        self.is_type = False  # the text is known to be a type, so its outermost `<` are no comparisons
        self._in_angles = False
        self._argument_lists: dict[int, tuple[list[Node], int] | Unsupported] = {}

    @abstractmethod
    def lambda_expression(self) -> Node: ...

    def expression(self) -> Node:
        node = self.assignment()
        while self.word == ",":
            node = syntax.Binary(self.advance(), ",", node, self.assignment(), [])
        return node

    @recursive
    def assignment(self) -> Node:
        with self.nested():
            node = self.binary(1)
            at = self.token
            if self.accept("?"):
                then = self.expression()
                self.expect(":")
                return syntax.Ternary(at, node, then, self.assignment())
            operator, width = self._operator()
            if operator in _ASSIGNMENTS:
                self.position += width
                return syntax.Assignment(at, operator[:-1], node, self.assignment())
            return node

    def _operator(self) -> tuple[str, int]:
        """The operator at the cursor, and how many tokens it takes."""
        if self.word == ">":
            if self._in_angles:
                return "", 0
            if self.peek() in (">", ">=") and not self.tokens[self.position + 1].spaced:
                return ">" + self.peek(), 2
        return _SPELLED_OPERATORS.get(self.word, self.word), 1

    def binary(self, lowest: int) -> Node:
        start = self.position
        node = self.unary()
        while True:
            operator, width = self._operator()
            level = _PRECEDENCE.get(operator, 0)
            if level < lowest or self.peek(width) == "...":
                return node
            at = self.token
            self.position += width
            right = self.binary(level + 1)
            written = self.tokens[max(start, self.position - 40) : self.position] if operator == "/" else []
            node = syntax.Binary(at, operator, node, right, written)

    @recursive
    def unary(self) -> Node:
        operator = _SPELLED_OPERATORS.get(self.word, self.word)
        if operator not in ("+", "-", "!", "~", "*", "&", "++", "--"):
            return self._postfix(self._primary())
        at = self.advance()
        with self.nested():
            operand = self.unary()
        return _step(at, operand, False) if operator in ("++", "--") else syntax.Unary(at, operator, operand)

    def _postfix(self, node: Node) -> Node:
        while True:
            at = self.token
            if self.accept("("):
                node = syntax.Call(node.at, node, self.items(")"))
            elif isinstance(node, Name | syntax.Query | syntax.Modified) and self.accept("{"):
                node = syntax.Braces(node.at, node, self.items("}"))
            elif self.accept("["):
                node = syntax.Index(at, node, self._enclosed("]"))
            elif self.accept(".", "->"):
                node = syntax.Member(at, node, self.name_part(None))
            elif self.accept("++", "--"):
                node = _step(at, node, True)
            elif at.text == "const" or (at.text in ("*", "&", "&&") and self.peek() in (",", ">", ")", "")):
                node = syntax.Modified(self.advance(), node, at.text)
            else:
                return node

    def items(self, closer: str) -> list[Node]:
        """A list with commas, whose opening bracket has been passed."""
        with self._angles(closer == ">"):
            items: list[Node] = []
            while not self.accept(closer):
                if self.word == "." or self.word == "...":
                    raise self.unsupported("a designated initialiser" if self.word == "." else "`...` here")
                item = self.assignment()
                items.append(syntax.Expansion(item.at, item) if self.accept("...") else item)
                if self.word != closer and not self.accept(","):
                    raise self.unexpected(f"`,` or `{closer}`")
            return items

    @contextmanager
    def _angles(self, inside: bool) -> Iterator[None]:
        outer, self._in_angles = self._in_angles, inside
        try:
            yield
        finally:
            self._in_angles = outer

    def angled(self, inside: bool) -> Node:
        """One expression, which a `>` ends if it stands `inside` angle brackets."""
        with self._angles(inside):
            return self.assignment()

    def _enclosed(self, closer: str) -> Node:
        """An expression and its closing bracket."""
        with self._angles(False):
            node = self.expression()
        self.expect(closer)
        return node

    def _parenthesised(self) -> Node:
        self.expect("(")
        return self._enclosed(")")

    def _primary(self) -> Node:
        at, word = self.token, self.word
        if word[:1].isdigit() or word in ("true", "false") or (word[1:] and word[-1] in "'\""):
            self.advance()
            while word[-1] == '"' == self.word[-1:]:
                self.advance()
            return syntax.Literal(at)
        if word == "(":
            return self._group()
        if word == "[":
            return self.lambda_expression()
        if self.accept("{"):
            return syntax.Braces(at, None, self.items("}"))
        if self.accept("sizeof"):
            keyword = "sizeof..." if self.accept("...") else "sizeof"
            return syntax.Query(at, keyword, self._parenthesised())
        if self.accept("static_cast", "const_cast"):
            self.expect("<")
            target = self.angled(True)
            self.expect(">")
            return syntax.Cast(at, target, self._parenthesised())
        if word in _REFUSED:
            raise self.unsupported(f"`{word}`")
        return self.simple_type(declaring=False)

    def _group(self) -> Node:
        """What starts with `(`: an expression, a fold or a cast."""
        at = self.advance()
        if self.accept("..."):
            operator = self.advance().text
            return syntax.Fold(at, operator, [syntax.Expansion(at, self._enclosed(")"))], from_left=True)
        node = self.angled(False)
        while self.word == "," and self.peek() != "...":
            node = syntax.Binary(self.advance(), ",", node, self.angled(False), [])
        if self.peek() == "..." and self.word != ")":
            operator = self.advance().text
            self.advance()
            operands = [node, self.angled(False)] if self.accept(operator) else [node]
            self.expect(")")
            return syntax.Fold(at, operator, [syntax.Expansion(at, each) for each in operands], False)
        self.expect(")")
        if isinstance(node, Name | syntax.Modified) and _is_operand(self.word):
            with self.nested():
                return syntax.Cast(at, node, self.unary())
        return node

    def simple_type(self, declaring: bool) -> Node:
        """A qualified name or a built-in type. If `declaring`, a variable's name may follow it."""
        at = self.token
        qualifiers = set()
        while self.word in ("const", "volatile", "typename"):
            qualifiers.add(self.advance().text)
        node: Node
        if self.accept("auto"):
            node = syntax.Auto(at)
        elif self.word in _INTEGER_WORDS:
            node = Name(at, self._integer_type())
        else:
            node = self.qualified_name(declaring)
        return with_qualifiers(node, qualifiers, at)

    def _integer_type(self) -> str:
        words = []
        while self.word in _INTEGER_WORDS:
            words.append(self.advance().text)
        size = next((word for word in ("char", "short", "long") if word in words), "int")
        if words.count("long") == 2 or (size == "char" and "signed" in words):
            size = "long long" if size == "long" else "signed char"
        return f"unsigned {size}" if "unsigned" in words else size

    def qualified_name(self, declaring: bool) -> Node:
        at = self.token
        node: Node
        if self.accept("decltype"):
            is_bracketed = self.peek() == "("
            operand = self._parenthesised()
            node = operand if isinstance(operand, syntax.Auto) else syntax.Query(at, "decltype", operand)
            if node is operand or is_bracketed:  # either may be a reference
                node = syntax.Modified(at, node, syntax.INEXACT)
        else:
            node = Name(at, "") if self.word == "::" else self.name_part(None, declaring)
        while self.word == "::" and self.peek() != "operator":
            self.advance()
            node = self.name_part(node, declaring)
        return node

    def name_part(self, qualifier: Node | None, declaring: bool = False) -> Name:
        is_marked = self.accept("template")
        if not is_name(self.word):
            raise self.unsupported(f"`{self.word}`") if self.word in _REFUSED else self.unexpected("a name")
        is_local = self.word in self.values and self.words[self.position - 1] not in ("::", ".", "->")
        at = self.advance()
        name = Name(at, at.text, None, qualifier, self.order)
        if self.word != "<" or (is_local and not declaring):
            return name
        is_template, is_other = at.text in self.known.templates, at.text in self.known.others
        is_certain = is_marked or (is_template and not is_other and qualifier is None)
        is_certain |= self.is_type and self.depth == 1
        # Where declarations do not tell, as for a member of an unbound `Problem`, the spacing does.
        is_likely = is_template if is_template != is_other else not self.token.spaced
        if is_certain or is_likely or declaring:
            name.arguments = self._template_arguments(is_certain, declaring)
        return name

    def _template_arguments(self, is_certain: bool, declaring: bool) -> list[Node] | None:
        """The list at the cursor, or None if the `<` is a comparison.

        A wrong choice cannot pass unseen: evaluation refuses arguments to what is not a template, and
        arithmetic on a template.
        """
        start = self.position
        if start not in self._argument_lists:  # remembered, or `a < b < c < ...` would take exponential time
            self.advance()
            try:
                self._argument_lists[start] = (self.items(">"), self.position)
            except Unsupported as error:
                self._argument_lists[start] = error
        self.position = start
        found = self._argument_lists[start]
        if isinstance(found, Unsupported):
            if is_certain:
                raise found
            return None
        arguments, end = found
        if not is_certain and not declaring and _is_operand(self.words[end]):
            return None
        self.position = end
        return arguments


def with_qualifiers(kind: Node, words: Collection[str], at: Token) -> Node:
    kind = syntax.Modified(at, kind, syntax.INEXACT) if "volatile" in words else kind
    return syntax.Modified(at, kind, "const") if "const" in words else kind


def _step(at: Token, target: Node, gives_old_value: bool) -> Node:
    return syntax.Assignment(at, at.text[0], target, syntax.Literal(at._replace(text="1")), gives_old_value)
