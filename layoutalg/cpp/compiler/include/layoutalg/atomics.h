// HIP's atomic functions. Each returns the old value, and orders nothing else.
#pragma once

#define __LA_ORDER __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT
#define __LA_ATOMIC(name, operation, T)                                                                    \
    __LA_DEVICE T name(T* place, T value) { return __hip_atomic_##operation(place, value, __LA_ORDER); }   \
    __LA_DEVICE T name##_system(T* place, T value) { return name(place, value); }
#define __LA_ATOMICS(T)                                                                        \
    __LA_ATOMIC(atomicAdd, fetch_add, T)                                                       \
    __LA_ATOMIC(atomicExch, exchange, T)                                                       \
    __LA_ATOMIC(atomicMin, fetch_min, T)                                                       \
    __LA_ATOMIC(atomicMax, fetch_max, T)                                                       \
    __LA_DEVICE T atomicSub(T* place, T value) { return atomicAdd(place, -value); }         \
    __LA_DEVICE T unsafeAtomicAdd(T* place, T value) { return atomicAdd(place, value); }       \
    __LA_DEVICE T atomicCAS(T* place, T expected, T value)                                     \
    {                                                                                          \
        __hip_atomic_compare_exchange_strong(place, &expected, value, __ATOMIC_RELAXED, __LA_ORDER); \
        return expected;                                                                       \
    }
#define __LA_INTEGER_ATOMICS(T) \
    __LA_ATOMICS(T)             \
    __LA_ATOMIC(atomicAnd, fetch_and, T) __LA_ATOMIC(atomicOr, fetch_or, T) __LA_ATOMIC(atomicXor, fetch_xor, T)

__LA_ATOMICS(float)
__LA_ATOMICS(double)
__LA_INTEGER_ATOMICS(int)
__LA_INTEGER_ATOMICS(unsigned)
__LA_INTEGER_ATOMICS(unsigned short)
__LA_INTEGER_ATOMICS(unsigned long)
__LA_INTEGER_ATOMICS(long long)
__LA_INTEGER_ATOMICS(unsigned long long)

__LA_DEVICE void atomicAddNoRet(float* place, float value) { atomicAdd(place, value); }
__LA_DEVICE unsigned atomicInc(unsigned* place, unsigned last)
{
    return __builtin_amdgcn_atomic_inc32(place, last, __ATOMIC_RELAXED, "agent");
}
__LA_DEVICE unsigned atomicDec(unsigned* place, unsigned last)
{
    return __builtin_amdgcn_atomic_dec32(place, last, __ATOMIC_RELAXED, "agent");
}
