// One function for each thing that the lifter must follow or refuse. They share two compiles.
#include <cassert>
#include <functional>
#include <stdexcept>
#include <vector>
#include "ck_tile/core.hpp"

namespace ck_tile {

CK_TILE_HOST_DEVICE auto rows(index_t columns, index_t stride)
{
    return make_naive_tensor_descriptor(make_tuple(2, columns), make_tuple(stride, 1));
}

struct Sizes { index_t C; };
struct Kargs : Sizes { const half_t* data; array<index_t, 2> pads; tuple<index_t, number<4>, index_t> lengths; const Sizes* more; float scale; };
index_t defined_elsewhere(index_t);
inline index_t counter = 3;

inline auto Fields(const Kargs& kargs) { return rows(kargs.C + kargs.pads[1], kargs.lengths[number<2>{}] * kargs.more->C); }
inline auto Narrowed(index_t n) { return rows(8, uint8_t(n)); }
inline auto WrapsEarly(index_t n) { return rows(1, index_t(n * 0x40000000u >> 28)); }
inline auto Narrow(uint8_t n) { return rows(8, n); }
inline auto Larger(index_t n) { return rows(n, max(n, 8)); }
inline auto Needless(index_t n) { const index_t unused = n > 4 ? 1 : 2; return rows(n, n); }
inline auto Flag(index_t n, bool is_packed) { return rows(n, is_packed ? n : n - 1); }
inline auto Asserted(index_t n) { assert(n % 8 == 0); return rows(n, n / 8 * 8); }
inline auto Thrown(index_t n) { if(n < 8) throw std::runtime_error("too small"); return rows(8, n); }
inline auto Halved(index_t h) { return rows((h - 3) / 2 + 1, h); }
inline auto Counted() { return rows(8, ++counter); }
inline auto Library(index_t n)
{
    std::vector<index_t> strides{n, 2};
    strides.push_back(5);
    const std::function<index_t(index_t)> doubled = [&](index_t i) { return 2 * strides[i]; };
    return rows(doubled(2), doubled(0));
}
inline auto Pair(index_t n) { return make_tuple(rows(n, n), 3, rows(4, n)); }
CK_TILE_DEVICE auto Padded(index_t n, index_t left)
{
    return transform_tensor_descriptor(rows(n, n),
                                       make_tuple(make_pass_through_transform(2), make_pad_transform(n, left, number<1>{})),
                                       make_tuple(sequence<0>{}, sequence<1>{}), make_tuple(sequence<0>{}, sequence<1>{}));
}
#ifdef __gfx942__
inline auto OnTarget() { return rows(8, 942); }
#endif

using Rows = tile_distribution_encoding<sequence<>, tuple<sequence<4, 16>, sequence<4, 8>>, tuple<sequence<1>, sequence<1, 2>>,
                                        tuple<sequence<0>, sequence<1, 0>>, sequence<2>, sequence<1>>;
CK_TILE_DEVICE auto Tile() { return make_static_distributed_tensor<float>(make_static_tile_distribution(Rows{})); }
CK_TILE_DEVICE auto Window(const half_t* p, index_t M, index_t K)
{
    const auto view = make_naive_tensor_view<address_space_enum::global>(p + K, make_tuple(M, K), make_tuple(K, 1), number<8>{}, number<1>{});
    auto window = make_tile_window(view, make_tuple(number<64>{}, number<32>{}), {64 * get_block_id(), 0}, make_static_tile_distribution(Rows{}));
    move_tile_window(window, {0, 32});
    return window;
}
CK_TILE_DEVICE auto PlainWindow(fp8_t* p, index_t first)
{
    const auto view = make_naive_tensor_view_packed<address_space_enum::lds>(p, make_tuple(number<8>{}, number<8>{}));
    return make_tile_window(view, make_tuple(number<4>{}, number<8>{}), {first, 0});
}

inline auto RefusedFloat(const Kargs& kargs) { return rows(8, index_t(kargs.C * 0.5f)); }
inline auto RefusedCall(index_t n) { return rows(8, defined_elsewhere(n)); }
inline auto RefusedLoop(index_t n) { index_t stride = 1; while(stride < n) stride += 3; return rows(8, stride); }
inline auto RefusedTable(index_t n) { const index_t table[] = {4, 8}; return rows(8, table[n % 2]); }
inline auto RefusedUnset() { index_t stride; return rows(8, stride); }
inline auto RefusedOutside() { index_t table[] = {4, 8}, at = 2; return rows(8, table[at]); }
inline auto RefusedOverflow() { index_t big = 1 << 30; return rows(8, big * 4); }
inline auto RefusedAlias(index_t& a, index_t& b) { a = 8; b = 4; return rows(8, a); }
inline auto RefusedThrow() { throw 1; return rows(8, 8); }
CK_TILE_DEVICE auto RefusedLane() { return rows(8, get_lane_id()); }

} // namespace ck_tile
