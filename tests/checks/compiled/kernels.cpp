// Small launches, each right or wrong in one way.
#include <hip/hip_runtime.h>
#include <stdexcept>

__global__ void copy_kernel(const float* in, float* out, int n)
{
    const int i = blockIdx.x * 64 + threadIdx.x;
    if(i < n)
        out[i] = in[i];
}

static int tiles(int n) { return (n + 63) / 64; }

void right(const float* in, float* out, int N) { copy_kernel<<<tiles(N), 64>>>(in, out, N); }
void drops_the_tail(const float* in, float* out, int N) { copy_kernel<<<(N + 59) / 64 + (N < 5), 64>>>(in, out, N); }
void whole_tiles(const float* in, float* out, int N) { copy_kernel<<<N / 64, 64>>>(in, out, N); }
void overruns(const float* in, float* out, int N) { copy_kernel<<<tiles(N), 64>>>(in, out, N + N % 2); }
void at_most_four_tiles(const float* in, float* out, int N) { copy_kernel<<<N > 256 ? 4 : tiles(N), 64>>>(in, out, N); }

// Wrong at one size, which no choice of small shapes would meet.
void one_bad_size(const float* in, float* out, int N) { copy_kernel<<<tiles(N), 64>>>(in, out, N - (N == 777)); }

bool multiples_of_32(const float*, float*, int N) { return N % 32 == 0; }
bool multiples_of_64(const float*, float*, int N) { return N % 64 == 0 && N <= 65536; }

__global__ void pairs_kernel(const float* in, float* out)
{
    const int i = 2 * (blockIdx.x * 64 + threadIdx.x);
    out[i]      = in[i];
    out[i + 1]  = in[i];
}

// The host picks a wrong kernel for six tiles only.
void one_bad_case(const float* in, float* out, int N)
{
    if(N == 384)
        pairs_kernel<<<3, 64>>>(in, out);
    else
        right(in, out, N);
}

void two_cases(const float* in, float* out, int N)
{
    if(N % 64 == 0)
        copy_kernel<<<N / 64, 64>>>(in, out, N);
    else
        copy_kernel<<<N / 64 + 1, 64>>>(in, out, N);
}

void twice(const float* in, float* out, int N)
{
    right(in, out, N);
    right(in, out, N);
}

void refuses_odd_sizes(const float* in, float* out, int N)
{
    if(N % 2)
        throw std::invalid_argument("N is odd");
    right(in, out, N);
}

void wrong_if_off(const float* in, float* out, int N, int on) { copy_kernel<<<tiles(N), 64>>>(in, out, on ? N : N - 1); }
void wrong_if_false(const float* in, float* out, int N, bool on) { wrong_if_off(in, out, N, on); }

__global__ void switched_kernel(const float* in, float* out, int n, int on)
{
    const int i = blockIdx.x * 64 + threadIdx.x;
    if(i < n)
        out[i] = on == 0 ? 0 : in[i];
}

void kernel_wrong_if_off(const float* in, float* out, int N, int on) { switched_kernel<<<tiles(N), 64>>>(in, out, N, on); }

__global__ void rows_kernel(const float* in, float* out, int n, int from, int to)
{
    const int i = blockIdx.x * 64 + threadIdx.x;
    if(i < n)
        out[int(blockIdx.y) * to + i] = in[int(blockIdx.y) * from + i];
}

void rows(const float* in, float* out, int M, int N, int ld) { rows_kernel<<<dim3(tiles(N), M), 64>>>(in, out, N, ld, N); }
void ignores_the_stride(const float* in, float* out, int M, int N, int ld) { rows(in, out, M, N, N); }

__global__ void shifted_kernel(const float* in, float* out, int n, int pad)
{
    const int i = blockIdx.x * 64 + threadIdx.x;
    if(i < n)
        out[i] = in[i + pad + (pad + 8) / 9 - 1];
}

// Right for a pad from 1 to 9.
void shifted(const float* in, float* out, int N, int pad) { shifted_kernel<<<tiles(N), 64>>>(in, out, N, pad); }

template <typename Narrow>
__global__ void scale_kernel(const float* in, float* out, float factor, float more)
{
    out[threadIdx.x] = float(Narrow(in[threadIdx.x] * factor)) + more;
}

void rounds(const float* in, float* out) { scale_kernel<_Float16><<<1, 64>>>(in, out, 0.1f, 0); }
void slightly_off(const float* in, float* out) { scale_kernel<float><<<1, 64>>>(in, out, 100, 1); }
void scales(const float* in, float* out, float factor) { scale_kernel<float><<<1, 64>>>(in, out, factor, 0); }

template <bool Barrier>
__global__ void reverse_kernel(const float* in, float* out)
{
    __shared__ float tile[128];
    tile[threadIdx.x] = in[blockIdx.x * 128 + threadIdx.x];
    if(Barrier)
        __syncthreads();
    out[blockIdx.x * 128 + threadIdx.x] = tile[127 - threadIdx.x];
}

void reverses(const float* in, float* out, int B) { reverse_kernel<true><<<B, 128>>>(in, out); }
void races(const float* in, float* out, int B) { reverse_kernel<false><<<B, 128>>>(in, out); }

// The lanes of one wave run in step, so this needs no barrier.
__global__ void wave_kernel(const float* in, float* out)
{
    __shared__ float tile[64];
    tile[threadIdx.x] = in[threadIdx.x];
    out[threadIdx.x]  = tile[63 - threadIdx.x];
}

void one_wave(const float* in, float* out) { wave_kernel<<<1, 64>>>(in, out); }

// -O2 takes the value that nothing sets for the other one.
__global__ void unset_kernel(const float* in, float* out, int n)
{
    const int i = blockIdx.x * 64 + threadIdx.x;
    int step;
    if(threadIdx.x < 32)
        step = 1;
    if(i < n)
        out[i] = in[i * step];
}

void hidden_by_optimising(const float* in, float* out, int N) { unset_kernel<<<tiles(N), 64>>>(in, out, N); }

__global__ void gather_kernel(const float* table, const int* ids, float* out, int n)
{
    const int i = blockIdx.x * 64 + threadIdx.x;
    if(i < n)
        out[i] = table[ids[i]];
}

void gathers(const float* table, const int* ids, float* out, int N, int R) { gather_kernel<<<tiles(N), 64>>>(table, ids, out, N); }

void untyped(const void* in, void* out, int N) { right((const float*)in, (float*)out, N); }
