"""Reading one instruction. An opcode that is not known is kept by name, and refused only if it runs."""

from __future__ import annotations

from collections.abc import Callable

from layoutalg.llvm import syntax
from layoutalg.llvm.operands import CAST_KINDS, CASTS, END, OperandReader
from layoutalg.llvm.syntax import Instruction, IrError, Operand
from layoutalg.llvm.types import Type

INTEGER_OPCODES = frozenset("add sub mul udiv sdiv urem srem shl lshr ashr and or xor".split())
FLOAT_OPCODES = frozenset("fadd fsub fmul fdiv frem".split())
TERMINATORS = frozenset(("br", "switch", "ret", "unreachable", "invoke", "resume"))
ORDERINGS = frozenset("unordered monotonic acquire release acq_rel seq_cst".split())
_FLAGS = frozenset(
    "nuw nsw nusw exact disjoint nneg samesign inbounds volatile atomic weak "
    "fast nnan ninf nsz arcp contract afn reassoc".split()
)
_PREDICATES = {
    "icmp": "eq ne ugt uge ult ule sgt sge slt sle".split(),
    "fcmp": "false oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno true".split(),
}
_CONVENTIONS = ("fastcc", "coldcc", "amdgpu_kernel", "amdgpu_gfx")


class InstructionReader(OperandReader):
    def instruction(self) -> Instruction:
        result = None
        if self.tokens[self.at + 1] == "=":
            result = self.name("%")
            self.at += 1
        self.at += self.peek() in ("tail", "musttail", "notail")
        made = self._start()
        made.result = result
        if read := _READERS.get(made.opcode):
            read(self, made)
            self._attachments(made)
        elif not (made.opcode.replace("_", "").isalpha() and made.opcode.isascii()):
            self.at -= 1
            raise self.unexpected("an instruction")
        elif "!dbg" in self.tokens:
            made.location = self.tokens[self.tokens.index("!dbg") + 1]
        return made

    def constant_expression(self) -> Instruction:
        made = self._start()
        if self.accept("inrange"):
            self.skip_brackets()
        if made.opcode == "icmp":
            made.detail = self._predicate("icmp")
        self.expect("(")
        if made.opcode in CASTS or made.opcode == "getelementptr":
            _READERS[made.opcode](self, made)
        else:
            self._operands(made, 2)
            self._type_of_pair(made)
        self.expect(")")
        return made

    def _start(self) -> Instruction:
        made = Instruction(self.take(), self.types.word("void"))
        while self.peek() in _FLAGS:
            made.flags |= {self.take()}
        return made

    def _attachments(self, made: Instruction) -> None:
        while self.accept(","):
            if self.accept("align"):
                self.integer()
            elif self.peek() == "addrspace" and made.opcode == "alloca":
                made.type = self.types.pointer(self.address_space())
            else:
                kind, node = self.name("!"), self.name("!")
                made.location = node if kind == "!dbg" else made.location
                if kind == "!mmra" and made.opcode == "fence":  # it may order only some address spaces
                    made.flags |= {"mmra"}
        if self.peek() is not END:
            raise self.unexpected(END)

    def _require(self, holds: bool, made: Instruction) -> None:
        if not holds:
            given = ", ".join(str(operand.type) for operand in made.operands)
            raise IrError(f"{made.opcode} cannot take {given or 'nothing'} and give {made.type}")

    def _operands(self, made: Instruction, count: int) -> list[Type]:
        operands = [self.operand()]
        for _ in range(count - 1):
            self.expect(",")
            operands.append(self.operand())
        made.operands = tuple(operands)
        return [operand.type for operand in operands]

    def _has_more(self) -> bool:
        after = self.tokens[self.at + 1]
        return self.peek() == "," and after[0] != "!" and after not in ("align", "addrspace")

    def _like(self, shape: Type, element: Type) -> Type:
        return self.types.vector(shape.count, element) if shape.kind == "vector" else element

    def _predicate(self, opcode: str) -> str:
        if self.peek() not in _PREDICATES[opcode]:
            raise self.unexpected(f"a predicate of {opcode}")
        return self.take()

    def _binary(self, made: Instruction) -> None:
        if made.opcode in _PREDICATES:
            made.detail = self._predicate(made.opcode)
        first = self.operand()
        self.expect(",")
        made.operands = first, self.value(first.type)
        self._type_of_pair(made)

    def _type_of_pair(self, made: Instruction) -> None:
        first, second = (operand.type for operand in made.operands)
        made.type = self._like(first, self.types.integer(1)) if made.opcode in _PREDICATES else first
        kinds = {"f": ("float",), "i": ("integer", "pointer")}.get(made.opcode[0], ("integer",))
        self._require(first is second and first.scalar.kind in kinds, made)

    def _unary(self, made: Instruction) -> None:
        (made.type,) = self._operands(made, 1)
        self._require(made.opcode == "freeze" or made.type.scalar.kind == "float", made)

    def _cast(self, made: Instruction) -> None:
        (source,) = self._operands(made, 1)
        self.expect("to")
        to = made.type = self.type()
        if made.opcode == "bitcast":
            self._require(0 < source.bits * source.count == to.bits * to.count, made)
        else:
            kinds = source.scalar.kind, to.scalar.kind
            self._require(kinds == CAST_KINDS[made.opcode] and source.count == to.count, made)

    def _select(self, made: Instruction) -> None:
        condition, made.type, other = self._operands(made, 3)
        bit = self.types.integer(1)
        self._require(other is made.type and condition in (bit, self._like(other, bit)), made)

    def _extractelement(self, made: Instruction) -> None:
        vector, index = self._operands(made, 2)
        made.type = vector.scalar
        self._require(vector.kind == "vector" and index.kind == "integer", made)

    def _insertelement(self, made: Instruction) -> None:
        made.type, element, index = self._operands(made, 3)
        self._require(
            made.type.kind == "vector" and element is made.type.scalar and index.kind == "integer", made
        )

    def _shufflevector(self, made: Instruction) -> None:
        first, second, order = self._operands(made, 3)
        self._require(first is second and first.kind == order.kind == "vector", made)
        made.type, mask = self.types.vector(order.count, first.scalar), made.operands[2]
        items = mask.items if isinstance(mask, syntax.Aggregate) else (mask,) * order.count
        self._require(all(isinstance(item, syntax.Number | syntax.Undefined) for item in items), made)
        made.indices = tuple(item.bits if isinstance(item, syntax.Number) else -1 for item in items)
        made.operands = made.operands[:2]
        self._require(max(made.indices) < 2 * first.count, made)

    def _member(self, made: Instruction) -> None:
        whole, *inserted = self._operands(made, 1 if made.opcode == "extractvalue" else 2)
        member = whole
        while not made.indices or self._has_more():
            self.expect(",")
            self._require(member.is_aggregate, made)
            made.indices += (self.count(0, member.count - 1),)
            member = member.field(made.indices[-1])[0]
        made.type = whole if inserted else member
        self._require(inserted in ([], [member]), made)

    def _getelementptr(self, made: Instruction) -> None:
        made.element = self.type()
        while self._has_more():
            self.at += 1 + (self.tokens[self.at + 1] == "inrange")
            made.operands += (self.operand(),)
        self._require(bool(made.operands) and made.operands[0].type.scalar.kind == "pointer", made)
        widest = max((operand.type for operand in made.operands), key=lambda type: type.kind == "vector")
        made.type, within = (
            self._like(widest, made.operands[0].type.scalar),
            self.types.array(0, made.element),
        )
        for index in made.operands[1:]:
            self._require(index.type.scalar.kind == "integer" and bool(within.members), made)
            if within.kind == "struct":
                self._require(isinstance(index, syntax.Number) and index.bits < within.count, made)
            within = within.field(index.bits if isinstance(index, syntax.Number) else 0)[0]

    def _alloca(self, made: Instruction) -> None:
        made.element, made.type = self.type(), self.types.pointer()
        if self._has_more():
            self.at += 1
            self._require(self._operands(made, 1)[0].kind == "integer", made)

    def _ordering(self, made: Instruction) -> None:
        if self.accept("syncscope"):
            self.expect("(")
            made.flags |= {self.string()}
            self.expect(")")
        while self.peek() in ORDERINGS:
            made.flags |= {self.take()}

    def _load(self, made: Instruction) -> None:
        made.type = self.type()
        self.expect(",")
        self._require(self._operands(made, 1)[0].kind == "pointer", made)
        self._ordering(made)

    def _store(self, made: Instruction) -> None:
        self._require(self._operands(made, 2)[1].kind == "pointer", made)
        self._ordering(made)

    def _atomicrmw(self, made: Instruction) -> None:
        made.detail = self.take()
        place, made.type = self._operands(made, 2)
        self._require(place.kind == "pointer", made)
        self._ordering(made)

    def _cmpxchg(self, made: Instruction) -> None:
        place, expected, new = self._operands(made, 3)
        made.type = self.types.struct((new, self.types.integer(1)))
        self._require(place.kind == "pointer" and expected is new, made)
        self._ordering(made)

    def _phi(self, made: Instruction) -> None:
        made.type = self.type()
        while not made.operands or (self._has_more() and self.accept(",")):
            self.expect("[")
            made.operands += (self.value(made.type),)
            self.expect(",")
            made.labels += (self.name("%"),)
            self.expect("]")

    def _call(self, made: Instruction) -> None:
        self.at += self.peek() in _CONVENTIONS
        self.attributes()
        space = self.address_space()
        made.type = self.type()
        self.skip_brackets()  # the parameters of a function with `...`
        callee: tuple[Operand, ...] = ()
        if self.accept("asm"):
            self.accept("sideeffect")
            made.opcode, made.detail = "asm", self.string()
            self.expect(",")
            made.constraints = self.string()
        else:
            callee = (self.value(self.types.pointer(space)),)
        self.expect("(")
        made.operands = self.listed(")", self.operand) + callee
        self.at += self.peek()[0] == "#"
        if self.accept("["):  # operand bundles only give hints
            while self.take() != "]":
                pass
        if made.opcode == "invoke":
            self.expect("to")
            normal = self._label()
            self.expect("unwind")
            made.labels = normal, self._label()

    def _label(self) -> str:
        self.expect("label")
        return self.name("%")

    def _br(self, made: Instruction) -> None:
        if self.peek() != "label":
            self._require(self._operands(made, 1) == [self.types.integer(1)], made)
            self.expect(",")
            made.labels = (self._label(),)
            self.expect(",")
        made.labels += (self._label(),)

    def _switch(self, made: Instruction) -> None:
        (tested,) = self._operands(made, 1)
        self.expect(",")
        made.labels = (self._label(),)
        self.expect("[")
        while not self.accept("]"):
            case = self.operand()
            made.operands += (case,)
            self._require(
                tested.kind == "integer" and case.type is tested and type(case) is syntax.Number, made
            )
            self.expect(",")
            made.labels += (self._label(),)

    def _ret(self, made: Instruction) -> None:
        if not self.accept("void"):
            self._operands(made, 1)


_READERS: dict[str, Callable[[InstructionReader, Instruction], None]] = {
    **dict.fromkeys((*INTEGER_OPCODES, *FLOAT_OPCODES, *_PREDICATES), InstructionReader._binary),
    **dict.fromkeys(CASTS, InstructionReader._cast),
    **dict.fromkeys(("fneg", "freeze"), InstructionReader._unary),
    **dict.fromkeys(("extractvalue", "insertvalue"), InstructionReader._member),
    **dict.fromkeys(("call", "invoke"), InstructionReader._call),
    "select": InstructionReader._select,
    "extractelement": InstructionReader._extractelement,
    "insertelement": InstructionReader._insertelement,
    "shufflevector": InstructionReader._shufflevector,
    "getelementptr": InstructionReader._getelementptr,
    "alloca": InstructionReader._alloca,
    "load": InstructionReader._load,
    "store": InstructionReader._store,
    "atomicrmw": InstructionReader._atomicrmw,
    "cmpxchg": InstructionReader._cmpxchg,
    "fence": InstructionReader._ordering,
    "phi": InstructionReader._phi,
    "br": InstructionReader._br,
    "switch": InstructionReader._switch,
    "ret": InstructionReader._ret,
    "unreachable": lambda reader, made: None,
}
OPCODES = frozenset((*_READERS, "asm"))
