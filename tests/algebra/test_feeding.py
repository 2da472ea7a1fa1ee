"""Slices and transposes are held to a list of what each thread holds."""

import itertools
import math
import random
from collections import Counter, defaultdict

import numpy as np
import pytest

import layoutalg as la
from layoutalg import cpp
from layoutalg.algebra.feeding import TRANSPOSE_TILE2D, feed
from layoutalg.layout.slicing import slice_by_registers
from tests.reference import each_case
from tests.support.ck import ck_include


def made(hs, ps, ys, rs=()):
    majors, minors = ([[c[part] for c in p] for p in ps] for part in (0, 1))
    return la.make_static_tile_distribution(la.TileDistributionEncoding(rs, hs, majors, minors, *zip(*ys)))


def held(hs, ps, ys, rs=()):
    """Each thread's elements in the order of its registers, worked out from the encoding's meaning alone."""
    named, lengths = [*itertools.chain(*ps), *ys], (rs, *hs)
    threads = defaultdict(list)
    for values in itertools.product(*(range(lengths[major][minor]) for major, minor in named)):
        digit = dict(zip(named, values))
        thread = tuple(
            int(np.ravel_multi_index([digit[c] for c in p], [lengths[c[0]][c[1]] for c in p])) for p in ps
        )
        threads[thread].append(
            tuple(
                int(np.ravel_multi_index([digit[x + 1, minor] for minor in range(len(h))], h))
                for x, h in enumerate(hs)
            )
        )
    return dict(threads)


def slices_of(threads, whole, lengths):
    for begins in itertools.product(*(range(0, n, length) for n, length in zip(whole, lengths))):
        moved = {t: [tuple(x - b for x, b in zip(e, begins)) for e in es] for t, es in threads.items()}
        yield {t: [e for e in es if all(0 <= x < n for x, n in zip(e, lengths))] for t, es in moved.items()}


def random_parts(rng):
    hs = [[rng.choice([1, 2, 2, 3, 4]) for _ in range(rng.randint(2, 3))] for _ in "mk"]
    components = [(x + 1, minor) for x, h in enumerate(hs) for minor in range(len(h))]
    components.sort(key=lambda c: rng.random() - c[1])  # so that the slow factors are often in registers
    rs = rng.choice([(), (), (2,)])
    ps = [[components.pop(0), *[(0, 0)] * len(rs)], [components.pop(0)]]
    rng.shuffle(components)
    return hs, ps, components, rs


def near_a_slice(rng, parts, transpose):
    hs, ps, ys, rs = parts
    hs = [
        [
            rng.choice([n, 1, 1 + (n == 4)])
            if (x + 1, minor) in ys and rng.random() < 0.8 - 0.3 * minor
            else n
            for minor, n in enumerate(h)
        ]
        for x, h in enumerate(hs)
    ]
    if rng.random() < 0.2:
        ys = rng.sample(ys, len(ys))
    if rng.random() < 0.15:
        ps = [ps[0][::-1], ps[1]]
    if transpose:
        *ps, ys = ([(3 - major if major else 0, minor) for major, minor in each] for each in (*ps, ys))
    return hs[::-1] if transpose else hs, ps, ys, rs


def test_as_it_is_only_if_every_slice_is_the_second():
    rng, seen = random.Random(16), Counter()
    while seen.total() < 200:
        first, transpose = random_parts(rng), rng.random() < 0.4
        second = near_a_slice(rng, first, transpose)
        if rng.random() < 0.25:
            first, second = second, first
        wholes = [[math.prod(h) for h in parts[0]] for parts in (first, second)]
        if max(map(math.prod, wholes)) > 300:
            continue
        step = -1 if transpose else 1
        lengths = list(map(min, wholes[0], wholes[1][::step]))
        given = [
            {thread: [element[::step] for element in elements] for thread, elements in each.items()}
            for each in slices_of(held(*first), wholes[0], lengths)
        ]
        needed = list(slices_of(held(*second), wholes[1], lengths[::step]))
        is_so = all(each == needed[0] for each in given + needed)
        feeding = feed(made(*first), made(*second), (), transpose)
        is_a_trap = "takes other elements" in feeding.lines[1]  # the registers line up, and CK takes others
        assert feeding.is_as_it_is == (is_so and not is_a_trap), (first, second, feeding)
        seen[feeding.is_as_it_is, len(given + needed) > 2, transpose] += 1
    assert len(seen) == 8 and min(seen[True, True, t] for t in (False, True)) > 10


@each_case("slices")
def test_the_slices_that_ck_compiles_are_known(case):
    t = la.make_static_tile_distribution(la.TileDistributionEncoding(**case["input"]))
    try:
        _, origins, lengths = slice_by_registers(t, case["begins"], case["ends"])
    except la.LayoutError as error:
        assert "error" in case or "registers for a slice" in str(error)
    else:
        assert (list(origins), list(lengths)) == (case["y_origins"], case["y_lengths"])


def rows(m, k):
    return made([[m, 64], [k]], [[(1, 1)]], [(1, 0), (2, 0)])


def test_a_slice_that_ck_gets_wrong_does_not_pass():
    feeding = feed(rows(4, 4), rows(4, 2), ())
    assert not feeding.is_as_it_is and "lengths (4, 2); it takes (0, 0) with (2, 4)" in feeding.lines[2]


def test_a_slice_that_ck_cannot_compile_is_told_the_other_way():
    feeding = feed(rows(2, 8), rows(1, 8), ())
    assert feeding.is_as_it_is and "get_y_sliced_thread_data, with Y lengths (1, 8)" in "".join(feeding.lines)


@pytest.mark.parametrize(
    ("lane", "is_suited"), [([(2, 0), (1, 1)], True), ([(1, 1), (2, 0)], False)], ids=["same", "other"]
)
def test_transpose_tile2d_is_named_only_if_the_threads_agree(lane, is_suited):
    source = made([[8, 2], [1, 8, 4]], [[(2, 0)], [(1, 0), (2, 1)]], [(1, 1), (2, 2)])
    target = made([[1, 8, 4], [8, 2]], [[(1, 0)], lane], [(1, 2), (2, 1)])
    feeding = feed(source, target, transpose=True)
    assert not feeding.is_as_it_is and (TRANSPOSE_TILE2D in feeding.lines) == is_suited


MOVES = """#include "ck_tile/core.hpp"
using namespace ck_tile;
using In = tile_distribution_encoding<sequence<>, tuple<sequence<8, 2>, sequence<1, 8, 4>>,
    tuple<sequence<2>, sequence<1, 2>>, tuple<sequence<0>, sequence<0, 1>>, sequence<1, 2>, sequence<1, 2>>;
using Out = tile_distribution_encoding<sequence<>, tuple<sequence<1, 8, 4>, sequence<8, 2>>,
    tuple<sequence<1>, sequence<2, 1>>, tuple<sequence<0>, sequence<0, 1>>, sequence<1, 2>, sequence<2, 1>>;
using Rows = tile_distribution_encoding<sequence<>, tuple<sequence<4, 64>, sequence<4>>,
    tuple<sequence<1>>, tuple<sequence<1>>, sequence<1, 2>, sequence<0, 0>>;
template <class E> __device__ auto numbered()
{
    auto tile = make_static_distributed_tensor<half_t>(make_static_tile_distribution(E{}));
    static_for<0, tile.get_thread_buffer_size(), 1>{}([&](auto i) { tile.get_thread_buffer()(i) = i.value; });
    return tile;
}
__global__ void moves(int* slots)
{
    auto turned = numbered<Out>();
    transpose_tile2d(turned, numbered<In>());
    auto part = get_slice_tile(numbered<Rows>(), sequence<0, 0>{}, sequence<256, 2>{});
    static_for<0, 8, 1>{}([&](auto i) {
        slots[i] = turned.get_thread_buffer()[i];
        slots[8 + i] = part.get_thread_buffer()[i];
    });
}
void launch(int* slots) { moves<<<1, 64>>>(slots); }
"""


@pytest.mark.campaign
def test_compiled_ck_transposes_and_slips_as_is_said(tmp_path):
    (source := tmp_path / "moves.cpp").write_text(MOVES)
    slots = np.full(16, -1, np.int32)
    cpp.read_launch(source, include_dirs=[ck_include()], compiler="ziglang").run(slots=slots)
    assert slots[:8].tolist() == np.arange(8).reshape(2, 4).T.ravel().tolist()
    assert slots[8:].tolist() == list(range(8))  # two whole rows, in place of 0, 1, 4, 5, 8, 9, 12, 13
