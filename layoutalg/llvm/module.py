"""A module of LLVM text. It is indexed at once, and each function is parsed when it is first asked for.

>>> module = Module('define i32 @twice(i32 %x) {\\n  %y = shl nsw i32 %x, 1\\n  ret i32 %y\\n}')
>>> [(each.opcode, sorted(each.flags)) for each in module.function("@twice").blocks["%0"]]
[('shl', ['nsw']), ('ret', [])]
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager

from layoutalg.llvm import syntax
from layoutalg.llvm.debug import DebugInfo
from layoutalg.llvm.instructions import OPCODES, TERMINATORS, InstructionReader
from layoutalg.llvm.operands import END, MAX_NESTING
from layoutalg.llvm.syntax import Function, Instruction, IrError, Parameter, Variable
from layoutalg.llvm.types import Type, Types
from layoutalg.text import printable

_NAME = r'(?:"[^"\n]*"|[-\w.$]+)'
_DEFINED = re.compile(rf"([%@!]{_NAME}|attributes #\d+) = |define [^@\n]*(@{_NAME})\(", re.ASCII)
_GLOBAL = re.compile(f"@{_NAME}", re.ASCII)
_DECLARED = re.compile(r"dbg[._]declare\([^!]*(!\d+)")
_PASSED_OVER = ("\n", ";", "$", "declare ", "source_filename = ", "target ", "module asm ")
_LABEL = re.compile(rf"({_NAME}):\s*(;.*)?", re.ASCII)
# Lines that carry on an instruction are indented further; so are debug records, which are dropped.
_DEBUG_RECORD = re.compile(r"\n    #dbg_.*")
_CARRIED_ON = re.compile(r"\n(?=    |  \])")
_LINKAGE = frozenset(
    "private internal available_externally linkonce weak common appending extern_weak linkonce_odr weak_odr "
    "external dso_local dso_preemptable default hidden protected unnamed_addr local_unnamed_addr "
    "externally_initialized thread_local fastcc coldcc amdgpu_kernel amdgpu_gfx".split()
)


class Module:
    def __init__(self, text: str, origin: str = "the compiled code") -> None:
        self._text, self._origin = text, origin
        layout = re.search(r'^target datalayout = "(.*)"', text[:100_000], re.MULTILINE)
        self.types = Types(layout[1] if layout else "")
        self._definitions: dict[str, tuple[int, int]] = {}  # where the text of each starts and ends
        self._bodies: dict[str, tuple[int, int]] = {}
        self._named_types: dict[str, Type] = {}
        self._functions: dict[str, Function] = {}
        self._index()
        self.debug = DebugInfo(self._definition)

    @property
    def length(self) -> int:
        """In characters."""
        return len(self._text)

    def _index(self) -> None:
        text, start = self._text, 0
        while start < len(text):
            match = _DEFINED.match(text, start)
            is_function = bool(match and match[2])
            end = text.find("\n}" if is_function else "\n", start)
            if match and not (is_function and end < 0):
                end = len(text) if end < 0 else end
                table = self._bodies if is_function else self._definitions
                table[match[2] or match[1]] = (start if is_function else match.end(), end)
            elif not text.startswith(_PASSED_OVER, start):
                with self._reading(start, text[start : start + 200].partition("\n")[0]):
                    raise IrError("the function never ends" if match else "this is no kind of definition")
            start = len(text) if end < 0 else end + 1 + is_function

    def _definition(self, name: str) -> str | None:
        span = self._definitions.get(name)
        return self._text[span[0] : span[1]] if span else None

    @contextmanager
    def _reading(self, start: int, text: str) -> Iterator[None]:
        try:
            yield
        except IrError as error:
            raise self._placed(error, start, text) from None

    def _placed(self, error: IrError, start: int, text: str) -> IrError:
        if len(error.args) > 1:  # it was found in a named type, whose place it has
            return error
        line = self._text.count("\n", 0, max(self._text.find(text[:40], start), start)) + 1
        return IrError(
            f"cannot read line {line} of {self._origin}: {error}", f"  {printable(text.strip(), 200)}"
        )

    def _reader(self, text: str, depth: int = 0) -> InstructionReader:
        return InstructionReader(text, self.types, self._named_type, depth)

    def _named_type(self, name: str, depth: int) -> Type:
        if name not in self._named_types:
            if (text := self._definition(name)) is None:
                raise IrError(f"the type {printable(name, 60)} is not defined")
            with self._reading(self._definitions[name][0], text):
                if depth > MAX_NESTING:
                    raise IrError(f"types are nested past the limit of {MAX_NESTING}")
                reader = self._reader(text, depth)
                reader.expect("type")
                self._named_types[name] = reader.type()
                if reader.peek() is not END:
                    raise reader.unexpected(END)
        return self._named_types[name]

    @property
    def function_names(self) -> list[str]:
        return list(self._bodies)

    def defines(self, name: str) -> bool:
        """Whether the function's body is here."""
        return name in self._bodies

    def mentions(self, word: str) -> bool:
        """Anywhere in the text, so also as the name of a function that was inlined."""
        return word in self._text

    def body(self, name: str) -> str:
        return self._text[slice(*self._bodies[name])]

    def reached_from(self, name: str) -> set[str]:
        """The functions and variables that a function names, and that those functions name."""
        found, pending = {name}, [name]
        while pending:
            new = set(_GLOBAL.findall(self._text, *self._bodies[pending.pop()])) - found
            found |= new
            pending += filter(self.defines, new)
        return found

    def subprogram(self, name: str) -> str | None:
        """A function's DISubprogram, without parsing its body."""
        start = self._bodies[name][0]
        found = re.search(r"!dbg (!\d+)[^@]*\{$", self._text[start : self._text.find("\n", start)])
        return found[1] if found else None

    def parameter_names(self, name: str) -> dict[int, str]:
        """In the source, by their places from 1, if the function has debug types."""
        subprogram, names = self.subprogram(name), {}
        for reference in _DECLARED.findall(self._text, *self._bodies[name]):
            node = self.debug.node(reference)
            if node.get("scope") == subprogram and node.number("arg"):
                names[node.number("arg")] = node.get("name")
        return names

    def variable(self, name: str) -> Variable | syntax.Operand | None:
        """A global variable; of an alias, what it stands for; None for any other name."""
        if (text := self._definition(name)) is None:
            return None
        with self._reading(self._definitions[name][0], text):
            reader = self._reader(text)
            is_external = self._linkage(reader)
            space = reader.address_space()
            is_set_by_host = reader.peek() == "externally_initialized"
            self._linkage(reader)
            if reader.accept("alias"):
                reader.type()
                reader.skip_brackets()
                reader.expect(",")
                return reader.operand()
            is_constant = reader.accept("constant")
            if not is_constant:
                reader.expect("global")
            type = reader.type()
            initial = None if is_external else reader.value(type)
            return Variable(name, type, space, is_constant and not is_set_by_host, initial)

    def _linkage(self, reader: InstructionReader) -> bool:
        words = []
        while reader.peek() in _LINKAGE:
            words.append(reader.take())
            reader.skip_brackets()
        return "external" in words or "extern_weak" in words

    def function(self, name: str) -> Function:
        if name not in self._functions:
            start, end = self._bodies[name]
            head, *lines = _CARRIED_ON.sub("", _DEBUG_RECORD.sub("", self._text[start:end])).split("\n")
            with self._reading(start, head):
                function = self._header(head, name)
            self._body(function, lines, start)
            with self._reading(start, head):
                _check_names(function)
            self._functions[name] = function
        return self._functions[name]

    def _header(self, head: str, name: str) -> Function:
        reader = self._reader(head)
        reader.expect("define")
        self._linkage(reader)
        reader.attributes()
        result = reader.type()
        reader.expect(name)
        reader.expect("(")

        def parameter() -> Parameter | None:
            if reader.accept("..."):
                return None
            type, copied = reader.type(), reader.attributes()
            return Parameter(type, reader.name("%"), copied)

        parameters = tuple(filter(None, reader.listed(")", parameter)))
        group = next((token for token in reader.tokens[reader.at :] if token[0] == "#"), "")
        attributes = self._definition(f"attributes {group}") or ""
        return Function(name, result, parameters, self.subprogram(name), attributes)

    def _body(self, function: Function, lines: list[str], start: int) -> None:
        label = f"%{sum(parameter.name[1:].isdigit() for parameter in function.parameters)}"
        for line in lines:
            try:
                if line.startswith("  "):
                    function.blocks.setdefault(label, []).append(self._reader(line).instruction())
                elif found := _LABEL.fullmatch(line):
                    label = f"%{found[1]}"
                    if function.blocks.setdefault(label, []):
                        raise IrError("a second block has this label")
                elif line and line[0] != ";":
                    raise IrError("expected a label, or an instruction after two spaces")
            except IrError as error:
                raise self._placed(error, start, line) from None


def _check_names(function: Function) -> None:
    """Each register is defined once and used with its type, and each block ends by going somewhere."""
    instructions = [each for block in function.blocks.values() for each in block]
    defined = [(parameter.name, parameter.type) for parameter in function.parameters]
    defined += [(each.result, each.type) for each in instructions if each.result]
    types = dict(defined)
    if len(types) < len(defined) or not instructions:
        raise IrError("a register is defined twice" if instructions else "the function has no instructions")
    untyped = {each.result for each in instructions if each.opcode not in OPCODES}
    for each in instructions:
        for operand in each.operands:
            if type(operand) is not syntax.Register or operand.name in untyped:
                continue
            if types.get(operand.name) is not operand.type:
                raise IrError(f"{printable(operand.name, 60)} is not defined as {operand.type}")
        if missing := [label for label in each.labels if label not in function.blocks]:
            raise IrError(f"there is no block {printable(missing[0], 60)}")
    for label, block in function.blocks.items():
        _check_block(function, label, block)


def _check_block(function: Function, label: str, block: list[Instruction]) -> None:
    body, last = block[:-1], block[-1] if block else None
    if not last or last.opcode in OPCODES - TERMINATORS or any(each.opcode in TERMINATORS for each in body):
        raise IrError(f"the block {printable(label, 60)} must end with its one branch or return")
    for target in last.labels:
        if any(each.opcode == "phi" and label not in each.labels for each in function.blocks[target]):
            raise IrError(f"a phi of {printable(target, 60)} has no value for {printable(label, 60)}")
