// Groups tokens by the experts that they chose, in runs padded to `unit`. It uses DPP and dynamic LDS.
#include "ck_tile/core.hpp"
#include "ck_tile/host/kernel_launch.hpp"
#include "ck_tile/ops/fused_moe/kernel/moe_sorting_problem.hpp"
#include "ck_tile/ops/fused_moe/kernel/moe_sorting_kernel.hpp"

using Kernel = ck_tile::MoeSortingKernel<ck_tile::MoeSortingProblemEx<int, float, 1, false, false, false>>;

void launch(const int* chosen, const float* weights, int* tokens_out, float* weights_out, int* experts_out, int* totals,
            int tokens, int unit, int experts, int k)
{
    const ck_tile::MoeSortingHostArgs args{chosen, weights, nullptr, nullptr, tokens_out, weights_out, experts_out,
                                           totals, nullptr, nullptr, tokens, unit, experts, k};
    ck_tile::launch_kernel({}, ck_tile::make_kernel(Kernel{}, Kernel::GridSize(args), Kernel::BlockSize(args),
                                                    Kernel::GetSmemSize(args), Kernel::MakeKargs(args)));
}
