#pragma once
#pragma clang system_header

#include "../layoutalg/narrow_float.h"

__LA_NARROW_STRUCT(__hip_bfloat16, __bf16)
__LA_NARROW_FLOAT(__hip_bfloat16, __hip_bfloat162)

__LA_BOTH float __bfloat162float(__hip_bfloat16 x) { return x; }
__LA_BOTH __hip_bfloat16 __float2bfloat16(float x) { return x; }
__LA_BOTH unsigned short __bfloat16_as_ushort(__hip_bfloat16 x) { return __builtin_bit_cast(unsigned short, x); }
__LA_BOTH __hip_bfloat16 __ushort_as_bfloat16(unsigned short x) { return __builtin_bit_cast(__hip_bfloat16, x); }
__LA_BOTH __hip_bfloat162 __halves2bfloat162(__hip_bfloat16 x, __hip_bfloat16 y) { return {x, y}; }
__LA_BOTH __hip_bfloat162 __float22bfloat162_rn(float2 pair) { return {pair.x, pair.y}; }
__LA_BOTH float2 __bfloat1622float2(__hip_bfloat162 pair) { return {pair.x, pair.y}; }
