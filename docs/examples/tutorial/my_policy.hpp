#pragma once
#include "ck_tile/ops/gemm.hpp"

// CK's universal GEMM policy, with plain rows for the tile of A in LDS.
struct MyPolicy : ck_tile::UniversalGemmPipelineAgBgCrPolicy
{
    template <typename Problem>
    CK_TILE_DEVICE static constexpr auto MakeALdsBlockDescriptor()
    {
        using namespace ck_tile;
        constexpr auto M = number<Problem::BlockGemmShape::kM>{};
        constexpr auto K = number<Problem::BlockGemmShape::kK>{};
        constexpr auto strides = make_tuple(number<32>{}, number<1>{});
        return make_naive_tensor_descriptor(make_tuple(M, K), strides, number<8>{}, number<1>{});
    }
};
