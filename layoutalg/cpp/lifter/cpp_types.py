"""C++ types, as debug metadata describes them."""

from __future__ import annotations

import math
from functools import cached_property
from typing import NamedTuple

from layoutalg.cpp.errors import Unsupported
from layoutalg.llvm.debug import TRANSPARENT, DebugInfo, Node
from layoutalg.llvm.module import Module

_TUPLES = ("ck_tile::tuple", "ck::Tuple")


class Member(NamedTuple):
    name: str  # empty for a base class
    offset: int
    type: CppType
    is_plain: bool = True  # False for a bit-field or a virtual base, which have no fixed bytes of their own


class CppType:
    """Without its typedefs and qualifiers."""

    def __init__(self, debug: DebugInfo, reference: str) -> None:
        self._debug = debug
        self._node = Node("void", {}, ())
        while reference not in ("", "null"):
            node = debug.node(reference)
            if node.get("tag") not in TRANSPARENT:
                self._node = node
                break
            reference = node.get("baseType")
        self._reference = reference

    def _nodes(self, reference: str) -> list[Node]:
        return [self._debug.node(item) for item in self._debug.node(reference).items] if reference else []

    @property
    def tag(self) -> str:
        return self._node.get("tag").removeprefix("DW_TAG_")

    @cached_property
    def name(self) -> str:
        """With its namespaces, and without its template arguments."""
        if not self._node.get("name"):
            return self.tag or "void"
        return self._debug.qualified_name(self._reference).partition("<")[0]

    @property
    def size(self) -> int:
        return self._node.number("size") // 8

    @cached_property
    def base(self) -> CppType:
        """What a pointer or a reference refers to, an array holds, or an enumeration is stored as."""
        return CppType(self._debug, self._node.get("baseType"))

    @property
    def encoding(self) -> str:
        """Of a number: `signed`, `unsigned`, `boolean` or `float`. Empty for any other type."""
        if self.tag == "enumeration_type":
            return self.base.encoding
        encoding = self._node.get("encoding").removeprefix("DW_ATE_").removesuffix("_char")
        return "unsigned" if encoding == "UTF" else encoding

    @property
    def is_integer(self) -> bool:
        return self.encoding in ("signed", "unsigned", "boolean")

    @property
    def is_reference(self) -> bool:
        return self.tag.endswith("reference_type")

    @property
    def extents(self) -> list[int]:
        return [each.number("count") for each in self._nodes(self._node.get("elements"))]

    @property
    def count(self) -> int:
        return math.prod(self.extents)

    @cached_property
    def arguments(self) -> list[CppType | int]:
        """Of a template, with its packs spread out."""
        return _template_arguments(self._debug, self._node)

    @cached_property
    def members(self) -> list[Member]:
        """The bases and the fields that each object has."""
        return [
            Member(
                each.get("name") or "<anonymous>" * (each.get("tag") == "DW_TAG_member"),
                each.number("offset") // 8,
                CppType(self._debug, each.get("baseType")),
                "BitField" not in each.get("flags") and "FlagVirtual" not in each.get("flags"),
            )
            for each in self._nodes(self._node.get("elements"))
            if each.get("tag") in ("DW_TAG_member", "DW_TAG_inheritance")
            and "Static" not in each.get("flags")
        ]

    def field(self, name: str) -> Member | None:
        """Its own, or an inherited one."""
        for member in sorted(self.members, key=lambda member: not member.name):
            if member.name == name:
                return member
            if not member.name and member.is_plain and (inherited := member.type.field(name)):
                return inherited._replace(offset=member.offset + inherited.offset)
        return None

    @property
    def is_tuple(self) -> bool:
        return self.name in _TUPLES

    @cached_property
    def items(self) -> list[Member]:
        """Of one of CK's tuples. Each lies in a base class of its own, which is empty if the item is."""
        types = [each for each in self.arguments if isinstance(each, CppType)]
        holders = [holder for base in self.members[:1] for holder in base.type.members]
        offsets = [holder.offset for holder in holders] or [0] * len(types)
        if len(offsets) != len(types):
            raise Unsupported(f"this {self.name} is not laid out as CK's tuples are")
        return [Member(f"[{index}]", *item) for index, item in enumerate(zip(offsets, types))]


def template_types(module: Module, function: str) -> list[CppType]:
    """The types among a function's template arguments."""
    arguments = _template_arguments(module.debug, module.debug.node(module.subprogram(function) or ""))
    return [each for each in arguments if isinstance(each, CppType)]


def _template_arguments(debug: DebugInfo, owner: Node) -> list[CppType | int]:
    """Of a class or a function. A value that is not an integer is given as its type."""

    def spread(reference: str) -> list[CppType | int]:
        found: list[CppType | int] = []
        for node in map(debug.node, debug.node(reference).items if reference else ()):
            type, word = CppType(debug, node.get("type")), node.get("value").rpartition(" ")[2]
            if node.get("tag").endswith("parameter_pack"):
                found += spread(node.get("value"))
            elif node.kind == "DITemplateValueParameter" and type.is_integer:
                number = int(word == "true") if word in ("true", "false") else int(word)
                found.append(number if type.encoding == "signed" else number % (1 << 8 * type.size))
            else:
                found.append(type)
        return found

    return spread(owner.get("templateParams"))
