// CK's ElementWiseKernel in vectors of 4: out = a + b on M x N matrices. Rows of a and b are ld apart.
#include "ck_tile/core.hpp"
#include "ck_tile/host/kernel_launch.hpp"
#include "ck_tile/ops/elementwise.hpp"

using namespace ck_tile;
using Shape   = ElementWiseShape<sequence<2>, sequence<512>, sequence<256>, float>;
using Problem = ElementWisePipelineProblem<float, float, float, Shape, element_wise::Add, true>;
using Kernel  = ElementWiseKernel<Problem, ElementWiseDefaultPolicy>;

bool supported(const float*, const float*, float*, int M, int N, int)
{
    return Kernel::IsSupportedArgument(make_tuple(M, N));
}

void launch(const float* a, const float* b, float* out, int M, int N, int ld)
{
    const auto kernel = make_kernel<1>(Kernel{}, (M * N + 511) / 512, Kernel::BlockSize(), 0,
                                       make_tuple(M, N), make_tuple(ld, 1), make_tuple(N, 1), make_tuple(a, b), out);
    launch_kernel(stream_config{}, kernel);
}
