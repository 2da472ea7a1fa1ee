// Does not compile. mismatch.log is what clang 22 says of it.
#include "ck_tile/core.hpp"
using namespace ck_tile;

template <class YMajor, class YMinor>
using Encoding = tile_distribution_encoding<sequence<>, tuple<sequence<2, 4, 16>, sequence<4, 8>>,
    tuple<sequence<1>, sequence<1, 2>>, tuple<sequence<1>, sequence<2, 0>>, YMajor, YMinor>;

using Needed = Encoding<sequence<1, 2>, sequence<0, 1>>;
using Given  = Encoding<sequence<2, 1>, sequence<1, 0>>;

static_assert(std::is_same_v<Needed, Given>, "A distribution is wrong!");
