"""A function's blocks in an order that keeps each loop together, with every other branch going forward."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from layoutalg.llvm.syntax import Function, Instruction


@dataclass(eq=False)
class Loop:
    """The blocks from `first`, its header, to `last`, by their places in the order."""

    first: int
    last: int


def successors(block: Sequence[Instruction]) -> tuple[str, ...]:
    """Exceptions are not followed."""
    return block[-1].labels[:1] if block[-1].opcode == "invoke" else block[-1].labels


def reachable(function: Function, start: str) -> set[str]:
    found, pending = {start}, [start]
    while pending:
        new = set(successors(function.blocks[pending.pop()])) - found
        found |= new
        pending += new
    return found


class Flow:
    def __init__(self, function: Function) -> None:
        self.order: list[str] = []  # leaves out what the entry cannot reach
        self.loops: dict[str, tuple[Loop, ...]] = {}  # around each block, the outermost first
        edges = {label: successors(block) for label, block in function.blocks.items()}
        self._arrange(edges, set(edges), next(iter(edges)), ())
        self.place = {label: place for place, label in enumerate(self.order)}

    def _arrange(
        self, edges: Mapping[str, Sequence[str]], within: set[str], header: str, around: tuple[Loop, ...]
    ) -> None:
        inner = {label: [to for to in edges[label] if to in within and to != header] for label in within}
        for first, *others in reversed(list(_components(inner, header))):
            if others or first in inner[first]:
                loop = Loop(len(self.order), 0)
                self._arrange(edges, {first, *others}, first, (*around, loop))
                loop.last = len(self.order) - 1
            else:
                self.order.append(first)
                self.loops[first] = around


def _components(edges: Mapping[str, Sequence[str]], root: str) -> Iterator[list[str]]:
    """Tarjan's strongly connected components, the last to run first. Each starts with its entry."""
    lowest, stack = {root: 0}, [root]
    finished = len(edges)
    # Visiting the second target of a branch first leaves the first one earlier in the order.
    path = [(root, 0, reversed(edges[root]))]
    while path:
        label, number, targets = path[-1]
        if (to := next(targets, None)) is None:
            path.pop()
            if lowest[label] == number:
                yield stack[number:]
                lowest.update(dict.fromkeys(stack[number:], finished))
                del stack[number:]
            else:
                lowest[path[-1][0]] = min(lowest[path[-1][0]], lowest[label])
        elif to in lowest:
            lowest[label] = min(lowest[label], lowest[to])
        else:
            lowest[to] = len(stack)
            path.append((to, len(stack), reversed(edges[to])))
            stack.append(to)
