#pragma once
#pragma clang system_header

#include "../layoutalg/narrow_float.h"

__LA_NARROW_STRUCT(__half, _Float16)
__LA_NARROW_FLOAT(__half, __half2)
using half  = __half;
using half2 = __half2;

__LA_BOTH float __half2float(__half x) { return x; }
__LA_BOTH int __half2int_rz(__half x) { return int(float(x)); }
__LA_BOTH int __half2int_rn(__half x) { return int(__builtin_rintf(x)); }
__LA_BOTH short __half_as_short(__half x) { return __builtin_bit_cast(short, x); }
__LA_BOTH __half __short_as_half(short x) { return __builtin_bit_cast(__half, x); }
__LA_BOTH __half __float2half(float x) { return x; }
__LA_BOTH __half __float2half_rn(float x) { return x; }
__LA_BOTH __half __int2half_rn(int x) { return x; }
__LA_BOTH __half __uint2half_rn(unsigned x) { return x; }
__LA_BOTH unsigned short __half_as_ushort(__half x) { return __builtin_bit_cast(unsigned short, x); }
__LA_BOTH __half __ushort_as_half(unsigned short x) { return __builtin_bit_cast(__half, x); }
__LA_BOTH __half __low2half(__half2 pair) { return pair.x; }
__LA_BOTH __half __high2half(__half2 pair) { return pair.y; }
__LA_BOTH __half2 make_half2(__half x, __half y) { return {x, y}; }
__LA_BOTH __half2 __halves2half2(__half x, __half y) { return {x, y}; }
__LA_BOTH __half2 __half2half2(__half x) { return {x, x}; }
__LA_BOTH __half2 __float2half2_rn(float x) { return {x, x}; }
__LA_BOTH __half2 __floats2half2_rn(float x, float y) { return {x, y}; }
__LA_BOTH __half2 __float22half2_rn(float2 pair) { return {pair.x, pair.y}; }
__LA_BOTH float2 __half22float2(__half2 pair) { return {pair.x, pair.y}; }
