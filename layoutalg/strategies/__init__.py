"""Hypothesis strategies for your own property tests. Install with the `[hypothesis]` extra.

>>> from hypothesis import find
>>> find(descriptors(), lambda d: len(d.get_lengths()) == 2).get_lengths()
(1, 1)
"""

from collections.abc import Callable
from typing import Any, TypeVar

try:
    from hypothesis import strategies as st
except ModuleNotFoundError as error:
    error.add_note("layoutalg.strategies needs Hypothesis: install layoutalg with its [hypothesis] extra")
    raise

from layoutalg.errors import LayoutError
from layoutalg.expr.sizes import as_integer, as_integers
from layoutalg.layout.descriptor import TensorDescriptor
from layoutalg.layout.encoding import TileDistributionEncoding
from layoutalg.program.window import TileWindow
from layoutalg.strategies import chains, launches, tiles
from layoutalg.strategies.chooser import Chooser
from layoutalg.verify.trusted.mapping import as_layout, graph_of, is_valid

__all__ = ["descriptors", "encodings", "image_to_column_arguments", "indices", "permute_arguments", "windows"]

Made = TypeVar("Made")


def _drawing(make: Callable[[Chooser], Made]) -> st.SearchStrategy[Made]:
    @st.composite
    def made(draw: st.DrawFn) -> Made:
        return make(Chooser(lambda low, high: draw(st.integers(low, high))))

    return made()


def descriptors(
    *,
    injective: bool = False,
    bijective: bool = False,
    symbolic: bool = False,
    max_stages: int = 4,
    max_elements: int = 512,
) -> st.SearchStrategy[TensorDescriptor]:
    """Chains over every transform, faulty ones included unless `injective` or `bijective` is asked for.

    A symbolic one has those properties at all sizes, and at most `max_elements` when its sizes are 2.
    """
    if as_integer(max_stages, "max_stages") < 0 or as_integer(max_elements, "max_elements") < 1:
        raise LayoutError("max_stages must be at least 0, and max_elements at least 1")
    promise = "bijective" if bijective else "injective" if injective else None
    return _drawing(lambda choose: chains.Chain(choose, promise, symbolic, max_elements).build(max_stages))


def encodings(
    *, malformed: bool = False, wave_size: int | None = None
) -> st.SearchStrategy[TileDistributionEncoding]:
    """Sound encodings; with `malformed`, also ones that name a component twice or never, as CK allows.

    With `wave_size`, a power of two, the last P dimension has that many lanes.
    """
    if wave_size is not None and (as_integer(wave_size, "wave_size") < 1 or wave_size & (wave_size - 1)):
        raise LayoutError(f"wave_size must be a power of two, not {wave_size}")
    return _drawing(lambda choose: tiles.encoding(choose, malformed, wave_size))


def windows(*, wave_size: int | None = None) -> st.SearchStrategy[TileWindow]:
    """Distributed windows on global views whose element at offset n is n + 1. Some overhang or are unsafe."""
    encodings(wave_size=wave_size)
    return _drawing(lambda choose: tiles.window(choose, wave_size))


def image_to_column_arguments(*, broken: bool = False) -> st.SearchStrategy[tuple[Any, Any]]:
    """(kernel, kargs) that give the right result; with `broken`, also ones that do not."""
    return _drawing(lambda choose: launches.image_to_column(choose, broken))


def permute_arguments(*, broken: bool = False) -> st.SearchStrategy[tuple[Any, Any]]:
    """(kernel, argument) that give the right result; with `broken`, also ones that do not."""
    return _drawing(lambda choose: launches.permute(choose, broken))


def indices(layout: Any, *, valid: bool = False) -> st.SearchStrategy[tuple[int, ...]]:
    """Indices within a descriptor's lengths, or a distribution's (P..., Y...); with `valid`, unmasked."""
    graph = graph_of(as_layout(layout))
    lengths = as_integers(graph.lengths, "the layout's lengths")
    within = st.tuples(*(st.integers(0, length - 1) if length else st.nothing() for length in lengths))
    return within.filter(lambda index: is_valid(graph, index)) if valid else within
