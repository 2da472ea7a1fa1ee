"""The factors of a tile's lengths, and the dimensions that run over them: what an encoding holds."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from layoutalg.expr.sizes import Size


class Component(NamedTuple):
    major: int
    minor: int

    def __str__(self) -> str:
        return f"H{self.major - 1}[{self.minor}]" if self.major else f"R[{self.minor}]"


@dataclass(frozen=True)
class Factors:
    rs: tuple[Size, ...]
    hs: tuple[tuple[Size, ...], ...]
    ps: tuple[tuple[Component, ...], ...]
    ys: tuple[Component, ...]

    @property
    def components(self) -> list[Component]:
        groups = enumerate((self.rs, *self.hs))
        return [Component(major, minor) for major, lengths in groups for minor in range(len(lengths))]

    def length_of(self, component: Component) -> Size:
        return (self.rs, *self.hs)[component.major][component.minor]

    def users_of(self, component: Component) -> list[str]:
        """The P and Y dimensions that name a component. In a sound encoding there is exactly one."""
        ps = [f"P{p}" for p, named in enumerate(self.ps) for other in named if other == component]
        return ps + [f"Y{y}" for y, other in enumerate(self.ys) if other == component]

    @property
    def x_lengths(self) -> tuple[Size, ...]:
        return tuple(math.prod(lengths) for lengths in self.hs)

    @property
    def p_lengths(self) -> tuple[Size, ...]:
        return tuple(math.prod(map(self.length_of, p)) for p in self.ps)

    @property
    def y_lengths(self) -> tuple[Size, ...]:
        return tuple(map(self.length_of, self.ys))

    @property
    def x_names(self) -> tuple[str, ...]:
        return tuple(f"x{x}" for x in range(len(self.hs)))

    @property
    def p_names(self) -> tuple[str, ...]:
        count = len(self.ps)
        return ("warp", "lane")[2 - count :] if count <= 2 else tuple(f"p{p}" for p in range(count))
