// c (M x N) = a (M x K) times b (N x K), in tiles of 16 x 16 that pass through LDS.
#include <hip/hip_runtime.h>

__global__ void gemm(const float* a, const float* b, float* c, int M, int N, int K)
{
    __shared__ float a_tile[16][17], b_tile[16][17];
    const int x = threadIdx.x, y = threadIdx.y, top = blockIdx.y * 16, left = blockIdx.x * 16;
    float sum = 0;
    for(int round = 0; round < K / 16; ++round)
    {
        const int k  = round * 16 + x;
        a_tile[y][x] = top + y < M ? a[(top + y) * K + k] : 0;
        b_tile[y][x] = left + y < N ? b[(left + y) * K + k] : 0;
        __syncthreads();
        for(int i = 0; i < 16; ++i)
            sum += a_tile[y][i] * b_tile[x][i];
        __syncthreads();
    }
    if(top + y < M && left + x < N)
        c[(top + y) * N + left + x] = sum;
}

void launch(const float* a, const float* b, float* c, int M, int N, int K)
{
    gemm<<<dim3((N + 15) / 16, (M + 15) / 16), dim3(16, 16)>>>(a, b, c, M, N, K);
}
