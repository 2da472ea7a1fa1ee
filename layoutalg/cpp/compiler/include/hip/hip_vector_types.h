// float4 and its kin: plain members, and arithmetic member by member.
#pragma once

template <class T, int N>
struct HIP_vector_type;
template <class T>
struct HIP_vector_type<T, 1> { T x; };
template <class T>
struct alignas(2 * sizeof(T)) HIP_vector_type<T, 2> { T x, y; };
template <class T>
struct HIP_vector_type<T, 3> { T x, y, z; };
template <class T>
struct alignas(4 * sizeof(T)) HIP_vector_type<T, 4> { T x, y, z, w; };

#define __LA_VECTOR_OPERATOR(op)                                                                        \
    template <class T, int N>                                                                           \
    __LA_BOTH HIP_vector_type<T, N>& operator op##=(HIP_vector_type<T, N>& a, HIP_vector_type<T, N> b)  \
    {                                                                                                   \
        a.x op##= b.x;                                                                                  \
        if constexpr(N > 1) a.y op##= b.y;                                                              \
        if constexpr(N > 2) a.z op##= b.z;                                                              \
        if constexpr(N > 3) a.w op##= b.w;                                                              \
        return a;                                                                                       \
    }                                                                                                   \
    template <class T, int N, class S, class = std::enable_if_t<std::is_arithmetic_v<S>>>               \
    __LA_BOTH HIP_vector_type<T, N>& operator op##=(HIP_vector_type<T, N>& a, S b)                      \
    {                                                                                                   \
        a.x op##= T(b);                                                                                 \
        if constexpr(N > 1) a.y op##= T(b);                                                             \
        if constexpr(N > 2) a.z op##= T(b);                                                             \
        if constexpr(N > 3) a.w op##= T(b);                                                             \
        return a;                                                                                       \
    }                                                                                                   \
    template <class T, int N, class B>                                                                  \
    __LA_BOTH HIP_vector_type<T, N> operator op(HIP_vector_type<T, N> a, B b) { return a op##= b; }
__LA_VECTOR_OPERATOR(+) __LA_VECTOR_OPERATOR(-) __LA_VECTOR_OPERATOR(*) __LA_VECTOR_OPERATOR(/)

template <class T, int N, class S, class = std::enable_if_t<std::is_arithmetic_v<S>>>
__LA_BOTH HIP_vector_type<T, N> operator*(S a, HIP_vector_type<T, N> b) { return b *= a; }
template <class T, int N>
__LA_BOTH HIP_vector_type<T, N> operator-(HIP_vector_type<T, N> a) { return a *= -1; }

#define __LA_VECTORS(name, T)                                                       \
    using name##1 = HIP_vector_type<T, 1>;                                          \
    using name##2 = HIP_vector_type<T, 2>;                                          \
    using name##3 = HIP_vector_type<T, 3>;                                          \
    using name##4 = HIP_vector_type<T, 4>;                                          \
    __LA_BOTH name##1 make_##name##1(T x) { return {x}; }                           \
    __LA_BOTH name##2 make_##name##2(T x, T y) { return {x, y}; }                   \
    __LA_BOTH name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }           \
    __LA_BOTH name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
__LA_VECTORS(char, char) __LA_VECTORS(uchar, unsigned char)
__LA_VECTORS(short, short) __LA_VECTORS(ushort, unsigned short)
__LA_VECTORS(int, int) __LA_VECTORS(uint, unsigned)
__LA_VECTORS(long, long) __LA_VECTORS(ulong, unsigned long)
__LA_VECTORS(longlong, long long) __LA_VECTORS(ulonglong, unsigned long long)
__LA_VECTORS(float, float) __LA_VECTORS(double, double)

using uchar  = unsigned char;
using ushort = unsigned short;
using uint   = unsigned;
using ulong  = unsigned long;
