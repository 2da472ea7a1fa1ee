// One small case for each instruction. Every thread has a row of words in each of the four buffers.
#include <hip/hip_runtime.h>
#include <hip/hip_bf16.h>
#include <hip/hip_bfloat16.h>
#include <hip/hip_fp16.h>

constexpr int ROW = 64, BLOCKS = 2, THREADS = 128;

template <class T, int N>
using Vector = T __attribute__((ext_vector_type(N)));
using Half2  = Vector<_Float16, 2>;
using Bf2    = Vector<__bf16, 2>;
using Words2 = Vector<int, 2>;
using Words4 = Vector<int, 4>;
using Long   = unsigned long long;

template <class T>
concept HasMembers = requires(T vector) { vector.x; };

// Reads as whatever type an instruction wants. Clang's two kinds of vector would otherwise get one symbol.
struct Row
{
    const unsigned* words;
    template <class T, bool = HasMembers<T>>
    __device__ operator T() const { return *reinterpret_cast<const T*>(words); }
    __device__ unsigned operator[](int place) const { return words[place]; }
};

// Each value starts at a new word.
struct Output
{
    unsigned* words;
    template <class... Values, bool = (HasMembers<Values> || ...)>
    __device__ void operator()(Values... values)
    {
        ((__builtin_memcpy(words, &values, sizeof(values)), words += (sizeof(values) + 3) / 4), ...);
    }
};

// A test picks its case by the hash of the name, so that the file is read only once for each target.
constexpr int hash(const char* name) { return *name ? (31ull * hash(name + 1) + *name) % INT_MAX : 0; }
template <int Number>
struct Case;
#define CASE(name, ...)                                                                                     \
    template <>                                                                                             \
    struct Case<__COUNTER__>                                                                                \
    {                                                                                                       \
        static constexpr int key = hash(#name);                                                             \
        [[gnu::noinline]] static __device__ void run(unsigned* A, unsigned* B, unsigned* C, unsigned* D)    \
        {                                                                                                   \
            const int id = blockIdx.x * THREADS + threadIdx.x;                                              \
            const Row a{A + id * ROW}, b{B + id * ROW}, c{C + id * ROW};                                    \
            Output put{D + id * ROW};                                                                       \
            __VA_ARGS__;                                                                                    \
        }                                                                                                   \
    };
#define AMD(name) __builtin_amdgcn_##name
#define TO(space, T, place) ((__attribute__((address_space(space))) T*)(place))

#ifdef __gfx90a__
#define CDNA2(...) __VA_ARGS__
#else
#define CDNA2(...)
#endif
#ifdef __gfx942__
#define CDNA3(...) __VA_ARGS__
#else
#define CDNA3(...)
#endif
#ifdef __gfx950__
#define CDNA4(...) __VA_ARGS__
#else
#define CDNA4(...)
#endif
#ifdef __gfx1100__
#define RDNA3(...) __VA_ARGS__
#else
#define RDNA3(...)
#endif
#ifdef __gfx1201__
#define RDNA4(...) __VA_ARGS__
#else
#define RDNA4(...)
#endif
#define CDNA(...) CDNA2(__VA_ARGS__) CDNA3(__VA_ARGS__) CDNA4(__VA_ARGS__)
#define RDNA(...) RDNA3(__VA_ARGS__) RDNA4(__VA_ARGS__)
#define WITH_FP8(...) CDNA3(__VA_ARGS__) CDNA4(__VA_ARGS__) RDNA4(__VA_ARGS__)

// Lanes. Those whose c[0] is zero are idle, and the assembly makes them load x all the same.

#define LANES(name, ...) CASE(name, int x = a, y = b; asm volatile("" : "+v"(x)); if(c[0]) { __VA_ARGS__; })
#define SHUFFLES(width) \
    put(__shfl(x, y, width), __shfl_up(x, y & 7, width), __shfl_down(x, y & 7, width), __shfl_xor(x, y & 31, width))
#define DPP(control) put(AMD(update_dpp)(y, x, control, 15, 15, false), AMD(update_dpp)(y, x, control, 0xB, 0x6, true))

LANES(shuffles, SHUFFLES(warpSize); SHUFFLES(8))
CASE(wide_shuffles, put(__shfl_xor(double(a), 1), __shfl_xor(_Float16(a), 2), __shfl(7, int(b))))
LANES(votes, put(__ballot(x & 1), __activemask(), __any(x % 32 == 0), __all(x % 32 != 0), __lane_id(),
                 AMD(fcmpf)(x & 3, y & 3, 4), AMD(read_exec)(), AMD(mbcnt_lo)(x, 3)))
LANES(single_lanes, put(AMD(readfirstlane)(x), AMD(readlane)(x, 5), AMD(readlane)(x, threadIdx.x / warpSize)))
LANES(permutes, put(AMD(ds_bpermute)(y, x), AMD(ds_permute)(y, x), AMD(ds_swizzle)(x, 0x801B),
                    AMD(ds_swizzle)(x, 0x101F), AMD(ds_swizzle)(x, 0x0078)))
LANES(dpp, DPP(0x1B); DPP(0x103); DPP(0x112); DPP(0x125); DPP(0x140); DPP(0x141); DPP(0x157);
      CDNA(DPP(0x130); DPP(0x134); DPP(0x138); DPP(0x13C); DPP(0x142); DPP(0x143)) RDNA(DPP(0x165)))
LANES(row_permutes, RDNA(put(AMD(mov_dpp8)(x, 01357246), AMD(permlane16)(y, x, 0xb3a29180, 0xf7e6d5c4, true, false),
                             AMD(permlanex16)(y, x, 0xb3a29180, 0xf7e6d5c4, false, false),
                             AMD(permlanex16)(y, x, 0xb3a29180, 0xf7e6d5c4, false, true))))
CASE(scan_of_rows, unsigned x = a; x += AMD(mov_dpp)(x, 0x111, 15, 15, true); x += AMD(mov_dpp)(x, 0x112, 15, 15, true);
     AMD(sched_barrier)(0); AMD(s_setprio)(1); AMD(sched_group_barrier)(8, 1, 0); AMD(iglp_opt)(0);
     x += AMD(mov_dpp)(x, 0x114, 15, 15, true); x += AMD(mov_dpp)(x, 0x118, 15, 15, true); put(x))
CASE(dpp_from_nowhere, put(AMD(mov_dpp)(a[0], 0x111, 15, 15, false)))
CASE(swaps, CDNA4(put(AMD(permlane16_swap)(a, b, false, false), AMD(permlane32_swap)(a, b, false, false))))
CASE(block_votes, put(__syncthreads_count(a[0] & 1), __syncthreads_or(id == 3), __syncthreads_and(id != 3)))

using Halves4 = __fp16 __attribute__((vector_size(8)));
using Halves8 = __fp16 __attribute__((vector_size(16)));
CASE(transposing_reads, CDNA4(__shared__ Long tile[THREADS]; tile[threadIdx.x] = a; __syncthreads();
                              put(AMD(ds_read_tr16_b64_v4f16)(TO(3, Halves4, tile + threadIdx.x)),
                                  AMD(ds_read_tr8_b64_v2i32)(TO(3, Words2, tile + threadIdx.x))))
                        RDNA4(put(AMD(global_load_tr_b128_v8f16)(TO(1, Halves8, a.words)),
                                  AMD(global_load_tr_b64_v2i32)(TO(1, Words2, a.words)))))
LANES(transposing_read_with_idle_lanes, RDNA4(put(AMD(global_load_tr_b64_v2i32)(TO(1, Words2, a.words)))))

// Matrices. The rows of a, b and c are the registers of A, B and C.

#define MFMA(name, ...) put(AMD(mfma_##name)(a, b, c, __VA_ARGS__))
#define ON(targets, name) CASE(mfma_##name, targets(MFMA(name, 0, 0, 0)))
ON(CDNA, f32_16x16x16f16) ON(CDNA, f32_32x32x8f16) ON(CDNA, f32_16x16x16bf16_1k) ON(CDNA, f32_32x32x8bf16_1k)
ON(CDNA, f32_16x16x4f32) ON(CDNA, f32_32x32x2f32) ON(CDNA, f64_16x16x4f64)
ON(CDNA, f32_32x32x1f32) ON(CDNA, f32_16x16x1f32) ON(CDNA, f32_4x4x1f32)
ON(CDNA, f32_32x32x4f16) ON(CDNA, f32_16x16x4f16) ON(CDNA, f32_4x4x4f16) ON(CDNA, f32_4x4x4bf16_1k)
ON(CDNA, i32_32x32x4i8) ON(CDNA, i32_4x4x4i8)
ON(CDNA2, f32_16x16x8bf16) ON(CDNA2, f32_32x32x4bf16) ON(CDNA2, f32_4x4x2bf16)
ON(CDNA2, i32_16x16x16i8) ON(CDNA2, i32_32x32x8i8)
ON(CDNA3, f32_16x16x8_xf32) ON(CDNA3, f32_32x32x4_xf32)
#define FROM_CDNA3(...) CDNA3(__VA_ARGS__) CDNA4(__VA_ARGS__)
#define MFMA_FP8(kinds) ON(FROM_CDNA3, f32_16x16x32_##kinds) ON(FROM_CDNA3, f32_32x32x16_##kinds)
MFMA_FP8(fp8_fp8) MFMA_FP8(fp8_bf8) MFMA_FP8(bf8_fp8) MFMA_FP8(bf8_bf8)
ON(FROM_CDNA3, i32_16x16x32_i8) ON(FROM_CDNA3, i32_32x32x16_i8)
ON(CDNA4, f32_16x16x32_f16) ON(CDNA4, f32_32x32x16_f16) ON(CDNA4, f32_16x16x32_bf16) ON(CDNA4, f32_32x32x16_bf16)
ON(CDNA4, i32_16x16x64_i8) ON(CDNA4, i32_32x32x32_i8)
#define F8F6F4(shape, ...) \
    CDNA4(const Vector<int, 8> x = a, y = b; put(AMD(mfma_scale_f32_##shape##_f8f6f4)(x, y, c, __VA_ARGS__)))
CASE(mfma_f32_16x16x128_fp8_bf8, F8F6F4(16x16x128, 0, 1, 0, 0, 0, 0))
CASE(mfma_f32_32x32x64_bf8_fp8, F8F6F4(32x32x64, 1, 0, 0, 0, 0, 0))
CASE(broadcast_of_a, CDNA(MFMA(f32_16x16x4f16, 1, 1, 0)))
CASE(rotation_of_b, CDNA(MFMA(f32_16x16x4f16, 0, 0, 3)))

#define MFMA_IN_ASSEMBLY(name, results)                                                        \
    CASE(asm_##name, CDNA(Vector<float, results> sum = c; const Words2 x = a, y = b;           \
                          asm volatile("v_" #name " %0, %1, %2, %3 ; sum\n s_nop 3"            \
                                       : "+a"(sum) : "v"(x), "v"(y), "a"(sum)); put(sum)))
MFMA_IN_ASSEMBLY(mfma_f32_32x32x8f16, 16) MFMA_IN_ASSEMBLY(mfma_f32_16x16x16bf16_1k, 4)
MFMA_IN_ASSEMBLY(mfma_f32_4x4x4f16, 4)

#define WMMA(name, on_rdna3, ...) \
    CASE(wmma_##name, RDNA3(on_rdna3) RDNA4(put(AMD(wmma_##name##_w32_gfx12)(__VA_ARGS__))))
#define WMMA_F32(name) WMMA(name, put(AMD(wmma_##name##_w32)(a, b, c)), a, b, c)
#define WMMA_F16(name) WMMA(name, put(AMD(wmma_##name##_w32)(a, b, c, false)), a, b, c)
#define WMMA_I32(name) WMMA(name, put(AMD(wmma_##name##_w32)(true, a, false, b, c, false)), true, a, false, b, c, false)
#define WMMA_FP8(kinds) WMMA(f32_16x16x16_##kinds, , a, b, c)
WMMA_F32(f32_16x16x16_f16) WMMA_F32(f32_16x16x16_bf16) WMMA_F16(f16_16x16x16_f16) WMMA_F16(bf16_16x16x16_bf16)
WMMA_I32(i32_16x16x16_iu8) WMMA_I32(i32_16x16x16_iu4) WMMA(i32_16x16x32_iu4, , true, a, false, b, c, false)
WMMA_FP8(fp8_fp8) WMMA_FP8(fp8_bf8) WMMA_FP8(bf8_fp8) WMMA_FP8(bf8_bf8)
CASE(wmma_into_high_halves, RDNA3(put(AMD(wmma_f16_16x16x16_f16_tied_w32)(a, b, c, true))))

// Arithmetic and conversions.

#define FP8(kind)                                                                                              \
    CASE(from_##kind, WITH_FP8(put(AMD(cvt_f32_##kind)(a, 2), AMD(cvt_pk_f32_##kind)(a, true)); float x;       \
                               asm("v_cvt_f32_" #kind " %0, %1, src0_sel:BYTE_1" : "=v"(x) : "v"(a[0])); put(x))) \
    CASE(to_##kind, WITH_FP8(put(AMD(cvt_pk_##kind##_f32)(a, b, c, true)); int x;                              \
                             asm("v_cvt_pk_" #kind "_f32 %0, %1, %2\n v_cvt_pk_" #kind "_f32 %0, %2, %1, op_sel:[0, 0, 1]" \
                                 : "=v"(x) : "v"(a[0]), "v"(b[0])); put(x)))                                   \
    CASE(at_random_to_##kind, WITH_FP8(put(AMD(cvt_sr_##kind##_f32)(a, b, c, 1)));                             \
                              CDNA4(put(AMD(cvt_scalef32_sr_##kind##_f32)(c, a, b, 1.f, 1))))                  \
    CASE(scaled_from_##kind, CDNA4(put(AMD(cvt_scalef32_f32_##kind)(a, b, 1), AMD(cvt_scalef32_pk_f32_##kind)(a, b, true), \
                                       AMD(cvt_scalef32_pk_f16_##kind)(a, b, false),                           \
                                       AMD(cvt_scalef32_pk_bf16_##kind)(a, b, true))))                         \
    CASE(scaled_to_##kind, CDNA4(Vector<short, 2> unset; const float x = a;                                    \
                                 put(AMD(cvt_scalef32_pk_##kind##_f32)(c, x, -x, b, true),                     \
                                     AMD(cvt_scalef32_pk_##kind##_f16)(c, Row{a.words + 1}, b, false),         \
                                     AMD(cvt_scalef32_pk_##kind##_bf16)(unset, Row{a.words + 2}, b, false)[0])))
FP8(fp8) FP8(bf8)

CASE(words, put(AMD(perm)(a, b, c[0] & 0x0F0F0F0F), AMD(perm)(a, b, 0x0D0C0500), AMD(ubfe)(a, b, c), AMD(sbfe)(a, b, c),
                AMD(alignbit)(a, b, c), AMD(alignbyte)(a, b, c[0] & 3), AMD(sad_u8)(a, b, c), AMD(sad_u16)(a, b, c)))
CASE(integer_dots, CDNA(put(AMD(sdot4)(a, b, c, false), AMD(sdot8)(a, b, c, true)));
                   RDNA(put(AMD(sudot4)(true, a, true, b, c, false), AMD(sudot8)(true, a, true, b, c, true)));
                   put(AMD(udot4)(a, b, c, true)); RDNA(put(AMD(sudot4)(false, a, false, b, c, true))))
CASE(floats, put(AMD(rcpf)(a), AMD(sqrtf)(a), AMD(exp2f)(a), AMD(logf)(a), AMD(fractf)(a), AMD(fmed3f)(a, b, c),
                 AMD(cvt_pkrtz)(a, b), _Float16(AMD(fracth)(_Float16(float(a)))), _Float16(AMD(fmed3h)(a[0] % 8, 2, 5))))
CASE(float_dot, put(AMD(fdot2)(a, b, c, false)))
CASE(random_bits, CDNA4(put(AMD(prng_b32)(a), AMD(prng_b32)(AMD(s_memrealtime)() * (id + 1)))))

#define ASM(text) { unsigned x = c; asm volatile(text : "+v"(x) : "v"(a[0]), "v"(b[0])); put(x); }
CASE(asm_words, ASM("v_and_b32 %0, %1, %2") ASM("v_and_or_b32 %0, %1, %2, %0") ASM("v_add3_u32 %0, %0, %1, 1")
     ASM("v_lshrrev_b32 %0, 4, %1") ASM("v_bfe_u32 %0, %1, 16, 3") ASM("v_sad_u32 %0, %1, %2, %0")
     ASM("v_dot4_i32_i8 %0, %1, %2, %0\n s_nop 2") ASM("v_cvt_off_f32_i4 %0, %1, src0_sel:BYTE_2")
     ASM("v_cmp_lt_u32 vcc, %1, %2\n v_cndmask_b32 %0, %1, %2, vcc") ASM("v_lshl_or_b32 %0, %1, 8, %2"))
CASE(asm_floats, ASM("v_fmac_f32 %0, %1, %2") ASM("v_mac_f32 %0, %1, %2") ASM("v_add_f32_e64 %0, |%1|, 1.0")
     ASM("v_mul_f32_e32 %0, -%1, %2") ASM("v_max3_f32 %0, %0, abs(%1), abs(%2)") ASM("v_rcp_f32 %0, %1")
     ASM("v_exp_f32 %0, %1 ; base 2") ASM("v_cvt_pk_f16_f32 %0, %1, %2") ASM("v_cvt_pk_bf16_f32 %0, %1, %2");
     Vector<float, 2> pair = a; asm("v_pk_mul_f32 %0, %0, %1" : "+v"(pair) : "v"(Long(b))); put(pair))
CASE(asm_halves, ASM("v_pk_mul_f16 %0, %1, %2") ASM("v_pk_add_f16 %0, %1, %2 neg_lo:[0,1] neg_hi:[1,0]")
     ASM("v_pk_fma_f16 %0, %1, %2, %0"))
CASE(asm_dots, ASM("v_dot2_f32_f16 %0, %1, %2, %0") ASM("v_dot2c_f32_f16_dpp %0, %1, %2 dpp8:[3, 3, 3, 3, 3, 3, 3, 3]"))
CASE(asm_nan_test, unsigned x = a; Long is_nan;
     CDNA(asm("v_cmp_u_f32 %0, %1, %1\n v_cndmask_b32 %1, %1, %2, %0" : "=s"(is_nan), "+v"(x) : "v"(b[0]))); put(x))

// Buffers. A test chooses each thread's offset in a[0], and the range in b[0] of the first thread.

constexpr int FLAGS = warpSize == 64 ? 0x20000 : 0x31004000; // CK's, for gfx9 and for RDNA
template <class T>
__device__ Words4 resource(const T* base, unsigned bytes)
{
    return {int(Long(base)), int(Long(base) >> 32), int(bytes), FLAGS};
}
#define BUFFER(base) AMD(make_buffer_rsrc)((void*)(base), 0, B[0], FLAGS)
__device__ int buffer_add(int, Words4, int, int, int) __asm("llvm.amdgcn.raw.buffer.atomic.add.i32");
__device__ Half2 buffer_add(Half2, Words4, int, int, int) __asm("llvm.amdgcn.raw.buffer.atomic.fadd.v2f16");
__device__ void buffer_to_lds(Words4, __attribute__((address_space(3))) unsigned*, int, int, int, int, int)
    __asm("llvm.amdgcn.raw.buffer.load.lds");

CASE(buffer_loads, put(AMD(raw_buffer_load_b128)(BUFFER(C), a, 0, 0), AMD(raw_buffer_load_b64)(BUFFER(C), a, 0, 0),
                       AMD(raw_buffer_load_b32)(BUFFER(C), a, 0, 0), unsigned(AMD(raw_buffer_load_b8)(BUFFER(C), a, 0, 0))))
CASE(buffer_load_with_scalar_offset, put(AMD(raw_buffer_load_b32)(BUFFER(C), a, 16, 0)))
CASE(buffer_store, AMD(raw_buffer_store_b128)(c, BUFFER(D), a, 0, 0))
CASE(buffer_atomic, put(buffer_add(1, resource(C, B[0]), a, 0, 0)))
CASE(buffer_atomic_of_halves, buffer_add(Half2{1, 2}, resource(C, B[0]), a, 0, 0))

#define WHERE_FLAGGED(text) "v_cmpx_le_u32 exec, 1, %[flag]\n" text "\n s_mov_b64 exec %[saved]"
#define FLAG [flag] "v"(a[1]), [saved] "s"(AMD(read_exec)())
#define ASM_LOAD(...)                                                                                 \
    CDNA(Words4 x = {7, 7, 7, 7};                                                                     \
         asm volatile(WHERE_FLAGGED("buffer_load_dwordx4 %0, %1, %2, 0 offen offset:%3")              \
                      : "+v"(x) : "v"(a[0]), "s"(resource(C, B[0])), "n"(4), FLAG : "memory");        \
         __VA_ARGS__; put(x))
CASE(asm_buffer_load, ASM_LOAD(asm volatile("s_waitcnt vmcnt(%0)" : : "n"(0) : "memory")))
CASE(asm_buffer_load_not_awaited, ASM_LOAD())
CASE(asm_buffer_store, CDNA(asm volatile(WHERE_FLAGGED("buffer_store_dwordx4 %0, %1, %2, 0 offen offset:0")
                                         : : "v"(Words4(c)), "v"(a[0]), "s"(resource(D, B[0])), FLAG : "memory")))
CASE(asm_global_atomic, CDNA(asm volatile(WHERE_FLAGGED("global_atomic_pk_add_bf16 %0, %1, %2 offset:4")
                                          : : "v"(a[0]), "v"(Bf2{1, 2}), "s"(C), FLAG : "memory")))
CASE(asm_lds, __shared__ Words2 tile[THREADS]; tile[threadIdx.x] = a; __syncthreads(); Words2 x; unsigned byte;
     asm volatile("ds_read_b64 %0, %2 offset:0\n ds_read_u8 %1, %2 offset:5\n s_waitcnt lgkmcnt(0)"
                  : "=v"(x), "=v"(byte) : "v"(unsigned(Long(TO(3, Words2, tile + (threadIdx.x ^ 65))))) : "memory");
     put(x, byte))

// Each wave fills its own part of the tile, and each thread then reads what a thread of the other wave loaded.
#define TO_LDS(name, words, wait, ...)                                                              \
    CASE(name, __shared__ unsigned tile[THREADS * words];                                           \
         const auto part = TO(3, unsigned, tile + threadIdx.x / 64 * 64 * words); __VA_ARGS__;      \
         asm volatile(wait "\n s_barrier" ::: "memory");                                            \
         for(int word = 0; word < words; ++word) put(tile[(threadIdx.x ^ 64) * words + word]))
#define WAIT "s_waitcnt vmcnt(0)"
TO_LDS(builtin_to_lds, 1, WAIT, CDNA(buffer_to_lds(resource(C, B[0]), part, 4, a, 0, 0, 0)))
TO_LDS(builtin_to_lds_wide, 4, WAIT, CDNA4(buffer_to_lds(resource(C, B[0]), part, 16, a, 0, 0, 0)))
TO_LDS(builtin_to_lds_not_awaited, 1, "", CDNA(buffer_to_lds(resource(C, B[0]), part, 4, a, 0, 0, 0)))
TO_LDS(global_to_lds, 1, WAIT, CDNA3(AMD(global_load_lds)(TO(1, unsigned, c.words), part, 4, 0, 0)))
TO_LDS(asm_to_lds, 1, WAIT,
       CDNA(asm volatile("s_mov_b32 m0, %0; \n\t buffer_load_dword %1, %2, 0 offen lds;\n\t"
                         : : "s"(AMD(readfirstlane)(unsigned(Long(part)))), "v"(a[0]), "s"(resource(C, B[0])) : "memory")))

// Atomics. The operation in row n works on cells[n * ROW + a[0]], with the operand b[0].

#define AT(T, row) reinterpret_cast<T*>(cells + row * ROW) + a[0]
#define ATOMICS                                                                                                  \
    put(atomicAdd(AT(int, 0), int(b))); put(atomicSub(AT(unsigned, 1), b[0])); put(atomicMin(AT(int, 2), int(b))); \
    put(atomicMax(AT(int, 3), int(b))); put(atomicMin(AT(unsigned, 4), b[0])); put(atomicMax(AT(unsigned, 5), b[0])); \
    put(atomicAnd(AT(unsigned, 6), b[0])); put(atomicOr(AT(unsigned, 7), b[0])); put(atomicXor(AT(unsigned, 8), b[0])); \
    put(atomicExch(AT(unsigned, 9), b[0])); put(atomicInc(AT(unsigned, 10), b[0] & 7));                          \
    put(atomicDec(AT(unsigned, 11), b[0] & 7)); put(atomicCAS(AT(unsigned, 12), b[0] & 1, b[0] >> 1 & 1));       \
    put(atomicAdd(AT(float, 13), float(int(b)))); put(atomicMax(AT(float, 14), float(int(b))));                  \
    put(__atomic_fetch_nand(AT(unsigned, 15), b[0], __ATOMIC_RELAXED))
CASE(global_atomics, unsigned* cells = C; ATOMICS)
CASE(lds_atomics, __shared__ unsigned cells[16 * ROW]; for(int at = threadIdx.x; at < 16 * ROW; at += THREADS) cells[at] = C[at];
     __syncthreads(); ATOMICS)
CASE(other_atomics, unsigned* cells = C; atomicAdd(AT(Long, 0), Long(b)); atomicAdd(AT(double, 1), 0.1);
     atomicAdd(AT(__half, 2), __half(9.f)); atomicAdd(AT(__hip_bfloat16, 3), __hip_bfloat16(3.f));
     FROM_CDNA3(AMD(global_atomic_fadd_v2f16)(TO(1, Half2, AT(Half2, 4)), Half2{9, 1});
                AMD(global_atomic_fadd_v2bf16)(TO(1, decltype(Vector<short, 2>{}), AT(Bf2, 5)), Vector<short, 2>{0x4040, 0x3F80})))

// HIP's own functions.

CASE(hip_integers, const int x = a, y = b;
     put(min(x, y), max(a[0], y), __clz(x), __ffs(x), __popc(x), __brev(x), __mulhi(x, y), __umulhi(x, y), __mul24(x, y),
         __umul24(x, y), __hadd(x, y), __byte_perm(x, y, c[0] & 0x7777), __umul64hi(a, b)))
#define NARROW(T) const T x = *(const T*)a.words, y = *(const T*)b.words, z = *(const T*)c.words; \
    put(x + y, x * y, x / y, __hfma(x, y, z), __hmax(x, y), T(float(a)), int(x < y))
CASE(hip_half, NARROW(__half))
CASE(hip_bf16, NARROW(__hip_bfloat16))
CASE(hip_vectors, const float4 x = *(const float4*)a.words, y = *(const float4*)b.words; put(x * y, x + 2))
CASE(hip_mathematics, const float x = a, y = b;
     put(expf(x), __logf(y), tanhf(x), rsqrtf(y), powf(y, x), fmodf(x, y), __saturatef(x), float(__float2int_rn(x)), erff(x)))

// What has no known meaning.

CASE(unknown_assembly, ASM("v_mystery_b32 %0, %1, %2"))
CASE(constant_in_packed_assembly, ASM("v_pk_add_f16 %0, %1, 1.0"))
CASE(returning_atomic_in_assembly, CDNA(float x = 1; asm volatile("buffer_atomic_add_f32 %0, %1, %2, 0 offen glc" : "+v"(x) : "v"(0), "s"(resource(C, 4))); put(x)))
CASE(sparse_mfma, FROM_CDNA3(put(AMD(smfmac_f32_16x16x32_f16)(a, b, c, 0, 0, 0))))
CASE(scaled_mfma, F8F6F4(16x16x128, 0, 0, 0, 128, 0, 128))
CASE(four_bit_floats, CDNA4(put(AMD(cvt_scalef32_pk_f32_fp4)(a, b, 0))))

template <int... Numbers>
__global__ void kernel(unsigned* a, unsigned* b, unsigned* c, unsigned* d, int key, std::integer_sequence<int, Numbers...>)
{
    (void)(... || (key == Case<Numbers>::key && (Case<Numbers>::run(a, b, c, d), true)));
}

void launch(unsigned* a, unsigned* b, unsigned* c, unsigned* d, int key)
{
    kernel<<<BLOCKS, THREADS>>>(a, b, c, d, key, std::make_integer_sequence<int, __COUNTER__>());
}
