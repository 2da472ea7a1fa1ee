// CK's asynchronous attention pipeline, for heads of 64: keys go straight from memory to LDS.
// The tensors are packed as in the reference `attention`.
#define CK_TILE_FMHA_FWD_FAST_EXP2 1
#include "ck_tile/core.hpp"
#include "ck_tile/host/kernel_launch.hpp"
#include "ck_tile/ops/epilogue.hpp"
#include "ck_tile/ops/fmha.hpp"

#ifndef CAUSAL
#define CAUSAL 0
#endif

using namespace ck_tile;

using Waves   = sequence<4, 1, 1>;
using Mfma    = sequence<32, 32, 16>;
using Tiles   = TileFmhaShape<sequence<128, 64, 32, 64, 32, 64>, Waves, Mfma, Waves, Mfma, true>;
using Padded  = TileFmhaTraits<true, true, true, true, false, BlockAttentionBiasEnum::NO_BIAS, false, false, false, false>;
using Problem = BlockFmhaPipelineProblem<half_t, half_t, half_t, float, float, half_t, uint8_t, float, half_t, float,
                                         half_t, Tiles, false, ComposedAttention<0, true>,
                                         SimplifiedGenericAttentionMask<CAUSAL != 0>, false, Padded>;
using Kernel  = FmhaFwdKernel<BlockFmhaPipelineQRKSVSAsync<Problem>,
                              Default2DEpilogue<Default2DEpilogueProblem<float, half_t, true, true>>>;

void launch(const half_t* q, const half_t* k, const half_t* v, half_t* out,
            int B, int H, int H_kv, int Sq, int Sk, int D, int Dv)
{
    const int q_head = Sq * D, k_head = Sk * D, v_head = Sk * Dv, out_head = Sq * Dv;
    const auto arguments = Kernel::MakeKargs(
        q, k, v, nullptr, nullptr, nullptr, out, Sq, Sk, D, Dv, H, H / H_kv, 0.125f, 1.f, 1.f, 0.f,
        D, D, Dv, 0, 0, Dv,
        q_head, k_head, v_head, 0, 0, 0, out_head,
        H * q_head, H_kv * k_head, H_kv * v_head, 0, 0, 0, H * out_head,
        -1, CAUSAL - 1, CAUSAL, 0.f, false, std::make_tuple(uint64_t{}, uint64_t{}));
    launch_kernel(stream_config{}, make_kernel<Kernel::kBlockPerCu>(Kernel{}, Kernel::GridSize(B, H, Sq, Dv),
                                                                    Kernel::BlockSize(), 0, arguments));
}
