"""Tile windows: a movable rectangle of a view, and the vectors in which threads go through it.

>>> import layoutalg as la
>>> rows = la.TileDistributionEncoding((), ((4,), (8,)), ((1,),), ((0,),), (2,), (0,))
>>> view = la.make_naive_tensor_view_packed("float16", (16, 8), vector_length=4)
>>> window = make_tile_window(view, (4, 8), (0, 0), la.make_static_tile_distribution(rows))
>>> window.move((4, 0))
>>> window.get_window_origin(), window.scalar_per_vector, window.get_num_of_access()
((4, 0), 4, 2)
"""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Sequence
from typing import Any, Literal, Self

from layoutalg.errors import LayoutError
from layoutalg.expr import sizes as size
from layoutalg.expr.assumptions import Sized, merge_assumptions
from layoutalg.expr.conditions import TRUE, Condition
from layoutalg.expr.sizes import Size
from layoutalg.expr.terms import Substitution, Symbol, as_expr
from layoutalg.layout.adaptor import require_type
from layoutalg.layout.curve import SpaceFillingCurve
from layoutalg.layout.dialect import Build, Built, choose_dialect
from layoutalg.layout.distribution import TileDistribution
from layoutalg.layout.transform import VectorClaim, public_index
from layoutalg.layout.transforms import Merge
from layoutalg.notebook import Pictured
from layoutalg.program.dtypes import has_buffer_atomic
from layoutalg.program.ir import THREAD, Access
from layoutalg.program.recorder import Scoped, active_recorder, user_place
from layoutalg.program.view import TensorView, as_pointer


class TileWindow(Sized, Built, Pictured, Scoped):
    """Mutable, as in CK. `make_tile_window` takes the same arguments."""

    followed_by_loops = ("origin", "view")

    def __init__(
        self,
        view: TensorView,
        window_lengths: Sequence[Any],
        origin: Sequence[Any],
        distribution: TileDistribution | None = None,
        *,
        vector_dim_y: int | None = None,
        scalar_per_vector: int | None = None,
        access_order: Sequence[int] | None = None,
        partition_index: Sequence[Any] | None = None,
    ) -> None:
        require_type(view, TensorView, "the window's view")
        rank = view.get_num_of_dimension()
        self.view = view
        self.window_lengths = size.as_sizes(window_lengths, "window_lengths (one for each dimension)", rank)
        self.origin = size.as_sizes(origin, "the origin", rank)
        if any(isinstance(length, int) and length < 0 for length in self.window_lengths):
            raise LayoutError(f"window_lengths cannot be negative, as in {self.window_lengths}")
        self.distribution = distribution
        self.assumptions = view.descriptor.assumptions
        self.explicit_vector: tuple[int, int] | None = None
        self.access_order: tuple[int, ...] | None = None
        self.partition_index: tuple[Size, ...] | None = None
        options = (vector_dim_y, scalar_per_vector, access_order, partition_index)
        if distribution is not None or any(option is not None for option in options):
            self._distribute(*options)
        self._register()

    def _distribute(self, vector_dim: Any, width: Any, order: Any, partition: Any) -> None:
        distribution = self.get_tile_distribution()
        require_type(distribution, TileDistribution, "the distribution (from make_static_tile_distribution)")
        e = distribution.encoding
        if len(e.hs) != len(self.origin):
            raise LayoutError(
                f"the distribution has {len(e.hs)} X dimensions, but the view has {len(self.origin)}"
            )
        self.assumptions = merge_assumptions(self.assumptions, distribution.assumptions)
        if (vector_dim is None) != (width is None):
            raise LayoutError("give vector_dim_y and scalar_per_vector together, or leave both to CK's rule")
        if width is not None:
            vector_dim = size.as_integer(vector_dim, "vector_dim_y")
            width = size.as_integer(width, "scalar_per_vector")
            if not 0 <= vector_dim < len(e.ys) or width < 1:
                raise LayoutError(
                    f"vector_dim_y must be from 0 to {len(e.ys) - 1} and scalar_per_vector at least 1, "
                    f"not {vector_dim} and {width}"
                )
            self.explicit_vector = vector_dim, width
        if order is not None:
            self.access_order = size.as_integers(order, "access_order")
            if sorted(self.access_order) != list(range(len(e.ys))):
                raise LayoutError(f"access_order must be a permutation of 0..{len(e.ys) - 1}, not {order}")
        if partition is not None:
            self.partition_index = size.as_sizes(partition, "partition_index", len(e.ps))

    def __copy__(self) -> Self:
        self._require_alive()
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        twin._register()
        return twin

    def _require_alive(self) -> None:
        if recorder := active_recorder():
            if recorder is not self.recorder:
                raise LayoutError(f"{user_place()}: a kernel can only use windows that its own body made")
            recorder.require_alive(self.born_in, "a window")

    def _require_changeable(self) -> None:
        self._require_alive()
        if recorder := active_recorder():
            recorder.require_unconditional(self.born_in, "a window")

    @property
    def build(self) -> Build:
        """Inside a kernel the launch's apply, since they are what its accesses follow."""
        parts = (self.view, self.distribution)
        own = [part.build for part in parts if part is not None]
        return Build.first_of(
            [Build(self.recorder.dialect, self.recorder.target), *own] if self.recorder else own
        )

    def _with_build(self, build: Build) -> Self:
        twin = copy.copy(self)
        twin.view = self.view._with_build(build)
        if self.distribution is not None:
            twin.distribution = self.distribution._with_build(build)
        return twin

    def get_num_of_dimension(self) -> int:
        return len(self.origin)

    def get_window_lengths(self) -> tuple[Any, ...]:
        return size.public_sizes(self.window_lengths)

    def get_window_origin(self) -> tuple[Any, ...]:
        self._require_alive()
        return public_index(self.origin)

    def get_bottom_tensor_view(self) -> TensorView:
        self._require_alive()
        return self.view

    def get_tile_distribution(self) -> TileDistribution:
        if self.distribution is None:
            raise LayoutError("this window has no distribution; use make_tile_window(window, distribution)")
        return self.distribution

    def set_window_origin(self, origin: Sequence[Any]) -> None:
        self._require_changeable()
        self.origin = size.as_sizes(origin, "the origin", len(self.origin))
        self.set_window_origin_extended(origin)

    def move(self, step: Sequence[Any]) -> None:
        self._require_changeable()
        changes = size.as_sizes(step, "the step", len(self.origin))
        self.origin = size.as_sizes([at + change for at, change in zip(self.origin, changes)], "the origin")
        self.move_extended(step)

    def set_window_origin_extended(self, origin: Sequence[Any]) -> None:
        """For subclasses: called after `set_window_origin`."""

    def move_extended(self, step: Sequence[Any]) -> None:
        """For subclasses: called after `move`."""

    def set_bottom_tensor_view_data_ptr(self, data: Any) -> None:
        self._require_changeable()
        pointer = as_pointer(data, self.view.address_space)
        if pointer.dtype != self.view.dtype:
            raise LayoutError(f"the window's elements are {self.view.dtype}, but the data is {pointer.dtype}")
        self.view = dataclasses.replace(self.view, pointer=pointer)

    def _static_distribution(self) -> TileDistribution:
        """A distribution's lengths are compile-time values to CK, however they were filled in here."""
        distribution = self.get_tile_distribution()
        if distribution.is_static():
            return distribution
        e = distribution.encoding
        rs, *hs = (size.as_integers(lengths, "the distribution's lengths") for lengths in (e.rs, *e.hs))
        return dataclasses.replace(distribution, encoding=e.of_components(rs, hs, e.ps, e.ys))

    def get_window_adaptor_ys_safe_vector_length_strides(self, dialect: str | None = None) -> VectorClaim:
        """CK's claim for each Y dimension, as (lengths, strides) with -1 for unknown."""
        distribution = self._static_distribution()
        dialect = choose_dialect(dialect, self)
        claims = zip(*self.view.descriptor.get_top_dimension_safe_vector_length_strides(dialect))
        lengths, strides = distribution.adaptor.propagate_claims(
            dict(zip(distribution.adaptor.bottom, claims))
        )
        first_y = distribution.get_num_of_dimension_p()
        return lengths[first_y:], strides[first_y:]

    def vector(self, dialect: str | None = None) -> tuple[int, int]:
        """The Y dimension and the width of a vector. CK takes the longest claim of stride 1."""
        dialect = choose_dialect(dialect, self)
        if self.explicit_vector:
            return self.explicit_vector
        chosen = 0, 1
        claims = zip(*self.get_window_adaptor_ys_safe_vector_length_strides(dialect))
        for dim, (length, stride) in enumerate(claims):
            if stride == 1 and length > chosen[1]:
                chosen = dim, length
        return chosen

    @property
    def vector_dim_y(self) -> int:
        return self.vector()[0]

    @property
    def scalar_per_vector(self) -> int:
        return self.vector()[1]

    def curve(self, dialect: str | None = None) -> SpaceFillingCurve:
        lengths = size.as_integers(self.get_tile_distribution().encoding.y_lengths, "the Y lengths")
        if 0 in lengths:
            raise LayoutError(f"the Y lengths are {lengths}, so a thread has nothing to load or store")
        vector_dim, width = self.vector(dialect)
        widths = [width if dim == vector_dim else 1 for dim in range(len(lengths))]
        snake = choose_dialect(dialect, self) == "2024" or self.explicit_vector is not None
        return SpaceFillingCurve(lengths, self.access_order or range(len(lengths)), widths, snake)

    def get_num_of_access(self, dialect: str | None = None) -> int:
        return self.curve(dialect).get_num_of_access()

    def as_access(
        self, op: Literal["load", "store", "update"], wave_size: int | None = None, dialect: str | None = None
    ) -> Access:
        """An access at the present origin, with no guard or value.

        With no wave size, threads count row-major through the distribution's own P lengths.
        """
        self._require_alive()
        distribution = self._static_distribution()
        partition: Sequence[Any]
        if self.partition_index is not None:
            partition = self.partition_index
        elif wave_size is not None:
            partition = distribution.get_partition_index(THREAD.expr, wave_size)
        else:
            p_lengths = distribution.encoding.p_lengths
            partition = Merge(p_lengths).lower((THREAD.expr,)) if p_lengths else ()
        access = Access(
            op=op,
            buffer=self.view.pointer.buffer,
            space=self.view.address_space,
            pointer=self.view.pointer.offset,
            descriptor=self.view.descriptor,
            origin=tuple(map(as_expr, self.origin)),
            window_lengths=size.as_integers(self.window_lengths, "window_lengths"),
            distribution=distribution,
            partition=tuple(map(as_expr, size.as_sizes(partition, "the partition index"))),
            curve=self.curve(dialect),
            vector_dim=self.vector(dialect)[0],
            guard=TRUE,
            value=None,
            place=user_place(),
            old_ck=self.explicit_vector is not None,
            dialect=choose_dialect(dialect, self),
            target=self.target,
        )
        is_global_update = op == "update" and access.space == "global" and access.implemented
        if is_global_update and not has_buffer_atomic(access.buffer.dtype, access.dialect, access.target):
            return dataclasses.replace(access, space="generic")  # CK falls back to a raw pointer
        return access

    def _own_symbols(self) -> frozenset[Symbol]:
        own = size.symbols_in((self.window_lengths, self.origin, self.partition_index))
        parts = (self.view.descriptor, self.distribution)
        return own.union(*(part.size_symbols.values() for part in parts if part is not None))

    def _rebuilt(self, replace: Substitution, assumptions: tuple[Condition, ...]) -> Self:
        twin = copy.copy(self)
        twin.assumptions = assumptions
        twin.window_lengths, twin.origin, twin.partition_index = size.substitute_sizes(
            (self.window_lengths, self.origin, self.partition_index), replace
        )
        descriptor = self.view.descriptor._rebuilt(replace, assumptions)
        twin.view = dataclasses.replace(self.view, descriptor=descriptor)
        if self.distribution is not None:
            twin.distribution = self.distribution._rebuilt(replace, ())
        return twin

    def __repr__(self) -> str:
        lengths, origin = (", ".join(map(str, sizes)) for sizes in (self.window_lengths, self.origin))
        return f"{type(self).__name__} of lengths ({lengths}) at ({origin}) in a {self.view!r}"


def make_tile_window(
    view: TensorView | TileWindow,
    window_lengths: Sequence[Any] | TileDistribution | None = None,
    origin: Sequence[Any] | TileDistribution | None = None,
    distribution: TileDistribution | None = None,
    *,
    vector_dim_y: int | None = None,
    scalar_per_vector: int | None = None,
    access_order: Sequence[int] | None = None,
    partition_index: Sequence[Any] | None = None,
) -> TileWindow:
    """A window of a view. As in CK, `(window, distribution)` and `(window, origin, distribution)` work too.

    `vector_dim_y` and `scalar_per_vector` replace CK's choice of vector, as in old CK's transfers: they are
    obeyed whatever the stride, and a remainder is dropped. `access_order` lists the Y dimensions, slowest
    first. `partition_index` replaces (lane) or (warp, lane) as the P index.
    """
    lengths: Any = window_lengths
    start: Any = origin
    facts: tuple[Condition, ...] = ()
    if isinstance(view, TileWindow):
        given: list[Any] = [item for item in (window_lengths, origin, distribution) if item is not None]
        if len(given) not in (1, 2):
            raise LayoutError("after a window, make_tile_window takes a distribution, or an origin and one")
        distribution, facts = given[-1], view.assumptions
        lengths, start = view.window_lengths, given[0] if len(given) == 2 else view.origin
        view = view.get_bottom_tensor_view()
    window = TileWindow(
        view,
        lengths,
        start,
        distribution,
        vector_dim_y=vector_dim_y,
        scalar_per_vector=scalar_per_vector,
        access_order=access_order,
        partition_index=partition_index,
    )
    window.assumptions = merge_assumptions(window.assumptions, facts)
    return window


def move_tile_window(window: TileWindow, step: Sequence[Any]) -> None:
    require_type(window, TileWindow, "the window")
    window.move(step)
