// y = factor * x, for M rows of N that lie ld apart. The grid is too small unless 16 divides N.
#include <hip/hip_runtime.h>

__global__ void scale(const float* x, float* y, int ld, float factor)
{
    const int at = blockIdx.y * ld + blockIdx.x * 16 + threadIdx.x;
    y[at] = factor * x[at];
}

void launch(const float* x, float* y, int M, int N, int ld, float factor)
{
    scale<<<dim3(N / 16, M), 16>>>(x, y, ld, factor);
}
