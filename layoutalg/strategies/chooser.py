"""Random choices from one source of integers, in which the lowest value is always the simplest choice."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

Item = TypeVar("Item")


class Chooser:
    def __init__(self, integer: Callable[[int, int], int]) -> None:
        self.integer = integer  # both ends included

    def pick(self, items: Sequence[Item]) -> Item:
        return items[self.integer(0, len(items) - 1)]

    def one_in(self, count: int) -> bool:
        return self.integer(1, count) == count

    def shuffled(self, items: Iterable[Item]) -> list[Item]:
        left = list(items)
        return [left.pop(self.integer(0, len(left) - 1)) for _ in range(len(left))]
