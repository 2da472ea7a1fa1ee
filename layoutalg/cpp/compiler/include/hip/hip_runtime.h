// A stand-in for HIP, included before every file. Functions named __layoutalg_* are the emulator's.
#pragma once
#pragma clang system_header

#define __host__ __attribute__((host))
#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __forceinline__ inline __attribute__((always_inline))
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __launch_bounds__(threads, ...) __attribute__((amdgpu_flat_work_group_size(1, threads)))
#ifndef __HIP_PLATFORM_AMD__
#define __HIP_PLATFORM_AMD__ 1
#endif

// The driver describes the target; these let the header be read without it.
#ifndef __LAYOUTALG_TARGET__
#define __LAYOUTALG_TARGET__ "gfx942"
#define __LAYOUTALG_GFX__ 0x942
#define __LAYOUTALG_WAVE_SIZE__ 64
#define __LAYOUTALG_LDS_BYTES__ 65536
#endif

// With no debug line of its own, a fault in one of these is placed at its caller.
#define __LA_DEVICE __device__ inline __attribute__((always_inline, nodebug))
#define __LA_BOTH __host__ __LA_DEVICE

// The emulator has no compiled libc++ to call, so std::string must come whole from its header.
#define _LIBCPP___STRING_EXTERN_TEMPLATE_LISTS_H
#define _LIBCPP_STRING_V1_EXTERN_TEMPLATE_LIST(declare, character)
#define _LIBCPP_STRING_UNSTABLE_EXTERN_TEMPLATE_LIST(declare, character)

// First, so that <cmath> takes the device's overloads into namespace std.
#include "../layoutalg/libc.h"

#include <algorithm>
#include <array>
#include <assert.h>
#include <cfloat>
#include <climits>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <new>
#include <sstream>
#include <string>
#include <type_traits>
#include <utility>

namespace __hip_internal = std;

#include "hip_version.h"
#include "hip_vector_types.h"
#include "hip_runtime_api.h"
#include "../layoutalg/threads.h"
#include "../layoutalg/atomics.h"
#include "../layoutalg/arithmetic.h"
