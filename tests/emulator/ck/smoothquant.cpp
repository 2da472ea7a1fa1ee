// Scales the columns of x (M x N), then quantises each row to int8 by its largest magnitude.
#include "ck_tile/core.hpp"
#include "ck_tile/host/kernel_launch.hpp"
#include "ck_tile/ops/smoothquant.hpp"

using namespace ck_tile;
using Shape   = Generic2dBlockShape<sequence<2, 256>, sequence<2, 128>, sequence<1, 2>>;
using Problem = SmoothquantPipelineProblem<bf16_t, float, float, float, int8_t, Shape, true, false>;
using Kernel  = Smoothquant<SmoothquantPipelineOnePass<Problem>>;

void launch(const bf16_t* x, const float* columns, float* rows, int8_t* y, int M, int N)
{
    const SmoothquantHostArgs args{x, columns, rows, y, M, N, N, N};
    launch_kernel({}, make_kernel<1>(Kernel{}, Kernel::GridSize(args), Kernel::BlockSize(), 0, Kernel::MakeKargs(args)));
}
