#include "my_policy.hpp"
using ck_tile::half_t, ck_tile::sequence;
using Row    = ck_tile::tensor_layout::gemm::RowMajor;
using Col    = ck_tile::tensor_layout::gemm::ColumnMajor;
using Traits = ck_tile::TileGemmUniversalTraits<false, false, false, false, Row, Col, Row>;
template <int M, int N, int K>
using Shape = ck_tile::TileGemmShape<sequence<M, N, K>, sequence<2, 2, 1>, sequence<32, 32, 8>>;
template <int M, int N, int K>
using Gemm    = ck_tile::UniversalGemmPipelineProblem<half_t, half_t, float, Shape<M, N, K>, Traits>;
using Problem = Gemm<64, 64, 64>;
