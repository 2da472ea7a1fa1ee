// The C library on the device. Mathematics goes to the __ocml_* names of AMD's device library, as in HIP.
#pragma once

#define __LA_X(A, B, C) A x
#define __LA_XY(A, B, C) A x, B y
#define __LA_XYZ(A, B, C) A x, B y, C z
#define __LA_DOUBLE_X double(x)
#define __LA_DOUBLE_XY double(x), double(y)
#define __LA_DOUBLE_XYZ double(x), double(y), double(z)

// Arguments that are neither all float nor all double are taken as double, as in <cmath>.
#define __LA_FUNCTION(name, letters, of_floats, of_doubles, ...)                                            \
    static __LA_DEVICE float name##f(__LA_##letters(float, float, float)) { return of_floats(__VA_ARGS__); } \
    static __LA_DEVICE float name(__LA_##letters(float, float, float)) { return of_floats(__VA_ARGS__); }    \
    static __LA_DEVICE double name(__LA_##letters(double, double, double)) { return of_doubles(__VA_ARGS__); } \
    template <class A, class B = A, class C = A>                                                            \
        requires(__is_arithmetic(A) && __is_arithmetic(B) && __is_arithmetic(C))                            \
    static __LA_DEVICE double name(__LA_##letters(A, B, C)) { return of_doubles(__LA_DOUBLE_##letters); }
#define __LA_DECLARE(T, name, letters) extern "C" __device__ __attribute__((const)) T name(__LA_##letters(T, T, T));
#define __LA_OCML(name, letters, ...)                     \
    __LA_DECLARE(_Float16, __ocml_##name##_f16, letters)  \
    __LA_DECLARE(float, __ocml_##name##_f32, letters)     \
    __LA_DECLARE(double, __ocml_##name##_f64, letters)    \
    __LA_FUNCTION(name, letters, __ocml_##name##_f32, __ocml_##name##_f64, __VA_ARGS__)
#define __LA_BUILTIN(name, letters, ...) __LA_FUNCTION(name, letters, __builtin_##name##f, __builtin_##name, __VA_ARGS__)
#define __LA_UNARY(name) __LA_OCML(name, X, x)
#define __LA_BINARY(name) __LA_OCML(name, XY, x, y)

__LA_UNARY(exp) __LA_UNARY(exp2) __LA_UNARY(exp10) __LA_UNARY(expm1)
__LA_UNARY(log) __LA_UNARY(log2) __LA_UNARY(log10) __LA_UNARY(log1p)
__LA_UNARY(sin) __LA_UNARY(cos) __LA_UNARY(tan) __LA_UNARY(asin) __LA_UNARY(acos) __LA_UNARY(atan)
__LA_UNARY(sinh) __LA_UNARY(cosh) __LA_UNARY(tanh) __LA_UNARY(asinh) __LA_UNARY(acosh) __LA_UNARY(atanh)
__LA_UNARY(sqrt) __LA_UNARY(rsqrt) __LA_UNARY(cbrt) __LA_UNARY(erf) __LA_UNARY(erfc)
__LA_UNARY(floor) __LA_UNARY(ceil) __LA_UNARY(trunc) __LA_UNARY(round) __LA_UNARY(rint) __LA_UNARY(nearbyint)
__LA_BINARY(pow) __LA_BINARY(atan2) __LA_BINARY(fmod) __LA_BINARY(hypot)
__LA_BUILTIN(fabs, X, x)
__LA_BUILTIN(fmin, XY, x, y)
__LA_BUILTIN(fmax, XY, x, y)
__LA_BUILTIN(copysign, XY, x, y)
__LA_BUILTIN(fma, XYZ, x, y, z)
__LA_DECLARE(float, __ocml_native_recip_f32, X)

#define __LA_CLASSIFY(name)                                             \
    static __LA_DEVICE bool name(float x) { return __builtin_##name(x); } \
    static __LA_DEVICE bool name(double x) { return __builtin_##name(x); }
__LA_CLASSIFY(isnan) __LA_CLASSIFY(isinf) __LA_CLASSIFY(isfinite) __LA_CLASSIFY(signbit)

static __LA_DEVICE int abs(int x) { return __builtin_abs(x); }
static __LA_DEVICE long abs(long x) { return __builtin_labs(x); }
static __LA_DEVICE long long abs(long long x) { return __builtin_llabs(x); }
static __LA_DEVICE float abs(float x) { return __builtin_fabsf(x); }
static __LA_DEVICE double abs(double x) { return __builtin_fabs(x); }
static __LA_DEVICE float ldexpf(float x, int power) { return __builtin_ldexpf(x, power); }
static __LA_DEVICE double ldexp(double x, int power) { return __builtin_ldexp(x, power); }
static __LA_DEVICE float frexpf(float x, int* power) { return __builtin_frexpf(x, power); }
static __LA_DEVICE float modff(float x, float* whole) { return copysignf(isinf(*whole = truncf(x)) ? 0 : x - *whole, x); }
static __LA_DEVICE long lrintf(float x) { return long(rintf(x)); }
static __LA_DEVICE long lroundf(float x) { return long(roundf(x)); }
static __LA_DEVICE void sincosf(float x, float* sine, float* cosine) { *sine = sinf(x), *cosine = cosf(x); }

static __LA_DEVICE void* memcpy(void* to, const void* from, __SIZE_TYPE__ n) { return __builtin_memcpy(to, from, n); }
static __LA_DEVICE void* memset(void* to, int byte, __SIZE_TYPE__ n) { return __builtin_memset(to, byte, n); }
static __LA_DEVICE void abort() { __builtin_trap(); }
static __LA_DEVICE void __assert_fail(const char*, const char*, unsigned, const char*) { __builtin_trap(); }
#define __hip_assert(condition) ((condition) ? void() : __builtin_trap())

// A kernel's printf prints nothing.
template <class... Values>
static __LA_DEVICE int printf(const char*, Values...) { return 0; }

__LA_DEVICE void* operator new(__SIZE_TYPE__, void* place) noexcept { return place; }
__LA_DEVICE void operator delete(void*, void*) noexcept {}

#include <cmath>

// libstdc++ before version 14 leaves these out of std, and CK calls them there.
namespace std {
using ::expf, ::expm1f, ::logf, ::sinf, ::cosf, ::tanf, ::asinf, ::acosf, ::atanf, ::sinhf, ::coshf, ::tanhf;
using ::sqrtf, ::floorf, ::ceilf, ::powf, ::fabsf, ::fmodf, ::log10f, ::atan2f;
using ::abs, ::isfinite, ::isinf, ::isnan, ::signbit;
}
