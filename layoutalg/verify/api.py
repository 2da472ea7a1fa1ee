"""The public questions. Each takes `timeout` in seconds, and answers unknown when it runs out."""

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


def answer(question: Question, budget: Budget, widths: Sequence[int] | None = ()) -> Verdict:
    """Decide a question about layouts. With `widths` None, no condition is looked for."""
    from layoutalg.verify.search.decide import decide  # late, so that `replay` never loads the search

    repair = None if widths is None else ([graph_of(layout) for layout in question.subjects], widths)
    return decide(question, budget, repair)


def padding_valid(d: Layout, *, timeout: float = 10) -> Verdict:
    """At every valid index each dimension stays within its real length, and the offset within the space."""
    return answer(properties.padding_valid(as_layout(d)), Budget.from_timeout(timeout))


def injective(d: Layout, *, timeout: float = 10) -> Verdict:
    """No two valid indices share an offset."""
    return answer(properties.injective(as_layout(d)), Budget.from_timeout(timeout))


def bijective(d: Layout, *, timeout: float = 10) -> Verdict:
    """The valid indices reach each offset of the element space once; a distribution each (X, R) once."""
    return answer(properties.bijective(as_layout(d)), Budget.from_timeout(timeout))


def vector_safe(d: TensorDescriptor, dim: int | str, length: int, *, timeout: float = 10) -> Verdict:
    """Each run of `length` along `dim` is all valid with consecutive offsets, or all not valid."""
    question = properties.vector_safe(d, _dimension(d, dim), as_integer(length, "the vector length"))
    return answer(question, Budget.from_timeout(timeout), [length])


def aligned(d: TensorDescriptor, dim: int | str, length: int, *, timeout: float = 10) -> Verdict:
    """Each run of `length` along `dim` whose first index is valid starts at a multiple of `length`."""
    question = properties.aligned(d, _dimension(d, dim), as_integer(length, "the vector length"))
    return answer(question, Budget.from_timeout(timeout), [length])


def equivalent(a: Layout, b: Layout, *, timeout: float = 10) -> Verdict:
    """Same lengths, same validity, and the same offset at each valid index, under all their assumptions."""
    return answer(properties.equivalent(as_layout(a), as_layout(b)), Budget.from_timeout(timeout))


def fits_index_type(d: Layout, bits: int = 32, *, timeout: float = 10) -> Verdict:
    """CK's signed arithmetic in `bits` bits agrees with exact arithmetic. The condition is the size limit."""
    question = properties.fits_index_type(as_layout(d), as_integer(bits, "bits"))
    return answer(question, Budget.from_timeout(timeout))


def widest_safe_vector(d: TensorDescriptor, dim: int | str, *, timeout: float = 10) -> int:
    """The largest power of two for which `vector_safe` is proved, for all sizes if they are symbolic."""
    return widest_vector(d, _dimension(d, dim), Budget.from_timeout(timeout))


def widest_vector(d: TensorDescriptor, dim: int, budget: Budget) -> int:
    length = d.lengths[dim]
    limit = length if isinstance(length, int) else _WIDEST_SYMBOLIC_VECTOR
    width = 1
    while 2 * width <= limit and answer(properties.vector_safe(d, dim, 2 * width), budget, None):
        width *= 2
    return width


def _dimension(d: TensorDescriptor, dim: int | str) -> int:
    require_type(d, TensorDescriptor, "the layout")
    return d.dimension_number(dim)
