"""Faults that were reported against CK and its neighbours, each in a small form beside its repair."""

import pytest

import layoutalg as la
from layoutalg.verify.search.block_maps.branches import with_joined_branches
from tests.checks.test_computing import rows
from tests.checks.test_kernel_rules import checked, constant, copying, row
from tests.support.judge import finding, requirements

N = la.symbols("N")


def chiplets(is_fixed):
    def body(gpu, src, dst, n):
        chip, turn = gpu.block_id % 8, gpu.block_id // 8
        first = chip * (n // 8) + gpu.min(chip, n % 8) if is_fixed else chip * ((n + 7) // 8)
        la.store_tile(rows(dst, first + turn, n), la.load_tile(rows(src, first + turn, n)))

    return checked(body, N, grid=N, specification=copying(64 * N))


def batch_offset(is_fixed):
    def body(gpu, src, dst, step):
        offset = gpu.block_id * step
        source = row(src + (offset if is_fixed else gpu.index_t(offset)))
        la.store_tile(row(dst + 64 * gpu.block_id), la.load_tile(source))

    spec = la.Specification(
        (5, 64),
        destination="dst",
        write=lambda b, i: 64 * b + i,
        source="src",
        read=lambda b, i: 2**29 * b + i,
    )
    return checked(body, la.runtime(2**29), grid=5, specification=spec)


def retyped_lds(is_fixed):
    def body(gpu, src, dst):
        wide = row(gpu.lds(128 if is_fixed else 64, "float16").cast("float32"), space="lds")
        la.store_tile(wide, la.load_tile(row(src)))
        gpu.block_sync_lds()
        la.store_tile(row(dst), la.load_tile(wide))

    return checked(body, specification=copying())


def pipeline_tail(is_fixed):
    """Unrolled by two, for an odd count of tiles. The tail for an even count adds a stale register."""

    def body(gpu, src, dst, n):
        total, ping, pong = constant(0), la.load_tile(rows(src, 0, 2 * n + 1)), constant(0)
        for i in gpu.loop(n):
            pong.assign(la.load_tile(rows(src, 2 * i + 1, 2 * n + 1)))
            total += ping
            ping.assign(la.load_tile(rows(src, 2 * i + 2, 2 * n + 1)))
            total += pong
        la.store_tile(row(dst), total + ping if is_fixed else total + ping + pong)

    def reference(src, dst, n):
        for j in range(64):
            dst[j] = sum(src[64 * i + j] for i in range(2 * n + 1))

    return checked(body, N, specification=reference)


def long_view(is_fixed):
    def body(gpu, src, dst, n):
        source = rows(src, gpu.block_id, (n + 63) // 64)
        la.store_tile(row(dst, 64 * gpu.block_id, length=n), la.load_tile(source))

    tiles = (N + 63) // 64
    types = la.buffer("float32", 64 * tiles if is_fixed else N), "float32"
    return checked(body, N, types=types, grid=tiles, specification=copying(N))


def loaded_index(is_fixed):
    def body(gpu, ids, dst, n):
        slot = ids[0]
        with gpu.when((slot >= 0) & (slot < n) if is_fixed else slot < n):
            la.store_tile(row(dst + 64 * slot), constant(1))

    return checked(body, N, types=(la.buffer("int32", 1, values=(-1, N + 1)), la.buffer("float32", 64 * N)))


def undrained_load(is_fixed):
    def body(gpu, src, dst):
        lds, t = (
            gpu.lds(256, "float32"),
            la.make_named_tile_distribution(
                {"x": {"warp": 2, "lane": 64, "own": 1}}, warp="warp", lane="lane"
            ),
        )
        for half in range(2):
            la.async_load_tile(row(lds, 128 * half, t, 256, "lds"), row(src, 128 * half, t, 256))
        gpu.async_load_fence(0 if is_fixed else 1)
        gpu.block_sync_lds()
        other = {"partition_index": (1 - gpu.thread_id // 64, gpu.thread_id % 64)}
        here, there = row(lds, 128, t, 256, "lds"), row(dst, 0, t, 128)
        la.store_tile(
            la.make_tile_window(there, t, **other), la.load_tile(la.make_tile_window(here, t, **other))
        )

    return checked(body, block=128, specification=copying(128, read=lambda i: 128 + i))


@pytest.mark.parametrize(
    ("fault", "name", "sizes"),
    [
        (chiplets, "outputs_written", {"N": 9}),
        (batch_offset, "fits_index_type", {}),
        (retyped_lds, "in_bounds", {}),
        (pipeline_tail, "result", {"N": 1}),
        (long_view, "in_bounds", {"N": 1}),
        (loaded_index, "in_bounds", {"N": 1}),
        (undrained_load, "lds_race_free", {}),
    ],
)
def test_the_fault_is_refuted_and_its_repair_proved(fault, name, sizes):
    report = fault(False)
    assert name in requirements(report, "refuted") and report.counterexample.sizes == sizes
    assert fault(True)


@pytest.mark.parametrize("rounds_up", [False, True])
def test_a_pad_that_can_be_negative_is_noted(rounds_up):
    steps = ((N + 3 * rounds_up) // 4 + 1) // 2 * 2
    pad = la.make_right_pad_transform(N, 4 * steps - N)
    d = la.transform_tensor_descriptor(la.make_naive_tensor_descriptor_packed((N,)), [pad], [(0,)], [(0,)])
    notes = [each.details for each in la.check(d).findings if each.name == "negative_pad"]
    assert notes == [("it is -1 at N=9",)] * (not rounds_up)


def test_a_barrier_between_a_thread_and_itself_is_spare():
    assert finding(retyped_lds(True), "spare_barrier").status == "proved"


@pytest.mark.parametrize("slip", ["", "gap", "other source", "other tile"])
def test_a_map_may_be_written_as_two_branches(slip):
    def body(gpu, src, dst, n):
        chip, turn, extra = gpu.block_id % 8, gpu.block_id // 8, n % 8

        def move(tile, shift=0):
            la.store_tile(rows(dst, tile, n), la.load_tile(rows(src, tile + shift, n)))

        with gpu.when(chip < extra):
            move(chip * (n // 8 + 1) + turn)
        with gpu.when(chip >= extra + int(slip == "gap")):
            move(chip * (n // 8) + extra * int(slip != "other tile") + turn, int(slip == "other source"))

    assert checked(body, N, grid=N, specification=copying(64 * N)).status == ("refuted" if slip else "proved")


@pytest.mark.parametrize("is_used_later", [False, True])
def test_branches_are_joined_only_if_nothing_else_reads_their_tiles(is_used_later):
    def body(gpu, src, dst):
        for side, test in enumerate([gpu.block_id < 1, gpu.block_id >= 1]):
            with gpu.when(test):
                tile = la.load_tile(rows(src, side, 3))
                la.store_tile(rows(dst, side, 3), tile)
        if is_used_later:
            la.store_tile(rows(dst, 2, 3), tile)

    program = la.kernel(body).launch("float32", "float32", grid=2, block=64).program()
    assert (with_joined_branches(program) is program) == is_used_later
