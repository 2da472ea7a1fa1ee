"""Declarations. Bodies and initialisers are passed over by their brackets and kept for later."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise

from layoutalg.cpp.errors import CppError, Unsupported
from layoutalg.cpp.handwritten.parser import syntax
from layoutalg.cpp.handwritten.parser.expressions import ExpressionParser, is_name, with_qualifiers
from layoutalg.cpp.handwritten.parser.syntax import Declaration, Deferred, Name, Node, Parameter
from layoutalg.cpp.handwritten.source.lexer import Token
from layoutalg.cpp.handwritten.source.preprocessor import UNDECIDED, is_library
from layoutalg.cpp.handwritten.stack import recursive

_QUALIFIERS = ("const", "__restrict__", "__restrict")
_SPECIFIERS = {"static", "constexpr", "consteval", "constinit", "inline", "extern", "explicit", "virtual"}
_SPECIFIERS |= {"friend", "mutable", *_QUALIFIERS, "volatile", "__host__", "__device__"}
_ATTRIBUTES = {"__attribute__", "__launch_bounds__", "alignas", "__declspec"}
_TAKE_BRACKETS = {*_ATTRIBUTES, "decltype"}
CONSTRUCTOR = "(constructor)"
CONVERSION = "(conversion)"


class DeclarationParser(ExpressionParser):
    _owner = ""  # the class whose members are being parsed
    in_function = True

    @abstractmethod
    def deferred_expression(self, tokens: list[Token], is_type: bool = False) -> Deferred[Node]: ...

    @abstractmethod
    def deferred_body(self) -> Deferred[syntax.Block]: ...

    @recursive
    def braced(self, parse: Callable[[], list[Node]]) -> list[Node]:
        """The declarations or the statements between the braces at the cursor."""
        opener = self.token
        self.expect("{")
        members: list[Node] = []
        with self.nested():
            while not self.accept("}"):
                if not self.word:
                    raise self.unclosed(opener)
                members += self.recovering(parse)
        return members

    def recovering(self, parse: Callable[[], list[Node]]) -> list[Node]:
        """Parse one declaration or statement. One that cannot be read stops only those who use it."""
        start, values = self.position, self.values
        try:
            return parse()
        except Unsupported as error:
            self.position, self.values = start, values
            head = self.skip_until(";", "{")
            if self.word == "{":
                self.skip_brackets()
            if not self.accept(";") and self.position == start:
                self.advance()
            tokens = self.tokens[start : self.position]
            qualifier, name = _declared_name(head)
            if not self.in_function and qualifier:
                self.known.qualified.setdefault(name, []).append((qualifier, error))
            if name.startswith("operator") and not is_library(tokens[0].file):
                self.known.functions.add(name)
            names = ["" if qualifier else name]
            if tokens[0].text == "enum":
                listing = ("{", ",", "(", ")")
                names += [after.text for before, after in pairwise(tokens) if before.text in listing]
            return [syntax.Unreadable(tokens[0], each, error, tokens) for each in names]

    def undecided(self) -> list[Node]:
        """The branches of an #if that cannot be decided. Whatever they declare stops those who use it."""
        error, start = self.unexpected("a declaration"), self.position
        self.advance()
        tokens = self.skip_brackets()
        if tokens[-1].text not in (";", "}", ")"):
            self.position = start
            raise error
        statement = syntax.Unreadable(self.tokens[start], "", error, tokens)
        if self.in_function and not self._owner:
            return [statement]
        end, self.position = self.position, start + 2
        members: list[Node] = []
        while self.position < end - 1:
            members += self.recovering(self.declaration)
        self.position = end
        return [*_unreadable(members, error), *[statement] * bool(self._owner)]

    def declaration(self) -> list[Node]:
        at = self.token
        if not self.in_function and not self._owner:
            self.known.count += 1
            self.order = self.known.count if self.known.is_numbering else syntax.LAST
        order = self.order if self.known.is_numbering else 0
        self.specifiers(only_attributes=True)
        if self.word.startswith(UNDECIDED):
            return self.undecided()
        if self.accept(";"):
            return []
        if self.word in ("public", "private", "protected") and self.peek() == ":":
            self.position += 2
            return []
        if self.word == "extern" and self.peek().startswith('"'):
            self.position += 2
            return self.braced(self.declaration) if self.word == "{" else []
        if self.word == "namespace" or (self.word == "inline" and self.peek() == "namespace"):
            return self._namespace()
        if self.accept("static_assert"):
            return [self._assertion(at)]
        declared = self._template() if self.word == "template" else self.entities()
        for each in declared:
            if isinstance(each, Declaration | syntax.UsingNamespace):
                each.order = order
            if isinstance(each, syntax.Alias):
                self.known.aliases.add(each.name)
            if isinstance(each, Declaration) and each.pattern is None:
                (self.known.templates if _is_template(each) else self.known.others).add(each.name)
        return declared

    def _namespace(self) -> list[Node]:
        is_inline = self.accept("inline")
        at = self.advance()
        path = [token.text for token in self.skip_until("{", "=", ";") if is_name(token.text)]
        if path and self.accept("="):
            self.known.aliases.add(path[0])
            return [syntax.Alias(at, path[0], self._until_semicolon())]
        members = self.braced(self.declaration)
        for name in reversed([] if is_inline else path):
            members = [syntax.Namespace(at, name, members)]
        return members

    def _assertion(self, at: Token) -> Node:
        if self.word != "(":
            raise self.unexpected("`(`")
        tokens = self.skip_brackets()
        self.end_statement()
        message = ""
        while tokens and tokens[-1].text.endswith('"'):
            message = tokens.pop().text[1:-1] + message
        if tokens and tokens[-1].text == ",":
            tokens.pop()
        return syntax.Assertion(at, self.deferred_expression(tokens), message)

    def _template(self) -> list[Node]:
        self.advance()
        values = self.values
        parameters = self.parameters("<", ">")
        constraint = self.binary(1) if self.accept("requires") else None
        if self.word == "template":
            raise self.unsupported("a member template defined outside its class")
        declared = self.entities()
        self.values = values
        for each in declared:
            if isinstance(each, Declaration):
                each.template = parameters
                each.constraint = each.constraint or constraint
        return declared

    @recursive
    def parameters(self, opener: str, closer: str) -> list[Parameter]:
        self.expect(opener)
        if self.word == "void" and self.peek() == closer:
            self.advance()
        parameters = []
        with self.nested():
            while not self.accept(closer):
                parameters.append(self.parameter(of_template=closer == ">"))
                if self.word != closer:
                    self.expect(",")
        return parameters

    def parameter(self, of_template: bool) -> Parameter:
        at = self.token
        takes_template = self.accept("template")
        if takes_template:
            self.parameters("<", ">")
        kind: Node | None = None
        after_name = self.peek(2) if is_name(self.peek()) else self.peek()
        if self.word in ("typename", "class") and after_name in (",", ">", "=", "..."):
            self.advance()
        elif self.word == "...":
            kind = syntax.Auto(at)
        else:
            kind = self._modifiers(self._specified_type(self.specifiers()))
        is_pack = self.accept("...")
        name = self.advance().text if is_name(self.word) else ""
        while self.word == "[":
            self.skip_brackets()
            kind = kind and syntax.Modified(at, kind, "*")
        if takes_template:
            self.known.templates.add(name)
        elif name:
            self.values |= {name}
        return Parameter(at, name, kind, self.angled(of_template) if self.accept("=") else None, is_pack)

    def specifiers(self, only_attributes: bool = False) -> frozenset[str]:
        found = set()
        while True:
            if self.word in _SPECIFIERS and not only_attributes:
                found.add(self.advance().text)
            elif self.word in _ATTRIBUTES and self.peek() == "(":
                self.advance()
                self.skip_brackets()
            elif self.word == "[" == self.peek():
                self.skip_brackets()
            else:
                return frozenset(found)

    def _specified_type(self, specifiers: frozenset[str]) -> Node:
        kind = self.simple_type(declaring=True)
        return with_qualifiers(kind, specifiers, kind.at)

    def _modifiers(self, kind: Node) -> Node:
        while self.word in ("*", "&", "&&", *_QUALIFIERS):
            at = self.advance()
            kind = kind if at.text.startswith("__") else syntax.Modified(at, kind, at.text)
        return kind

    def entities(self) -> list[Node]:
        """An alias, class, enumeration, function or variables."""
        at = self.token
        if self.accept("using"):
            return [self._using(at)]
        if self.accept("typedef"):
            *target, name = self._until_semicolon().tokens or [at]
            return [syntax.Alias(name, name.text, self.deferred_expression(target, is_type=True))]
        specifiers = self.specifiers()
        if self.word in ("struct", "class"):
            return [self._class()]
        if self.accept("enum"):
            return self._enumeration(at)
        if self.word == "operator":
            self._declarator_name()
            return [self.function(at, CONVERSION, None)]
        if self.word == self._owner and self.peek() == "(":
            if not is_library(at.file):
                self.known.functions.add(self._owner)
            return [self.function(self.advance(), CONSTRUCTOR, None)]
        kind = self._specified_type(specifiers)
        if "const" in (later := self.specifiers()):
            kind = syntax.Modified(kind.at, kind, "const")
        specifiers |= later
        variables: list[Node] = []
        while True:
            declared_type = self._modifiers(kind)
            self.specifiers(only_attributes=True)
            if self.word == "[":
                names = [token.text for token in self.skip_brackets() if token.text != ","]
                self.values |= set(names)
                self.expect("=")
                return [syntax.Unpacking(at, names, self._until_semicolon(), declared_type is not kind)]
            declarator = self._declarator_name()
            if self.word == "(" and not self.opens_initialiser():
                function = self.function(declarator.at, declarator.text, declared_type)
                function.pattern = declarator.arguments
                function.specifiers |= specifiers - {"const"}
                return self._recorded(function)
            variables.append(self._variable(declarator, declared_type, specifiers))
            if not self.accept(","):
                self.end_statement()
                return variables

    def _recorded(self, function: syntax.Function) -> list[Node]:
        if not is_library(function.at.file):
            self.known.functions.add(function.name)
        if "virtual" in function.specifiers:
            self.known.virtuals.add(function.name)
        if "friend" in function.specifiers:
            self.known.friends.add(function.name)
            return []
        return [function]

    @abstractmethod
    def opens_initialiser(self) -> bool:
        """Whether the `(` after a declared name holds arguments rather than parameters."""

    def _declarator_name(self) -> Name:
        at = self.token
        if self.accept("operator"):
            start = self.position
            self.skip_brackets() if self.word == "(" else self.skip_until("(")
            return Name(at, "operator" + "".join(self.words[start : self.position]))
        return self._own_name()

    def _own_name(self) -> Name:
        name = self.name_part(None, declaring=True)
        if self.word == "::":
            raise self.unsupported("a member defined or specialised outside its class or namespace")
        return name

    def _variable(self, name: Name, kind: Node, specifiers: frozenset[str]) -> Node:
        if self.word == "[":
            length = self.deferred_expression(self.skip_brackets())
            arguments = [kind, length.syntax] if length.tokens else None
            kind = Name(name.at, "built_in_array", arguments, Name(name.at, "std"))
        start = self.position
        tokens = None
        if self.accept("="):
            tokens = self._initialiser()
        elif self.word in ("(", "{"):
            self.skip_brackets()
            opener, *inside, closer = self.tokens[start : self.position]
            tokens = [opener._replace(text="{"), *inside, closer._replace(text="}")]
        value = None if tokens is None else self.deferred_expression(tokens)
        return syntax.Variable(name.at, name.text, kind, value, specifiers, pattern=name.arguments)

    def _initialiser(self) -> list[Token]:
        """Up to the `;`, or to a comma that starts another variable rather than a template argument."""
        start = self.position
        while True:
            self.skip_until(";", ",")
            is_plain = "<" not in self.words[start : self.position]
            if self.word != "," or is_plain or (is_name(self.peek()) and self.peek(2) in ("=", ";")):
                return self.tokens[start : self.position]
            self.advance()

    def function(self, at: Token, name: str, returns: Node | None) -> syntax.Function:
        values = self.values
        parameters = self.parameters("(", ")") if self.word == "(" else []
        constraint = body = None
        specifiers = self.specifiers()
        while self.word in ("noexcept", "override", "final", "&", "&&"):
            specifiers |= {self.advance().text}
            if self.word == "(":
                self.skip_brackets()
            specifiers |= self.specifiers()
        if self.accept("->"):
            returns = self._modifiers(self.simple_type(declaring=True))
        if self.accept("requires"):
            constraint = self.deferred_expression(self.skip_until("{", ";")).syntax
        if self.accept(":"):
            while self.word != "{" or self.words[self.position - 1] not in (")", "}", "..."):
                self.skip_brackets() if self.word in ("(", "{") else self.advance()
        if self.word == "{":
            body = self.deferred_body()
        else:
            if self.accept("="):
                self.advance()
            self.expect(";")
        self.values = values
        return syntax.Function(at, name, parameters, returns, body, specifiers, constraint=constraint)

    def _using(self, at: Token) -> Node:
        if self.accept("namespace"):
            return syntax.UsingNamespace(at, self._until_semicolon().syntax)
        if self.peek() == "=":
            name = self.advance()
            self.advance()
            return syntax.Alias(name, name.text, self._until_semicolon(is_type=True))
        target = self._until_semicolon()
        if not target.tokens:
            raise self.unexpected("a name")
        name = target.tokens[-1]
        if not is_name(name.text):  # `using Base::operator()`
            raise Unsupported("this using-declaration is not supported", at.place)
        if name.text in self.known.templates or name.text not in self.known.others:
            self.known.templates.add(name.text)
        return syntax.Alias(name, name.text, target)

    def _class(self) -> Node:
        start = self.position
        self.advance()
        self.specifiers(only_attributes=True)
        name = self._own_name()
        self.accept("final")
        bases = []
        while self.accept(":", ","):
            while self.accept("public", "private", "protected", "virtual"):
                pass
            bases.append(self.qualified_name(declaring=True))
        members = None
        if self.word == "{":
            owner, self._owner = self._owner, name.text
            try:
                members = self.braced(self.declaration)
            finally:
                self._owner = owner
        self.end_statement()
        words = self.words[start : self.position]
        has_private = words[0] == "class" or "private" in words or "protected" in words
        return syntax.Class(name.at, name.text, bases, members, has_private, pattern=name.arguments)

    def _enumeration(self, at: Token) -> list[Node]:
        scoped = self.accept("class", "struct")
        name = self.advance().text if is_name(self.word) else f"(enum at line {at.line})"
        underlying = self.simple_type(declaring=True) if self.accept(":") else None
        enumerators: dict[str, Node | None] = {}
        if not self.accept(";"):
            self.expect("{")
            while not self.accept("}"):
                if not is_name(self.word):
                    raise self.unexpected("an enumerator")
                enumerator = self.advance().text
                enumerators[enumerator] = self.angled(False) if self.accept("=") else None
                self.accept(",")
            self.end_statement()
        return [syntax.Enum(at, name, scoped, enumerators, underlying)]

    def _until_semicolon(self, is_type: bool = False) -> Deferred[Node]:
        tokens = self.skip_until(";")
        self.end_statement()
        return self.deferred_expression(tokens, is_type)

    def end_statement(self) -> None:
        if self.word:  # pasted text often lacks its last semicolon
            self.expect(";")


def _is_template(declaration: Declaration) -> bool:
    parameters: list[Parameter] = getattr(declaration, "parameters", [])
    return declaration.template is not None or any(isinstance(each.type, syntax.Auto) for each in parameters)


def _unreadable(members: list[Node], error: Unsupported) -> list[Node]:
    marked: list[Node] = []
    for member in members:
        if isinstance(member, syntax.Namespace):
            marked.append(replace(member, members=_unreadable(member.members, error)))
        elif isinstance(member, syntax.UsingNamespace):
            raise CppError(error.reason, error.place)  # any name could come from there
        else:
            tokens = syntax.tokens_in(member)
            marked += [
                syntax.Unreadable(member.at, name, error, tokens, member) for name in syntax.by_name([member])
            ]
    return marked


def _declared_name(head: list[Token]) -> tuple[str, str]:
    """The name that an unreadable declaration most likely declares, after its qualifier if it has one."""
    words = []
    angles = brackets = 0
    for token in head:  # keep what is outside template arguments and brackets
        if token.text == "operator":
            symbol = "".join(each.text for each in head[head.index(token) + 1 :])
            words += ["operator" + symbol[:1] + symbol[1:].partition("(")[0], "("]
            break
        brackets -= token.text in (")", "]")
        angles += not brackets and token.text == "<"
        if not brackets and not angles:
            words.append(token.text)
        angles -= not brackets and angles > 0 and token.text == ">"
        brackets += token.text in ("(", "[")
    words = ["", "", *words, ";"]
    for index, (before, word, after) in enumerate(zip(words, words[1:], words[2:])):
        is_candidate = (is_name(word) or word.startswith("operator")) and word not in _TAKE_BRACKETS
        is_class = before in ("struct", "class", "union", "using", "concept") and after != "::"
        if is_candidate and before != "~" and (is_class or after in ("(", "=", ";", ":", "[", "final")):
            return words[index - 1] if before == "::" and "using" not in words else "", word
    return "", ""
