// Copies rows of W elements between strided tensors. The support check forgets that W must hold whole vectors.
#include <hip/hip_runtime.h>

using four = float __attribute__((ext_vector_type(4), aligned(4)));
using two  = float __attribute__((ext_vector_type(2), aligned(4)));

__global__ void copy(const float* in, float* out, int B, int W, int A0, int A1, int B0, int B1, int C0)
{
    const int a = blockIdx.z, b = blockIdx.y, w = 4 * (blockIdx.x * 64 + threadIdx.x);
    if(w + 4 > W)
        return;
    const four v = *reinterpret_cast<const four*>(in + (a + A0) * A1 + (b + B0) * B1 + C0 + w);
    float* to    = out + (a * B + b) * W + w;
    *reinterpret_cast<volatile two*>(to)     = v.xy;
    *reinterpret_cast<volatile two*>(to + 2) = v.zw;
}

bool supported(const float*, float*, int A, int B, int W, int A0, int A1, int B0, int B1, int C0)
{
    return A <= 64 && B <= 64 && W <= 4096 && A0 <= 99 && A1 <= 9999 && B0 <= 99 && B1 <= 9999 && C0 <= 99;
}

void launch(const float* in, float* out, int A, int B, int W, int A0, int A1, int B0, int B1, int C0)
{
    copy<<<dim3((W + 255) / 256, B, A), 64>>>(in, out, B, W, A0, A1, B0, B1, C0);
}
