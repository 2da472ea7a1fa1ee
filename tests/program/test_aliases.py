"""A proof takes a kernel's arguments to be apart, so arrays that overlap must not pass for two."""

import numpy as np
import pytest

import layoutalg as la
from tests.support.copies import copy, copying, window

ROLLED = la.Specification(
    (128,), destination="dst", write=lambda i: (i + 64) % 128, source="src", read=lambda i: i
)


@la.kernel
def swap(gpu, src, dst):
    for i in range(2):
        la.store_tile(window(dst, 128, 64 * (1 - i)), la.load_tile(window(src, 128, 64 * i)))


OVERLAPPING = [
    lambda a: (a[:128],) * 2,
    lambda a: (a[:128], a[:128].view()),
    lambda a: (a[:128], a[1:129]),
    lambda a: (a[32:160], a[:128]),
    lambda a: (a[:128], np.frombuffer(memoryview(a), "float32", 128)),
    lambda a: (a[:128], a[191:63:-1]),
    lambda a: (a[:128], a[::2]),
    lambda a: (a[:128].view("int32"), a[:128]),
]


@pytest.mark.parametrize("split", OVERLAPPING)
@pytest.mark.parametrize("ask", [la.check, la.audit])
def test_a_launch_on_arrays_that_overlap_is_not_checked(split, ask):
    launch = swap.launch(
        *split(np.zeros(256, "float32")), grid=1, block=64, specification=ROLLED, host_check=True
    )
    for each in launch, launch.subs({}), launch.built_for(target="gfx950"):
        with pytest.raises(la.LayoutError, match="src and dst overlap"):
            ask(each)


@pytest.mark.parametrize("split", OVERLAPPING[:5])
def test_a_run_that_the_overlap_spoils_is_refused_and_changes_nothing(split):
    whole = np.arange(256, dtype="float32")
    src, dst = split(whole)
    with pytest.raises(la.LayoutError, match="src and dst overlap"):
        swap.launch("float32", "float32", grid=1, block=64).run(src, dst=dst)
    assert whole.tolist() == list(range(256))


@pytest.mark.parametrize("split", [lambda a: (a[:128], a[128:]), lambda a: (a[::2], a[1::2])])
def test_parts_of_one_array_that_are_apart_are_two_buffers(split):
    src, dst = split(np.arange(256, dtype="float32"))
    launch = swap.launch(src, dst, grid=1, block=64, specification=ROLLED)
    launch.run(src, dst)
    assert (la.check(launch).status, dst.tolist()) == ("proved", np.roll(src, 64).tolist())


def test_one_array_may_be_read_twice():
    @la.kernel
    def halves(gpu, src, more, dst):
        copy(src, dst, 64, 0)
        copy(more + 64, dst + 64, 64, 0)

    a, dst = np.arange(128, dtype="float32"), np.zeros(128, "float32")
    launch = halves.launch(a, a, dst, grid=1, block=64)
    launch.run(a, a, dst)
    assert (la.check(launch).status, dst.tolist()) == ("proved", a.tolist())


def test_a_kernel_that_is_right_in_place_runs_in_place():
    @la.kernel
    def double(gpu, src, dst):
        la.store_tile(window(dst, 64, 0), 2 * la.load_tile(window(src, 64, 0)))

    a = np.arange(64, dtype="float32")
    double.launch("float32", "float32", grid=1, block=64).run(a, a)
    assert a.tolist() == list(range(0, 128, 2))


def test_blocks_that_race_only_in_place_are_refused_even_if_this_order_is_lucky():
    @la.kernel
    def shift(gpu, src, dst):
        copy(src + 64, dst, 128, 64 * gpu.block_id)

    a = np.arange(192, dtype="float32")
    with pytest.raises(la.LayoutError, match="overlap"):
        la.check(shift.launch(a, a, grid=2, block=64, specification=copying(128)))
