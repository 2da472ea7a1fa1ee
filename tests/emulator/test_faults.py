"""Each kind of fault beside its repair, in the kernels of kernels/faults.cpp and kernels/host.cpp."""

import re
import tracemalloc

import numpy as np
import pytest

from layoutalg.errors import LayoutError
from tests.support.compiling import KERNELS, launch_of

LINES = {
    mark[1]: number
    for number, line in enumerate((KERNELS / "faults.cpp").read_text().splitlines(), 1)
    if (mark := re.search(r"// @(\w+)$", line))
}
T = np.arange(64)
T2 = np.arange(128)
both_ways = pytest.mark.parametrize("optimised", [True, False], ids=["optimised", "unoptimised"])


def run(name, variant, optimised=True, **options):
    out = np.zeros(16384, np.int32)
    launch = launch_of("faults.cpp", name, optimised).subs({"variant": variant})
    return launch.run(np.arange(512, dtype=np.int32), out, **options).faults, out


def chain_of_blocks():
    rows = []
    for _ in range(6):
        rows.insert(0, T2 + sum(row[::-1] for row in rows))
    return np.concatenate(rows)


RIGHT = {
    ("divergent_barrier", 0): T2,
    ("rounds_by_block", 0): [(t + block) % 100 for block in range(3) for t in range(100)],
    ("specialised", 0): np.tile(4 * T + 384, 2),
    ("bare_barrier", 0): 127 - T2,
    ("asynchronous", 0): 255 - T2,
    ("asynchronous", 2): 127 - T2,
    ("prefetch", 0): 3 * T + 192,
    ("load_in_assembly", 0): 2 * T + 64,
    ("loads_in_a_vector", 0): np.stack([T, T + 64], 1).ravel(),
    ("last_block", 0): [10],
    ("last_block", 5): [10],
    ("last_block", 6): [10],
    ("many_last_blocks", 0): [300 * 299 // 2],
    ("wave_waits", 0): T + 64,
    ("chain", 0): chain_of_blocks(),
    ("volatile_wait", 0): [5, 5],
    ("virtual_call", 0): [21] * 64,
    ("locked", 0): [42],
    ("histogram", 0): [96] * 4,
    ("dynamic", 0): 2 * (T | 1) + T + 1000,
    ("unset_lds", 0): (63 - T) * (T >= 4),
    ("two_origins", 0): T % 2 << 30,
    ("overflow_beside_unset", 0): 2 * T,
    ("hidden", 0): 10 * T,
    ("shifted", 0): T2 + 1,
    ("wild", 0): [5],
    ("empty_copy", 0): np.where((T % 2 == 1) & (T % 3 > 0), T, 1),
    ("pipeline", 0): np.tile((T * (T % 4 + 1) + 100)[::-1], 2),
    ("recursion", 3): [7] * 64,
    ("grid_of", 100): [100, 7],
    ("unknown", 0): [],
}


@both_ways
@pytest.mark.parametrize(("name", "variant"), RIGHT)
def test_a_right_kernel_has_no_fault(name, variant, optimised):
    faults, out = run(name, variant, optimised)
    assert faults == ()
    assert np.trim_zeros(out, "b").tolist() == np.trim_zeros(np.array(RIGHT[name, variant]), "b").tolist()


def thread(number, block=0):
    return f"thread {number} (wave {number // 64}) of block {block}"


def race(place, first, second):
    return "race", f"two accesses to {place}", first, second


def stray(place, does, mark, by="thread 0 of block 0"):
    return "out_of_bounds", f"an access to {place}", (f"{by} {does}", mark)


def unset(use, what, marks, by=0, kind="uninitialised"):
    arises, uses = marks.split()
    return kind, f"{use} depends on {what}", ("it arises", arises), (f"thread {by} ", uses)


def first_and_last(mark, last):
    return race("byte 0 of partial", (f"{thread(0)} writes", mark), (f"{thread(0, last)} reads", "gather"))


NEVER_SET = "byte 252 of cells in LDS, which nothing had set when thread 0"
OVERFLOW = "an overflow of a signed 32-bit integer"
NOT_WAITED = "a load in assembly that has not been waited for"
# The kind, how the summary starts, and how each step starts and which line it names.
WRONG = {
    ("divergent_barrier", 1): ("barrier", "only some lanes", (thread(100), "divergent")),
    ("divergent_barrier", 2): ("barrier", "some waves", (thread(64), "divergent")),
    ("rounds_by_block", 1): ("barrier", "some waves", (thread(0), "round")),
    ("specialised", 1): race("byte 0 of stage", (thread(0), "produce"), (thread(64), "consume")),
    ("bare_barrier", 1): race("byte 508 of cells", (thread(127), "bare_store"), (thread(0), "bare_load")),
    ("asynchronous", 1): race("byte 1020 of cells", (thread(127), "second"), (thread(0), "arrived")),
    ("prefetch", 1): race("byte 0 of stages", ("thread 0 ", "prefetch"), ("thread 0 ", "staged")),
    ("load_in_assembly", 1): unset("a result", NOT_WAITED, "asm_load asm_use", kind="race"),
    ("loads_in_a_vector", 1): unset("a result", NOT_WAITED, "pair_load pair_use", kind="race"),
    ("last_block", 1): first_and_last("partial", 4),
    ("last_block", 2): first_and_last("partial", 4),
    ("last_block", 3): first_and_last("late_partial", 4),
    ("last_block", 4): race("byte 16 of partial", (thread(0, 4), "partial"), (thread(4, 3), "gather")),
    ("many_last_blocks", 2): first_and_last("partial", 299),
    ("wave_waits", 1): race("byte 0 of cells", (thread(64), "handing"), (thread(0), "handed")),
    ("wave_waits", 2): race("byte 0 of cells", (thread(64), "handing_late"), (thread(0), "handed")),
    ("chain", 1): race("element 767 ", (thread(127, 5), "chain_store"), (thread(0, 4), "chain_load")),
    ("chain", 2): race("element 703 ", (thread(63, 5), "chain_store"), (thread(64, 4), "chain_load")),
    ("volatile_wait", 1): race("element 0 ", ("thread 0 of block 1", "published"), ("thread 0 ", "polled")),
    ("dynamic", 2**25): stray("byte ", "reads", "arrays"),
    ("dynamic", -(2**25)): stray("", "reads", "arrays"),
    ("locked", 1): race("element 0 ", (thread(0), "guarded"), (thread(64), "guarded")),
    ("locked", 2): race("element 0 ", (thread(0, 5), "guarded"), (thread(0), "guarded")),
    ("histogram", 1): unset("element 0 (byte 0) of out", "bins in LDS", "count bins"),
    ("histogram", 2): race("byte 0 of bins", (thread(124), "count"), (thread(0), "bins")),
    ("dynamic", 1): stray("byte 256 of cells in LDS, which has 256", "", "dynamic", "thread 63"),
    ("dynamic", 2): stray("byte 256 of before in LDS", "", "arrays", "thread 63"),
    ("dynamic", 3): stray("byte -4 of after in LDS", "reads 4 bytes", "arrays"),
    ("unset_lds", 2): unset("an address", NEVER_SET, "unset to_address"),
    ("unset_lds", 3): unset("a branch", NEVER_SET, "unset to_branch"),
    ("two_origins", 1): unset(
        "element 0 (byte 0) of out", "byte 256 of cells", "second_origin second_origin"
    ),
    ("arithmetic", 3): ("undefined", "a division by zero", ("thread 7 ", "divide")),
    ("arithmetic", 4): ("undefined", "a failed assertion", ("thread 9 ", "assert")),
    ("overflow_beside_unset", 1): unset(
        "element 54 (byte 216) of out", OVERFLOW, "beside after_beside", 54, "undefined"
    ),
    ("hidden", 2): stray("byte 16 of ", "reads 4 bytes", "own"),
    ("shifted", -1): stray("element -1 (byte -4) of in, which has 512 elements", "reads", "shifted"),
    ("wild", 1): stray("a null pointer", "writes 4 bytes", "wild"),
    ("wild", 2): stray("address 0x7f0012345678, where nothing is allocated", "writes", "wild"),
    ("wild", 3): stray(f"element {2**34} ", "writes", "wild"),
    ("wild", 4): stray("byte 16384 of ", "writes", "wild"),
    ("wild", 5): stray("byte -4 of cell in LDS", "writes", "wild"),
    ("wild", 6): stray("address 0xfffffffffffffffc", "writes", "wild"),
    ("empty_copy", 1): stray("byte 0 of ", "reads 9 bytes", "copy", "thread 5 of block 0"),
    ("pipeline", 1): unset("element 0 (byte 0) of out", "byte 64 of an allocation", "weigh reverse"),
    ("pipeline", 2): stray("address ", "reads", "reverse"),
    ("pipeline", 3): stray("a local variable, which is in the host's memory", "reads", "reverse"),
    ("pipeline", 4): stray("element 0 (byte 0) of out", "reads at least", "memcpy", "the host"),
    ("pipeline", 5): ("undefined", "a pointer is freed", ("the host frees it", "free")),
}
# The optimiser merges these kernels' stores, which then have no line of their own.
WRONG_UNOPTIMISED = {
    ("unset_lds", 1): unset("element 0 (byte 0) of out", NEVER_SET, "unset to_output"),
    ("arithmetic", 1): unset("element 54 (byte 216) of out", OVERFLOW, "overflow overflow", 54, "undefined"),
    ("arithmetic", 2): unset("element 32 (byte 128) of out", "a shift", "shift shift", 32, "undefined"),
}


def check(fault, kind, summary, *steps):
    assert (fault.kind, fault.summary[: len(summary)]) == (kind, summary)
    assert len(fault.steps) == len(steps)
    for (what, places), (start, mark) in zip(fault.steps, steps):
        assert (what[: len(start)], places[-1].line) == (start, LINES[mark])


@both_ways
@pytest.mark.parametrize(("name", "variant"), [*WRONG, *WRONG_UNOPTIMISED])
def test_a_fault_names_its_threads_place_and_lines(name, variant, optimised):
    faults, out = run(name, variant, optimised)
    kind, summary, *steps = (WRONG | WRONG_UNOPTIMISED)[name, variant]
    if optimised and (name, variant) in WRONG_UNOPTIMISED:
        assert [(fault.kind, fault.summary[: len(summary)]) for fault in faults] == [(kind, summary)]
    else:
        check(faults[0], kind, summary, *steps)
    assert name != "wild" or not out.any()


def test_only_the_unoptimised_run_shows_an_unset_accumulator():
    assert run("hidden", 1)[0] == ()
    (fault,), _ = run("hidden", 1, optimised=False)
    check(
        fault, "uninitialised", "element 0 (byte 0) of out depends on the variable sum", ("thread 0 ", "sum")
    )


@both_ways
def test_guarded_arithmetic_is_defined(optimised):
    faults, out = run("arithmetic", 0, optimised)
    assert faults == ()
    assert out[:64].tolist() == [
        ((t << 26) + 2**31) % 2**32 - 2**31 + (64 // t if t else 1) for t in range(64)
    ]


@both_ways
def test_a_struct_may_have_unset_padding_but_no_unset_field(optimised):
    faults, out = run("padded", 0, optimised)
    assert faults == () and out[1:256:2].tolist() == [*T, *[3] * 64]
    assert [(fault.kind, fault.places[-1].line) for fault in run("padded", 1, optimised)[0]] == [
        ("uninitialised", LINES["padded"])
    ]


def test_a_compare_and_swap_loop_may_start_with_a_plain_load():
    faults, out = run("swap_loop", 0)
    assert (faults, out[0]) == ((), 18)
    assert [(fault.kind, fault.places[-1].line) for fault in run("swap_loop", 1)[0]] == [
        ("race", LINES["unsettled"])
    ]


@pytest.mark.parametrize("shift", [0, 1])
def test_one_array_given_twice(shift):
    array = np.arange(129, dtype=np.int32)
    faults = launch_of("faults.cpp", "shifted").subs({"variant": shift}).run(array, array).faults
    if shift:
        steps = ("thread 63 of block 0 reads", "shifted"), ("thread 0 of block 1 writes", "shifted")
        check(*faults, *race("element 64 (byte 256) of in (which is also out)", *steps))
    else:
        assert faults == () and array.tolist() == [*range(1, 129), 128]


@pytest.mark.parametrize(
    ("name", "variant", "says", "mark"),
    [
        *(("endless", variant, "thread 0 .* is still in this loop", "endless") for variant in range(5)),
        ("endless", 5, "(?s)still in this loop.*earlier fault.*element -1 ", "endless"),
        ("endless_grid", 1, "still in this loop", "endless"),
        ("wave_waits", 3, "thread 0 .* is still in this loop", "spin"),
        ("locked", 3, "thread 1 .* is still in this loop", "lock"),
        ("host_rounds", -1, "the host is still in this loop", "host_rounds"),
        ("endless_launches", 1, "the host is still in this loop", "launches"),
        ("endless_copies", 10**6, "the host is still in this loop", None),
        ("recursion", 60, "still in this recursion", None),
        ("recursion", 5000, "nested past the limit of 1000", None),
        ("grid_of", -1, "over the limit of 4,194,304 blocks", None),
        ("grid_of", 2**20 + 1, "268,435,456 threads", None),
        ("block_of", 0, "takes from 1 to 1024", None),
        ("block_of", 1025, "takes from 1 to 1024", None),
        ("virtual_call", 1, "a call through a pointer that differs between threads", None),
        ("unknown", 1, "cannot emulate the assembly 's_sendmsg 1'", "unknown_assembly"),
        ("unknown", 2, "elsewhere.*whose body is not in this file", "unknown_function"),
    ],
)
def test_what_cannot_be_run_is_refused(name, variant, says, mark):
    with pytest.raises(LayoutError, match=says) as refusal:
        run(name, variant, patience=1 if variant == 5000 else 0.005)
    assert f"faults.cpp:{LINES.get(mark, '')}" in str(refusal.value)


def test_a_long_loop_that_ends_is_not_stopped():
    wanted = T.astype(np.uint32)
    for _ in range(100_000):
        wanted = wanted * 3 + 1 ^ wanted >> 7
    faults, out = run("rounds", 100_000)
    assert faults == () and np.array_equal(out[:64].view(np.uint32), wanted)


def test_memory_does_not_grow_with_the_grid():
    launch, peaks = launch_of("faults.cpp", "grid_of"), []
    for blocks in 256, 4096:
        out = np.zeros(2, np.int32)
        tracemalloc.start()
        try:
            assert launch.subs({"variant": blocks}).run(np.arange(256, dtype=np.int32), out).faults == ()
            peaks.append(tracemalloc.get_traced_memory()[1])
        finally:
            tracemalloc.stop()
        assert out.tolist() == [blocks, 7]
    assert peaks[1] < 1.5 * peaks[0]


def on_host(name, n):
    out = np.zeros(8, np.int32)
    return launch_of("host.cpp", name).subs({"n": n}).run(out).faults, np.trim_zeros(out, "b").tolist()


@pytest.mark.parametrize(
    ("name", "n", "wanted"),
    [
        ("vectors", 5, [30, 16, 9, 4, 1]),
        ("checked_index", 3, [1]),
        ("strings", 3, [48]),
        ("numbers_as_text", 5, [len("n = -500")]),
        ("functions", 3, [13]),
        ("virtual_calls", 3, [10]),
        ("casts", 3, [4]),
        ("maps", 5, [50]),
        ("allocations", 5, [8]),
        ("catches", 7, [7]),
    ],
)
def test_ordinary_host_code(name, n, wanted):
    assert on_host(name, n) == ((), wanted)


@pytest.mark.parametrize(
    ("name", "n", "kind", "says"),
    [
        ("past_the_vector", 4, "out_of_bounds", "byte 16 of an allocation of the host, which has 16 bytes"),
        ("wild_host", 0, "out_of_bounds", "a null pointer"),
        ("wild_host", 99999, "out_of_bounds", "address 0x1869f000"),
        ("wild_free", 0, "undefined", "was not allocated"),
        ("wild_free", 1, "undefined", "was not allocated"),
    ],
)
def test_faults_of_the_host(name, n, kind, says):
    (fault,), _ = on_host(name, n)
    assert fault.kind == kind and says in fault.summary


@pytest.mark.parametrize(
    ("name", "n", "says"),
    [
        ("checked_index", 4, "refuses these arguments"),
        ("maps", 6, "key not found"),
        ("throws", 1, "refuses these arguments: n must not be 1"),
        ("throws", 2, "refuses these arguments"),
        ("throws", 3, "by throwing or stopping"),
        ("throws", 4, r"assert\(n != 4\)"),
        ("catches", 1, "an exception that may be caught"),
        ("wild_call", 5, "a pointer that is not a function's"),
        ("deep", 0, "nested past the limit"),
        ("greedy", 10, "alive at once are over the limit"),
        ("greedy", 10**6, "the host's allocations"),
    ],
)
def test_host_code_that_stops(name, n, says, monkeypatch):
    monkeypatch.setattr("layoutalg.emulator.addresses.MAX_BYTES_IN_VARIABLES", 2**22)
    with pytest.raises(LayoutError, match=says):
        on_host(name, n)
