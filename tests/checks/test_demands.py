"""`block_size` and `vector` against what each thread holds, and the causes of counterexamples."""

import itertools
import math
import random

import pytest

import layoutalg as la


def statuses(report, name):
    return [each.status for each in report.findings if each.name == name]


@pytest.mark.parametrize("seed", range(30))
def test_a_block_and_a_vector_are_proved_only_if_the_threads_have_them(seed):
    rng = random.Random(seed)
    waves, own = rng.choice([1, 2, 4]), [rng.choice([1, 2, 3, 4, 8]) for _ in range(2)]
    parts = [("wave", waves), ("lane", 64), ("y", own[0]), ("y", own[1])]
    rng.shuffle(parts)
    places = [(1 + n // 2, n % 2) for n in range(4)]
    wave, lane, ys = (
        [at for at, (who, _) in zip(places, parts) if who == name] for name in ("wave", "lane", "y")
    )
    hs = [[length for _, length in parts[start : start + 2]] for start in (0, 2)]
    majors, minors = ([[at[side] for at in p] for p in (wave, lane)] for side in (0, 1))
    t = la.make_static_tile_distribution(la.TileDistributionEncoding((), hs, majors, minors, *zip(*ys)))
    steps = itertools.product(*map(range, t.encoding.y_lengths))
    held = {tuple(t.adaptor.walk((0, 0, *y)).bottom) for y in steps}
    block, vector = rng.choice([64, 128, 256]), rng.choice([1, 2, 4])
    report = la.check(t, block_size=block, vector=vector)
    assert statuses(report, "whole_block") == ["proved" if 64 * waves == block else "refuted"]

    def has_runs(dim):
        starts = [x for x in held if x[dim] % vector == 0]
        runs = {(*x[:dim], x[dim] + n, *x[dim + 1 :]) for x in starts for n in range(vector)}
        return runs == held

    if statuses(report, "wanted_vector") == ["proved"]:
        assert has_runs(0) or has_runs(1)
    else:
        assert all(who != "y" or length % vector for who, length in parts[1::2]) and vector > 1


@pytest.mark.parametrize(
    ("lengths", "strides", "status"),
    [
        ((4, 8), (9, 1), "proved"),
        ((8, 4), (1, 8), "proved"),
        ((8, 8), (16, 2), "refuted"),
        ((2, 2), (2, 1), "refuted"),
    ],
)
def test_a_descriptor_must_have_the_vector_along_some_dimension(lengths, strides, status):
    assert statuses(
        la.check(la.make_naive_tensor_descriptor(lengths, strides), vector=4), "wanted_vector"
    ) == [status]


def test_a_window_has_the_vector_that_ck_uses():
    t = la.make_raked_tile_distribution(
        block_size=64, rows=8, columns=64, vector_length=8, pattern="thread_raked"
    )
    view = la.make_naive_tensor_view("float16", (8, 64), (64, 1), vector_length=4, vector_stride=1)
    window = la.make_tile_window(view, (8, 64), (0, 0), t)
    assert la.check(window, vector=4, block_size=64) and not la.check(window, vector=8)


def staged(lengths, transform, count, strides=None):
    strides = strides or [math.prod(lengths[n + 1 :]) for n in range(len(lengths))]
    base = la.make_naive_tensor_descriptor(lengths, strides)
    return la.transform_tensor_descriptor(base, [transform], [range(len(lengths))], [range(count)])


@pytest.mark.parametrize(
    ("layout", "cause"),
    [
        (staged((8, 6), la.make_xor_transform((8, 6)), 2), "the xor's width, 6, is not a power of two"),
        (staged((8, 4), la.make_xor_transform((8, 4), False), 2), "does not reduce them modulo its width, 4"),
        (
            staged((8, 4), la.make_xor_transform((8, 8)), 2),
            "is given the lengths (8, 8), and they are (8, 4)",
        ),
        (staged((30,), la.make_unmerge_transform((4, 8)), 2), "make 32, and the dimension below has 30"),
        (staged((3,), la.make_pass_through_transform(4), 1), "is given the length 4, and it is 3"),
        (
            staged((2, 6), la.make_xor_transform((2, 6)), 2, (5, 1)),
            "the stride 5 is less than the 6 elements",
        ),
    ],
)
def test_a_refutation_says_its_cause(layout, cause):
    (found,) = [
        each.summary for each in la.check(layout, require=["injective"]).findings if each.name == "cause"
    ]
    assert cause in found
