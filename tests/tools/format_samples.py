"""What the stored certificates prove. `python -m tests.tools.format_samples NAME` rewrites a file.

Later releases must replay the files as they are, so rewrite one only before its format version is released.
"""

import sys
from pathlib import Path

import layoutalg as la
from layoutalg import verify
from layoutalg.expr.budget import Budget
from layoutalg.kernels import PipelinedGemm
from layoutalg.verify.search.decide import decide
from layoutalg.verify.trusted import properties
from layoutalg.verify.trusted.certificate import save_all
from tests.support.block_maps import by_threads, snake, transposing
from tests.support.judge import finding

M, N = la.symbols("M N")
LANES = la.make_static_tile_distribution(
    la.TileDistributionEncoding((), ((64, 2),), ((1,),), ((0,),), (1,), (1,))
)
SHUFFLE = la.make_indexing_transform(4, (2, 0, 3, 1))
strided, packed = la.make_naive_tensor_descriptor, la.make_naive_tensor_descriptor_packed


def path_of(name):
    return Path(__file__).parents[1] / "formats" / f"{name}_v{2 if name == 'kernels' else 1}.json"


def staged(d, *transforms):
    """The transforms take the dimensions in order."""
    lower, upper = iter(range(99)), iter(range(99))
    lower_dims = [[next(lower) for _ in range(t.get_num_of_lower_dimension())] for t in transforms]
    upper_dims = [[next(upper) for _ in range(t.get_num_of_upper_dimension())] for t in transforms]
    return la.transform_tensor_descriptor(d, transforms, lower_dims, upper_dims)


def by(tier, question):
    return decide(question, Budget(), tiers=(tier,))


def every_transform():
    d = staged(
        la.make_naive_tensor_descriptor_with_offset((4, 4, 6), (24, 6, la.runtime(1)), 5),
        la.make_xor_transform((4, 4)),
        la.make_unmerge_transform((2, 3)),
    )
    d = staged(
        d,
        la.make_slice_transform(4, 1, 3),
        la.make_freeze_transform(2),
        la.make_modulo_transform(2, 3),
        la.make_indexing_transform(2, (2, 0)),
        la.make_insert_transform(1),
        la.make_replicate_transform((2,)),
    )
    return staged(
        d,
        la.make_left_pad_transform(2, 1),
        la.make_right_pad_transform(3, 1),
        la.make_merge_transform_v3_division_mod((2, 1)),
        la.make_pad_transform(2, 1, 1),
    )


def distribution(lanes=4):
    encoding = la.TileDistributionEncoding((2,), ((lanes, 2),), ((0, 1),), ((0, 0),), (1,), (1,))
    return la.make_static_tile_distribution(encoding)


def layouts():
    rows = staged(strided((M, N), (2 * N, 1)), la.make_merge_transform((M, N))).assuming("N % 4 == 0")
    padded = staged(packed((M, N)), la.make_pass_through_transform(M), la.make_pad_transform(N, 1, 1))
    swizzled = staged(packed((M, N)), la.make_xor_transform((M, N))).assuming("is_power_of_two(N)")
    wrapped = staged(packed((M, N + M)), la.make_merge_transform((M, N + M)))
    long_rows = staged(strided((M, 4), (4, 1)), la.make_pass_through_transform(M), SHUFFLE)
    return [
        verify.vector_safe(rows, 0, 4),
        verify.aligned(rows, 0, 4),
        verify.padding_valid(staged(padded, la.make_merge_transform((M, N + 2)))),
        verify.bijective(swizzled),
        verify.equivalent(wrapped, packed((M * (N + M),))),
        verify.bijective(staged(wrapped, la.make_unmerge_transform((N + M, M)))),
        verify.bijective(distribution(N)),
        verify.fits_index_type(strided((5, 6), (20, 3)), 8),
        verify.padding_valid(every_transform()),
        by("exact", properties.injective(strided((3, 4), (4, 3)))),
        by("exact", properties.injective(strided((100, 100, 100), (1000003, 1414213, 1732051)))),
        verify.padding_valid(long_rows),
        by("z3", properties.injective(staged(packed((4,)), SHUFFLE))),
        by("z3", properties.injective(strided((M, 2), (2, 1)))),
    ]


def stages():
    swizzled = staged(packed((M, N)), la.make_xor_transform((M, N), False))
    return [
        verify.bijective(swizzled.assuming("is_power_of_two(N) and M < N")),
        verify.injective(distribution()),
    ]


@la.kernel
def doubled(gpu, src, dst, n):
    """Each kind of statement and value, in a small kernel."""
    source, result = (
        la.make_naive_tensor_view_packed(each, (128 * n,), address_space="global") for each in (src, dst)
    )
    relay = la.make_naive_tensor_view_packed(gpu.lds(128, src.dtype), (128,), address_space="lds")
    for step in gpu.loop(n):
        tile = la.load_tile(la.make_tile_window(source, (128,), (128 * step,), LANES))
        la.store_tile(la.make_tile_window(relay, (128,), (0,)), tile)
        gpu.block_sync_lds()
        tile = la.load_tile(la.make_tile_window(relay, (128,), (0,), LANES))
        la.store_tile(la.make_tile_window(result, (128,), (128 * step,)), la.tile_elementwise(twice, tile))
        gpu.block_sync_lds()


def twice(value):
    return 2 * value


def verdicts_of(report):
    """Those that have a certificate. Every requirement must be proved."""
    assert report, report
    return [finding.verdict for finding in report.findings if finding.verdict and finding.verdict.certificate]


def doubled_launch():
    specification = la.Specification(
        (128 * N,), destination="dst", write=lambda i: i, source="src", read=lambda i: i, op=twice
    )
    return doubled.launch("float32", "float16", N, grid=1, block=64, specification=specification)


def launch():
    return verdicts_of(la.check(doubled_launch(), timeout=60))


def row(data, number, rows, space="global"):
    view = la.make_naive_tensor_view_packed(data, (128 * rows,), address_space=space)
    return la.make_tile_window(view, (128,), (128 * number,), LANES)


@la.kernel
def gathered(gpu, src, dst, ids, n):
    """An index from a table, a narrowed integer, a divisor and an asynchronous copy."""
    relay = row(gpu.lds(128, "float32"), 0, 1, "lds")
    la.async_load_tile(relay, row(src, ids[gpu.block_id], n))
    gpu.async_load_fence()
    la.store_tile(row(dst, gpu.index_t(gpu.block_id % (2 * n - gpu.block_id)), n), la.load_tile(relay))


@la.kernel
def summed(gpu, src, dst):
    total = la.make_static_distributed_tensor("float32", LANES)
    for step in gpu.loop(3):
        total += gpu.warp_shuffle(la.load_tile(row(src, step, 3)), 63 - gpu.thread_id) * step
    la.store_tile(row(dst, 0, 1), gpu.select(gpu.thread_id < 9, total, 1))


def plain_sum(src, dst):
    for t in range(64):
        for i in range(2):
            dst[2 * t + i] = sum(src[128 * k + 126 - 2 * t + i] * k for k in range(3)) if t < 9 else 1


def kernels():
    ids = la.buffer("int32", N, values=(0, N))
    launches = [
        doubled_launch(),
        gathered.launch("float32", "float32", ids, N, grid=N, block=64),
        summed.launch("float32", "float32", grid=1, block=64, specification=plain_sum),
        PipelinedGemm((32, 32, 16), (1, 1)).launch(2, 3, 17),
        transposing(snake, by_threads),
    ]
    return [finding(la.check(each), "theorem").verdict for each in launches]


SAMPLES = {"layouts": layouts, "stages": stages, "launch": launch, "kernels": kernels}

if __name__ == "__main__":
    for name in sys.argv[1:]:
        save_all(path_of(name), [verdict.certificate for verdict in SAMPLES[name]()])
