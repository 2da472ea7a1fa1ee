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

void ignores_a_size(const float* in, float* out, int N, int unused) { right(in, out, N); }

template <typename Index>
__global__ void narrow_kernel(const float* in, float* out, int n)
{
    const Index i = blockIdx.x * 64 + threadIdx.x;
    if(i < n)
        out[i] = in[i];
}

void short_index(const float* in, float* out, int N) { narrow_kernel<unsigned short><<<tiles(N), 64>>>(in, out, N); }

__global__ void bias_kernel(const float* in, const float* bias, float* out, int m, int n)
{
    const int row = blockIdx.y * 4 + threadIdx.y, column = blockIdx.x * 16 + threadIdx.x;
    if(row < m && column < n)
        out[row * n + column] = in[row * n + column] + bias[column];
}

void adds_bias(const float* in, const float* bias, float* out, int M, int N)
{
    bias_kernel<<<dim3((N + 15) / 16, (M + 3) / 4), dim3(16, 4)>>>(in, bias, out, M, N);
}

// Each of these is wrong only at sizes that no small run meets.
template <int Fault>
__global__ void late_kernel(float* in, float* out, volatile int* seen, int n)
{
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    int from    = i;
    if(Fault == 1)
        from -= (__builtin_amdgcn_ds_bpermute(4 * (threadIdx.x + 32), i) - i - 32) * (blockIdx.x == 20000);
    if(i >= n)
        return;
    if(Fault == 2)
    {
        const int before = seen[i];
        seen[i]          = 12345;
        from             = before != seen[i] && i > 7000 ? -1 : i;
    }
    out[i] = in[Fault == 3 && i == 4295 ? 0 : from];
    if(Fault == 0 && i == 7777)
        in[i] = 0;
}

void clobbers(float* in, float* out, int N) { late_kernel<0><<<tiles(N), 64>>>(in, out, nullptr, N); }
void half_a_wave(float* in, float* out, int N) { late_kernel<1><<<(N + 31) / 32, 32>>>(in, out, nullptr, N); }
void reads_again(float* in, float* out, int* seen, int N) { late_kernel<2><<<tiles(N), 64>>>(in, out, seen, N); }
void one_wrong_element(float* in, float* out, int N) { late_kernel<3><<<tiles(N), 64>>>(in, out, nullptr, N); }

void guard_wraps(const float* in, float* out, int N)
{
    if(unsigned(N) * N > 900u)
        __builtin_trap();
    copy_kernel<<<16, 64>>>(in, out, N);
}

void never_reached(const float* in, float* out, int N)
{
    if(N == 7777)
        __builtin_unreachable();
    right(in, out, N);
}

void short_size(const float* in, float* out, short N) { right(in, out, N); }

__global__ void scoped_kernel(const float* in, float* out)
{
    __hip_atomic_fetch_add(out + threadIdx.x, in[threadIdx.x], __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_WORKGROUP);
}

void atomic_in_a_block(const float* in, float* out, int B) { scoped_kernel<<<B, 64>>>(in, out); }

__global__ void fenced_kernel(const float* in, float* out)
{
    __shared__ float tile[128];
    tile[threadIdx.x] = in[blockIdx.x * 128 + threadIdx.x];
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup", "global");
    __builtin_amdgcn_s_barrier();
    out[blockIdx.x * 128 + threadIdx.x] = tile[127 - threadIdx.x];
}

void fence_without_lds(const float* in, float* out, int B) { fenced_kernel<<<B, 128>>>(in, out); }

bool multiples_of_64_and_one_more(const float*, float*, int N) { return N % 64 == 0 || N == 9999; }

template <int Flags>
__global__ void resource_kernel(const int* in, int* out)
{
    const auto source = __builtin_amdgcn_make_buffer_rsrc(const_cast<int*>(in), 0, 256, Flags);
    out[63 - threadIdx.x] = __builtin_amdgcn_raw_buffer_load_b32(source, 4 * threadIdx.x, 0, 0);
}

void valid_resource(const int* in, int* out) { resource_kernel<0x20000><<<1, 64>>>(in, out); }
void resource_of_no_format(const int* in, int* out) { resource_kernel<0><<<1, 64>>>(in, out); }
