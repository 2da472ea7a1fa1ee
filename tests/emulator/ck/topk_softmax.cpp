// The k largest softmax weights of each row of 16 scores, and their places.
#include "ck_tile/core.hpp"
#include "ck_tile/host/kernel_launch.hpp"
#include "ck_tile/ops/topk_softmax.hpp"

using Problem = ck_tile::TopkSoftmaxWarpPerRowProblem<ck_tile::half_t, float, int, 16>;
using Kernel  = ck_tile::TopkSoftmaxKernel<ck_tile::TopkSoftmaxWarpPerRowPipeline<Problem>>;

void launch(const ck_tile::half_t* scores, float* weights, int* places, int rows, int k)
{
    const ck_tile::TopkSoftmaxHostArgs args{scores, weights, places, rows, 16, k, 16, k};
    ck_tile::launch_kernel({}, ck_tile::make_kernel<1>(Kernel{}, Kernel::GridSize(args), Kernel::BlockSize(), 0,
                                                       Kernel::MakeKargs(args)));
}
