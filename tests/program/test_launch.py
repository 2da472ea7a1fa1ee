import dataclasses
import inspect

import numpy as np
import pytest

import layoutalg as la
from layoutalg.place import Place
from tests.support.copies import copying
from tests.support.windows import distribution, line, line_window

N, M = la.symbols("N M")


@la.kernel
def copy(gpu, src, dst, n):
    tile = la.load_tile(line_window(src, n, 4 * gpu.block_id))
    la.store_tile(line_window(dst, n, 4 * gpu.block_id), tile)


def launch_of(body, *arguments):
    return la.kernel(body).launch(*arguments, grid=1, block=4)


def test_places_are_the_users_lines():
    first = inspect.getsourcelines(copy.body)[1] + 2
    places = [access.place for access in copy.launch("int8", "int8", 8, grid=2, block=4).program().accesses()]
    assert places == [Place(__file__, first), Place(__file__, first + 1)]


def test_sizes_are_found_and_filled_in_everywhere():
    P, Q, R = la.symbols("P Q R")
    spec = copying(N, read=lambda i: P * i, where=lambda i: i != Q, requires={"it fits": N <= M})
    launch = copy.launch(
        la.buffer("fp16", M),
        "fp16",
        N,
        grid=(N + 3) // 4,
        block=4,
        specification=spec,
        host_check=["N > 2", R > 1],
    )
    assert list(launch.size_symbols) == ["M", "N", "P", "Q", "R"]
    filled = launch.assuming("N % 2 == 0").subs({"N": 6, "M": 5, "P": 2, "Q": 1, "R": 3})
    program = filled.program("gfx1100")
    (expectation,) = program.expectations
    (i,) = expectation.indices
    assert not filled.size_symbols
    assert (program.grid, program.buffers[0].size, bool(program.host_check)) == ((2, 1, 1), 5, True)
    assert (expectation.lengths, expectation.read, str(expectation.where)) == ((6,), 2 * i.expr, f"{i} != 1")
    assert [(bool(test), words) for test, words in expectation.requires] == [(False, "it fits")]
    assert expectation.source == program.buffers[0] == program.accesses()[0].buffer
    assert program.accesses()[1].value.source is program.accesses()[0]


def test_assumptions_reach_the_program_and_bind_subs():
    launch = copy.launch("int8", "int8", N, grid=1, block=4).assuming("N % 4 == 0")
    assert list(map(str, launch.program("gfx1201", "develop").assumptions)) == ["N % 4 == 0"]
    with pytest.raises(la.LayoutError, match="N=6 breaks"):
        launch.subs({"N": 6})
    with pytest.raises(la.LayoutError, match=r"N are symbolic; use \.subs"):
        launch.run(np.zeros(4, "int8"), np.zeros(4, "int8"))


@dataclasses.dataclass(frozen=True)
class Sizes:
    n: object


@pytest.mark.parametrize(
    ("argument", "read"),
    [
        (N, lambda a: a),
        ([(1, N + 1)], lambda a: a[0][1]),
        ({"n": N}, lambda a: a["n"]),
        (Sizes(N), lambda a: a.n),
    ],
)
def test_python_cannot_branch_on_a_symbolic_argument(argument, read):
    with pytest.raises(la.LayoutError, match="cannot branch"):
        launch_of(lambda gpu, a: 1 if read(a) == 4 else 2, argument)


def test_block_ids_suit_the_grid():
    def offsets(grid, origin):
        body = la.kernel(lambda gpu, src: la.load_tile(line_window(src, 999, origin(gpu.block_id))))
        return body.launch("int8", grid=grid, block=1).trace()["offset"].tolist()

    assert offsets(3, lambda block: 2 * block) == offsets(3, lambda block: 2 * block.x + block.y) == [0, 2, 4]
    assert offsets((2, 2), lambda block: block[0] + 10 * block.y) == [0, 1, 10, 11]
    assert offsets((2, 1, 2), lambda block: sum(block) + 9 * block.z) == [0, 1, 10, 11]
    assert offsets((2, 0), lambda block: 0) == []


def test_the_target_sets_the_wave_and_the_dialect_the_order():
    @la.kernel
    def load(gpu, src):
        patches = distribution((), ((2, 2), (64, 2)), ((1,), (2,)), ((0,), (0,)), (1, 2), (1, 1))
        la.load_tile(
            la.make_tile_window(la.make_naive_tensor_view(src, (4, 128), (128, 1)), (4, 128), (0, 0), patches)
        )

    def offsets(**options):
        trace = load.launch("int8", grid=1, block=lambda wave: 2 * wave).trace(**options)
        return len(trace) // 4, trace["offset"][trace["thread"] == 33].tolist()

    assert offsets() == (128, [66, 67, 195, 194])
    assert offsets(dialect="develop") == (128, [66, 67, 194, 195])
    assert offsets(target="gfx1100") == (64, [258, 259, 387, 386])


def test_one_kernel_can_call_another():
    def twice(gpu, a, b, c):
        copy(gpu, a, b, 4)
        copy(gpu, b + 1, c, 3)

    arrays = [np.arange(1, 5), np.zeros(4, int), np.zeros(4, int)]
    launch_of(twice, *arrays).run(*arrays)
    assert arrays[2].tolist() == [2, 3, 4, 0]


def moves_under_a_guard(gpu, src):
    window = line_window(src, 8, 0)
    with gpu.when(gpu.thread_id < 2):
        window.move((4,))


def binds_late(gpu, src):
    tile = la.load_tile(line_window(src, 8, 0))
    for k in range(2):
        tile = la.tile_elementwise(lambda x: x + k, tile)  # noqa: B023


def adds_an_id(gpu, src):
    thread = gpu.thread_id
    la.tile_elementwise(lambda x: x + thread, la.load_tile(line_window(src, 8, 0)))


OUTSIDE = line_window("int8", 8, 0)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (moves_under_a_guard, "cannot be changed inside it"),
        (binds_late, "`k` has changed"),
        (adds_an_id, "cannot use a block, thread or loop index"),
        (lambda gpu, src: 1 if gpu.when(gpu.thread_id < 2) else 0, "with gpu.when"),
        (lambda gpu, src: gpu.when(gpu.thread_id), "must be a comparison"),
        (lambda gpu, src: range(gpu.block_id), "gpu.loop"),
        (lambda gpu, src: la.load_tile(line_window("int8", 8, 0)), "one of the kernel's buffers"),
        (lambda gpu, src: OUTSIDE.move((1,)), "windows that its own body made"),
        (
            lambda gpu, src: la.load_tile(line_window(src, gpu.block_id + 1, 0)),
            "descriptor depends on a block",
        ),
        (lambda gpu, src: line_window(src, 8, 0, space="lds"), 'cannot be "lds"'),
        (lambda gpu, src: line_window(gpu.lds(8, "int8"), 8, 0), 'cannot be "global"'),
        (lambda gpu, src: gpu.lds(8, "int8", name="src"), "none of src"),
        (lambda gpu, src: la.make_static_distributed_tensor("int8", line(4)).thread_buffers, "without data"),
    ],
)
def test_bodies_that_cannot_be_traced_are_refused(body, message):
    with pytest.raises(la.LayoutError, match=message):
        launch_of(body, "int8")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"grid": (1, 1, 1, 1)}, "one, two or three"),
        ({"grid": -1}, "cannot be negative"),
        ({"block": 0}, "at least 1 thread"),
        ({"block": N}, "known integer"),
        ({"m": 3}, "unexpected keyword argument 'm'"),
        ({"src": "flaot16"}, "not an element type"),
        ({"specification": copying(4, source="input")}, "the buffers are: src, dst"),
        ({"specification": copying(4, read=lambda i, j: i)}, "read must take 1 ind"),
        ({"specification": copying(4, where=lambda i: i)}, "must be a comparison"),
        ({"specification": [3]}, "must be a Specification"),
        ({"host_check": N % 2 == 0}, "in quotes"),
        ({"host_check": "K > 1"}, "no size named K"),
    ],
)
def test_bad_launches_are_refused(changes, message):
    with pytest.raises(la.LayoutError, match=message):
        copy.launch(**{"src": "int8", "dst": "int8", "n": N, "grid": 1, "block": 4} | changes)


def test_a_notebook_draws_a_launch():
    @la.kernel
    def peek(gpu, src):
        la.load_tile(line_window(src, 8, 0))

    page = peek.launch("int32", grid=1, block=1)._repr_html_()
    assert "Launch of peek" in page and "<svg" in page
