"""Running the cases of instructions.cpp."""

import functools
from pathlib import Path

import numpy as np

from layoutalg import cpp

SOURCE = Path(__file__).with_suffix(".cpp")
THREADS, BLOCK, ROW = 256, 128, 64
WAVE = {"gfx90a": 64, "gfx942": 64, "gfx950": 64, "gfx1100": 32, "gfx1201": 32}


@functools.cache
def launch(target):
    return cpp.read_launch(SOURCE, target=target, compiler="ziglang")


def rows(*columns):
    """A buffer in which each thread's row starts with its items of these arrays."""
    buffer, start = np.zeros((THREADS, 4 * ROW), np.uint8), 0
    for column in columns:
        data = np.ascontiguousarray(column).reshape(THREADS, -1).view(np.uint8)
        buffer[:, start : start + data.shape[1]] = data
        start += data.shape[1]
    return buffer.view(np.uint32)


def attempt(name, target, a=None, b=None, c=None):
    """The run, and the rows of d and c after it."""
    a, b, c, d = (rows() if each is None else rows(each) for each in (a, b, c, None))
    key = functools.reduce(lambda rest, letter: (31 * rest + letter) % (2**31 - 1), name.encode()[::-1], 0)
    return launch(target).subs({"key": key}).run(a.ravel(), b.ravel(), c.ravel(), d.ravel()), d, c


def output(name, target, a=None, b=None, c=None):
    run, d, _ = attempt(name, target, a, b, c)
    assert not run.faults, run
    return d


def words(seed, count=3, width=1):
    """Arrays of random words, with many near 0, 2**31 and 2**32."""
    random, shape = np.random.default_rng(seed), (count, THREADS, width)
    edges = (random.integers(-3, 4, shape) + 2**31 * random.integers(0, 2, shape)) % 2**32
    chosen = np.where(random.random(shape) < 0.2, edges, random.integers(0, 2**32, shape)).astype(np.uint32)
    return chosen[..., 0] if width == 1 else chosen


def each_thread(function, *columns):
    """Rows of words, from a function of each thread's Python numbers."""
    return [[int(word) % 2**32 for word in function(*given)] for given in zip(*(c.tolist() for c in columns))]


def assert_starts_with(found, expected):
    np.testing.assert_array_equal(found[:, : np.shape(expected)[1]], expected)


def assert_same_floats(found, expected):
    """Zeros of different signs differ, and NaNs do not."""
    found, expected = (np.asarray(each).astype(np.float64) for each in (found, expected))
    np.testing.assert_array_equal(found, expected)
    np.testing.assert_array_equal(np.signbit(found[found == 0]), np.signbit(expected[found == 0]))


def field(found, place, dtype, count=1):
    """What each thread put at this word of its row."""
    items = np.ascontiguousarray(found[:, place:]).view(np.uint8)[:, : count * np.dtype(dtype).itemsize]
    items = np.ascontiguousarray(items).view(dtype)
    return items[:, 0] if count == 1 else items
