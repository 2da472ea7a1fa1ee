"""Space-filling curves: the order in which a thread visits its vectors."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from layoutalg.errors import LayoutError
from layoutalg.expr.sizes import as_integer, as_integers


@dataclass(frozen=True)
class SpaceFillingCurve:
    """Visits dimensions in `order`, slowest first. A snake turns round instead of jumping back.

    >>> curve = SpaceFillingCurve((2, 4), (0, 1), (1, 2))
    >>> [curve.get_index(i) for i in range(curve.get_num_of_access())]
    [(0, 0), (0, 2), (1, 2), (1, 0)]
    """

    lengths: Sequence[int]
    order: Sequence[int]
    scalars_per_access: Sequence[int]
    snake: bool = True

    def __post_init__(self) -> None:
        rank = len(as_integers(self.lengths, "lengths"))
        for name in ("lengths", "order", "scalars_per_access"):
            object.__setattr__(self, name, as_integers(getattr(self, name), name, rank))
        if sorted(self.order) != list(range(rank)):
            raise LayoutError(f"order must be a permutation of 0..{rank - 1}, not {self.order}")
        if min((*self.lengths, *self.scalars_per_access), default=1) < 1:
            raise LayoutError(f"lengths and scalars_per_access must be at least 1 in {self}")

    @property
    def access_lengths(self) -> tuple[int, ...]:
        """Accesses along each dimension. As in CK, a remainder is dropped."""
        return tuple(length // width for length, width in zip(self.lengths, self.scalars_per_access))

    def get_num_of_access(self) -> int:
        return math.prod(self.access_lengths)

    def get_index(self, i: int) -> tuple[int, ...]:
        """The index at which access `i` starts."""
        if not 0 <= (access := as_integer(i, "the access")) < self.get_num_of_access():
            raise LayoutError(f"there is no access {i}: the curve has {self.get_num_of_access()}")
        return self.index_of(access)

    def index_of(self, access: Any) -> tuple[Any, ...]:
        """`get_index`, unchecked, of an integer, an array or an expression."""
        counts = self.access_lengths
        index: list[Any] = [0] * len(counts)
        for dim in reversed(self.order):
            access, step = access // counts[dim], access % counts[dim]
            if self.snake:  # `access` is now the count of steps over the slower dimensions
                step = step + access % 2 * (counts[dim] - 1 - 2 * step)
            index[dim] = step * self.scalars_per_access[dim]
        return tuple(index)

    def get_step_between(self, i: int, j: int) -> tuple[int, ...]:
        return tuple(end - start for start, end in zip(self.get_index(i), self.get_index(j)))
