"""Which version of CK (the dialect) and which GPU (the target) a layout was built for.

A layout stores its arguments, and a dialect reads them. Whatever takes `dialect=` or `target=` uses the
layout's own unless it is given another.

>>> import layoutalg as la
>>> d = la.make_naive_tensor_descriptor_packed((4, 8))
>>> d.dialect, d.get_top_dimension_safe_vector_length_strides()
('2024', ((-1, -1), (-1, 1)))
>>> d.built_for(dialect="develop").get_top_dimension_safe_vector_length_strides()
((-1, 8), (-1, 1))
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple, Self

from layoutalg.errors import LayoutError

DIALECTS = ("2024", "develop")
DEFAULT_DIALECT = "2024"
DEFAULT_TARGET = "gfx942"


def require_dialect(dialect: object) -> None:
    if dialect not in DIALECTS:
        raise LayoutError(f'the dialect must be "2024" or "develop", not {dialect!r}')


class Build(NamedTuple):
    """None is "not said", so that a part made in Python does not overrule one read from C++."""

    dialect: str | None = None
    target: str | None = None

    @classmethod
    def first_of(cls, builds: Iterable[Build]) -> Build:
        """The first dialect and the first target that are said."""
        dialect = target = None
        for build in builds:
            dialect = build.dialect if dialect is None else dialect
            target = build.target if target is None else target
        return cls(dialect, target)


class Built:
    """Subclasses have a `build`, and say how to copy themselves with another."""

    @property
    def build(self) -> Build:
        raise NotImplementedError

    def _with_build(self, build: Build) -> Self:
        raise NotImplementedError

    @property
    def dialect(self) -> str:
        return self.build.dialect or DEFAULT_DIALECT

    @property
    def target(self) -> str:
        return self.build.target or DEFAULT_TARGET

    def built_for(self, *, dialect: str | None = None, target: str | None = None) -> Self:
        """The same thing with a dialect or a target of its own, which passes to all that is made from it."""
        if dialect is not None:
            require_dialect(dialect)
        if target is not None and not (isinstance(target, str) and target):
            raise LayoutError(f'the target must be a name such as "gfx942", not {target!r}')
        return self._with_build(Build.first_of([Build(dialect, target), self.build]))


def choose_dialect(dialect: str | None, *subjects: Built) -> str:
    """The dialect that was asked for, or else the subjects' own."""
    if dialect is None:
        return Build.first_of(subject.build for subject in subjects).dialect or DEFAULT_DIALECT
    require_dialect(dialect)
    return dialect


def choose_target(target: str | None, *subjects: Built) -> str:
    """The target that was asked for, or else the subjects' own."""
    if target is None:
        return Build.first_of(subject.build for subject in subjects).target or DEFAULT_TARGET
    return target
