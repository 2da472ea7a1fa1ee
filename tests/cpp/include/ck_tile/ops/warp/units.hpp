#pragma once
#include "ck_tile/core.hpp"
namespace ck_tile {
template <index_t Side, index_t Depth>
struct Unit
{
    static constexpr index_t kSide = Side, kGroups = 64 / Side;
    using Operand = tile_distribution_encoding<sequence<>,
                                               tuple<sequence<kSide>, sequence<kGroups, Depth / kGroups>>,
                                               tuple<sequence<2, 1>>,
                                               tuple<sequence<0, 0>>,
                                               sequence<2>,
                                               sequence<1>>;
};
using WideUnit = Unit<32, 8>;

namespace impl {
template <typename T, index_t Side, bool Deep = false>
struct PickUnit;
template <> struct PickUnit<half_t, 32> { using Type = WideUnit; };
template <> struct PickUnit<half_t, 32, true> { using Type = Unit<32, 16>; };
template <typename T> struct PickUnit<T, 16, false> { using Type = Unit<16, 32 / sizeof(T)>; };
}
template <typename T, index_t Side, bool Deep = false>
using PickUnit = typename impl::PickUnit<T, Side, Deep>::Type;
}
