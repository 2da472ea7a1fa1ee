"""A sketch of a small kernel, and the Python file that a user would write for it.

Integers, conditions and tile arithmetic are Python text. In it `t` is the thread, `bx` and `by` are the
block, and `m`, `n` and `k` are the sizes. Views have one dimension, and a thread holds `each` elements.
"""

from dataclasses import dataclass, field

LEAST = {"m": 1, "n": 1, "k": 0}


@dataclass
class Window:
    name: str
    buffer: str
    pointer: str
    length: str
    origin: str
    space: str
    layout: str = "blocked"  # a thread's elements are neighbours; if "striped", a block's size apart
    partition: str = "t"
    width: int = 1
    stride: str = "1"
    left_pad: int = 0
    right_pad: bool = False
    dtype: str = "float32"


@dataclass
class Move:
    window: str
    step: str


@dataclass
class Load:
    name: str
    window: str
    fill: str = "0"


@dataclass
class Store:
    window: str
    value: str
    is_atomic: bool = False


@dataclass
class AsyncLoad:
    lds_window: str
    window: str


@dataclass
class Fence:
    count: int


@dataclass
class Barrier:
    pass


@dataclass
class Constant:
    name: str
    layout: str
    value: str


@dataclass
class Assign:
    name: str
    value: str


@dataclass
class Shuffle:
    name: str
    value: str
    lane: str


@dataclass
class Reduce:
    """Every element becomes the sum, the max or the min of the whole tile."""

    name: str
    value: str
    join: str


@dataclass
class Gemm:
    """`c += a b` in one wave of 64, with four elements of each to a lane."""

    c: str
    a: str
    b: str


@dataclass
class Mask:
    """Sets the elements of a blocked tile at whose index `x` the condition holds."""

    name: str
    value: str
    condition: str


@dataclass
class Lookup:
    name: str
    index: str


@dataclass
class When:
    condition: str
    body: list


@dataclass
class Loop:
    counter: str
    count: str
    body: list


@dataclass
class Goal:
    """For r below m and c below `columns`, `destination[write]` ends as `formula`."""

    destination: str
    columns: str
    write: str
    formula: str
    as_specification: str | None = None  # the same, as the rest of the arguments of la.Specification


@dataclass
class Sketch:
    threads: int
    each: int
    grid: list
    body: list
    goal: Goal
    buffers: dict  # the size of each argument; "table" holds m row numbers from 0 to m
    lds: int  # in elements of float32
    known: dict  # the other sizes are symbols
    assumptions: list
    wave_size: int = 64
    dialect: str = "2024"
    step: int = 0  # how much of n a round takes, if that is not a whole tile
    is_specified: bool = True  # else the launch is not told its goal
    faults: list = field(default_factory=list)  # what was done to a kernel that was right


def bodies(body, counters=()):
    """Every list of statements, with the counters in scope."""
    yield body, counters
    for s in body:
        if isinstance(s, When | Loop):
            yield from bodies(s.body, (*counters, s.counter) if isinstance(s, Loop) else counters)


def _window_lines(w, tile):
    data = w.buffer if w.dtype == "float32" else f"{w.buffer}.cast({w.dtype!r})"
    shape = f"({w.length},), ({w.stride},), -1, -1, {w.space!r}"
    view = f"la.make_naive_tensor_view({data} + ({w.pointer}), {shape})"
    if w.left_pad:
        view = f"left_padded({view}, {w.length}, {w.left_pad})"
    if w.right_pad:
        view = f"la.pad_tensor_view({view}, ({tile},), (True,))"
    yield f"{w.name} = window({view}, {w.origin}, {w.layout}, {w.partition}, {w.width})"


def _lines(body, tile):
    for s in body:
        match s:
            case Window():
                yield from _window_lines(s, tile)
            case Move(window, step):
                yield f"la.move_tile_window({window}, ({step},))"
            case Load(name, window, fill):
                yield f"{name} = la.load_tile({window}, {fill})"
            case Store(window, value, is_atomic):
                yield f"la.{'update' if is_atomic else 'store'}_tile({window}, {value})"
            case AsyncLoad(lds_window, window):
                yield f"la.async_load_tile({lds_window}, {window})"
            case Fence(count):
                yield f"gpu.async_load_fence({count})"
            case Barrier():
                yield "gpu.block_sync_lds()"
            case Constant(name, layout, value):
                yield f"{name} = la.make_static_distributed_tensor('float32', {layout}, {value})"
            case Assign(name, value):
                yield f"{name}.assign({value})"
            case Shuffle(name, value, lane):
                yield f"{name} = gpu.warp_shuffle({value}, {lane})"
            case Reduce(name, value, join):
                yield f"{name} = la.block_tile_reduce({value}, (0,), {join!r}, partial_results)"
                yield f"{name} = la.broadcast_tile({name}, {value}, (0,))"
            case Gemm(c, a, b):
                yield f"la.block_gemm({c}, {a}, {b}, 'v_mfma_f32_16x16x4_f32')"
            case Mask(name, value, condition):
                yield f"la.set_tile_if({name}, {value}, lambda x: {condition})"
            case Lookup(name, index):
                yield f"{name} = table[{index}]"
            case When(condition, _):
                yield f"with gpu.when({condition}):"
            case Loop(counter, count, _):
                yield f"for {counter} in gpu.loop({count}):"
        if isinstance(s, When | Loop):
            yield from ("    " + line for line in [*_lines(s.body, tile)] or ["pass"])


_FILE = """\
# faults: {s.faults}
from math import inf

import layoutalg as la

threads = {threads}
blocked, striped = (
    la.make_static_tile_distribution(
        la.TileDistributionEncoding((), (hs,), [(1,) for _ in threads], [(p,) for p in ps], (1,), (y,))
    )
    for hs, ps, y in [
        ((*threads, {s.each}), range(len(threads)), len(threads)),
        (({s.each}, *threads), range(1, len(threads) + 1), 0),
    ]
)


def window(view, origin, layout, partition, width):
    index = (partition // threads[1], partition % threads[1]) if threads[1:] else (partition,)
    options = dict(partition_index=index, vector_dim_y=0, scalar_per_vector=width)
    return la.make_tile_window(view, ({tile},), (origin,), layout, **options)


def left_padded(view, length, pad):
    return la.transform_tensor_view(view, [la.make_left_pad_transform(length, pad)], [(0,)], [(0,)])


def odd(x):
    return 2 * x + 1


@la.kernel
def sketch(gpu, {names}, m, n, k):
    t, (bx, by) = gpu.thread_id, gpu.block_id
{body}


def reference({names}, m, n, k):
    {promise}for r in range(m):
        for c in range({goal.columns}):
            {goal.destination}[{goal.write}] = {goal.formula}


m, n, k = {sizes}
launch = sketch.launch(
    {buffers}, m, n, k,
    grid=({s.grid[0]}, {s.grid[1]}),
    block={block},
    specification={specification},
).assuming(*{s.assumptions})
setting = dict(target={target!r}, dialect={s.dialect!r})

if __name__ == "__main__":
    print(la.check(launch, **setting))
"""


def source(s):
    tile, goal, specification = s.threads * s.each, s.goal, "reference"
    if goal.as_specification:
        specification = (
            f"la.Specification((m, {goal.columns}), destination={goal.destination!r}, "
            f"write=lambda r, c: {goal.write}, source='src', {goal.as_specification})"
        )
    waves, lines = s.threads // s.wave_size, [*_lines(s.body, tile)]
    if any("partial_results" in line for line in lines):
        lines.insert(0, f"partial_results = gpu.lds({waves}, 'float32')")
    if s.lds:
        lines.insert(0, f"lds = gpu.lds({s.lds}, 'float32')")
    dtypes = {name: "int32" if name == "table" else "float32" for name in s.buffers}
    symbols = {name: f"la.symbols({name!r}, minimum={least})" for name, least in LEAST.items()}
    return _FILE.format(
        s=s,
        tile=tile,
        threads=(waves, s.wave_size) if waves > 1 else (s.threads,),
        block=f"lambda wave_size: {waves} * wave_size" if waves else s.threads,
        goal=goal,
        names=", ".join(s.buffers),
        body="\n".join("    " + line for line in lines),
        promise="assert all(0 <= table[r] < m + 1 for r in range(m))\n    " * ("table" in s.buffers),
        sizes=", ".join(map(str, (symbols | s.known).values())),
        buffers=", ".join(f"la.buffer({dtypes[name]!r}, {size})" for name, size in s.buffers.items()),
        specification=specification if s.is_specified else None,
        target="gfx1100" if s.wave_size == 32 else "gfx942",
    )
