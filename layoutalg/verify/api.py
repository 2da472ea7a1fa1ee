"""The public questions. Each answers unknown when its budget of work, or a `timeout` in seconds, runs out."""

from collections.abc import Sequence

from layoutalg.expr.budget import Budget
from layoutalg.expr.sizes import as_integer
from layoutalg.layout.adaptor import require_type
from layoutalg.layout.descriptor import TensorDescriptor
from layoutalg.verify.trusted import properties
from layoutalg.verify.trusted.claims import Question
from layoutalg.verify.trusted.mapping import Layout, as_layout, graph_of
from layoutalg.verify.trusted.verdict import Verdict

_WIDEST_SYMBOLIC_VECTOR = 2**12


def _answer(question: Question, budget: Budget, widths: Sequence[int] = ()) -> Verdict:
    from layoutalg.verify.search.decide import Repair, decide  # late, so that `replay` never loads the search

    graphs = [graph_of(layout) for layout in question.subjects]
    verdict = decide(question, budget, Repair(graphs, widths, []))
    budget.pause()  # until the condition is asked for
    return verdict


def padding_valid(d: Layout, *, timeout: float | None = None) -> Verdict:
    """At every valid index each dimension stays within its real length, and the offset within the space."""
    return _answer(properties.padding_valid(as_layout(d)), Budget.from_timeout(timeout))


def injective(d: Layout, *, timeout: float | None = None) -> Verdict:
    """No two valid indices share an offset."""
    return _answer(properties.injective(as_layout(d)), Budget.from_timeout(timeout))


def bijective(d: Layout, *, timeout: float | None = None) -> Verdict:
    """The valid indices reach each offset of the element space once; a distribution each (X, R) once."""
    return _answer(properties.bijective(as_layout(d)), Budget.from_timeout(timeout))


def vector_safe(d: TensorDescriptor, dim: int | str, length: int, *, timeout: float | None = None) -> Verdict:
    """Each run of `length` along `dim` is all valid with consecutive offsets, or all not valid."""
    question = properties.vector_safe(d, _dimension(d, dim), as_integer(length, "the vector length"))
    return _answer(question, Budget.from_timeout(timeout), [length])


def aligned(d: TensorDescriptor, dim: int | str, length: int, *, timeout: float | None = None) -> Verdict:
    """Each run of `length` along `dim` whose first index is valid starts at a multiple of `length`."""
    question = properties.aligned(d, _dimension(d, dim), as_integer(length, "the vector length"))
    return _answer(question, Budget.from_timeout(timeout), [length])


def equivalent(a: Layout, b: Layout, *, timeout: float | None = None) -> Verdict:
    """Same lengths, same validity, and the same offset at each valid index, under all their assumptions."""
    return _answer(properties.equivalent(as_layout(a), as_layout(b)), Budget.from_timeout(timeout))


def fits_index_type(d: Layout, bits: int = 32, *, timeout: float | None = None) -> Verdict:
    """CK's signed arithmetic in `bits` bits agrees with exact arithmetic. The condition is the size limit."""
    question = properties.fits_index_type(as_layout(d), as_integer(bits, "bits"))
    return _answer(question, Budget.from_timeout(timeout))


def widest_safe_vector(d: TensorDescriptor, dim: int | str, *, timeout: float | None = None) -> int:
    """The largest power of two for which `vector_safe` is proved, for all sizes if they are symbolic."""
    return widest_vector(d, _dimension(d, dim), Budget.from_timeout(timeout))


def widest_vector(d: TensorDescriptor, dim: int, budget: Budget) -> int:
    from layoutalg.verify.search.decide import decide

    length = d.lengths[dim]
    limit = length if isinstance(length, int) else _WIDEST_SYMBOLIC_VECTOR
    width = 1
    while (
        2 * width <= limit
        and budget.seconds_left
        and decide(properties.vector_safe(d, dim, 2 * width), budget)
    ):
        width *= 2
    return width


def _dimension(d: TensorDescriptor, dim: int | str) -> int:
    require_type(d, TensorDescriptor, "the layout")
    return d.dimension_number(dim)
