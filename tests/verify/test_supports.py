"""A support's arithmetic is that of a multiset, at every value of its symbol."""

from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from layoutalg.expr.evaluate import Evaluator
from layoutalg.expr.terms import ZERO, Substitution, Symbol, as_expr
from layoutalg.verify.trusted.kernel.labels.goal import NotFollowed
from layoutalg.verify.trusted.kernel.labels.supports import Support

T = Symbol.index("t")
EVERYWHERE = range(-70, 110)


@st.composite
def supports(draw):
    """With the indices that it holds at a value of t."""
    indices = draw(st.lists(st.integers(-6, 12), min_size=1, max_size=4, unique=True))
    step, more = draw(st.sampled_from([0, 1, 2, 3, 4, 6, -2, -3])), draw(st.integers(0, 2))
    made = Support.of(map(as_expr, indices))
    if not step:
        return made, lambda t: Counter(indices)
    return made.repeated(step, T.expr + more), lambda t: Counter(
        k + step * r for k in indices for r in range(t + more)
    )


def counted(support, t):
    at = Evaluator({T: t})
    ends = [(at(end), weight) for end, weight in support.in_order]
    counts = {k: sum(w for end, w in ends if k >= end and not (k - end) % support.period) for k in EVERYWHERE}
    return {k: n for k, n in counts.items() if n}


@given(supports(), supports(), st.integers(-5, 5), st.integers(0, 5), st.integers(-8, 40))
def test_supports_add_as_multisets(first, second, shift, t, limit):
    (a, in_a), (b, in_b) = first, second
    total, wanted = a + b.shifted(shift), in_a(t) + Counter({k + shift: n for k, n in in_b(t).items()})
    at, known = Evaluator({T: t}), total.substituted(Substitution({T: t}))
    assert counted(total, t) == counted(known, 0) == dict(wanted)
    assert total - a == b.shifted(shift)
    assert at(total.size) == wanted.total()
    assert at(total.count_below(as_expr(limit), as_expr(3))) == sum(
        n for k, n in wanted.items() if k + 3 < limit
    )
    assert known == Support.of(map(as_expr, wanted.elements()))
    is_set = max(wanted.values(), default=1) == 1
    assert known.indices == (list(map(as_expr, sorted(wanted))) if is_set else None)
    assert counted(a.joined(b), t).keys() == (in_a(t) + in_b(t)).keys()
    if total.interval:
        start, end, count = total.interval
        assert wanted == Counter(dict.fromkeys(range(at(start), at(end)), count))


def test_strides_that_hardly_ever_meet_are_refused():
    first, second = (Support.of([ZERO]).repeated(step, Symbol.index("t").expr) for step in (63, 64))
    with pytest.raises(NotFollowed, match="no regular order"):
        first + second
