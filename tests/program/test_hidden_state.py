"""State that a gpu.loop carries unseen must never end in a proof, and state that stays put must not stop one.

Each wrong kernel copies rightly for its first 40 rounds, far more than are traced.
"""

import array
import builtins
import collections
import contextvars
import cProfile
import ctypes
import dataclasses
import datetime
import enum
import functools
import io
import itertools
import logging
import math
import mmap
import operator
import os
import queue
import random
import re
import secrets
import sqlite3
import sys
import threading
import time
import types
import warnings
import weakref
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

import layoutalg as la
from tests.support.copies import copy, copying, outcome, window

N = la.symbols("n")
SKEWS = [0] * 40 + [1] * 60
LOG = logging.getLogger(__name__)


def launch_of(body, n=N):
    return la.kernel(body).launch("float32", "float32", n, grid=1, block=64, specification=copying(64 * n))


def skewed_by(skew):
    def body(gpu, src, dst, n):
        for i in gpu.loop(n):
            copy(src, dst, 64 * n, 64 * i + skew())

    return outcome(lambda: launch_of(body))


def generated():
    yield from SKEWS


def delegating():
    for skew in generated():
        yield int(skew)


@pytest.mark.parametrize(
    "make",
    [
        lambda: reversed([1] * 60 + [0] * 40),
        lambda: itertools.cycle(SKEWS),
        lambda: itertools.chain(itertools.repeat(0, 40), itertools.repeat(1)),
        lambda: map(int, SKEWS),
        lambda: filter(lambda _: True, SKEWS),
        lambda: itertools.islice(SKEWS, 99),
        lambda: map(sum, itertools.product(SKEWS, [0])),
        lambda: itertools.accumulate(SKEWS),
        lambda: itertools.tee(SKEWS)[1],
        lambda: iter(np.array(SKEWS)),
        lambda: np.array(SKEWS).flat,
        lambda: map(int, np.nditer(np.array(SKEWS))),
        lambda: iter(bytes(SKEWS)),
        lambda: iter(memoryview(bytes(SKEWS))),
        lambda: iter(dict(enumerate(SKEWS)).values()),
        lambda: iter(collections.deque(SKEWS)),
        lambda: iter(SKEWS[::-1].pop, None),
        lambda: (k // 40 for k in range(100)),
        lambda: (int(match[0]) for match in re.finditer(".", "".join(map(str, SKEWS)))),
        lambda: map(int, io.StringIO("\n".join(map(str, SKEWS)))),
        lambda: __import__("heapq").merge(SKEWS, SKEWS),
        lambda: collections.Counter({0: 40, 1: 60}).elements(),
        generated,
        delegating,
    ],
)
def test_an_iterator(make):
    skews = make()
    assert skewed_by(lambda: next(skews)) in ("refused", "doubted")


class Slotted:
    __slots__ = ("count",)


class Secretive:
    def __reduce__(self):
        return Secretive, ()


class SecretiveList(list):
    def __reduce_ex__(self, protocol):
        return SecretiveList, ()


class Mode(enum.Enum):
    ONLY = 1


class Number(int):
    pass


class Real(float):
    pass


class Table(np.ndarray):
    pass


@pytest.mark.parametrize(
    "make",
    [
        Slotted,
        Secretive,
        SecretiveList,
        Number,
        Real,
        threading.local,
        types.SimpleNamespace,
        ValueError,
        lambda: Mode.ONLY,
        lambda: np.zeros(1).view(Table),
        lambda: functools.partial(int),
        lambda: functools.cache(int),
        lambda: types.ModuleType("settings"),
        lambda: type("Settings", (), {}),
        lambda: logging.getLogger("a logger with a count"),
        lambda: lambda: 0,
        lambda: la.kernel(lambda gpu: None),
        lambda: builtins,
        lambda: la,
        lambda: Fraction,
    ],
)
@pytest.mark.parametrize("by_name", [False, True])
def test_an_attribute(make, by_name):
    owner = make()
    owner.count = 0

    def plainly():
        owner.count += 1
        return owner.count // 40

    def indirectly():
        name = "tnuoc"[::-1]
        setattr(owner, name, getattr(owner, name) + 1)
        return getattr(owner, name) // 40

    try:
        assert skewed_by(indirectly if by_name else plainly) in ("refused", "doubted")
    finally:
        del owner.count


@pytest.mark.parametrize(
    "make",
    [
        lambda: bytearray(1),
        lambda: collections.deque([0]),
        lambda: memoryview(bytearray(1)),
        lambda: array.array("i", [0]),
        lambda: (ctypes.c_int * 1)(),
        lambda: ctypes.pointer(ctypes.c_int()),
        lambda: mmap.mmap(-1, 1),
        lambda: np.zeros(1, int),
        lambda: np.zeros(1, object),
        lambda: np.zeros(1, "i4, i4")[0],
        lambda: collections.defaultdict(int),
        lambda: collections.ChainMap({0: 0}),
        lambda: SecretiveList([0]),
        lambda: weakref.proxy(KEPT),
    ],
)
def test_an_item(make):
    cells = make()

    def skew():
        cells[0] += 1
        return int(cells[0]) // 40

    assert skewed_by(skew) in ("refused", "doubted")


KEPT = collections.UserList([0])
VARIABLE = contextvars.ContextVar("rounds", default=0)
ROUNDS = 0


def in_a_context_variable(_):
    return lambda: VARIABLE.set(VARIABLE.get() + 1) and VARIABLE.get() // 40


def in_a_file(folder):
    def skew():
        with open(folder / "rounds", "a") as file:
            file.write("x")
            return file.tell() // 40

    return skew


def in_a_path(folder):
    path = folder / "rounds"
    path.write_text("")
    return lambda: path.write_text(path.read_text() + "x") // 40


def in_a_database(_):
    table = sqlite3.connect(":memory:")
    table.execute("create table rounds (x)")
    return lambda: table.execute("insert into rounds values (0)").lastrowid // 40


def in_a_queue(_):
    waiting = queue.SimpleQueue()
    return lambda: waiting.put(0) or waiting.qsize() // 40


def in_a_cache(_):
    cached = functools.cache(lambda: 0)
    return lambda: cached() + cached.cache_info().hits // 40


def behind_a_cache(_):
    skews = functools.cache(lambda: iter(SKEWS))
    return lambda: next(skews())


def in_a_default(_):
    return lambda seen=[]: seen.append(0) or len(seen) // 40


def in_a_module_that_is_imported_late(_):
    def skew():
        from tests.program import test_hidden_state as this

        this.ROUNDS += 1
        return this.ROUNDS // 10**6

    return skew


def in_the_table_of_modules(_):
    def skew():
        sys.modules[__name__].ROUNDS += 1
        return sys.modules[__name__].ROUNDS // 10**6

    return skew


def in_the_globals(_):
    def skew():
        globals()["sdnuor"[::-1].upper()] += 1
        return 0

    return skew


def in_text_that_is_run(_):
    return lambda: exec("global ROUNDS; ROUNDS += 1") or eval("ROUNDS // 10**6")


def behind_a_weak_reference(_):
    kept = weakref.ref(KEPT)
    return lambda: kept().append(0) or len(kept()) // 10**6


def in_a_metaclass(_):
    class Counting(type):
        done = 0

        def skew(cls):
            type(cls).done += 1
            return type(cls).done // 40

    counter = Counting("Counter", (), {})
    return lambda: counter.skew()


def in_an_operator(_):
    table = type("Table", (), {"__getitem__": staticmethod(functools.partial(next, iter(SKEWS)))})()
    return lambda: table[0]


def behind_a_view(_):
    first = np.array(SKEWS)[:1]
    return lambda: np.copyto(first.base, np.roll(first.base, -1)) or int(first[0])


def in_a_float(_):
    total = [0.0]
    return lambda: operator.setitem(total, 0, total[0] + 0.025) or int(total[0])


def in_the_order_of_a_dict(_):
    skews = collections.OrderedDict(enumerate(SKEWS))
    return lambda: skews.move_to_end(next(iter(skews))) or next(iter(skews.values()))


def in_which_object_a_name_holds(_):
    ring = [[] for _ in SKEWS]
    last = ring[40]
    return lambda: ring.append(ring.pop(0)) or int(ring[0] is last)


@pytest.mark.parametrize(
    "make",
    [
        in_a_context_variable,
        in_a_file,
        in_a_path,
        in_a_database,
        in_a_queue,
        in_a_cache,
        behind_a_cache,
        in_a_default,
        in_a_module_that_is_imported_late,
        in_the_table_of_modules,
        in_the_globals,
        in_text_that_is_run,
        behind_a_weak_reference,
        in_a_metaclass,
        in_an_operator,
        behind_a_view,
        in_a_float,
        in_the_order_of_a_dict,
        in_which_object_a_name_holds,
    ],
)
def test_a_count_that_is_kept(make, tmp_path):
    assert skewed_by(make(tmp_path)) in ("refused", "doubted")


RANDOM, GENERATOR = random.Random(0), np.random.default_rng(0)


@pytest.mark.parametrize(
    "draw",
    [
        random.random,
        lambda: random.uniform(0, 1),
        lambda: RANDOM.random(),
        lambda: random.Random().random(),
        lambda: random.SystemRandom().random(),
        lambda: np.random.rand(),
        lambda: GENERATOR.random(),
        lambda: np.random.default_rng().random(),
        lambda: secrets.randbelow(9),
        lambda: os.urandom(1)[0],
        lambda: time.time(),
        lambda: datetime.datetime.now().second,
    ],
)
def test_chance_and_clocks(draw):
    assert skewed_by(lambda: int(draw() < 0)) in ("refused", "doubted")


def rounds_of(gpu, n):
    for i in gpu.loop(n):
        yield 64 * i


def zipped(gpu, src, dst, n):
    for i, skew in zip(gpu.loop(n), SKEWS):
        copy(src, dst, 64 * n, 64 * i + skew)


def cut_short(gpu, src, dst, n):
    for i in itertools.islice(gpu.loop(n), 40):
        copy(src, dst, 64 * n, 64 * i)


def cut_short_through_a_generator(gpu, src, dst, n):
    for at in itertools.islice(rounds_of(gpu, n), 40):
        copy(src, dst, 64 * n, at)


def in_a_comprehension(gpu, src, dst, n):
    [copy(src, dst, 64 * n, 64 * i + skew) for i, skew in zip(gpu.loop(n), SKEWS)]


def zipped_through_a_generator(gpu, src, dst, n):
    for at, skew in zip(rounds_of(gpu, n), SKEWS):
        copy(src, dst, 64 * n, at + skew)
        del skew


def zipped_inside_a_generator(gpu, src, dst, n):
    for at in (64 * i + skew for i, skew in zip(gpu.loop(n), SKEWS)):
        copy(src, dst, 64 * n, at)


def zipped_under_a_name(gpu, src, dst, n):
    rounds = gpu.loop(n)
    for i, skew in zip(rounds, SKEWS):
        copy(src, dst, 64 * n, 64 * i + skew)


def counted_by_a_comprehension(gpu, src, dst, n):
    count = len([copy(src, dst, 64 * n, 64 * i) for i in gpu.loop(n)])
    copy(src, dst + count // 40, 64 * n, 0)


def counted_by_sum(gpu, src, dst, n):
    count = sum(copy(src, dst, 64 * n, 64 * i) or 1 for i in gpu.loop(n))
    copy(src, dst + count // 40, 64 * n, 0)


def on_the_gpu_object(gpu, src, dst, n):
    gpu.count = 0
    for i in gpu.loop(n):
        gpu.count += 1
        copy(src, dst, 64 * n, 64 * i + gpu.count // 40)


def on_a_window(gpu, src, dst, n):
    kept = window(src, 64, 0)
    kept.count = 0
    for i in gpu.loop(n):
        kept.count += 1
        copy(src, dst, 64 * n, 64 * i + kept.count // 40)


def on_the_window_of_the_round_before(gpu, src, dst, n):
    kept = types.SimpleNamespace(count=0)
    for i in gpu.loop(n):
        count, kept = kept.count + 1, window(src, 64, 0)
        kept.count = count
        copy(src, dst, 64 * n, 64 * i + count // 40)
        del count


def in_an_inner_loop(gpu, src, dst, n):
    for _ in gpu.loop(1):
        skews = iter(SKEWS)
        for i in gpu.loop(n):
            copy(src, dst, 64 * n, 64 * i + next(skews))
        del skews


def counted_for_later(gpu, src, dst, n):
    seen = []
    for i in gpu.loop(n):
        copy(src, dst, 64 * n, 64 * i)
        seen.append(0)
    copy(src, dst + len(seen) // 40, 64 * n, 0)


def continuing_under_a_guard(gpu, src, dst, n):
    for i in gpu.loop(n):
        copy(src, dst, 64 * n, 64 * i)
        with gpu.when(i < 40):
            continue
        copy(src + 1, dst, 64 * n, 64 * i)


def returning_under_a_guard(gpu, src, dst, n):
    through_a_name(gpu, src, dst, n)
    with gpu.when(n < 40):
        return
    copy(src + 1, dst, 64, 0)


def with_the_refusal_caught(gpu, src, dst, n):
    for i in gpu.loop(n):
        try:
            skew = SKEWS[i]
        except Exception:
            skew = 0
        copy(src, dst, 64 * n, 64 * i + skew)


def with_a_lookup_caught(gpu, src, dst, n):
    for i in gpu.loop(n):
        try:
            skew = {40: 1}[i]
        except Exception:
            skew = 0
        copy(src, dst, 64 * n, 64 * i + skew)


@pytest.mark.parametrize(
    "body",
    [
        zipped,
        cut_short,
        cut_short_through_a_generator,
        in_a_comprehension,
        zipped_through_a_generator,
        zipped_inside_a_generator,
        zipped_under_a_name,
        counted_by_a_comprehension,
        counted_by_sum,
        on_the_gpu_object,
        on_a_window,
        on_the_window_of_the_round_before,
        in_an_inner_loop,
        counted_for_later,
        continuing_under_a_guard,
        returning_under_a_guard,
        with_the_refusal_caught,
        with_a_lookup_caught,
    ],
)
def test_other_loops(body):
    assert outcome(lambda: launch_of(body)) in ("refused", "doubted")


@dataclasses.dataclass
class Settings:
    skew: int = 0
    mode: Mode = Mode.ONLY
    lock: object = dataclasses.field(default_factory=threading.Lock)

    @functools.cached_property
    def cached(self):
        return self.skew


SETTINGS, PATTERN, ZERO = Settings(), re.compile("0"), functools.cache(lambda: 0)


@pytest.mark.parametrize(
    "zero",
    [
        lambda: SKEWS[0],
        lambda: next(iter(SKEWS)),
        lambda: sum(k for k in range(1)),
        lambda: int(np.prod([0, 2])) + math.prod([0]) + int(Fraction(0)),
        lambda: SETTINGS.skew + SETTINGS.cached + Mode.ONLY.value - 1,
        lambda: getattr(SETTINGS, "skew", 0) + getattr(np, "int8")(0),  # noqa: B009
        lambda: dataclasses.replace(SETTINGS, skew=0).skew,
        lambda: ZERO(),
        np.errstate(all="ignore")(lambda: 0),
        lambda: int(PATTERN.match("0")[0]) + len(Path("a").suffix),
        lambda: int(os.environ.get("A_NAME_THAT_IS_NOT_SET", "0")),
        lambda: functools.reduce(operator.mul, itertools.chain([0], [1])),
        lambda: print("a round") or print("a round", file=sys.stderr) or 0,
        lambda: LOG.warning("a round") or 0,
        lambda: warnings.warn("a round", stacklevel=1) or 0,
        lambda: __import__("math").floor(0.5),
        lambda: collections.Counter("a")["b"] + collections.deque([0]).pop(),
    ],
)
@pytest.mark.filterwarnings("ignore:a round")
def test_everyday_python_is_proved(zero):
    assert skewed_by(zero) == "proved"


def through_a_generator(gpu, src, dst, n):
    for at in rounds_of(gpu, n):
        copy(src, dst, 64 * n, at)


def through_a_generator_expression(gpu, src, dst, n):
    for at in (64 * i for i in gpu.loop(n)):
        copy(src, dst, 64 * n, at)


def through_yield_from(gpu, src, dst, n):
    def rounds():
        yield from gpu.loop(n)

    for i in rounds():
        copy(src, dst, 64 * n, 64 * i)


def through_a_name(gpu, src, dst, n):
    rounds = gpu.loop(n)
    for i in rounds:
        copy(src, dst, 64 * n, 64 * i)


def with_state_of_an_outer_python_loop(gpu, src, dst, n):
    skews = reversed([0])
    for _, skew in enumerate(skews):
        for i in gpu.loop(n):
            copy(src, dst, 64 * n, 64 * i + skew)


def with_chance_before_the_loop(gpu, src, dst, n):
    skew = int(random.random() < 0) + int(time.time() < 0)
    for i in gpu.loop(n):
        copy(src, dst, 64 * n, 64 * i + skew)


@pytest.mark.parametrize(
    "body",
    [
        through_a_generator,
        through_a_generator_expression,
        through_yield_from,
        through_a_name,
        with_state_of_an_outer_python_loop,
        with_chance_before_the_loop,
    ],
)
def test_honest_loops_are_proved(body):
    assert outcome(lambda: launch_of(body)) == "proved"


def test_a_profiler_changes_no_verdict_and_goes_on():
    with cProfile.Profile() as profile:
        launch = launch_of(through_a_name)
        clocked = skewed_by(lambda: int(time.time() < 0))
        next(generated())
    assert (launch.program().doubts, clocked) == ((), "doubted")
    assert generated.__code__ in [entry.code for entry in profile.getstats()]


def test_a_refusal_is_not_lost_by_running_again_on_what_is_left_of_an_iterator():
    skews = iter([0, 1])
    assert skewed_by(lambda: next(skews, 0)) == "refused"
