// What __half and __hip_bfloat16 have in common. Arithmetic is done in float and rounded once.
#pragma once

#define __LA_NARROW_OPERATOR(T, op, name)                                        \
    __LA_BOTH T operator op(T a, T b) { return float(a) op float(b); }           \
    __LA_BOTH T& operator op##=(T& a, T b) { return a = a op b; }                \
    __LA_BOTH T name(T a, T b) { return a op b; }
#define __LA_NARROW_PAIR_OPERATOR(Pair, op, name)                                \
    __LA_BOTH Pair operator op(Pair a, Pair b) { return {a.x op b.x, a.y op b.y}; } \
    __LA_BOTH Pair& operator op##=(Pair& a, Pair b) { return a = a op b; }       \
    __LA_BOTH Pair name##2(Pair a, Pair b) { return a op b; }
#define __LA_NARROW_OPERATORS(T, Pair, op, name) \
    __LA_NARROW_OPERATOR(T, op, name) __LA_NARROW_PAIR_OPERATOR(Pair, op, name)
#define __LA_NARROW_COMPARISON(T, op, name)                                      \
    __LA_BOTH bool operator op(T a, T b) { return float(a) op float(b); }        \
    __LA_BOTH bool name(T a, T b) { return a op b; }
#define __LA_NARROW_FUNCTION(T, name) \
    __LA_DEVICE T h##name(T a) { return name##f(float(a)); }

#define __LA_NARROW_FLOAT(T, Pair)                                                                  \
    struct alignas(4) Pair { T x, y; };                                                             \
    __LA_NARROW_OPERATORS(T, Pair, +, __hadd) __LA_NARROW_OPERATORS(T, Pair, -, __hsub)             \
    __LA_NARROW_OPERATORS(T, Pair, *, __hmul) __LA_NARROW_OPERATORS(T, Pair, /, __hdiv)             \
    __LA_NARROW_COMPARISON(T, ==, __heq) __LA_NARROW_COMPARISON(T, !=, __hneu)                      \
    __LA_NARROW_COMPARISON(T, <, __hlt) __LA_NARROW_COMPARISON(T, <=, __hle)                        \
    __LA_NARROW_COMPARISON(T, >, __hgt) __LA_NARROW_COMPARISON(T, >=, __hge)                        \
    __LA_NARROW_FUNCTION(T, exp) __LA_NARROW_FUNCTION(T, exp2) __LA_NARROW_FUNCTION(T, log)         \
    __LA_NARROW_FUNCTION(T, log2) __LA_NARROW_FUNCTION(T, sin) __LA_NARROW_FUNCTION(T, cos)         \
    __LA_NARROW_FUNCTION(T, sqrt) __LA_NARROW_FUNCTION(T, rsqrt) __LA_NARROW_FUNCTION(T, floor)     \
    __LA_NARROW_FUNCTION(T, ceil) __LA_NARROW_FUNCTION(T, rint) __LA_NARROW_FUNCTION(T, trunc)      \
    __LA_BOTH T operator-(T a) { return -float(a); }                                                \
    __LA_BOTH T __hneg(T a) { return -a; }                                                          \
    __LA_BOTH Pair __hneg2(Pair a) { return {-a.x, -a.y}; }                                         \
    __LA_BOTH Pair __hmax2(Pair a, Pair b) { return {__builtin_fmaxf(a.x, b.x), __builtin_fmaxf(a.y, b.y)}; } \
    __LA_BOTH Pair __hmin2(Pair a, Pair b) { return {__builtin_fminf(a.x, b.x), __builtin_fminf(a.y, b.y)}; } \
    __LA_DEVICE Pair h2exp(Pair a) { return {hexp(a.x), hexp(a.y)}; }                               \
    __LA_BOTH bool __hisinf(T a) { return __builtin_isinf(float(a)); }                              \
    __LA_BOTH bool __hne(T a, T b) { return a < b || a > b; }                                       \
    __LA_BOTH bool __hisnan(T a) { return a != a; }                                                 \
    __LA_BOTH T __habs(T a) { return __builtin_fabsf(a); }                                          \
    __LA_BOTH T __hmax(T a, T b) { return __builtin_fmaxf(a, b); }                                  \
    __LA_BOTH T __hmin(T a, T b) { return __builtin_fminf(a, b); }                                  \
    __LA_BOTH T __hfma(T a, T b, T c) { return __builtin_elementwise_fma(a.data, b.data, c.data); } \
    __LA_BOTH Pair __hfma2(Pair a, Pair b, Pair c) { return {__hfma(a.x, b.x, c.x), __hfma(a.y, b.y, c.y)}; } \
    __LA_BOTH float __low2float(Pair a) { return a.x; }                                             \
    __LA_BOTH float __high2float(Pair a) { return a.y; }                                            \
    __LA_DEVICE T atomicAdd(T* place, T value) { return __hip_atomic_fetch_add(&place->data, value.data, __LA_ORDER); } \
    __LA_DEVICE Pair atomicAdd(Pair* place, Pair value)                                             \
    {                                                                                               \
        return {atomicAdd(&place->x, value.x), atomicAdd(&place->y, value.y)};                      \
    }                                                                                               \
    __LA_DEVICE T unsafeAtomicAdd(T* place, T value) { return atomicAdd(place, value); }            \
    __LA_DEVICE Pair unsafeAtomicAdd(Pair* place, Pair value) { return atomicAdd(place, value); }

#define __LA_NARROW_STRUCT(T, Native)                                                          \
    struct T                                                                                   \
    {                                                                                          \
        Native data;                                                                           \
        T() = default;                                                                         \
        template <class From, class = std::enable_if_t<__is_arithmetic(From)>>                 \
        __LA_BOTH constexpr T(From value) : data(Native(value)) {}                             \
        __LA_BOTH constexpr operator float() const { return float(data); }                     \
    };
