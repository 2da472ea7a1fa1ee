// Small kernels that use what only some targets have. Each launch is one wave.
#include <hip/hip_runtime.h>

template <class T, int N>
using Vector  = T __attribute__((ext_vector_type(N)));
using Words2  = Vector<int, 2>;
using Halves4 = __fp16 __attribute__((vector_size(8)));
#define IN_LDS(T, address) ((__attribute__((address_space(3))) T*)(address))

// Each 16 lanes read 4 rows of 16 columns, and each lane gets a column of those.
template <int Pitch>
__global__ void transpose_kernel(const _Float16* x, _Float16* y)
{
#ifdef __gfx950__
    __shared__ _Float16 tile[16 * Pitch];
    const int t = threadIdx.x, row = t / 4, column = t % 4 * 4;
#pragma unroll
    for(int i = 0; i < Pitch / 16; ++i)
        ((Vector<_Float16, 4>*)tile)[64 * i + t] = ((const Vector<_Float16, 4>*)x)[64 * i + t];
    __syncthreads();
    *(Halves4*)(y + t % 16 * 16 + t / 16 * 4) =
        __builtin_amdgcn_ds_read_tr16_b64_v4f16(IN_LDS(Halves4, tile + row * Pitch + column));
#endif
}
void transpose_16(const _Float16* x, _Float16* y) { transpose_kernel<16><<<1, 64>>>(x, y); }
void transpose_32(const _Float16* x, _Float16* y) { transpose_kernel<32><<<1, 64>>>(x, y); }

__global__ void async_kernel(const int* x, int* y)
{
#ifdef __gfx950__
    __shared__ Vector<int, 4> tile[64];
    const auto resource = __builtin_amdgcn_make_buffer_rsrc((void*)x, 0, 1024, 0x20000);
    __builtin_amdgcn_raw_ptr_buffer_load_lds(resource, IN_LDS(void, tile), 16, 16 * threadIdx.x, 0, 0, 0);
    __builtin_amdgcn_s_waitcnt(0);
    __syncthreads();
    ((Vector<int, 4>*)y)[threadIdx.x] = tile[threadIdx.x];
#endif
}
void async_copy(const int* x, int* y) { async_kernel<<<1, 64>>>(x, y); }

// c = a b^T for each block, with the lanes as AMD's guide gives them. `Wrong` takes D's rows for columns.
template <int Kind, class T, class R, int Side, int K, int Blocks, bool Wrong>
__global__ void product_kernel(const T* a, const T* b, R* c)
{
#ifdef __gfx950__
    constexpr int held = Side * K * Blocks / 64, results = Side * Side * Blocks / 64;
    const int t = threadIdx.x, start = t % (Side * Blocks) * K + t / (Side * Blocks) * held;
    const auto x = *(const Vector<T, held>*)(a + start), y = *(const Vector<T, held>*)(b + start);
    Vector<R, results> d = 0;
    if constexpr(Kind == 0) d = __builtin_amdgcn_mfma_f32_16x16x32_f16(x, y, d, 0, 0, 0);
    if constexpr(Kind == 1) d = __builtin_amdgcn_mfma_f32_4x4x4f16(x, y, d, 0, 0, 0);
    if constexpr(Kind == 2) d = __builtin_amdgcn_mfma_f64_16x16x4f64(x[0], y[0], d, 0, 0, 0);
    if constexpr(Kind == 3) d[0] = __builtin_amdgcn_mfma_f64_4x4x4f64(x[0], y[0], 0, 0, 0, 0);
    if constexpr(Kind == 4) d = __builtin_amdgcn_mfma_f32_16x16x4f16(x, y, d, 0, 0, 0);
#pragma unroll
    for(int slot = 0; slot < results; ++slot)
    {
        const int rows[]   = {t / 16 * 4 + slot, slot, t / 16 + 4 * slot, t / 16, t / 16 * 4 + slot % 4};
        const int blocks[] = {0, t / 4, 0, t / 4 % 4, slot / 4};
        const int row = rows[Kind], column = t % Side;
        c[blocks[Kind] * Side * Side + (Wrong ? column * Side + row : row * Side + column)] = d[slot];
    }
#endif
}
#define PRODUCT(name, kind, T, R, ...) \
    void name(const T* a, const T* b, R* c) { product_kernel<kind, T, R, __VA_ARGS__><<<1, 64>>>(a, b, c); }
PRODUCT(double_rate, 0, _Float16, float, 16, 32, 1, false)
PRODUCT(small_blocks, 1, _Float16, float, 4, 4, 16, false)
PRODUCT(small_blocks_wrong, 1, _Float16, float, 4, 4, 16, true)
PRODUCT(doubles, 2, double, double, 16, 4, 1, false)
PRODUCT(doubles_in_blocks, 3, double, double, 4, 4, 4, false)
PRODUCT(large_blocks, 4, _Float16, float, 16, 4, 4, false)

// The same for 16 x 16 x 128, with A in fp8 and B in bf8.
using fp8_t = _BitInt(8);
using bf8_t = unsigned _BitInt(8);
template <int Scale>
__global__ void small_floats_kernel(const fp8_t* a, const bf8_t* b, float* c)
{
#ifdef __gfx950__
    const int t = threadIdx.x, start = t % 16 * 128 + t / 16 * 32;
    const auto x = *(const Vector<int, 8>*)(a + start), y = *(const Vector<int, 8>*)(b + start);
    const auto d = __builtin_amdgcn_mfma_scale_f32_16x16x128_f8f6f4(x, y, Vector<float, 4>(0), 0, 1, 0, Scale, 0, 0);
#pragma unroll
    for(int slot = 0; slot < 4; ++slot) c[(t / 16 * 4 + slot) * 16 + t % 16] = d[slot];
#endif
}
void small_floats(const fp8_t* a, const bf8_t* b, float* c) { small_floats_kernel<0><<<1, 64>>>(a, b, c); }
void scaled_floats(const fp8_t* a, const bf8_t* b, float* c) { small_floats_kernel<128><<<1, 64>>>(a, b, c); }

// The range is 32 elements, and the scalar offset 8 of them.
template <int Flags>
__global__ void buffer_kernel(const int* x, int* y)
{
    const auto resource = __builtin_amdgcn_make_buffer_rsrc((void*)x, 0, 128, Flags);
    y[threadIdx.x]      = __builtin_amdgcn_raw_buffer_load_b32(resource, 4 * threadIdx.x, 32, 0);
}
void rdna_buffer(const int* x, int* y) { buffer_kernel<0x31014000><<<1, 32>>>(x, y); }
void cdna_buffer(const int* x, int* y) { buffer_kernel<0x20000><<<1, 32>>>(x, y); }

__global__ void reverse_kernel(const int* x, int* y)
{
    __shared__ int tile[64];
    tile[threadIdx.x] = x[threadIdx.x];
    __syncthreads();
    y[threadIdx.x] = tile[63 - threadIdx.x];
}
void reverse(const int* x, int* y) { reverse_kernel<<<1, 64>>>(x, y); }

template <int Kind>
__global__ void own_kernel(int* y)
{
#ifdef __gfx1250__
    __shared__ Words2 tile[32];
    if constexpr(Kind == 0) __builtin_amdgcn_s_wait_asynccnt(0);
    if constexpr(Kind == 1) __builtin_amdgcn_s_barrier_signal(-3), __builtin_amdgcn_s_barrier_wait(-3);
    if constexpr(Kind == 2) asm volatile("s_waitcnt vmcnt(0)");
    if constexpr(Kind == 3)
    {
        tile[threadIdx.x] = 1;
        y[threadIdx.x]    = __builtin_amdgcn_ds_load_tr8_b64_v2i32(IN_LDS(Words2, tile + threadIdx.x))[0];
    }
#endif
}
void async_counter(int* y) { own_kernel<0><<<1, 32>>>(y); }
void cluster_barrier(int* y) { own_kernel<1><<<1, 32>>>(y); }
void old_wait(int* y) { own_kernel<2><<<1, 32>>>(y); }
void transposing_load(int* y) { own_kernel<3><<<1, 32>>>(y); }
