#pragma once

#include "ck_tile/core.hpp"

namespace ck_tile {

struct TilePolicy
{
    template <typename Problem>
    CK_TILE_HOST_DEVICE static constexpr index_t GetVector()
    {
        return 16 / sizeof(typename Problem::DataType);
    }

    // Lanes run along a row, one vector each; the waves and a repeat count share out the rows.
    template <typename Problem>
    CK_TILE_HOST_DEVICE static constexpr auto MakeLoadDistribution()
    {
        constexpr index_t Vector      = GetVector<Problem>();
        constexpr index_t LanesPerRow = Problem::Shape::kK / Vector;
        static_assert(LanesPerRow <= get_warp_size(), "a row must fit in one wave");

        constexpr index_t RowsPerWave = get_warp_size() / LanesPerRow;
        constexpr index_t Waves       = Problem::kBlockSize / get_warp_size();
        constexpr index_t Repeats     = Problem::Shape::kM / (Waves * RowsPerWave);

        return make_static_tile_distribution(
            tile_distribution_encoding<sequence<>,
                                       tuple<sequence<Waves, Repeats, RowsPerWave>,
                                             sequence<LanesPerRow, Vector>>,
                                       tuple<sequence<1>, sequence<1, 2>>,
                                       tuple<sequence<0>, sequence<2, 0>>,
                                       sequence<1, 2>,
                                       sequence<1, 1>>{});
    }

    // The vectors of a row are swizzled by the row's number.
    template <typename Problem>
    CK_TILE_HOST_DEVICE static constexpr auto MakeLdsDescriptor()
    {
        constexpr auto Rows    = number<Problem::Shape::kM>{};
        constexpr auto Vector  = number<GetVector<Problem>()>{};
        constexpr auto Vectors = number<Problem::Shape::kK / Vector>{};

        constexpr auto stored =
            make_naive_tensor_descriptor_packed(make_tuple(Rows, Vectors, Vector), Vector);
        constexpr auto swizzled = transform_tensor_descriptor(
            stored,
            make_tuple(make_xor_transform(make_tuple(Rows, Vectors)), make_pass_through_transform(Vector)),
            make_tuple(sequence<0, 1>{}, sequence<2>{}),
            make_tuple(sequence<0, 1>{}, sequence<2>{}));
        return transform_tensor_descriptor(
            swizzled,
            make_tuple(make_pass_through_transform(Rows), make_merge_transform(make_tuple(Vectors, Vector))),
            make_tuple(sequence<0>{}, sequence<1, 2>{}),
            make_tuple(sequence<0>{}, sequence<1>{}));
    }
};

} // namespace ck_tile
