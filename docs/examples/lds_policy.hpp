#pragma once

#include "ck_tile/core.hpp"

namespace ck_tile {

// A kM x kK tile on its way through LDS, in a block of four waves.
struct LdsPolicy
{
    template <typename Problem>
    CK_TILE_HOST_DEVICE static constexpr index_t GetPack()
    {
        return 16 / sizeof(typename Problem::DataType);
    }

    // Rows of kK elements, with kPad unused ones after each.
    template <typename Problem>
    CK_TILE_HOST_DEVICE static constexpr auto MakeLds()
    {
        constexpr index_t kMPerBlock = Problem::kM;
        constexpr index_t kKPerBlock = Problem::kK;
        constexpr index_t KPack      = GetPack<Problem>();

        return make_naive_tensor_descriptor(make_tuple(number<kMPerBlock>{}, number<kKPerBlock>{}),
                                            make_tuple(number<kKPerBlock + Problem::kPad>{}, number<1>{}),
                                            number<KPack>{},
                                            number<1>{});
    }

    // Lanes run along a row, as they do in global memory.
    template <typename Problem>
    CK_TILE_HOST_DEVICE static constexpr auto MakeWrite()
    {
        constexpr index_t K1 = GetPack<Problem>();
        constexpr index_t K0 = Problem::kK / K1;
        constexpr index_t M2 = get_warp_size() / K0;
        constexpr index_t M0 = Problem::kM / (4 * M2);

        return make_static_tile_distribution(
            tile_distribution_encoding<sequence<>,
                                       tuple<sequence<M0, 4, M2>, sequence<K0, K1>>,
                                       tuple<sequence<1>, sequence<1, 2>>,
                                       tuple<sequence<1>, sequence<2, 0>>,
                                       sequence<1, 2>,
                                       sequence<0, 1>>{});
    }

    // One wave's operand of a matrix instruction: 16 lanes take a row each.
    template <typename Problem>
    CK_TILE_HOST_DEVICE static constexpr auto MakeRead()
    {
        return make_static_tile_distribution(
            tile_distribution_encoding<sequence<>,
                                       tuple<sequence<16>, sequence<get_warp_size() / 16, GetPack<Problem>()>>,
                                       tuple<sequence<2, 1>>,
                                       tuple<sequence<0, 0>>,
                                       sequence<2>,
                                       sequence<1>>{});
    }
};

} // namespace ck_tile
