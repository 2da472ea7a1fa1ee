// CK's gather and linear windows, over rows that a table names.
// WRONG=1 gives each thread's second row the first one's id; WRONG=2 reads an id for a row past the end.
#include "ck_tile/core.hpp"
#include "ck_tile/host/kernel_launch.hpp"

#ifndef WRONG
#define WRONG 0
#endif

using namespace ck_tile;

// A tile of 16 x 32. Lane t has rows t / 8 and t / 8 + 8, and four columns of each.
using Spread = tile_distribution_encoding<sequence<>, tuple<sequence<2, 1, 8>, sequence<8, 4>>,
                                          tuple<sequence<1>, sequence<1, 2>>, tuple<sequence<1>, sequence<2, 0>>,
                                          sequence<1, 2>, sequence<0, 1>>;

template <typename T>
CK_TILE_DEVICE auto matrix(T* data, index_t rows, index_t N)
{
    const auto view = make_naive_tensor_view<address_space_enum::global>(data, make_tuple(rows, N), make_tuple(N, 1),
                                                                         number<4>{}, number<1>{});
    return pad_tensor_view(view, make_tuple(number<16>{}, number<32>{}), sequence<true, true>{});
}

CK_TILE_DEVICE auto gathered(const float* table, const index_t* ids, index_t M, index_t R, index_t N, index_t first)
{
    statically_indexed_array<index_t, 2> offsets;
    static_for<0, 2, 1>{}([&](auto i) {
        const index_t m = first + get_lane_id() / 8 + (WRONG == 1 ? 0 : 8 * i);
        offsets(i)      = m < M + (WRONG == 2) ? ids[m] * N : 0;
    });
    return make_tile_scatter_gather(matrix(table, R, N), make_tuple(number<16>{}, number<32>{}),
                                    {0, index_t(blockIdx.x) * 32}, make_static_tile_distribution(Spread{}), offsets)
        .load();
}

struct Gather
{
    static constexpr index_t kBlockSize = 64;

    CK_TILE_DEVICE void operator()(const float* table, const index_t* ids, float* out, index_t M, index_t R, index_t N) const
    {
        const index_t first = blockIdx.y * 16;
        auto to = make_tile_window_linear(matrix(out, M, N), make_tuple(number<16>{}, number<32>{}),
                                          {first, index_t(blockIdx.x) * 32}, make_static_tile_distribution(Spread{}));
        to.store(gathered(table, ids, M, R, N, first));
    }
};

void launch(const float* table, const index_t* ids, float* out, index_t M, index_t R, index_t N)
{
    const dim3 grid(integer_divide_ceil(N, 32), integer_divide_ceil(M, 16));
    launch_kernel(stream_config{}, make_kernel<1>(Gather{}, grid, dim3(64), 0, table, ids, out, M, R, N));
}
