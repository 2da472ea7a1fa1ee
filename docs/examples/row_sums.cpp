// out[m] is the sum of row m of x (M x N). A block takes one row, and its threads add up in LDS.
#include <hip/hip_runtime.h>

#ifndef BARRIER
#define BARRIER 1 // -D BARRIER=0 leaves one out
#endif

constexpr int kThreads = 256;

__global__ void row_sums(const float* x, float* out, int N)
{
    __shared__ float partial[kThreads];
    const int t = threadIdx.x;

    float sum = 0;
    for(int n = t; n < N; n += kThreads)
        sum += x[blockIdx.x * N + n];
    partial[t] = sum;

    for(int half = kThreads / 2; half > 0; half /= 2)
    {
        if(BARRIER || half == kThreads / 2)
            __syncthreads();
        if(t < half)
            partial[t] += partial[t + half];
    }
    if(t == 0)
        out[blockIdx.x] = partial[0];
}

void launch(const float* x, float* out, int M, int N) { row_sums<<<M, kThreads>>>(x, out, N); }
