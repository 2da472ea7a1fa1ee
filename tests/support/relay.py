"""A family of small kernels that copy a matrix, each with features and faults picked at random."""

import dataclasses
import itertools

import numpy as np

import layoutalg as la
from tests.support.judge import UNWRITTEN, lds_hazards, runs_right

TILE = 4
SLACK = 200  # elements before and after each matrix, so that most wrong accesses stay in the array

# The first value of each is the plainest.
CHOICES = {
    "lds": (None, "plain", "plain", "padded", "swizzled", "double", "overlapping", "short"),
    "exchanges": (True, False),
    "first_barrier": (True, True, True, True, False),
    "second_barrier": (True, True, True, False),
    "walk": ("grid", "loop", "loop", "unrolled"),
    "count": ("ceil",) * 6 + ("floor", "extra"),
    "guard": (None,) * 5 + ("rows", "rows", "all", "some", "load"),
    "replicas": (1, 1, 2),
    "width": (1, 1, 2),
    "space": ("global", "global", "generic"),
    "source": ("rows",) * 4 + ("columns", "broadcast", "reversed", "shifted", "gapped"),
    "left_pad": (0, 0, 0, 1, 2, -1),
    "pads": ("both",) * 6 + ("columns", "none", "skip"),
    "output": ("rows",) * 4 + ("columns", "gapped", "overlapping", "in place"),
    "prefill": (None,) * 6 + ("zero before", "one before", "zero after"),
    "op": (None,) * 6 + ("both", "both", "kernel", "specification"),
    "write": ("store",) * 12 + ("update",),
    "specifications": (1, 1, 2),
    "declared": (True, False),
    "run_time": (False, True),
    "dialect": ("2024", "develop"),
    "target": ("gfx942", "gfx1100"),
}
Design = dataclasses.make_dataclass(
    "Design", [(name, object, values[0]) for name, values in CHOICES.items()], frozen=True
)


def double_plus_one(x):
    return 2 * x + 1


def _pairs(along, replicas):
    """Eight threads to a replica, each with two neighbours along one dimension."""
    hs = [(TILE,), (TILE // 2, 2)]
    majors = (0, 2 - along, along + 1)
    encoding = la.TileDistributionEncoding(
        (replicas,), hs if along else hs[::-1], (majors,), ((0, 0, 0),), (along + 1,), (1,)
    )
    return la.make_static_tile_distribution(encoding)


def _source_layout(design, m, n):
    """(strides, where element (0, 0) is)."""
    return {
        "columns": ((1, m), 0),
        "broadcast": ((0, 1), 0),
        "reversed": ((-n, 1), (m - 1) * n),
        "shifted": ((n, 1), 3),
        "gapped": ((n + 2, 1), 0),
    }.get(design.source, ((n, 1), 0))


def _output_strides(design, m, columns):
    by_name = {"columns": (1, m), "gapped": (columns + 2, 1), "overlapping": (columns - 1, 1)}
    return by_name.get(design.output, (columns, 1))


def _padded(design, view, m, columns):
    if design.pads != "skip":
        return la.pad_tensor_view(view, (TILE, TILE), (design.pads == "both", design.pads != "none"))
    pads = [la.make_right_pad_transform(n, (n + TILE - 1) // TILE * TILE - n, True) for n in (m, columns)]
    return la.transform_tensor_view(view, pads, [(0,), (1,)], [(0,), (1,)])


def _views(design, src, dst, m, n):
    strides, start = _source_layout(design, m, n)
    if design.source == "shifted":
        d, start = la.make_naive_tensor_descriptor_with_offset((m, n), strides, start), 0
    else:
        d = la.make_naive_tensor_descriptor((m, n), strides)
    source = la.make_tensor_view(src + SLACK + start, d, design.space)
    shift = [la.make_pass_through_transform(m), la.make_left_pad_transform(n, design.left_pad)]
    source = la.transform_tensor_view(source, shift, [(0,), (1,)], [(0,), (1,)])
    columns = n + design.left_pad
    d = la.make_naive_tensor_descriptor((m, columns), _output_strides(design, m, columns))
    result = la.make_tensor_view((src if design.output == "in place" else dst) + SLACK, d, design.space)
    return _padded(design, source, m, columns), _padded(design, result, m, columns)


def _relay_view(design, gpu):
    stride = {"padded": TILE + 1, "overlapping": TILE - 1}.get(design.lds, TILE)
    rows = 2 * TILE if design.lds == "double" else TILE
    shared = gpu.lds((rows - 1) * stride + TILE - (design.lds == "short"), "float32")
    view = la.make_naive_tensor_view(shared, (rows, TILE), (stride, 1), address_space="lds")
    if design.lds == "swizzled":
        return la.transform_tensor_view(view, [la.make_xor_transform((TILE, TILE))], [(0, 1)], [(0, 1)])
    return view


def _count(design, length):
    return (
        length // TILE
        if design.count == "floor"
        else (length + TILE - 1) // TILE + int(design.count == "extra")
    )


@la.kernel
def relay(gpu, src, dst, m, n, design, rounds):
    source, result = _views(design, src, dst, m, n)
    shared = _relay_view(design, gpu) if design.lds else None
    first = _pairs(1, design.replicas)
    second = _pairs(0, design.replicas) if design.lds and design.exchanges else first
    row = gpu.block_id.x * TILE

    def window(view, origin, distribution, width=1):
        options = {"partition_index": (gpu.thread_id,), "vector_dim_y": 0, "scalar_per_vector": width}
        return la.make_tile_window(view, (TILE, TILE), origin, distribution, **options)

    def guard(is_load):
        own_row = row + gpu.thread_id % 8 // 2
        tests = {
            "all": gpu.thread_id < 16,
            "some": gpu.thread_id < 6,
            "load": (gpu.thread_id < 6) | (not is_load),
        }
        return own_row < m if design.guard == "rows" and not is_load else tests.get(design.guard, True)

    def fill(there, value):
        la.store_tile(there, la.make_static_distributed_tensor("float32", second, value))

    def step(number):
        origin = (row, number * TILE)
        with gpu.when(guard(is_load=True)):
            tile = la.load_tile(window(source, origin, first, design.width))
        if shared is not None:
            half = (number % 2 * TILE if design.lds == "double" else 0, 0)
            la.store_tile(window(shared, half, first), tile)
            if design.first_barrier:
                gpu.block_sync_lds()
            tile = la.load_tile(window(shared, half, second))
            if design.second_barrier:
                gpu.block_sync_lds()
        if design.op in ("both", "kernel"):
            tile = la.tile_elementwise(double_plus_one, tile)
        there = window(result, origin, second, design.width if second is first else 1)
        with gpu.when(guard(is_load=False)):
            if design.prefill in ("zero before", "one before"):
                fill(there, int(design.prefill == "one before"))
            (la.store_tile if design.write == "store" else la.update_tile)(there, tile)
            if design.prefill == "zero after":
                fill(there, 0)

    if design.walk == "grid":
        step(gpu.block_id.y)
    elif design.walk == "unrolled" and rounds is not None:
        for number in range(rounds):
            step(number)
    else:
        for number in gpu.loop(_count(design, n + design.left_pad)):
            step(number)


def _plain(design, m, n):
    """The operation as (lengths, write, read, where), for integers and for symbols."""
    columns = n + design.left_pad
    (a, b), start = _source_layout(design, m, n)
    c, d = _output_strides(design, m, columns)
    return (
        (m, columns),
        lambda i, j: SLACK + i * c + j * d,
        lambda i, j: SLACK + start + i * a + (j - design.left_pad) * b,
        lambda i, j: j >= design.left_pad,
    )


def _array_size(m, n):
    return 2 * SLACK + m * (n + 4)


def make_launch(design, m, n):
    """`m` and `n` are integers or symbols."""
    (_, columns), write, read, where = _plain(design, m, n)
    rows = [(m, lambda i: i)]
    if design.specifications == 2:
        rows = [((m + 1) // 2, lambda i: 2 * i), (m // 2, lambda i: 2 * i + 1)]

    def traced(function, row):
        return lambda i, j: function(row(i), j)

    specifications = [
        la.Specification(
            (count, columns),
            destination="src" if design.output == "in place" else "dst",
            write=traced(write, row),
            source="src",
            read=traced(read, row),
            where=traced(where, row),
            op=double_plus_one if design.op in ("both", "specification") else None,
        )
        for count, row in rows
    ]
    buffer = la.buffer("float32", _array_size(m, n)) if design.declared else "float32"
    grid = (m + TILE - 1) // TILE, _count(design, columns) if design.walk == "grid" else 1
    rounds = _count(design, columns) if isinstance(n, int) else None
    sizes = [la.runtime(x) if design.run_time and isinstance(x, int) else x for x in (m, n)]
    return relay.launch(
        buffer,
        buffer,
        *sizes,
        design,
        rounds,
        grid=grid,
        block=8 * design.replicas,
        specification=specifications,
    )


def outputs(design, m, n):
    lengths, write, *_ = _plain(design, m, n)
    name = "src" if design.output == "in place" else "dst"
    return {(name, write(*index)) for index in itertools.product(*map(range, lengths))}


def is_right(design, launch, m, n):
    """Whether a launch of known sizes leaves what plain loops do, with no hazard in LDS."""
    size = _array_size(m, n)
    inputs = {"src": np.arange(1, size + 1, dtype=np.float32), "dst": np.full(size, UNWRITTEN, np.float32)}
    expected, wanted = {name: array.copy() for name, array in inputs.items()}, {}
    lengths, write, read, where = _plain(design, m, n)
    for index in itertools.product(*map(range, lengths)):
        value = inputs["src"][read(*index)] if where(*index) else 0
        value = double_plus_one(value) if design.op in ("both", "specification") else value
        if wanted.setdefault(write(*index), value) != value:
            return False
        expected["src" if design.output == "in place" else "dst"][write(*index)] = value
    setting = {"target": design.target, "dialect": design.dialect}
    return runs_right(launch, inputs, expected, **setting) and not lds_hazards(launch, **setting)


def check(design, launch, timeout=120):
    return la.check(launch, design.target, design.dialect, timeout=timeout)
