"""A comparison that Python decides by itself, or a symbol that it holds untraced, must not end in a proof.

Each wrong kernel copies nothing when n is 100, or leaves out some threads or blocks.
"""

import collections
import contextlib
import contextvars
import dataclasses
import functools
import operator
import threading
import types
import weakref

import numpy as np
import pytest
import sympy

import layoutalg as la
from tests.support.copies import copy, copying, outcome, window

N = la.symbols("n")
NO_PROOF = ("refused", "doubted", "refuted")


def launch_of(body, *more, grid=((N + 63) // 64,), **spec):
    return la.kernel(body).launch(
        "float32", "float32", N, *more, grid=grid, block=64, specification=copying(N, **spec)
    )


def guarded_by(guard, given=None):
    def body(gpu, src, dst, n, given):
        with gpu.when(guard(gpu, n, given)):
            copy(src, dst, n, 64 * gpu.block_id.x)

    return outcome(lambda: launch_of(body, given))


def line(n):
    return la.make_naive_tensor_descriptor_packed((n,))


@pytest.mark.parametrize(
    "guard",
    [
        lambda gpu, n, _: (gpu.thread_id < 32) != (gpu.thread_id < 16),
        lambda gpu, n, _: ~((gpu.thread_id < 32) == (gpu.thread_id < 16)),
        lambda gpu, n, _: (gpu.thread_id < 32) != np.False_,
        lambda gpu, n, _: (gpu.thread_id < 32) != 0,
        lambda gpu, n, _: np.int64(3) != gpu.thread_id,
        lambda gpu, n, _: sympy.Integer(3) != gpu.thread_id,
        lambda gpu, n, _: gpu.thread_id != 3.0,
        lambda gpu, n, _: gpu.block_id != 0,
        lambda gpu, n, _: gpu.block_id != (0,),
        lambda gpu, n, _: gpu.block_id != [0],
        lambda gpu, n, _: gpu.block_id[:1] != 0,
        lambda gpu, n, _: gpu.block_id > (0,),
        lambda gpu, n, _: tuple(gpu.block_id) != (0,),
        lambda gpu, n, _: (gpu.thread_id, n) != (0, 100),
        lambda gpu, n, _: gpu.block_id not in [(0,)],
        lambda gpu, n, _: n not in (100, 200),
        lambda gpu, n, _: n not in range(100, 101),
        lambda gpu, n, _: not n == 100,  # noqa: SIM201
        lambda gpu, n, _: bool(np.all(np.array([n]) != 100)),
        lambda gpu, n, _: ~(gpu.block_size == 64) | (n < 0),
        lambda gpu, n, _: line(n).get_lengths() != (100,),
        lambda gpu, n, _: line(n).get_element_space_size() != 100,
        lambda gpu, n, _: line(n).lengths[0] != 100,
        lambda gpu, n, _: line(n).lengths != (100,),
        lambda gpu, n, _: operator.ne(line(n).lengths[0], 100),
        lambda gpu, n, _: (line(n).lengths[0] < 100) != (line(n).lengths[0] < 101),
        lambda gpu, n, _: line(n) != line(la.runtime(100)),
        lambda gpu, n, _: (
            la.make_pass_through_transform(n) != la.make_pass_through_transform(la.runtime(100))
        ),
        lambda gpu, n, _: line(n).calculate_offset((gpu.thread_id,)) != 0,
        lambda gpu, n, _: la.make_tensor_coordinate(line(n), (gpu.thread_id,)).get_offset() != 0,
        lambda gpu, n, _: (
            la.make_tensor_coordinate(line(n), (n,)) != la.make_tensor_coordinate(line(n), (1,))
        ),
        lambda gpu, n, _: window("float32", n, n).get_window_origin()[0] != 100,
        lambda gpu, n, _: window("float32", n, n).origin[0] != 100,
        lambda gpu, n, _: window("float32", n, gpu.thread_id).origin != (0,),
        lambda gpu, n, _: gpu.min(n, 200) != 100,
        lambda gpu, n, _: la.symbols("n") != 100,
        lambda gpu, n, _: sympy.Symbol("n", integer=True, positive=True) != 100,
        lambda gpu, n, _: sympy.Mod(N, 100) != 0,
        lambda gpu, n, _: bool(sympy.Mod(N, 100)),
        lambda gpu, n, _: N != 100,
        lambda gpu, n, _: sympy.Ne(N, 100),
        lambda gpu, n, _: sympy.Eq(N, 100) != sympy.Eq(N, 200),
        lambda gpu, n, _: bool(sympy.Ne(N, 100) & sympy.Ne(N, 200)),
        lambda gpu, n, _: sympy.Eq(N, 100).lhs != 100,
        lambda gpu, n, _: sympy.Integer(100) != n,
        lambda gpu, n, _: (N != 100) & (n > 0),
        lambda gpu, n, _: N.subs(N, N + 1) != 101,
    ],
)
def test_a_guard(guard):
    assert guarded_by(guard) in NO_PROOF


class Plain:
    def __init__(self, n):
        self.n = n

    def get(self):
        return self.n


class Slotted:
    __slots__ = ("n",)
    __init__ = Plain.__init__


class Secretive(Plain):
    def __reduce__(self):
        return Secretive, (0,)


class Uncopied(Plain):
    def __deepcopy__(self, memo):
        return self


def holding(owner):
    owner.n = N
    return owner


def in_a_context():
    variable = contextvars.ContextVar("n")
    variable.set(N)
    return variable


def cached():
    get = functools.cache(lambda: la.symbols("n"))
    get()
    return get


def forever():
    while True:
        yield N


KEPT = Plain(N)
HOLDERS = [
    (Plain(N), lambda x: x.n),
    (Slotted(N), lambda x: x.n),
    (Plain(N).get, lambda x: x()),
    (Plain(Plain([{"n": N}])), lambda x: x.n.n[0]["n"]),
    (dataclasses.make_dataclass("Sizes", ["n"], frozen=True)(N), lambda x: x.n),
    (collections.namedtuple("Sizes", "n")(N), lambda x: x.n),
    (collections.OrderedDict(n=N), lambda x: x["n"]),
    (collections.deque([N]), lambda x: x[0]),
    (types.SimpleNamespace(n=N), lambda x: x.n),
    ([np.array([N])], lambda x: x[0][0]),
    (slice(N), lambda x: x.stop),
    (functools.partial(operator.add, N), lambda x: x(0)),
    (lambda n=N: n, lambda x: x()),
    (line(N), lambda x: x.get_lengths()[0]),
    (None, lambda _: N),
    (None, lambda _: KEPT.n),
]
HIDING_PLACES = [
    (Secretive(N), lambda x: x.n),
    (Uncopied(N), lambda x: x.n),
    (types.MappingProxyType({"n": N}), lambda x: x["n"]),
    ({N: 0}, lambda x: next(iter(x))),
    (frozenset([N]), lambda x: next(iter(x))),
    (holding(type("Sizes", (), {})), lambda x: x.n),
    (holding(type("Sizes", (), {}))(), lambda x: getattr(x, "N".lower())),
    (holding(types.ModuleType("sizes")), lambda x: x.n),
    (holding(threading.local()), lambda x: x.n),
    (holding(la.kernel(lambda gpu: None)), lambda x: x.n),
    (in_a_context(), lambda x: x.get()),
    (cached(), lambda x: x()),
    (forever(), next),
    (weakref.ref(KEPT), lambda x: x().n),
    (sympy.Matrix([N]), lambda x: x[0]),
    (sympy.Tuple(N), lambda x: x[0]),
    (copying(N), lambda x: x.lengths[0]),
    (None, lambda _: globals()["n".upper()]),
]


@pytest.mark.parametrize(("holder", "get"), HOLDERS + HIDING_PLACES)
def test_a_symbol_inside_an_argument(holder, get):
    assert guarded_by(lambda gpu, n, given: get(given) != 100, holder) in NO_PROOF
    assert guarded_by(lambda gpu, n, given: bool(get(given) - 100), holder) in NO_PROOF


@pytest.mark.parametrize(("holder", "get"), HOLDERS)
def test_a_symbol_inside_an_argument_is_traced(holder, get):
    assert guarded_by(lambda gpu, n, given: get(given) != 100, holder) == "refuted"
    assert guarded_by(lambda gpu, n, given: get(given) == n, holder) == "proved"


@pytest.mark.parametrize("ask", [lambda n: bool(n == 100), lambda n: int(n) == 100, lambda n: n in {100}])
def test_a_refusal_that_the_kernel_catches(ask):
    def guard(gpu, n, _):
        with contextlib.suppress(Exception):
            return not ask(n)
        return True

    assert guarded_by(guard) in NO_PROOF


def plain(gpu, src, dst, n):
    copy(src, dst, n, 64 * gpu.block_id.x)


@pytest.mark.parametrize(
    "more",
    [
        {"requires": {"n is not 3": N != 3}},
        {"requires": {"n is not 3": np.bool_(N != 3)}},
        {"requires": {"n is not 3": ~(N == 3)}},
        {"where": N != 3},
        {"where": lambda i: N != 3},
        {"where": lambda i: KEPT.n != 3},
        {"where": lambda i: i != N - 1},
        {"where": lambda i: (i < 3) != (i < 2)},
        {"where": lambda i: (i,) != (3,)},
    ],
)
def test_a_specification(more):
    assert outcome(lambda: launch_of(plain, **more)) in NO_PROOF


@pytest.mark.parametrize("fact", [N != 3, N % 64 == 0, ~(N == 3), np.bool_(N == 3), sympy.Not(N != 3)])
def test_an_assumption_or_a_host_check(fact):
    def half(gpu, src, dst, n):
        copy(src, dst, n, 128 * gpu.block_id.x)

    with pytest.raises(la.LayoutError):
        la.check(launch_of(half).assuming(fact))
    with pytest.raises(la.LayoutError):
        la.audit(
            la.kernel(half).launch(
                "float32", "float32", N, grid=N, block=64, specification=copying(N), host_check=fact
            )
        )


class Scaling(Plain):
    def __call__(self, x):
        return 2 * x

    def run(self, gpu, src, dst, n):
        at = 64 * gpu.block_id.x
        tile = la.tile_elementwise(self, la.load_tile(window(src, self.n, at)))
        la.store_tile(window(dst, n, at), tile)


def test_an_elementwise_function_beside_a_symbol_is_still_the_specified_one():
    scaling = Scaling(N)
    launch = launch_of(scaling.run, op=scaling)
    assert la.check(launch).status == "proved"
    dst = np.zeros(70, "float32")
    launch.subs({"n": 70}).run(np.ones(70, "float32"), dst)
    assert dst.tolist() == [2] * 70


def test_honest_conditions_are_proved():
    assert guarded_by(lambda gpu, n, flag: flag, True) == "proved"
    assert guarded_by(lambda gpu, n, _: gpu.block_id != (n,)) == "proved"
    assert guarded_by(lambda gpu, n, _: (n < 5) != (n >= 5)) == "proved"
    assert guarded_by(lambda gpu, n, _: Sizes.n == n) == "proved"
    assert guarded_by(lambda gpu, n, _: Sizes.n + gpu.thread_id > 0) == "proved"
    assert guarded_by(lambda gpu, n, _: Sizes.n * 64 > gpu.block_id.x) == "proved"
    assert guarded_by(lambda gpu, n, _: sympy.Ne(N, 0)) == "proved"
    assert guarded_by(lambda gpu, n, _: sympy.Eq(N % 2, 0) | (n % 2 == 1)) == "proved"
    assert outcome(lambda: launch_of(plain, where=lambda i: i < N)) == "proved"
    assert outcome(lambda: launch_of(plain, requires={"n is positive": N > 0})) == "proved"


class Sizes:
    n = N

    def length(self):
        return N


@pytest.mark.parametrize(
    "length",
    [
        lambda: Sizes.n,
        lambda: Sizes().length(),
        lambda: sympy.floor(N / 2) + sympy.ceiling(N / 2),
        lambda: 2 * sympy.floor(N / 2) + sympy.Mod(N, 2),
    ],
)
def test_a_symbol_that_stays_sympy_is_proved_unless_python_decides_about_it(length):
    def proved(decide):
        def body(gpu, src, dst, n):
            with gpu.when(decide(length())):
                copy(src, dst, length(), 64 * gpu.block_id.x)

        return outcome(lambda: launch_of(body)) == "proved"

    assert proved(lambda n: n > 0)
    assert proved(lambda n: sympy.Ne(n, 0) | sympy.Ne(n, 1))
    for decide in (
        lambda n: n != 100,
        lambda n: n not in [100],
        lambda n: operator.not_(n == 100),
        lambda n: [True, False][n == 100],
        lambda n: {100: False}.get(n, True),
        lambda n: n - 100 and True,
        lambda n: [True, False][not n - 100],
        lambda n: all([n - 100]),
        lambda n: (n - 100).is_zero is not True,
        lambda n: str(n) != "100",
    ):
        assert not proved(decide)


def test_the_reason_for_a_doubt_is_reported():
    def body(gpu, src, dst, n):
        with gpu.when(Sizes.n != 100):
            plain(gpu, src, dst, n)

    report = la.check(launch_of(body))
    assert report.status == "unknown"
    assert "Python holds `n` as SymPy" in str(report)
    assert la.audit(launch_of(body), "n <= 4096").status == "unknown"
    assert la.check(launch_of(body).subs({"n": 100})).status == "unknown"
