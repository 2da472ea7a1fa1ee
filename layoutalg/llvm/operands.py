"""Reading the types and operands of one line."""

from __future__ import annotations

import re
import struct
from collections.abc import Callable
from typing import TypeVar

from layoutalg.llvm import syntax, types
from layoutalg.llvm.syntax import Instruction, IrError, Operand
from layoutalg.llvm.types import Type, Types
from layoutalg.text import printable

MAX_NESTING = 100
_MAX_BITS = 2**16
_MAX_LANES = 2**16
_Item = TypeVar("_Item")
_TOKEN = re.compile(r'[%@!c]?"[^"]*"|[%@!#$]?[-\w.$+]+|;.*|\S', re.ASCII)
_INTEGER = re.compile(r"-?[0-9]{1,4000}")
_DECIMAL = re.compile(r"[-+]?([0-9]+\.[0-9]*(e[-+]?[0-9]+)?|inf)")
_HEXADECIMAL = re.compile(r"(0x[HRKL]?|f0x)([0-9A-F]{1,32})")
END = "the end of the line"

CAST_KINDS = {
    **dict.fromkeys(("trunc", "zext", "sext"), ("integer", "integer")),
    **dict.fromkeys(("fptrunc", "fpext"), ("float", "float")),
    **dict.fromkeys(("fptoui", "fptosi"), ("float", "integer")),
    **dict.fromkeys(("uitofp", "sitofp"), ("integer", "float")),
    **dict.fromkeys(("ptrtoint", "ptrtoaddr"), ("pointer", "integer")),
    "inttoptr": ("integer", "pointer"),
    "addrspacecast": ("pointer", "pointer"),
}
CASTS = frozenset((*CAST_KINDS, "bitcast"))
_CONSTANT_OPCODES = CASTS | {"getelementptr", "add", "sub", "mul", "shl", "xor", "icmp"}
# None of these changes what a correct program computes.
_ATTRIBUTES = frozenset(
    "align alignstack allocalign allocptr captures dead_on_return dead_on_unwind dereferenceable "
    "dereferenceable_or_null elementtype immarg initializes inreg nest noalias nocapture noext nofpclass "
    "nofree nonnull noundef range readnone readonly returned signext sret writable writeonly zeroext".split()
)


def unescaped(quoted: str) -> bytes:
    r"""
    >>> unescaped(r'c"a\0A\\"')
    b'a\n\\'
    """
    body = quoted[quoted.index('"') + 1 : -1].encode(errors="replace")
    return re.sub(rb"\\(\\|[0-9A-F]{2})", lambda m: m[1] if m[1] == b"\\" else bytes([int(m[1], 16)]), body)


class OperandReader:
    def __init__(self, text: str, known: Types, named: Callable[[str, int], Type], depth: int = 0) -> None:
        """`named` gives the type of a name, and is told how deep the nesting is by then."""
        self.tokens: list[str] = _TOKEN.findall(text)
        if self.tokens and self.tokens[-1][0] == ";":
            self.tokens.pop()
        self.tokens += [END, END]
        self.at, self.types, self._named, self._depth = 0, known, named, depth

    def peek(self) -> str:
        return self.tokens[self.at]

    def take(self) -> str:
        token = self.tokens[self.at]
        if token is END:
            raise IrError("the line ends too soon")
        self.at += 1
        return token

    def accept(self, token: str) -> bool:
        found = self.tokens[self.at] == token
        self.at += found
        return found

    def expect(self, token: str) -> None:
        if not self.accept(token):
            raise self.unexpected(repr(token))

    def unexpected(self, wanted: str) -> IrError:
        found = self.peek()
        return IrError(
            f"expected {wanted}, but found {found if found is END else repr(printable(found, 60))}"
        )

    def integer(self) -> int:
        if not _INTEGER.fullmatch(self.peek()):
            raise self.unexpected("an integer")
        return int(self.take())

    def count(self, least: int, most: int) -> int:
        if not least <= (count := self.integer()) <= most:
            raise IrError(f"{printable(str(count), 30)} is not between {least} and {most}")
        return count

    def name(self, sigil: str) -> str:
        if self.peek()[0] != sigil or len(self.peek()) < 2:
            raise self.unexpected(f"a name that starts with {sigil}")
        return self.take()

    def string(self) -> str:
        if self.peek()[0] != '"' or len(self.peek()) < 2:
            raise self.unexpected("a string")
        return unescaped(self.take()).decode(errors="replace")

    def skip_brackets(self) -> None:
        depth = int(self.accept("("))
        while depth:
            token = self.take()
            depth += (token == "(") - (token == ")")

    def listed(self, closing: str, read: Callable[[], _Item]) -> tuple[_Item, ...]:
        self._deeper(1)
        items: list[_Item] = []
        while not self.accept(closing):
            if items:
                self.expect(",")
            items.append(read())
        self._deeper(-1)
        return tuple(items)

    def _deeper(self, step: int) -> None:
        self._depth += step
        if self._depth > MAX_NESTING:
            raise IrError(f"types or constants are nested past the limit of {MAX_NESTING}")

    def address_space(self) -> int:
        if not self.accept("addrspace"):
            return 0
        self.expect("(")
        space = self.count(0, 2**24)
        self.expect(")")
        return space

    def type(self) -> Type:
        token = self.peek()
        if token == "ptr":
            self.at += 1
            return self.types.pointer(self.address_space())
        if token[0] == "i" and token[1:7].isdecimal() and len(token) < 7 and 0 < int(token[1:]) <= _MAX_BITS:
            return self.types.integer(int(self.take()[1:]))
        if token in types.WORDS:
            return self.types.word(self.take())
        if token[0] == "%":
            return self._named(self.take(), self._depth + 1)
        if self.accept("{"):
            return self.types.struct(self.listed("}", self.type))
        if self.accept("["):
            return self.types.array(*self._counted_type(0, 2**48, "]"))
        if not self.accept("<"):
            raise self.unexpected("a type")
        if self.accept("{"):
            packed = self.types.struct(self.listed("}", self.type), is_packed=True)
            self.expect(">")
            return packed
        count, element = self._counted_type(1, _MAX_LANES, ">")
        if element.kind not in ("integer", "float", "pointer"):
            raise IrError(f"a vector cannot hold {element}")
        return self.types.vector(count, element)

    def _counted_type(self, least: int, most: int, closing: str) -> tuple[int, Type]:
        count = self.count(least, most)
        self.expect("x")
        self._deeper(1)
        element = self.type()
        self._deeper(-1)
        self.expect(closing)
        return count, element

    def attributes(self) -> Type | None:
        """Passes over a parameter's attributes, and returns the type in `byval` or `byref`."""
        copied = None
        while True:
            token = self.peek()
            if token in _ATTRIBUTES:
                self.at += 1
                self.integer() if token == "align" and self.peek() != "(" else self.skip_brackets()
            elif token in ("byval", "byref"):
                self.at += 1
                self.expect("(")
                copied = self.type()
                self.expect(")")
            else:
                return copied

    def operand(self) -> Operand:
        type = self.type()
        self.attributes()
        return self.value(type)

    def value(self, type: Type) -> Operand:
        token = self.peek()
        if type.name == "metadata":
            return self._metadata(type)
        if token[0] == "%":
            return syntax.Register(type, self.name("%"))
        if token[0] == "@" and type.kind == "pointer":
            return syntax.Address(type, self.name("@"))
        if self.accept("undef") or self.accept("poison"):
            return syntax.Undefined(type)
        if self.accept("zeroinitializer") or (type.kind == "pointer" and self.accept("null")):
            return syntax.Number(type, 0)
        if token in _CONSTANT_OPCODES:
            self._deeper(1)
            instruction = self.constant_expression()
            self._deeper(-1)
            if instruction.type is not type or any(
                isinstance(o, syntax.Register) for o in instruction.operands
            ):
                raise IrError(f"this {token} is not a constant of type {type}")
            return syntax.Expression(type, instruction)
        if type.kind == "integer":
            is_word = type.bits == 1 and token in ("true", "false")
            return syntax.Number(
                type, int(self.take() == "true") if is_word else self.integer() % 2**type.bits
            )
        if type.kind == "float":
            return syntax.Number(type, self._float_bits(type))
        return self._aggregate(type)

    def constant_expression(self) -> Instruction:
        raise NotImplementedError

    def _metadata(self, type: Type) -> Operand:
        if self.peek()[0] != "!":
            self._deeper(1)
            self.operand()
            self._deeper(-1)
        elif (reference := self.take()) == "!":
            raise self.unexpected("numbered metadata")
        elif reference[1:].isdigit():
            return syntax.Text(type, reference.encode())
        self.skip_brackets()
        return syntax.Undefined(type)

    def _float_bits(self, type: Type) -> int:
        """A decimal, or the digits after a bare 0x, are a double that the type holds exactly."""
        digits = _HEXADECIMAL.fullmatch(self.peek())
        if digits and digits[1] != "0x":
            self.at += 1
            return int(digits[2], 16) % (1 << type.bits)
        if type.bits > 64 or not ((digits and len(digits[2]) <= 16) or _DECIMAL.fullmatch(self.peek())):
            raise self.unexpected(f"a constant of type {type}")
        token = self.take()
        double = int(token, 16).to_bytes(8) if digits else struct.pack(">d", float(token))
        try:
            code = {"half": ">e", "double": ">d"}.get(type.name, ">f")
            return int.from_bytes(struct.pack(code, *struct.unpack(">d", double))[: type.stored])
        except OverflowError:
            raise IrError(f"{printable(token, 30)} is too large for a {type}") from None

    def _aggregate(self, type: Type) -> Operand:
        if self.peek().startswith('c"') and type is self.types.array(type.count, self.types.integer(8)):
            if len(data := unescaped(self.take())) != type.count:
                raise IrError(f"a string of {len(data)} bytes is not a {type}")
            return syntax.Text(type, data)
        if type.kind == "vector" and self.accept("splat"):
            self.expect("(")
            items = self.listed(")", self.operand)[:2] * type.count
        elif type.kind == "struct" and self.accept("<"):
            self.expect("{")
            items = self.listed("}", self.operand)
            self.expect(">")
        elif (brackets := {"vector": "<>", "array": "[]", "struct": "{}"}.get(type.kind)) and self.accept(
            brackets[0]
        ):
            items = self.listed(brackets[1], self.operand)
        else:
            raise self.unexpected(f"a value of type {type}")
        if len(items) != type.count or any(
            item.type is not type.field(index)[0] or isinstance(item, syntax.Register)
            for index, item in enumerate(items)
        ):
            raise IrError(f"these {len(items)} items are not a constant of type {type}")
        return syntax.Aggregate(type, items)
