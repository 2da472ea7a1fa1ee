// Values that real arithmetic would get right and a GPU would not: NaNs behind a mask, and loads not waited for.
#include <float.h>
#include <hip/hip_runtime.h>

// One thread for each row of x.
#define BY_ROW(name, ...)                                                                   \
    __global__ void name##_kernel(const float* x, const float* y, float* out, int M, int N) \
    {                                                                                       \
        const int m = blockIdx.x * 64 + threadIdx.x;                                        \
        if(m >= M)                                                                          \
            return;                                                                         \
        x += m * N;                                                                         \
        float total = 0, other = 0;                                                         \
        __VA_ARGS__                                                                         \
    }                                                                                       \
    void name(const float* x, const float* y, float* out, int M, int N)                     \
    {                                                                                       \
        name##_kernel<<<(M + 63) / 64, 64>>>(x, y, out, M, N);                              \
    }
#define EACH _Pragma("nounroll") for(int j = 0; j < N; ++j)
#define WEIGHT(visible) expf((visible) ? x[j] : -INFINITY)

BY_ROW(lower_softmax, EACH total += WEIGHT(j <= m); EACH out[m * N + j] = WEIGHT(j <= m) / total;)
BY_ROW(strictly_lower_softmax, EACH total += WEIGHT(j < m); EACH out[m * N + j] = WEIGHT(j < m) / total;)
BY_ROW(masked_times_root, EACH total += WEIGHT(j <= m); EACH out[m * N + j] = WEIGHT(j <= m) / total * sqrtf(y[j]);)
BY_ROW(divided_behind_mask, EACH total += (j <= m ? x[j] / y[j] : 0.f) / y[j]; out[m] = total;)
BY_ROW(late_window, EACH total += WEIGHT(m - 3000 <= j), other += WEIGHT(m - 3000 <= j) * y[j]; out[m] = other / total;)
BY_ROW(prefix_sums, EACH total += j <= m ? x[j] : 0.f; out[m] = total;)
BY_ROW(largest_by_choice, other = -INFINITY; EACH other = x[j] > other ? x[j] : other; out[m] = other;)
BY_ROW(softmax_from_lowest, other = -FLT_MAX; EACH {
    const float next = fmaxf(other, x[j]);
    total = total * expf(other - next) + expf(x[j] - next), other = next;
} EACH out[m * N + j] = expf(x[j] - other) / total;)

__global__ void largest_magnitude_kernel(const float* x, float* out, int N)
{
    float best = 0;
    for(int j = threadIdx.x; j < N; j += 64)
        best = fmaxf(best, fabsf(x[int(blockIdx.x) * N + j]));
    for(int step = 32; step; step /= 2)
        best = fmaxf(best, __shfl_xor(best, step));
    if(threadIdx.x == 0)
        out[blockIdx.x] = best;
}
void largest_magnitude(const float* x, const float* y, float* out, int M, int N)
{
    largest_magnitude_kernel<<<M, 64>>>(x, out, N);
}

using Resource = int __attribute__((ext_vector_type(4)));

__device__ Resource resource(const void* base)
{
    const struct __attribute__((packed)) { const void* base; unsigned bytes, flags; } fields{base, 256, 0x20000};
    return __builtin_bit_cast(Resource, fields);
}

__device__ float start_load(const float* x, int i)
{
    float value;
    asm volatile("buffer_load_dword %0, %1, %2, 0 offen" : "=v"(value) : "v"(4 * i), "s"(resource(x)) : "memory");
    return value;
}

// One wave copies 64 elements.
#define BY_WAVE(name, ...)                                    \
    __global__ void name##_kernel(const float* x, float* out) \
    {                                                         \
        __shared__ float staged[64];                          \
        const int t = threadIdx.x;                            \
        __VA_ARGS__                                           \
    }                                                         \
    void name(const float* x, float* out) { name##_kernel<<<1, 64>>>(x, out); }
#define WAIT asm volatile("s_waitcnt vmcnt(0)" ::: "memory")
#define COPY_TO_LDS                                                                           \
    asm volatile("s_mov_b32 m0, %0\n s_nop 0\n buffer_load_dword %1, %2, 0 offen lds" ::"s"(  \
                     unsigned(size_t((__attribute__((address_space(3))) float*)staged))),     \
                 "v"(4 * t), "s"(resource(x)) : "memory")

BY_WAVE(waited, const float v = start_load(x, t); WAIT; out[t] = v;)
BY_WAVE(not_waited, out[t] = start_load(x, t);)
BY_WAVE(one_left_pending, const float v = start_load(x, t); asm volatile("s_waitcnt vmcnt(1)" ::: "memory"); out[t] = v;)
BY_WAVE(barrier_as_wait, const float v = start_load(x, t); __syncthreads(); out[t] = v;)
BY_WAVE(waited_copy, COPY_TO_LDS; WAIT; __syncthreads(); out[63 - t] = staged[63 - t];)
BY_WAVE(barrier_as_wait_for_copy, COPY_TO_LDS; __syncthreads(); out[63 - t] = staged[63 - t];)
BY_WAVE(unused_load, const float v = start_load(x, t); WAIT; start_load(x, 63 - t); out[t] = v;)
BY_WAVE(stored_in_the_same_text, float v;
        asm volatile("buffer_load_dword %0, %1, %2, 0 offen\n buffer_store_dword %0, %1, %3, 0 offen\n s_waitcnt vmcnt(0)"
                     : "=&v"(v) : "v"(4 * t), "s"(resource(x)), "s"(resource(out)) : "memory");)
BY_WAVE(offset_overwritten, float v;
        asm volatile("buffer_load_dword %0, %1, %2, 0 offen\n s_waitcnt vmcnt(0)\n buffer_store_dword %0, %1, %3, 0 offen"
                     : "=v"(v) : "v"(4 * t), "s"(resource(x)), "s"(resource(out)) : "memory");)
