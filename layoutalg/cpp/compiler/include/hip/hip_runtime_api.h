// The host's side of HIP. There is one device, and every call has finished when it returns.
#pragma once

// Few, so that a persistent kernel's blocks take several tiles each even at small sizes.
#ifndef LAYOUTALG_COMPUTE_UNITS
#define LAYOUTALG_COMPUTE_UNITS 4
#endif

struct dim3
{
    uint32_t x, y, z;
    __LA_BOTH constexpr dim3(uint32_t x = 1, uint32_t y = 1, uint32_t z = 1) : x(x), y(y), z(z) {}
};

enum hipError_t
{
    hipSuccess, hipErrorInvalidValue, hipErrorOutOfMemory,
    hipErrorInvalidConfiguration = 9, hipErrorNotSupported = 801, hipErrorUnknown = 999
};
enum hipMemcpyKind
{
    hipMemcpyHostToHost, hipMemcpyHostToDevice, hipMemcpyDeviceToHost, hipMemcpyDeviceToDevice, hipMemcpyDefault
};
enum hipDeviceAttribute_t // each has the value that asking for it gives
{
    hipDeviceAttributeWarpSize                = __LAYOUTALG_WAVE_SIZE__,
    hipDeviceAttributeMaxThreadsPerBlock      = 1024,
    hipDeviceAttributeMaxSharedMemoryPerBlock = __LAYOUTALG_LDS_BYTES__,
    hipDeviceAttributeMultiprocessorCount     = LAYOUTALG_COMPUTE_UNITS,
};
enum hipFuncAttribute { hipFuncAttributeMaxDynamicSharedMemorySize };
using hipStream_t = struct ihipStream_t*;
using hipEvent_t  = struct ihipEvent_t*;
using hipDevice_t = int;
using hipDeviceptr_t = void*;
#define hipStreamPerThread hipStream_t()
#define hipStreamDefault 0
#define hipStreamNonBlocking 1

struct hipDeviceProp_t
{
    char name[256]           = __LAYOUTALG_TARGET__;
    char gcnArchName[256]    = __LAYOUTALG_TARGET__;
    int major                = (__LAYOUTALG_GFX__ >> 12) * 10 + (__LAYOUTALG_GFX__ >> 8 & 15);
    int minor                = __LAYOUTALG_GFX__ >> 4 & 15;
    int warpSize             = __LAYOUTALG_WAVE_SIZE__;
    int maxThreadsPerBlock   = 1024;
    size_t sharedMemPerBlock = __LAYOUTALG_LDS_BYTES__;
    int multiProcessorCount  = LAYOUTALG_COMPUTE_UNITS;
};

extern "C" {
void __layoutalg_launch(const void* kernel, const dim3* grid, const dim3* block, void** arguments, size_t lds);
void* __layoutalg_allocate(size_t bytes);
void __layoutalg_free(void* place);
void __layoutalg_fill_words(void* to, int word, size_t words);
void* __layoutalg_symbol(const void* variable);
}

#define __LA_HOST inline __attribute__((nodebug))

// clang turns kernel<<<...>>>(...) into a push, and in the kernel's stub a pop and hipLaunchKernel.
inline struct { dim3 grid, block; size_t lds; } __layoutalg_configuration;
extern "C" __LA_HOST hipError_t
__hipPushCallConfiguration(dim3 grid, dim3 block, size_t lds = 0, hipStream_t = nullptr)
{
    return __layoutalg_configuration = {grid, block, lds}, hipSuccess;
}
extern "C" __LA_HOST __attribute__((used)) int
__hipPopCallConfiguration(dim3* grid, dim3* block, size_t* lds, hipStream_t* stream)
{
    *grid = __layoutalg_configuration.grid, *block = __layoutalg_configuration.block;
    *lds = __layoutalg_configuration.lds, *stream = nullptr;
    return hipSuccess;
}
extern "C" __LA_HOST __attribute__((used)) hipError_t
hipLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments, size_t lds = 0, hipStream_t = nullptr)
{
    return __layoutalg_launch(kernel, &grid, &block, arguments, lds), hipSuccess;
}
#define HIP_KERNEL_NAME(...) __VA_ARGS__
#define HIP_SYMBOL(name) name
#define hipLaunchKernelGGL(kernel, grid, block, lds, stream, ...) kernel<<<grid, block, lds, stream>>>(__VA_ARGS__)

template <class T>
__LA_HOST hipError_t hipMalloc(T** place, size_t bytes)
{
    return *place = static_cast<T*>(__layoutalg_allocate(bytes)), hipSuccess;
}
template <class T>
__LA_HOST hipError_t hipMallocAsync(T** place, size_t bytes, hipStream_t) { return hipMalloc(place, bytes); }
template <class T>
__LA_HOST hipError_t hipMallocManaged(T** place, size_t bytes, unsigned = 0) { return hipMalloc(place, bytes); }
template <class T>
__LA_HOST hipError_t hipHostMalloc(T** place, size_t bytes, unsigned = 0) { return hipMalloc(place, bytes); }
__LA_HOST hipError_t hipFree(void* place) { return __layoutalg_free(place), hipSuccess; }
__LA_HOST hipError_t hipFreeAsync(void* place, hipStream_t) { return hipFree(place); }
__LA_HOST hipError_t hipHostFree(void* place) { return hipFree(place); }

#define __LA_TRANSFER(suffix)                                                                               \
    __LA_HOST hipError_t hipMemset##suffix(void* to, int byte, size_t bytes, hipStream_t = nullptr)         \
    {                                                                                                       \
        return __builtin_memset(to, byte, bytes), hipSuccess;                                               \
    }                                                                                                       \
    __LA_HOST hipError_t hipMemsetD32##suffix(void* to, int word, size_t words, hipStream_t = nullptr)      \
    {                                                                                                       \
        return __layoutalg_fill_words(to, word, words), hipSuccess;                                         \
    }                                                                                                       \
    __LA_HOST hipError_t hipMemset2D##suffix(void* to, size_t pitch, int byte, size_t bytes, size_t rows,   \
                                             hipStream_t = nullptr)                                         \
    {                                                                                                       \
        for(size_t row = 0; row < rows; ++row)                                                              \
            __builtin_memset(static_cast<char*>(to) + row * pitch, byte, bytes);                            \
        return hipSuccess;                                                                                  \
    }                                                                                                       \
    __LA_HOST hipError_t hipMemcpy2D##suffix(void* to, size_t to_pitch, const void* from, size_t pitch,     \
                                             size_t bytes, size_t rows, hipMemcpyKind, hipStream_t = nullptr) \
    {                                                                                                       \
        for(size_t row = 0; row < rows; ++row)                                                              \
            __builtin_memmove(static_cast<char*>(to) + row * to_pitch,                                      \
                              static_cast<const char*>(from) + row * pitch, bytes);                         \
        return hipSuccess;                                                                                  \
    }                                                                                                       \
    __LA_HOST hipError_t hipMemcpyDtoD##suffix(void* to, const void* from, size_t bytes, hipStream_t = nullptr) \
    {                                                                                                       \
        return __builtin_memmove(to, from, bytes), hipSuccess;                                              \
    }                                                                                                       \
    __LA_HOST hipError_t                                                                                    \
    hipMemcpy##suffix(void* to, const void* from, size_t bytes, hipMemcpyKind, hipStream_t = nullptr)       \
    {                                                                                                       \
        return __builtin_memmove(to, from, bytes), hipSuccess;                                              \
    }                                                                                                       \
    template <class T>                                                                                      \
    __LA_HOST hipError_t hipMemcpyToSymbol##suffix(const T& symbol, const void* from, size_t bytes,         \
                                                   size_t offset = 0, hipMemcpyKind kind = hipMemcpyDefault, \
                                                   hipStream_t = nullptr)                                   \
    {                                                                                                       \
        return hipMemcpy(static_cast<char*>(__layoutalg_symbol(&symbol)) + offset, from, bytes, kind);      \
    }                                                                                                       \
    template <class T>                                                                                      \
    __LA_HOST hipError_t hipMemcpyFromSymbol##suffix(void* to, const T& symbol, size_t bytes,               \
                                                     size_t offset = 0, hipMemcpyKind kind = hipMemcpyDefault, \
                                                     hipStream_t = nullptr)                                 \
    {                                                                                                       \
        return hipMemcpy(to, static_cast<char*>(__layoutalg_symbol(&symbol)) + offset, bytes, kind);        \
    }
__LA_TRANSFER() __LA_TRANSFER(Async)
#define hipMemcpyWithStream hipMemcpyAsync

__LA_HOST hipError_t hipGetDevice(int* device) { return *device = 0, hipSuccess; }
__LA_HOST hipError_t hipGetDeviceCount(int* count) { return *count = 1, hipSuccess; }
__LA_HOST hipError_t hipGetDeviceProperties(hipDeviceProp_t* properties, int) { return *properties = {}, hipSuccess; }
__LA_HOST hipError_t hipDeviceGetAttribute(int* value, hipDeviceAttribute_t attribute, int)
{
    return *value = attribute, hipSuccess;
}
template <class Kernel>
__LA_HOST hipError_t hipOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, Kernel, int, size_t)
{
    return *blocks = 1, hipSuccess;
}
__LA_HOST hipError_t hipExtStreamGetCUMask(hipStream_t, uint32_t words, uint32_t* mask)
{
    __builtin_memset(mask, 0, words * sizeof(*mask));
    for(uint32_t unit = 0; unit < LAYOUTALG_COMPUTE_UNITS && unit < words * 32; ++unit)
        mask[unit / 32] |= 1u << unit % 32;
    return hipSuccess;
}

__LA_HOST const char* hipGetErrorName(hipError_t error) { return error ? "hipError" : "hipSuccess"; }
__LA_HOST const char* hipGetErrorString(hipError_t error) { return hipGetErrorName(error); }
__LA_HOST hipError_t hipEventCreate(hipEvent_t* event) { return *event = nullptr, hipSuccess; }
__LA_HOST hipError_t hipEventCreateWithFlags(hipEvent_t* event, unsigned) { return hipEventCreate(event); }
__LA_HOST hipError_t hipEventElapsedTime(float* time, hipEvent_t, hipEvent_t) { return *time = 0, hipSuccess; }
__LA_HOST hipError_t hipStreamCreate(hipStream_t* stream) { return *stream = nullptr, hipSuccess; }
__LA_HOST hipError_t hipStreamCreateWithFlags(hipStream_t* stream, unsigned) { return hipStreamCreate(stream); }

#define __LA_NOTHING_TO_DO(name, ...) \
    __LA_HOST hipError_t name(__VA_ARGS__) { return hipSuccess; }
__LA_NOTHING_TO_DO(hipGetLastError)
__LA_NOTHING_TO_DO(hipPeekAtLastError)
__LA_NOTHING_TO_DO(hipSetDevice, int)
__LA_NOTHING_TO_DO(hipDeviceSynchronize)
__LA_NOTHING_TO_DO(hipFuncSetAttribute, const void*, hipFuncAttribute, int)
__LA_NOTHING_TO_DO(hipStreamSynchronize, hipStream_t)
__LA_NOTHING_TO_DO(hipStreamWaitEvent, hipStream_t, hipEvent_t, unsigned = 0)
__LA_NOTHING_TO_DO(hipStreamDestroy, hipStream_t)
__LA_NOTHING_TO_DO(hipEventRecord, hipEvent_t, hipStream_t = nullptr)
__LA_NOTHING_TO_DO(hipEventSynchronize, hipEvent_t)
__LA_NOTHING_TO_DO(hipEventDestroy, hipEvent_t)
