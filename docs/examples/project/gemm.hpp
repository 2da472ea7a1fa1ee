// The Problem that example/ck_tile/03_gemm builds from one of its GemmConfig structs.
#include "gemm_utils.hpp"

using Row = ck_tile::tensor_layout::gemm::RowMajor;
using Col = ck_tile::tensor_layout::gemm::ColumnMajor;

template <typename Config>
using Shape = ck_tile::TileGemmShape<ck_tile::sequence<Config::M_Tile, Config::N_Tile, Config::K_Tile>,
                                     ck_tile::sequence<Config::M_Warp, Config::N_Warp, Config::K_Warp>,
                                     ck_tile::sequence<Config::M_Warp_Tile, Config::N_Warp_Tile, Config::K_Warp_Tile>>;

template <template <typename> typename Config, typename T, typename ALayout = Row, typename BLayout = Col>
using Gemm = ck_tile::UniversalGemmPipelineProblem<
    T, T, float, Shape<Config<T>>,
    ck_tile::TileGemmUniversalTraits<false, false, false, Config<T>::DoubleSmemBuffer, ALayout, BLayout, Row>,
    Config<T>::Scheduler>;

using Policy = ck_tile::UniversalGemmPipelineAgBgCrPolicy;
