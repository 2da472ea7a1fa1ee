#pragma once
#include "ck_tile/core.hpp"
#include "ck_tile/ops/warp/units.hpp"
namespace ck_tile {
template <typename Derived>
struct BasePolicy
{
    template <typename Problem>
    static constexpr auto MakeOperandDistribution()
    {
        using U = remove_cvref_t<decltype(Derived::template GetUnit<Problem>())>;
        constexpr auto outer = tile_distribution_encoding<sequence<>,
                                                          tuple<sequence<Problem::kWaves>, sequence<FIXTURE_DEPTH>>,
                                                          tuple<sequence<1>>,
                                                          tuple<sequence<0>>,
                                                          sequence<2>,
                                                          sequence<0>>{};
        return make_static_tile_distribution(
            detail::make_embed_tile_distribution_encoding(outer, typename U::Operand{}));
    }
};

struct Policy : BasePolicy<Policy>
{
    template <typename Problem>
    static constexpr auto GetUnit()
    {
        return PickUnit<typename Problem::DataType, Problem::WaveTile::at(number<0>{})>{};
    }

    // Neither FixtureOrder nor get_fixture_banks is in a header that this one includes.
    template <typename Problem>
    static constexpr auto MakeBankDescriptor()
    {
        constexpr index_t banks = get_fixture_banks();
        if constexpr(Problem::kOrder == FixtureOrder::Rows)
            return make_naive_tensor_descriptor_packed(make_tuple(number<sequence<2>::at(0)>{}, banks));
        else
            return make_naive_tensor_descriptor_packed(make_tuple(banks, number<Problem::kColumns>{}));
    }
};
}
