// The Problem that the generator of example/ck_tile/01_fmha builds from one of its tiles.
#include "ck_tile/core.hpp"
#include "ck_tile/ops/fmha.hpp"

namespace ck_tile {

using Traits = TileFmhaTraits<true, true, true, true, false, BlockAttentionBiasEnum::NO_BIAS, false, false, false, false>;

template <typename Tile, index_t Waves = 4, typename WaveTile = sequence<32, 32, 16>, typename T = half_t>
using Fmha = BlockFmhaPipelineProblem<
    T, T, T, float, float, T, uint8_t, float, T, float, T,
    TileFmhaShape<Tile, sequence<Waves, 1, 1>, WaveTile, sequence<Waves, 1, 1>, WaveTile, true>,
    false, ComposedAttention<0, true>, SimplifiedGenericAttentionMask<false>, false, Traits>;

using Policy      = BlockFmhaPipelineQRKSVSDefaultPolicy;
using AsyncPolicy = BlockFmhaPipelineQRKSVSAsyncDefaultPolicy;

} // namespace ck_tile
