"""A small pipelined GEMM with knobs, each of which has right and wrong settings."""

import dataclasses

import numpy as np

import layoutalg as la

TILE, DEPTH, MFMA = 32, 16, "v_mfma_f32_32x32x8_f16"
COPY = la.make_named_tile_distribution({"rows": {"row": 32}, "k": {"half": 2, "own": 8}}, lane="row half")


def operand(lane="k_lane row", registers="k_iter k_slot"):
    tile = {"rows": {"row": 32}, "k": {"k_iter": 2, "k_lane": 2, "k_slot": 4}}
    return la.make_named_tile_distribution(tile, lane=lane, registers=registers)


def product(slots=4, run=4):
    tile = {"m": {"m_slot": slots, "m_lane": 2, "m_run": run}, "n": {"n_lane": 32}}
    return la.make_named_tile_distribution(tile, lane="m_lane n_lane")


@dataclasses.dataclass(frozen=True)
class Knobs:
    """The defaults are right."""

    extra_rounds: int = 0
    a_step: int = DEPTH
    b_step: int = DEPTH
    first_k: int = 0
    start: int = 0
    barrier_after_store: bool = True
    barrier_after_load: bool = True
    refills_a: bool = True
    has_tail: bool = True
    a_pads: tuple = (True, True)
    b_pads: tuple = (True, True)
    c_pads: tuple = (True, True)
    a_lanes: str = "k_lane row"
    a_registers: str = "k_iter k_slot"
    b_registers: str = "k_iter k_slot"
    c_runs: tuple = (4, 4)
    swaps_tiles: bool = False
    missing_blocks: int = 0
    scale: int = 1
    splits: int = 1
    split_overlap: int = 0
    updates: bool = False
    guards_prefetch: int | None = None  # with the round's distance from the end


def gemm(gpu, a, b, c, M, N, K, lda, ldb, ldc, knobs):
    m, n = TILE * gpu.block_id.x, TILE * gpu.block_id.y
    rounds = (K + DEPTH * knobs.splits - 1) // (DEPTH * knobs.splits)
    k = knobs.first_k + gpu.block_id.z * DEPTH * (rounds - knobs.split_overlap) * int(knobs.splits > 1)

    def window(data, lengths, ld, tile, pads, origin, t):
        view = la.make_naive_tensor_view(data, lengths, (ld, 1), 1, 1, "global")
        right = [
            (length + 2 * step * (knobs.splits + 1) - 1) // step * step - length
            for length, step in zip(lengths, tile)
        ]
        transforms = [
            la.make_right_pad_transform(length, more) if pad else la.make_pass_through_transform(length)
            for length, more, pad in zip(lengths, right, pads)
        ]
        return la.make_tile_window(
            la.transform_tensor_view(view, transforms, [[0], [1]], [[0], [1]]), tile, origin, t
        )

    def shared():
        view = la.make_naive_tensor_view_packed(gpu.lds(TILE * DEPTH, "float16"), (TILE, DEPTH), 1, "lds")
        return la.make_tile_window(view, (TILE, DEPTH), (0, 0))

    a_dram = window(a, (M, K), lda, (TILE, DEPTH), knobs.a_pads, (m, k), COPY)
    b_dram = window(b, (N, K), ldb, (TILE, DEPTH), knobs.b_pads, (n, k), COPY)
    a_lds, b_lds, for_c = shared(), shared(), product(*knobs.c_runs)
    total = la.make_static_distributed_tensor("float32", for_c, knobs.start)
    a_next, b_next = la.load_tile(a_dram), la.load_tile(b_dram)

    def multiply():
        la.store_tile(a_lds, a_next)
        la.store_tile(b_lds, b_next)
        if knobs.barrier_after_store:
            gpu.block_sync_lds()
        a_tile = la.load_tile(la.make_tile_window(a_lds, operand(knobs.a_lanes, knobs.a_registers)))
        b_tile = la.load_tile(la.make_tile_window(b_lds, operand(registers=knobs.b_registers)))
        la.block_gemm(total, a_tile, b_tile, MFMA)

    is_guarded = knobs.guards_prefetch is not None
    for i in gpu.loop(rounds - 1 + int(is_guarded) + knobs.extra_rounds):
        multiply()
        la.move_tile_window(a_dram, (0, knobs.a_step))
        la.move_tile_window(b_dram, (0, knobs.b_step))
        with gpu.when(i + knobs.guards_prefetch < rounds if is_guarded else True):
            if knobs.refills_a:
                a_next.assign(la.load_tile(a_dram))
            b_next.assign(la.load_tile(b_dram))
        if knobs.barrier_after_load:
            gpu.block_sync_lds()
    if knobs.has_tail and not is_guarded:
        multiply()
    out = window(c, (M, N), ldc, (TILE, TILE), knobs.c_pads, (n, m) if knobs.swaps_tiles else (m, n), for_c)
    (la.update_tile if knobs.updates else la.store_tile)(out, total * knobs.scale)


def stored(a, b, c, M, N, K, lda, ldb, ldc):
    assert lda >= K and ldb >= K and ldc >= N
    for m in range(M):
        for n in range(N):
            c[m * ldc + n] = sum(a[m * lda + k] * b[n * ldb + k] for k in range(K))


def added(a, b, c, M, N, K, lda, ldb, ldc):
    assert lda >= K and ldb >= K and ldc >= N
    for m in range(M):
        for n in range(N):
            c[m * ldc + n] += sum(a[m * lda + k] * b[n * ldb + k] for k in range(K))


def launch_of(knobs, accumulates=None):
    M, N, *_ = sizes = la.symbols("M N K lda ldb ldc")
    grid = (M + TILE - 1) // TILE, (N + TILE - 1 - knobs.missing_blocks) // TILE, knobs.splits
    reference = added if (knobs.updates if accumulates is None else accumulates) else stored
    return la.kernel(gemm).launch(
        "float16", "float16", "float32", *sizes, knobs, grid=grid, block=64, specification=reference
    )


def runs_right(launch, M, N, K, accumulates):
    """By plain NumPy. The gaps between rows hold NaN."""
    rng = np.random.default_rng(0)
    a, b, c = (np.full((rows, length + 3), np.nan) for rows, length in ((M, K), (N, K), (M, N)))
    for matrix in a, b, c:
        matrix[:, :-3] = rng.integers(1, 6, matrix[:, :-3].shape)
    c[:, -3:] = 7
    wanted = c.copy()
    wanted[:, :-3] = a[:, :-3] @ b[:, :-3].T + accumulates * c[:, :-3]
    a, b, c = (
        each.ravel()[:-3].astype(dtype) for each, dtype in ((a, "float16"), (b, "float16"), (c, "float32"))
    )
    launch.subs({"M": M, "N": N, "K": K, "lda": K + 3, "ldb": K + 3, "ldc": N + 3}).run(a, b, c)
    return np.array_equal(c, wanted.ravel()[:-3])
