"""Views, windows and tiles outside a kernel."""

import numpy as np
import pytest

import layoutalg as la
from layoutalg.program.dtypes import DTYPES, convert, dtype_name, implements, numpy_dtype
from tests.support.windows import distribution, line, line_window

FACTORS = ((2, 2), (3,))
BY_ROWS = distribution((), FACTORS, ((1,),), ((0,),), (1, 2), (1, 0))
BY_COLUMNS = distribution((), FACTORS, ((1,),), ((0,),), (2, 1), (0, 1))


def matrix_window(data, patches=None, **options):
    return la.make_tile_window(
        la.make_naive_tensor_view_packed(data, (4, 3)), (4, 3), (0, 0), patches, **options
    )


def loaded(window):
    return la.load_tile(window).thread_buffers.tolist()


def test_only_a_global_view_has_the_range_check():
    data = np.arange(1, 9)
    options = {"threads": 2, "each": 2, "vector_dim_y": 0, "scalar_per_vector": 2}
    assert loaded(line_window(data, 5, 2, **options)) == [[3, 4], [5, 0]]
    assert loaded(line_window(data, 5, -1, **options)) == [[0, 0], [2, 3]]
    assert loaded(line_window(data, 5, 2, space="generic", **options)) == [[3, 4], [5, 6]]


@pytest.mark.parametrize("space", ["generic", "lds"])
@pytest.mark.parametrize(
    ("origin", "message"), [(-1, "thread 0 loads offset -1"), (6, "thread 2 loads offset 8")]
)
def test_nothing_wraps_round(space, origin, message):
    with pytest.raises(la.LayoutError, match=message):
        la.load_tile(line_window(np.arange(8), 8, origin, space=space))


def test_store_and_update_leave_masked_elements():
    data = np.full(8, 10.0)
    view = la.pad_tensor_view(la.make_naive_tensor_view_packed(data, (3,)), (4,), (True,))
    tile = la.load_tile(line_window(np.arange(1, 5), 4, 0))
    la.store_tile(la.make_tile_window(view, (4,), (0,)), tile)
    la.update_tile(la.make_tile_window(view, (4,), (1,), line(4)), tile)
    assert data.tolist() == [1, 3, 5, 10, 10, 10, 10, 10]


def test_replicas_each_add():
    data, replicas = np.zeros(1), distribution((3,), ((1,),), ((0,),), ((0,),), (1,), (0,))
    window = la.make_tile_window(la.make_naive_tensor_view_packed(data, (1,)), (1,), (0,))
    la.update_tile(window, la.make_static_distributed_tensor("fp32", replicas, 0.5))
    assert data.tolist() == [1.5]


def test_an_explicit_vector_ignores_the_stride_and_drops_a_remainder():
    data = np.arange(1, 13)
    assert loaded(matrix_window(data, BY_ROWS, vector_dim_y=0, scalar_per_vector=2))[0] == [1, 2, 3, 2, 3, 4]
    assert loaded(matrix_window(data, BY_ROWS, vector_dim_y=1, scalar_per_vector=2))[0] == [1, 2, 0, 4, 5, 0]
    assert loaded(matrix_window(data, BY_ROWS, vector_dim_y=1, scalar_per_vector=4))[0] == [0] * 6


@pytest.mark.parametrize(("order", "last"), [((0, 1), 4), ((1, 0), 6)])
def test_the_last_store_along_the_snake_wins(order, last):
    cell = np.zeros(1, int)
    view = la.make_naive_tensor_view(cell, (4, 3), (0, 0))
    patch = distribution((), ((1, 2), (3,)), ((1,),), ((0,),), (1, 2), (1, 0))
    tile = la.load_tile(matrix_window(np.arange(1, 13), patch))
    la.store_tile(la.make_tile_window(view, (4, 3), (0, 0), patch, access_order=order), tile)
    assert cell[0] == last


def test_shuffle_keeps_each_element_in_its_place():
    data, result = np.arange(12), np.zeros(12, "float16")
    tile = la.load_tile(matrix_window(data, BY_ROWS))
    out = la.make_static_distributed_tensor("float16", BY_COLUMNS)
    la.shuffle_tile(out, tile)
    la.store_tile(matrix_window(result), out)
    assert out.thread_buffers[0].tolist() == [0, 3, 1, 4, 2, 5]
    assert (out.thread_buffers.dtype, result.tolist()) == (np.float16, data.tolist())


def test_sweep_and_elementwise():
    tile = la.load_tile(matrix_window(np.arange(12), BY_COLUMNS))
    seen = []

    def negate(indices):
        seen.append(int(tile[indices][1]))
        tile[indices] = -tile[indices]

    la.sweep_tile(tile, negate)
    assert seen == [6, 7, 8, 9, 10, 11]
    product = la.tile_elementwise(np.multiply, tile, la.cast_tile("float32", tile))
    assert (product.dtype, product.thread_buffers[0].tolist()) == ("float64", [0, 9, 1, 16, 4, 25])


def test_a_window_is_mutable_and_calls_its_hooks():
    calls = []

    class Logged(la.TileWindow):
        def move_extended(self, step):
            calls.append((step, self.get_window_origin()))

        def set_window_origin_extended(self, origin):
            calls.append(origin)

    window = Logged(la.make_naive_tensor_view_packed("int64", (8,)), (2,), (0,), line(2))
    window.set_window_origin((3,))
    la.move_tile_window(window, (2,))
    window.set_bottom_tensor_view_data_ptr(np.arange(8))
    assert (calls, loaded(window)) == ([(3,), ((2,), (5,))], [[5], [6]])


def test_a_window_can_be_given_a_distribution_later():
    plain = matrix_window(np.arange(24))
    assert loaded(la.make_tile_window(plain, BY_ROWS))[1] == [6, 7, 8, 9, 10, 11]
    assert loaded(la.make_tile_window(plain, (1, 0), BY_ROWS))[0] == [3, 4, 5, 6, 7, 8]


def test_symbolic_windows():
    n, at, each = la.symbols("n at each")
    view = la.make_naive_tensor_view_packed(np.arange(32), (n,), vector_length=8)
    window = la.make_tile_window(view, (2 * each,), (at,), line(2, each)).assuming("at % 2 == 0")
    assert window.get_window_origin() == (at,)
    filled = window.subs({"n": 16, "at": 4, "each": 2})
    assert (filled.scalar_per_vector, loaded(filled)) == (2, [[4, 5], [6, 7]])
    with pytest.raises(la.LayoutError, match="breaks the assumption"):
        window.subs({"at": 3})
    with pytest.raises(la.LayoutError, match="at, each, n are symbolic"):
        la.load_tile(window)


def test_the_dialect_applies_when_a_window_is_read():
    window = line_window("float16", 64, 0, each=8)
    assert [window.as_access("load", 64, dialect).width for dialect in ("2024", "develop")] == [1, 8]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: la.load_tile(matrix_window("int8", BY_ROWS)), "has only a type"),
        (lambda: la.load_tile(matrix_window(np.arange(12))), "no distribution"),
        (lambda: matrix_window(np.zeros((4, 3))), "reshape"),
        (lambda: matrix_window([1, 2]), "not a list"),
        (lambda: matrix_window("int8", line(4)), "1 X dimensions, but the view has 2"),
        (lambda: matrix_window("int8", BY_ROWS.encoding), "make_static_tile_distribution"),
        (lambda: matrix_window("int8", BY_ROWS, vector_dim_y=0), "together"),
        (lambda: matrix_window("int8", BY_ROWS, vector_dim_y=2, scalar_per_vector=1), "from 0 to 1"),
        (lambda: matrix_window("int8", BY_ROWS, access_order=(0, 0)), "permutation"),
        (lambda: matrix_window("int8").move((1,)), "must have 2 entries"),
        (lambda: matrix_window("int8").set_bottom_tensor_view_data_ptr(np.zeros(2)), "the data is float64"),
        (lambda: line_window("int8", 4, 0, space="shared"), "address space"),
        (
            lambda: la.shuffle_tile(line(2, 6), la.make_static_distributed_tensor("int8", BY_ROWS)),
            "only reorders",
        ),
        (
            lambda: la.store_tile(
                matrix_window(np.arange(12), BY_COLUMNS), la.make_static_distributed_tensor("int8", BY_ROWS)
            ),
            "Use shuffle_tile",
        ),
        (
            lambda: la.tile_elementwise(np.ravel, la.make_static_distributed_tensor("int8", BY_ROWS)),
            "shaped like",
        ),
        (lambda: numpy_dtype("pk_int4_t"), "checked but not run"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(la.LayoutError, match=message):
        call()


def test_every_whole_byte_type_converts_to_every_other():
    names = [name for name, element in DTYPES.items() if element.bits >= 8 and "complex" not in name]
    for name in names:
        values = convert(np.array([0, 1]), name)
        assert (dtype_name(values.dtype), values.itemsize * 8) == (name, DTYPES[name].bits)
        assert all(convert(convert(values, other), "int8").tolist() == [0, 1] for other in names)


@pytest.mark.parametrize(
    ("dtype", "op", "widths"),
    [
        ("float32", "load", [1, 2, 4, 8, 16]),
        ("float32", "store", [1, 2, 4, 8]),
        ("float16", "load", [1, 2, 4, 8]),
        ("bfloat16", "store", [1, 2, 4, 8]),
        ("float64", "store", [1, 2, 4, 8]),
        ("float8_e4m3fnuz", "store", [1, 2, 4, 8, 16]),
        ("pk_int4", "load", [2, 4, 8, 16, 32]),
        ("float16", "update", [2, 4, 8]),
        ("int8", "update", []),
    ],
)
def test_the_widths_that_ck_implements(dtype, op, widths):
    assert [width for width in range(1, 65) if implements(dtype, op, width)] == widths
