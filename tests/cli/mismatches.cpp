// Each line that ends in a tag fails to compile; tests/cli/test_diff_messages.py reads what clang says of it.
#include "ck_tile/core.hpp"
using namespace ck_tile;

template <class H0, class H1, class WarpMinor, class YMajor, class YMinor>
using Encoding = tile_distribution_encoding<sequence<>, tuple<H0, H1>, tuple<sequence<1>, sequence<1, 2>>,
                                            tuple<WarpMinor, sequence<2, 0>>, YMajor, YMinor>;
using Rows = tile_distribution_encoding<sequence<>, tuple<sequence<2, 4, 16>, sequence<4, 8>>,
    tuple<sequence<1>, sequence<1, 2>>, tuple<sequence<1>, sequence<2, 0>>, sequence<1, 2>, sequence<0, 1>>;
using Columns = tile_distribution_encoding<sequence<>, tuple<sequence<2, 4, 16>, sequence<4, 8>>,
    tuple<sequence<1>, sequence<1, 2>>, tuple<sequence<1>, sequence<2, 0>>, sequence<2, 1>, sequence<1, 0>>;
using Bands = tile_distribution_encoding<sequence<>, tuple<sequence<4, 2, 16>, sequence<4, 8>>,
    tuple<sequence<1>, sequence<1, 2>>, tuple<sequence<0>, sequence<2, 0>>, sequence<1, 2>, sequence<1, 1>>;
using Lanes = tile_distribution_encoding<sequence<>, tuple<sequence<2, 4, 16>, sequence<4, 8>>,
    tuple<sequence<1>, sequence<2, 1>>, tuple<sequence<1>, sequence<0, 2>>, sequence<1, 2>, sequence<0, 1>>;
using Stranger = tile_distribution_encoding<sequence<>, tuple<sequence<64, 3>>,
    tuple<sequence<1>>, tuple<sequence<0>>, sequence<1>, sequence<1>>;
using Respelt = Encoding<sequence<2, 4, 16>, sequence<4, 2, 4>, sequence<1>, sequence<1, 2, 2>, sequence<0, 1, 2>>;
using Half = Encoding<sequence<1, 4, 16>, sequence<4, 8>, sequence<1>, sequence<1, 2>, sequence<0, 1>>;
// clang would elide the difference of these two just as it does that of Rows and Columns.
using WideRows = Encoding<sequence<2, 4, 16>, sequence<4, 16>, sequence<1>, sequence<1, 2>, sequence<0, 1>>;
using WideColumns = Encoding<sequence<2, 4, 16>, sequence<4, 16>, sequence<1>, sequence<2, 1>, sequence<1, 0>>;
constexpr index_t kRuns = 4;
using Computed = tile_distribution_encoding<sequence<>, tuple<sequence<kRuns * 2, 4, 16>, sequence<4, 8>>,
    tuple<sequence<1>, sequence<1, 2>>, tuple<sequence<1>, sequence<2, 0>>, sequence<1, 2>, sequence<0, 1>>;

template <class E> using Distribution = decltype(make_static_tile_distribution(E{}));
template <class E, class T = float> using Tile = decltype(make_static_distributed_tensor<T>(Distribution<E>{}));
#define TILE(E) make_static_distributed_tensor<float>(make_static_tile_distribution(E{}))

template <class Wanted, class A, class Other> __device__ void gemm(A, Other)
{
    using Given = remove_cvref_t<decltype(A::get_tile_distribution().get_static_tile_distribution_encoding())>;
    static_assert(std::is_same_v<Wanted, Given>, "A's distribution isn't the GEMM's");
}
template <class Other, class A> __device__ void pipeline(Other other, A a) { gemm<Rows>(a, other); }
template <class A, class B, class... Others> __device__ void assign(A a, const B& b, Others...) { a = b; }
template <class T> __device__ void both(T, T);
__device__ void take(const Tile<Stranger>&, const Tile<Rows>&);
__device__ void take(int, int);
template <class> struct Show;

__device__ void mistakes()
{
    auto rows = TILE(Rows);
    pipeline(TILE(Stranger), TILE(Columns));                                // asserted
    rows = TILE(Bands);                                                     // assigned
    assign(rows, TILE(Columns), TILE(Stranger), TILE(WideRows));            // assigned_within
    assign(rows, TILE(Columns), TILE(WideRows), TILE(WideColumns));         // ambiguous
    take(Tile<Stranger>{}, Tile<Bands>{});                                  // called
    both(TILE(Rows), TILE(Bands));                                          // deduced
    Tile<Rows> copy = Tile<Columns>{};                                      // initialised
    rows = Tile<Rows, half_t>{};                                            // narrower
    Rows{} = Lanes{};                                                       // lanes
    Rows{} = Computed{};                                                    // computed
    Rows{} = Stranger{};                                                    // other_rank
    static_assert(std::is_same<Rows, Respelt>::value);                      // respelt
    static_assert(std::is_same_v<Distribution<Rows>, Distribution<Half>>);  // halved
    auto bands = TILE(Bands);
    shuffle_tile(rows, bands);                                              // shuffled
    Show<tuple<Rows, Columns, Bands>> shown;                                // unrelated
    Show<Distribution<Rows>> one;                                           // one_distribution
    auto padded = make_naive_tensor_descriptor(
        make_tuple(number<4>{}, number<8>{}), make_tuple(number<9>{}, number<1>{}), number<8>{}, number<1>{});
    Show<decltype(padded)> descriptor;                                      // one_descriptor
}
