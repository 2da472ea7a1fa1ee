"""Debug metadata: where an instruction came from, and what a function's parameters are in the source."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from layoutalg.llvm.operands import unescaped
from layoutalg.llvm.syntax import IrError
from layoutalg.place import Place

_NODE = re.compile(r"(?:distinct )?!(\w*)[({](.*)[)}]")
_FIELD = re.compile(r'(\w+): ("[^"]*"|![A-Za-z]+\([^)]*\)|[^,]*)')
TRANSPARENT = tuple(f"DW_TAG_{tag}" for tag in ("typedef", "const_type", "volatile_type", "restrict_type"))
_LONGEST_CHAIN = 10_000


class Node(NamedTuple):
    kind: str  # such as DILocation; empty for a list
    fields: dict[str, str]  # a string is unquoted, and a reference is like !12
    items: tuple[str, ...]  # of a list

    def get(self, field: str) -> str:
        return self.fields.get(field, "")

    def number(self, field: str) -> int:
        return int(self.fields[field]) if re.fullmatch(r"-?[0-9]{1,40}", self.get(field)) else 0


class DebugInfo:
    def __init__(self, definition: Callable[[str], str | None]) -> None:
        self._definition = definition
        self._nodes: dict[str, Node] = {}

    def node(self, reference: str) -> Node:
        if reference not in self._nodes:
            found = _NODE.fullmatch(self._definition(reference) or "") if reference[:1] == "!" else None
            if not found:
                raise IrError(f"the compiled code refers to the metadata {reference[:40]!r}, which it lacks")
            fields = {
                name: os.fsdecode(unescaped(text)) if text[:1] == '"' else text
                for name, text in _FIELD.findall(found[2] if found[1] else "")
            }
            items = () if found[1] or not found[2] else tuple(found[2].split(", "))
            self._nodes[reference] = Node(found[1], fields, items)
        return self._nodes[reference]

    def chain(self, reference: str | None, field: str) -> Iterator[Node]:
        """A node, the one that its `field` refers to, and so on."""
        for _ in range(_LONGEST_CHAIN):
            if not reference or reference == "null":
                return
            yield (node := self.node(reference))
            reference = node.get(field)
        raise IrError(f"the compiled code's metadata goes round in a circle of {field}")

    def lines(self, location: str | None) -> list[Place]:
        """A DILocation's line after those of the calls that it is inlined into, or a DISubprogram's line."""
        lines = []
        for node in self.chain(location, "inlinedAt"):
            scope = self.node(node.get("scope")) if node.kind == "DILocation" else node
            file = self.node(scope.get("file"))
            path = os.path.normpath(os.path.join(file.get("directory") or "/", file.get("filename")))
            # Code merged from several lines has line 0, and the scope that holds them all.
            lines.append(Place(path, node.number("line") or scope.number("line")))
        return lines[::-1]

    def qualified_name(self, reference: str) -> str:
        """Of a function or a type, with the namespaces and classes around it."""
        scopes = (
            node for node in self.chain(reference, "scope") if node.kind not in ("DIFile", "DICompileUnit")
        )
        return "::".join(reversed([node.get("name") for node in scopes if node.get("name")]))
