// c (M x N) = a (M x K) times b (N x K), by CK's CompV3 pipeline with MyPolicy.
#include "ck_tile/host/kernel_launch.hpp"
#include "ck_tile/ops/epilogue.hpp"
#include "my_gemm.hpp"

using namespace ck_tile;
using Tile     = Problem::BlockGemmShape;
using Epilogue = CShuffleEpilogue<CShuffleEpilogueProblem<
    half_t, half_t, tuple<>, float, half_t, tuple<>, Row, element_wise::PassThrough,
    Tile::kM, Tile::kN, 2, 2, 32, 32, 8, false, memory_operation_enum::set>>;

template <bool HotLoop, TailNumber Tail>
using Pipeline = GemmPipelineAgBgCrCompV3<
    UniversalGemmPipelineProblem<half_t, half_t, float, Tile, Traits, GemmPipelineScheduler::Intrawave, HotLoop, Tail>,
    MyPolicy>;
template <bool HotLoop = true, TailNumber Tail = TailNumber::Full>
using Kernel = GemmKernel<GemmTile1DPartitioner<Tile>, Pipeline<HotLoop, Tail>, Epilogue>;

bool supported(const half_t* a, const half_t* b, half_t* c, int M, int N, int K)
{
    return Kernel<>::IsSupportedArgument(Kernel<>::MakeKernelArgs(GemmHostArgs(a, b, c, 1, M, N, K, K, K, N)));
}

void launch(const half_t* a, const half_t* b, half_t* c, int M, int N, int K)
{
    const auto run = [&](auto hot_loop, auto tail) {
        using Chosen    = Kernel<decltype(hot_loop)::value, decltype(tail)::value>;
        const auto args = Chosen::MakeKernelArgs(GemmHostArgs(a, b, c, 1, M, N, K, K, K, N));
        launch_kernel(stream_config{}, make_kernel<1>(Chosen{}, Chosen::GridSize(M, N, 1), Chosen::BlockSize(), 0, args));
    };
    using Loops      = BaseGemmPipelineAgBgCrCompV3<Problem>;
    const int rounds = integer_divide_ceil(K, Tile::kK);
    Loops::TailHandler(run, Loops::BlockHasHotloop(rounds), Loops::GetBlockLoopTailNum(rounds));
}
