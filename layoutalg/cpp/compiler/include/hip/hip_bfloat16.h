// HIP's older type for bf16. Its `data` holds the bits.
#pragma once
#pragma clang system_header

struct hip_bfloat16
{
    uint16_t data;
    hip_bfloat16() = default;
    __LA_BOTH explicit hip_bfloat16(float value) : data(__builtin_bit_cast(uint16_t, __bf16(value))) {}
    __LA_BOTH hip_bfloat16& operator=(float value) { return *this = hip_bfloat16(value); }
    __LA_BOTH operator float() const { return __builtin_bit_cast(float, uint32_t(data) << 16); }
};

#define __LA_BFLOAT16_OPERATOR(op)                                                                            \
    __LA_BOTH hip_bfloat16 operator op(hip_bfloat16 a, hip_bfloat16 b) { return hip_bfloat16(float(a) op float(b)); } \
    __LA_BOTH hip_bfloat16& operator op##=(hip_bfloat16& a, hip_bfloat16 b) { return a = a op b; }
__LA_BFLOAT16_OPERATOR(+) __LA_BFLOAT16_OPERATOR(-) __LA_BFLOAT16_OPERATOR(*) __LA_BFLOAT16_OPERATOR(/)
