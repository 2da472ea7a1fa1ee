// Kernels in plain HIP that are right.
#include <hip/hip_runtime.h>

using half   = _Float16;
using half4  = half __attribute__((ext_vector_type(4)));
using float4v = float __attribute__((ext_vector_type(4)));

static int tiles(int n, int tile) { return (n + tile - 1) / tile; }

__global__ void transpose_kernel(const float* in, float* out, int h, int w)
{
    __shared__ float tile[16][17];
    const int x = threadIdx.x, y = threadIdx.y, top = blockIdx.y * 16, left = blockIdx.x * 16;
    if(top + y < h && left + x < w)
        tile[y][x] = in[(top + y) * w + left + x];
    __syncthreads();
    if(top + x < h && left + y < w)
        out[(left + y) * h + top + x] = tile[x][y];
    __syncthreads(); // spare
}

void transposes(const float* in, float* out, int H, int W)
{
    transpose_kernel<<<dim3(tiles(W, 16), tiles(H, 16)), dim3(16, 16)>>>(in, out, H, W);
}

__global__ void dot_kernel(const float* a, const float* b, float* c, int m, int n, int k)
{
    const int row = blockIdx.y * 8 + threadIdx.y, column = blockIdx.x * 8 + threadIdx.x;
    if(row >= m || column >= n)
        return;
    float sum = 0;
    for(int i = 0; i < k; ++i)
        sum += a[row * k + i] * b[column * k + i];
    c[row * n + column] = sum;
}

void naive_gemm(const float* a, const float* b, float* c, int M, int N, int K)
{
    dot_kernel<<<dim3(tiles(N, 8), tiles(M, 8)), dim3(8, 8)>>>(a, b, c, M, N, K);
}

__global__ void lds_kernel(const float* a, const float* b, float* c, int m, int n, int k)
{
    __shared__ float left[16][16], right[16][17];
    const int x = threadIdx.x, y = threadIdx.y, top = blockIdx.y * 16, first = blockIdx.x * 16;
    float sum = 0;
    for(int start = 0; start < k; start += 16)
    {
        left[y][x]  = top + y < m && start + x < k ? a[(top + y) * k + start + x] : 0;
        right[y][x] = first + y < n && start + x < k ? b[(first + y) * k + start + x] : 0;
        __syncthreads();
#pragma unroll
        for(int i = 0; i < 16; ++i)
            sum += left[y][i] * right[x][i];
        __syncthreads();
    }
    if(top + y < m && first + x < n)
        c[(top + y) * n + first + x] = sum;
}

void lds_gemm(const float* a, const float* b, float* c, int M, int N, int K)
{
    lds_kernel<<<dim3(tiles(N, 16), tiles(M, 16)), dim3(16, 16)>>>(a, b, c, M, N, K);
}

// One wave for each tile of 16 x 16, with the blocks in one row. The parts of K add to c.
template <bool Split>
__global__ void mfma_kernel(const half* a, const half* b, float* c, int m, int n, int k, int part)
{
    const int lane = threadIdx.x % 16, group = threadIdx.x / 16, across = (n + 15) / 16;
    const int top = int(blockIdx.x) / across * 16, first = int(blockIdx.x) % across * 16;
    float4v sum = {};
    for(int round = 0; round < part / 16; ++round)
    {
        const int at = int(blockIdx.y) * part + round * 16 + group * 4;
        half4 x = {}, y = {};
        if(top + lane < m)
            x = *reinterpret_cast<const half4*>(a + (top + lane) * k + at);
        if(first + lane < n)
            y = *reinterpret_cast<const half4*>(b + (first + lane) * k + at);
        sum = __builtin_amdgcn_mfma_f32_16x16x16f16(x, y, sum, 0, 0, 0);
    }
#pragma unroll
    for(int i = 0; i < 4; ++i)
        if(const int row = top + group * 4 + i; row < m && first + lane < n)
        {
            if(Split)
                atomicAdd(c + row * n + first + lane, sum[i]);
            else
                c[row * n + first + lane] = sum[i];
        }
}

void mfma_gemm(const half* a, const half* b, float* c, int M, int N, int K)
{
    mfma_kernel<false><<<tiles(M, 16) * tiles(N, 16), 64>>>(a, b, c, M, N, K, K);
}

void split_gemm(const half* a, const half* b, float* c, int M, int N, int K)
{
    mfma_kernel<true><<<dim3(tiles(M, 16) * tiles(N, 16), 2), 64>>>(a, b, c, M, N, K, K / 2);
}

__global__ void strided_kernel(const float* x, const float* y, float* out, int n)
{
    for(int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += blockDim.x * gridDim.x)
        out[i] = 2 * x[i] + y[i];
}

void grid_stride(const float* x, const float* y, float* out, int N) { strided_kernel<<<8, 64>>>(x, y, out, N); }

__global__ void flat_kernel(const float* in, float* out, int h, int w)
{
    const int i = blockIdx.x * 128 + threadIdx.x;
    if(i < h * w)
        out[i % w * h + i / w] = in[i];
}

void flat_transpose(const float* in, float* out, int H, int W) { flat_kernel<<<tiles(H * W, 128), 128>>>(in, out, H, W); }

__global__ void rows_kernel(const float* in, float* out, int n)
{
    __shared__ float parts[2];
    float sum = 0;
    for(int i = threadIdx.x; i < n; i += 128)
        sum += in[int(blockIdx.x) * n + i];
    for(int step = 32; step; step /= 2)
        sum += __shfl_xor(sum, step);
    if(threadIdx.x % 64 == 0)
        parts[threadIdx.x / 64] = sum;
    __syncthreads();
    if(threadIdx.x == 0)
        out[blockIdx.x] = parts[0] + parts[1];
}

void row_sums(const float* in, float* out, int M, int N) { rows_kernel<<<M, 128>>>(in, out, N); }
