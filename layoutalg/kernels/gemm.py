"""A software-pipelined GEMM in the shape of CK's GemmPipelineAGmemBGmemCRegV1: C = A B, with B stored N x K.

>>> import numpy as np
>>> a, b, c = np.ones(5 * 70, "float16"), np.ones(3 * 70, "float16"), np.zeros(5 * 3, "float32")
>>> PipelinedGemm().launch(M=5, N=3, K=70).run(a, b, c)
>>> c[:4].tolist()
[70.0, 70.0, 70.0, 70.0]
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from layoutalg import api as la
from layoutalg.expr.conditions import equal
from layoutalg.expr.sizes import ceil_div
from layoutalg.kernels.arguments import argument, exprs, parameter, parameters
from layoutalg.program.dtypes import bits_of, dtype_name
from layoutalg.targets.matrix import Instruction, instruction, instruction_names


def gemm(a: Any, b: Any, c: Any, M: int, N: int, K: int, lda: int, ldb: int, ldc: int) -> None:
    assert lda >= K and ldb >= K and ldc >= N
    for m in range(M):
        for n in range(N):
            c[m * ldc + n] = sum(a[m * lda + k] * b[n * ldb + k] for k in range(K))


@dataclass(frozen=True)
class PipelinedGemm:
    """While a block multiplies one pair of tiles out of LDS, its registers fetch the next pair."""

    block_tile: Sequence[int] = (64, 64, 32)  # M, N, K
    block_warps: Sequence[int] = (2, 2)  # along M and N
    alignment: int = 1  # of the loads of A and B; it must divide K
    dtype: Any = "float16"
    out_dtype: Any = "float32"

    def __post_init__(self) -> None:
        vars(self).update(
            block_tile=parameters(self.block_tile, "block_tile", 3),
            block_warps=parameters(self.block_warps, "block_warps", 2),
            alignment=parameter(self.alignment, "alignment"),
            dtype=dtype_name(self.dtype),
            out_dtype=dtype_name(self.out_dtype),
        )

    def block_size(self, wave_size: int = 64) -> int:
        return wave_size * math.prod(self.block_warps)

    def _warp_gemm(self, target: str) -> Instruction:
        """The target's largest instruction that sums in 32 bits and whose tiles fill the block's."""
        (m, n, k), (m_warps, n_warps) = self.block_tile, self.block_warps
        known = [instruction(target, name) for name in instruction_names(target) if "xf32" not in name]
        fitting = [
            each
            for each in known
            if (each.a_dtype, each.b_dtype, bits_of(each.d_dtype)) == (self.dtype, self.dtype, 32)
            and each.blocks == 1
            and not (m % (m_warps * each.m) or n % (n_warps * each.n) or k % each.k)
        ]
        if not fitting:
            raise la.LayoutError(
                f"{target} has no matrix instruction for {self.dtype} with which {m_warps} x {n_warps} warps "
                f"fill a tile of {self.block_tile}"
            )
        return max(fitting, key=lambda each: (each.m, each.k))

    def _distributions(self, warp_gemm: Instruction) -> list[la.TileDistribution]:
        """Those in which `block_gemm` takes A, B and C."""
        (m, n, k), (m_warps, n_warps) = self.block_tile, self.block_warps
        k_lanes, m_groups, run = warp_gemm.k_deal.groups, warp_gemm.m_deal.groups, warp_gemm.m_deal.run
        ms = {"m_iter": m // (m_warps * warp_gemm.m), "m_warp": m_warps}
        ns = {"n_iter": n // (n_warps * warp_gemm.n), "n_warp": n_warps}
        ks = {"k_iter": k // warp_gemm.k, "k_lane": k_lanes, "k_slot": warp_gemm.k // k_lanes}
        operands = [
            la.make_named_tile_distribution(
                {"rows": {**rows, "row": warp_gemm.m}, "k": ks},
                replicas={**other_warps, "copy": m_groups // k_lanes},
                warp="m_warp n_warp",
                lane="copy k_lane row",
            )
            for rows, other_warps in ((ms, {"n_warp": n_warps}), (ns, {"m_warp": m_warps}))
        ]
        dealt = {"m_slot": warp_gemm.m // (m_groups * run), "m_lane": m_groups, "m_run": run}
        result = la.make_named_tile_distribution(
            {"m": ms | dealt, "n": {**ns, "n_lane": warp_gemm.n}},
            warp="m_warp n_warp",
            lane="m_lane n_lane",
            registers="m_iter n_iter m_slot m_run",
        )
        return [*operands, result]

    def run(
        self, gpu: la.Gpu, a: Any, b: Any, c: Any, M: Any, N: Any, K: Any, lda: Any, ldb: Any, ldc: Any
    ) -> None:
        """The kernel's body. Pads give zeros past M, N and K, so every round is alike."""
        m_tile, n_tile, k_tile = self.block_tile
        m_start, n_start = gpu.block_id.x * m_tile, gpu.block_id.y * n_tile
        warp_gemm, widest = self._warp_gemm(gpu.target), 128 // bits_of(self.dtype)
        for_a, for_b, for_c = self._distributions(warp_gemm)

        def global_window(data: Any, lengths: Any, ld: Any, tile: Any, origin: Any, vector: int) -> Any:
            view = la.make_naive_tensor_view(data, lengths, (ld, 1), vector, 1, "global")
            return la.make_tile_window(la.pad_tensor_view(view, tile, (True, True)), tile, origin)

        def operand(data: Any, rows: Any, ld: Any, length: int, start: Any, name: str) -> tuple[Any, Any]:
            tile = length, k_tile
            copy = la.make_raked_tile_distribution(gpu.block_size, *tile, widest, wave_size=gpu.wave_size)
            dram = global_window(data, (rows, K), ld, tile, (start, 0), self.alignment)
            shared = gpu.lds(math.prod(tile), self.dtype, name)
            lds = la.make_naive_tensor_view_packed(shared, tile, widest, "lds")
            return la.make_tile_window(dram, copy), la.make_tile_window(lds, tile, (0, 0))

        a_dram, a_lds = operand(a, M, lda, m_tile, m_start, "a_lds")
        b_dram, b_lds = operand(b, N, ldb, n_tile, n_start, "b_lds")
        total = la.make_static_distributed_tensor(warp_gemm.d_dtype, for_c)
        a_next, b_next = la.load_tile(a_dram), la.load_tile(b_dram)

        def stage() -> None:
            la.store_tile(a_lds, a_next)
            la.store_tile(b_lds, b_next)
            gpu.block_sync_lds()

        def multiply() -> None:
            a_tile = la.load_tile(la.make_tile_window(a_lds, for_a))
            b_tile = la.load_tile(la.make_tile_window(b_lds, for_b))
            la.block_gemm(total, a_tile, b_tile, warp_gemm.name)

        for _ in gpu.loop(ceil_div(K, k_tile) - 1):
            stage()
            la.move_tile_window(a_dram, (0, k_tile))
            la.move_tile_window(b_dram, (0, k_tile))
            a_next.assign(la.load_tile(a_dram))
            b_next.assign(la.load_tile(b_dram))
            multiply()
            gpu.block_sync_lds()
        stage()
        multiply()
        c_dram = global_window(c, (M, N), ldc, (m_tile, n_tile), (m_start, n_start), 1)
        la.store_tile(c_dram, la.cast_tile(self.out_dtype, total))

    def launch(self, M: Any, N: Any, K: Any, lda: Any = None, ldb: Any = None, ldc: Any = None) -> la.Launch:
        """A launch with the buffers `a`, `b` and `c`. Rows are packed unless a leading dimension is given."""
        given = {"M": M, "N": N, "K": K, "lda": lda, "ldb": ldb, "ldc": ldc}
        packed = {"lda": K, "ldb": K, "ldc": N}
        sizes = {name: argument(packed.get(name) if n is None else n, name, 1) for name, n in given.items()}
        return la.kernel(self.run, name="gemm").launch(
            self.dtype,
            self.dtype,
            self.out_dtype,
            **sizes,
            grid=(ceil_div(sizes["M"], self.block_tile[0]), ceil_div(sizes["N"], self.block_tile[1])),
            block=self.block_size,
            specification=gemm,
            host_check=equal(exprs([K])[0] % self.alignment, 0),
        )
