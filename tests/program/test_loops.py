"""A traced loop must do what Python's own loop does, or be refused."""

import itertools
import logging
from functools import partial
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest

import layoutalg as la
from tests.support.windows import line_window

N = la.symbols("N", minimum=0)
SIZE = 256


def copy(src, dst, source, destination):
    la.store_tile(line_window(dst, SIZE, destination), la.load_tile(line_window(src, SIZE, source)))


def moving_windows(loop, src, dst, n, gpu):
    here, there = line_window(src, SIZE, 1), line_window(dst, SIZE, 0)
    for _ in loop(n):
        la.store_tile(there, la.load_tile(here))
        la.move_tile_window(here, (5 + gpu.thread_id,))
        there.move((4,))
    la.store_tile(there, la.load_tile(here))


def nested(loop, src, dst, n, gpu):
    here, there = line_window(src, SIZE, 0), line_window(dst, SIZE, 0)
    for i in loop(n):
        for _ in loop(3):
            la.store_tile(there, la.load_tile(here))
            there.move((4,))
            here.move((1,))
        here.move((7,))
        copy(src, dst, i, 200 + 4 * i)


def origin_set_from_the_counter(loop, src, dst, n, gpu):
    here = line_window(src, SIZE, 9)
    for i in loop(n):
        here.set_window_origin((i * i + (i + 2) // 2 + (i + 2) % 2,))
        la.store_tile(line_window(dst, SIZE, 4 * i), la.load_tile(here))
    la.store_tile(line_window(dst, SIZE, 100), la.load_tile(here))


def moving_pointer(loop, src, dst, n, gpu):
    here = line_window(src, 8, 0)
    for i in loop(n - 2):
        la.store_tile(line_window(dst, SIZE, 4 * i), la.load_tile(here))
        here.set_bottom_tensor_view_data_ptr(here.get_bottom_tensor_view().pointer + 10)
    la.store_tile(line_window(dst, SIZE, 100), la.load_tile(here))


def tile_from_before(loop, src, dst, n, gpu):
    tile = la.load_tile(line_window(src, SIZE, 3))
    for i in loop(n):
        with gpu.when(i > 0):
            la.store_tile(line_window(dst, SIZE, 4 * i), la.tile_elementwise(lambda x: x + 1, tile))
    for i in loop(n):
        copy(src, dst, i, 100 + 4 * i)


LOG = logging.getLogger(__name__)


def with_everyday_python(loop, src, dst, n, gpu):
    def origins():
        for i in loop(n):
            yield 4 * i

    settings = {
        "scale": 2.5,
        "table": np.arange(3),
        "path": Path(__file__),
        "negate": partial(np.multiply, -1),
    }
    for origin in origins():
        LOG.debug("at %s", origin)
        tiles = [la.load_tile(line_window(src, SIZE, origin + k)) for k in range(2)]
        total = la.tile_elementwise(lambda a, b: a * settings["scale"] + b, *tiles)
        la.store_tile(line_window(dst, SIZE, origin), la.tile_elementwise(settings["negate"], total))


def launch_of(body, n, unrolled=False):
    def kernel(gpu, src, dst, n):
        body(range if unrolled else gpu.loop, src, dst, n, gpu)

    return la.kernel(kernel).launch("int64", "int64", n, grid=1, block=4)


def result_of(launch):
    dst = np.zeros(SIZE, "int64")
    launch.run(np.arange(1, SIZE + 1), dst)
    return dst.tolist(), launch.trace().tolist()


@pytest.mark.parametrize(
    "body",
    [
        moving_windows,
        nested,
        origin_set_from_the_counter,
        moving_pointer,
        tile_from_before,
        with_everyday_python,
    ],
)
def test_a_loop_does_what_range_does(body):
    symbolic = launch_of(body, N)
    for n in (0, 1, 2, 5):
        expected = result_of(launch_of(body, n, unrolled=True))
        assert result_of(launch_of(body, n)) == expected
        assert result_of(symbolic.subs({"N": n})) == expected


def test_a_program_does_not_grow_with_the_count():
    assert len(launch_of(nested, 10**12).program().accesses()) == 4


def counting(loop, src, dst, n, gpu):
    k = 0
    for _ in loop(n):
        copy(src, dst, k // 100, 0)  # the same for the first 100 rounds
        k = k + 1


def counting_in_an_object(loop, src, dst, n, gpu):
    class State:
        def __init__(self):
            self.seen = {"rounds": [0]}

    state = State()
    for _ in loop(n):
        copy(src, dst, state.seen["rounds"][0] // 100, 0)
        state.seen["rounds"][0] += 1


def counting_in_a_closure(loop, src, dst, n, gpu):
    def make_counter():
        total = 0

        def step():
            nonlocal total
            total += 1
            return total

        return step

    step = make_counter()
    for _ in loop(n):
        copy(src, dst, step() // 100, 0)


ROUNDS = 0


def counting_in_a_global(loop, src, dst, n, gpu):
    global ROUNDS
    for _ in loop(n):
        copy(src, dst, ROUNDS // 100, 0)
        ROUNDS += 1


def counting_in_an_iterator(loop, src, dst, n, gpu):
    ticks = itertools.count()
    for _ in loop(n):
        copy(src, dst, next(ticks) // 100, 0)


def enumerating(loop, src, dst, n, gpu):
    for k, _ in enumerate(loop(n)):
        copy(src, dst, k // 100, 0)


def previous_counter(loop, src, dst, n, gpu):
    previous = 0
    for i in loop(n):
        copy(src, dst, previous, 0)
        previous = i


def swapping_buffers(loop, src, dst, n, gpu):
    for _ in loop(n):
        copy(src, dst, 0, 4)
        src, dst = dst, src


def growing_step(loop, src, dst, n, gpu):
    here = line_window(src, SIZE, 0)
    for i in loop(n):
        la.load_tile(here)
        here.move((i,))


def doubling_origin(loop, src, dst, n, gpu):
    here = line_window(src, SIZE, 1)
    for _ in loop(n):
        la.load_tile(here)
        here.move(here.get_window_origin())


def prefetching(loop, src, dst, n, gpu):
    tile = la.load_tile(line_window(src, SIZE, 0))
    for i in loop(n):
        la.store_tile(line_window(dst, SIZE, i), tile)
        tile = la.load_tile(line_window(src, SIZE, i + 1))


def tile_after(loop, src, dst, n, gpu):
    for i in loop(n):
        tile = la.load_tile(line_window(src, SIZE, i))
    la.store_tile(line_window(dst, SIZE, 0), tile)


def window_after(loop, src, dst, n, gpu):
    for _ in loop(n):
        la.load_tile(here := line_window(src, SIZE, 0))
    la.load_tile(here)


def counter_after(loop, src, dst, n, gpu):
    for i in loop(n):
        copy(src, dst, i, 0)
    copy(src, dst, i, 0)


def flag_after(loop, src, dst, n, gpu):
    has_run = 0
    for i in loop(n):
        copy(src, dst, i, 0)
        has_run = 1
    copy(src, dst, has_run, 0)


def breaking(loop, src, dst, n, gpu):
    for i in loop(n):
        copy(src, dst, i, 0)
        break


def breaking_a_kept_loop(loop, src, dst, n, gpu):
    gpu.kept = loop(n)
    with gpu.when(gpu.thread_id > 0):
        for i in gpu.kept:
            copy(src, dst, i, 0)
            break


def returning(loop, src, dst, n, gpu):
    for _ in loop(n):
        for i in loop(2):
            return copy(src, dst, i, 0)


def listing(loop, src, dst, n, gpu):
    for _ in list(loop(n)):
        copy(src, dst, 0, 0)


def branching(loop, src, dst, n, gpu):
    for i in loop(n):
        if i == 0:
            copy(src, dst, 0, 0)


def triangular(loop, src, dst, n, gpu):
    for i in loop(n):
        for j in loop(i):
            copy(src, dst, i, j)


class Rounds:
    done = 0

    @classmethod
    def count(cls):
        cls.done += 1

    def __call__(self):
        type(self).done += 1

    @property
    def following(self):
        Rounds.done += 1
        return Rounds.done


class MoreRounds(Rounds):
    pass


SETTINGS = ModuleType("settings")
SETTINGS.done = 0


def counting_by(step):
    """The count changes no access in the three rounds that are traced."""

    def body(loop, src, dst, n, gpu):
        for _ in loop(n):
            step()
            copy(src, dst, 0, 0)

    return body


def counting_in_a_class(loop, src, dst, n, gpu):
    Rounds.done = 0
    for _ in loop(n):
        copy(src, dst, Rounds.done // 5, 0)
        Rounds.done += 1


def counting_in_a_module(loop, src, dst, n, gpu):
    SETTINGS.done = 0
    for _ in loop(n):
        copy(src, dst, SETTINGS.done // 5, 0)
        SETTINGS.done += 1


def count_on_itself():
    count_on_itself.done += 1


count_on_itself.done = 0


def test_class_and_module_attributes_that_stay_put_are_accepted():
    def body(loop, src, dst, n, gpu):
        Rounds.done, SETTINGS.done = 2, 3
        for i in loop(n):
            copy(src, dst, i + MoreRounds.done, i + SETTINGS.done)

    dst = np.zeros(SIZE, np.int64)
    launch_of(body, N).subs({"N": 6}).run(np.arange(SIZE), dst)
    assert dst[:9].tolist() == [0, 0, 0, 2, 3, 4, 5, 6, 7]


def allocating(loop, src, dst, n, gpu):
    for _ in loop(n):
        gpu.lds(4, "int8")


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (counting, "`k` carries a value"),
        (counting_in_an_object, "`state` carries a value"),
        (counting_in_a_closure, "`step` carries a value"),
        (counting_in_a_global, "`ROUNDS` carries a value"),
        (counting_in_an_iterator, "`ticks` carries a value"),
        (counting_in_a_class, "`Rounds` carries a value"),
        (counting_in_a_module, "`SETTINGS` carries a value"),
        (counting_by(MoreRounds.count), "`step` carries a value"),
        (counting_by(Rounds()), "`step` carries a value"),
        (counting_by(lambda: MoreRounds().following), "`step` carries a value"),
        (counting_by(count_on_itself), "`step` carries a value"),
        (enumerating, "`k` carries a value"),
        (previous_counter, "accesses differ from round to round"),
        (swapping_buffers, "carries a value"),
        (growing_step, "same step in every round"),
        (doubling_origin, "same step in every round"),
        (prefetching, "a tile made in the gpu.loop"),
        (tile_after, "a tile made in the gpu.loop"),
        (window_after, "a window made in the gpu.loop"),
        (counter_after, "counter is used outside"),
        (flag_after, "changes `has_run`, yet may run no round"),
        (breaking, "break or return"),
        (breaking_a_kept_loop, "break or return"),
        (returning, "break or return"),
        (listing, "does nothing"),
        (branching, "cannot branch"),
        (triangular, "the same for every block, thread and round"),
        (allocating, "before the gpu.loop"),
    ],
)
def test_what_cannot_be_traced_faithfully_is_refused(body, message):
    with pytest.raises(la.LayoutError, match=message):
        launch_of(body, N)
