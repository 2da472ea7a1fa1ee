// HIP's own functions of integers and floats.
#pragma once

#define __LA_MIN_MAX(Result, A, B)                                                   \
    __LA_BOTH Result min(A x, B y) { return y < x ? y : x; }         \
    __LA_BOTH Result max(A x, B y) { return y > x ? y : x; }
#define __LA_MIN_MAX_OF_WIDTH(T)                    \
    __LA_MIN_MAX(T, T, T)                           \
    __LA_MIN_MAX(unsigned T, unsigned T, unsigned T) \
    __LA_MIN_MAX(unsigned T, unsigned T, T)         \
    __LA_MIN_MAX(unsigned T, T, unsigned T)
__LA_MIN_MAX_OF_WIDTH(int)
__LA_MIN_MAX_OF_WIDTH(long)
__LA_MIN_MAX_OF_WIDTH(long long)
template <class T>
__LA_DEVICE T min(T x, T y) { return y < x ? y : x; }
template <class T>
__LA_DEVICE T max(T x, T y) { return y > x ? y : x; }
__LA_DEVICE float min(float x, float y) { return fminf(x, y); }
__LA_DEVICE float max(float x, float y) { return fmaxf(x, y); }
__LA_DEVICE double min(double x, double y) { return fmin(x, y); }
__LA_DEVICE double max(double x, double y) { return fmax(x, y); }

__LA_DEVICE int __clz(int x) { return x ? __builtin_clz(x) : 32; }
__LA_DEVICE int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
__LA_DEVICE unsigned __ffs(unsigned x) { return __builtin_ffs(x); }
__LA_DEVICE unsigned __ffsll(unsigned long long x) { return __builtin_ffsll(x); }
__LA_DEVICE unsigned __popc(unsigned x) { return __builtin_popcount(x); }
__LA_DEVICE unsigned __popcll(unsigned long long x) { return __builtin_popcountll(x); }
__LA_DEVICE unsigned __brev(unsigned x) { return __builtin_bitreverse32(x); }
__LA_DEVICE unsigned long long __brevll(unsigned long long x) { return __builtin_bitreverse64(x); }
__LA_DEVICE unsigned __sad(int x, int y, unsigned sum) { return sum + (x > y ? unsigned(x) - y : unsigned(y) - x); }
__LA_DEVICE unsigned __funnelshift_l(unsigned low, unsigned high, unsigned by) { return (uint64_t(high) << 32 | low) << by % 32 >> 32; }
__LA_DEVICE unsigned __funnelshift_r(unsigned low, unsigned high, unsigned by) { return (uint64_t(high) << 32 | low) >> by % 32; }
__LA_DEVICE int __mulhi(int x, int y) { return int64_t(x) * y >> 32; }
__LA_DEVICE unsigned __umulhi(unsigned x, unsigned y) { return uint64_t(x) * y >> 32; }
__LA_DEVICE uint64_t __umul64hi(uint64_t x, uint64_t y) { return __uint128_t(x) * y >> 64; }
__LA_DEVICE unsigned __umul24(unsigned x, unsigned y) { return (x & 0xffffff) * (y & 0xffffff); }
__LA_DEVICE int __mul24(int x, int y) { return unsigned(int(x * 256u) >> 8) * unsigned(int(y * 256u) >> 8); }
__LA_DEVICE int __hadd(int x, int y) { return (int64_t(x) + y) >> 1; }
__LA_DEVICE unsigned __byte_perm(unsigned low, unsigned high, unsigned nibbles)
{
    const unsigned bytes = (nibbles & 7) | (nibbles & 0x70) << 4 | (nibbles & 0x700) << 8 | (nibbles & 0x7000) << 12;
    return __builtin_amdgcn_perm(high, low, bytes);
}

__LA_DEVICE int __float_as_int(float x) { return __builtin_bit_cast(int, x); }
__LA_DEVICE unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
__LA_DEVICE float __int_as_float(int x) { return __builtin_bit_cast(float, x); }
__LA_DEVICE float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
__LA_DEVICE long long __double_as_longlong(double x) { return __builtin_bit_cast(long long, x); }
__LA_DEVICE double __longlong_as_double(long long x) { return __builtin_bit_cast(double, x); }
__LA_DEVICE int __float2int_rn(float x) { return int(rintf(x)); }
__LA_DEVICE int __float2int_rz(float x) { return int(x); }
__LA_DEVICE int __float2int_rd(float x) { return int(floorf(x)); }
__LA_DEVICE int __float2int_ru(float x) { return int(ceilf(x)); }
__LA_DEVICE unsigned __float2uint_rn(float x) { return unsigned(rintf(x)); }
__LA_DEVICE float __uint2float_rn(unsigned x) { return float(x); }
__LA_DEVICE float __int2float_rn(int x) { return float(x); }

__LA_DEVICE float __expf(float x) { return expf(x); }
__LA_DEVICE float __exp10f(float x) { return exp10f(x); }
__LA_DEVICE float __logf(float x) { return logf(x); }
__LA_DEVICE float __log2f(float x) { return log2f(x); }
__LA_DEVICE float __log10f(float x) { return log10f(x); }
__LA_DEVICE float __sinf(float x) { return sinf(x); }
__LA_DEVICE float __cosf(float x) { return cosf(x); }
__LA_DEVICE float __tanf(float x) { return tanf(x); }
__LA_DEVICE float __powf(float x, float y) { return powf(x, y); }
__LA_DEVICE float __fadd_rn(float x, float y) { return x + y; }
__LA_DEVICE float __fsub_rn(float x, float y) { return x - y; }
__LA_DEVICE float __fmul_rn(float x, float y) { return x * y; }
__LA_DEVICE float __fdiv_rn(float x, float y) { return x / y; }
__LA_DEVICE float __fdividef(float x, float y) { return x / y; }
__LA_DEVICE float __fmaf_rn(float x, float y, float z) { return fmaf(x, y, z); }
__LA_DEVICE float __frcp_rn(float x) { return 1 / x; }
__LA_DEVICE float __fsqrt_rn(float x) { return sqrtf(x); }
__LA_DEVICE float __frsqrt_rn(float x) { return rsqrtf(x); }
__LA_DEVICE float __saturatef(float x) { return x < 0 ? 0 : x > 1 ? 1 : x; }

template <class T>
__LA_DEVICE T __ldg(const T* place) { return *place; }
