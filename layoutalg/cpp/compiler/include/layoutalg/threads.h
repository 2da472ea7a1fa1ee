// Which thread this is, barriers and fences, and what the lanes of a wave can ask of each other.
#pragma once

extern "C" __device__ __attribute__((const)) unsigned __layoutalg_block_length(int axis);
extern "C" __device__ __attribute__((const)) unsigned __layoutalg_grid_length(int axis);

#define __LA_AXIS(axis, value)                                \
    __declspec(property(get = get_##axis)) unsigned axis;     \
    static __LA_DEVICE unsigned get_##axis() { return value; }
#define __LA_COORDINATES(name, in_x, in_y, in_z)                                         \
    struct __layoutalg_##name                                                            \
    {                                                                                    \
        __LA_AXIS(x, in_x) __LA_AXIS(y, in_y) __LA_AXIS(z, in_z)                         \
        __LA_DEVICE operator dim3() const { return {get_x(), get_y(), get_z()}; }        \
    };                                                                                   \
    extern const __device__ __attribute__((weak)) __layoutalg_##name name;

__LA_COORDINATES(threadIdx, __builtin_amdgcn_workitem_id_x(), __builtin_amdgcn_workitem_id_y(),
                 __builtin_amdgcn_workitem_id_z())
__LA_COORDINATES(blockIdx, __builtin_amdgcn_workgroup_id_x(), __builtin_amdgcn_workgroup_id_y(),
                 __builtin_amdgcn_workgroup_id_z())
__LA_COORDINATES(blockDim, __layoutalg_block_length(0), __layoutalg_block_length(1), __layoutalg_block_length(2))
__LA_COORDINATES(gridDim, __layoutalg_grid_length(0), __layoutalg_grid_length(1), __layoutalg_grid_length(2))

#define hipThreadIdx_x threadIdx.x
#define hipThreadIdx_y threadIdx.y
#define hipThreadIdx_z threadIdx.z
#define hipBlockIdx_x blockIdx.x
#define hipBlockIdx_y blockIdx.y
#define hipBlockIdx_z blockIdx.z
#define hipBlockDim_x blockDim.x
#define hipBlockDim_y blockDim.y
#define hipBlockDim_z blockDim.z
#define hipGridDim_x gridDim.x
#define hipGridDim_y gridDim.y
#define hipGridDim_z gridDim.z
#define HIP_DYNAMIC_SHARED(T, name) extern __shared__ T name[];

static constexpr int warpSize = __LAYOUTALG_WAVE_SIZE__;

__LA_DEVICE long long clock64() { return __builtin_readcyclecounter(); }

__LA_DEVICE void __threadfence_block() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup"); }
__LA_DEVICE void __threadfence() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "agent"); }
__LA_DEVICE void __threadfence_system() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, ""); }
__LA_DEVICE void __syncwarp(unsigned long long = ~0ull) { __builtin_amdgcn_wave_barrier(); }
__LA_DEVICE void __syncthreads()
{
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

extern "C" __device__ __attribute__((convergent)) int __layoutalg_count_in_block(bool vote);
__LA_DEVICE int __syncthreads_count(int vote) { return __syncthreads(), __layoutalg_count_in_block(vote); }
__LA_DEVICE int __syncthreads_or(int vote) { return __syncthreads_count(vote) != 0; }
__LA_DEVICE int __syncthreads_and(int vote) { return __syncthreads_count(!vote) == 0; }

__LA_DEVICE unsigned __lane_id() { return __builtin_amdgcn_mbcnt_hi(~0u, __builtin_amdgcn_mbcnt_lo(~0u, 0)); }
__LA_DEVICE unsigned long long __ballot(int vote) { return __builtin_amdgcn_uicmp(vote, 0, 33 /* != */); }
__LA_DEVICE unsigned long long __ballot64(int vote) { return __ballot(vote); }
__LA_DEVICE unsigned long long __activemask() { return __ballot(1); }
__LA_DEVICE int __any(int vote) { return __ballot(vote) != 0; }
__LA_DEVICE int __all(int vote) { return __ballot(!vote) == 0; }

template <class T>
__LA_DEVICE T __layoutalg_from_lane(T value, int lane)
{
    int words[(sizeof(T) + 3) / 4] = {};
    __builtin_memcpy(words, &value, sizeof(T));
    for(int& word : words)
        word = __builtin_amdgcn_ds_bpermute(lane * 4, word);
    __builtin_memcpy(&value, words, sizeof(T));
    return value;
}

// `width` cuts the wave into groups. A lane that would read past its group's end keeps its own value.
template <class T>
__LA_DEVICE T __shfl(T value, int lane, int width = warpSize)
{
    return __layoutalg_from_lane(value, (__lane_id() & -width) | (lane & (width - 1)));
}
template <class T>
__LA_DEVICE T __shfl_up(T value, unsigned distance, int width = warpSize)
{
    const unsigned own = __lane_id();
    return __layoutalg_from_lane(value, (own & (width - 1)) < distance ? own : own - distance);
}
template <class T>
__LA_DEVICE T __shfl_down(T value, unsigned distance, int width = warpSize)
{
    const unsigned own = __lane_id();
    return __layoutalg_from_lane(value, (own & (width - 1)) + distance < unsigned(width) ? own + distance : own);
}
template <class T>
__LA_DEVICE T __shfl_xor(T value, int bits, int width = warpSize)
{
    const int own = __lane_id();
    return __layoutalg_from_lane(value, (own ^ bits) <= (own | (width - 1)) ? own ^ bits : own);
}

#define __LA_SYNC(name)                   \
    template <class... Arguments>         \
    __LA_DEVICE auto name##_sync(unsigned long long, Arguments... arguments) { return name(arguments...); }
__LA_SYNC(__shfl) __LA_SYNC(__shfl_up) __LA_SYNC(__shfl_down) __LA_SYNC(__shfl_xor)
__LA_DEVICE unsigned long long __ballot_sync(unsigned long long lanes, int vote) { return __ballot(vote) & lanes; }
__LA_DEVICE int __any_sync(unsigned long long lanes, int vote) { return __ballot_sync(lanes, vote) != 0; }
__LA_DEVICE int __all_sync(unsigned long long lanes, int vote) { return __ballot_sync(lanes, !vote) == 0; }
