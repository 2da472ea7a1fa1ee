// One kernel that makes whatever accesses a table says.
// A step is {what, in LDS, first thread's entry, entries from one block to the next}; an entry is {offset, value}.
constexpr int BYTES = 64, IDLE = -1000;
enum What { BARRIER, LOAD1, LOAD2, LOAD4, LOAD8, STORE1, STORE2, STORE4, STORE8, ADD, ATOMIC_LOAD };
using u64 = unsigned long long;

// Each has a line of its own, and `volatile` keeps the optimiser from merging two.
__device__ __forceinline__ u64 access(int what, char* at, u64 value)
{
    switch(what)
    {
    case LOAD1: return *(volatile unsigned char*)at;
    case LOAD2: return *(volatile unsigned short*)at;
    case LOAD4: return *(volatile unsigned*)at;
    case LOAD8: return *(volatile u64*)at;
    case STORE1: *(volatile unsigned char*)at = value; break;
    case STORE2: *(volatile unsigned short*)at = value; break;
    case STORE4: *(volatile unsigned*)at = value; break;
    case STORE8: *(volatile u64*)at = value; break;
    case ADD: atomicAdd((unsigned*)at, unsigned(value)); break;
    case ATOMIC_LOAD: return __hip_atomic_load((unsigned*)at, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
    }
    return 0;
}

__global__ void follow(const int* steps, const long* entries, char* shared, u64* seen, int count, int clears)
{
    __shared__ __align__(16) char lds[BYTES];
    if(clears)
    {
        for(int i = threadIdx.x; i < BYTES; i += blockDim.x)
            lds[i] = 0;
        __syncthreads();
    }
    for(int n = 0; n < count; ++n)
    {
        const int* step = steps + 4 * n;
        if(step[0] == BARRIER)
        {
            __syncthreads();
            continue;
        }
        // An address that does not depend on the block takes another path through the emulator.
        const long* entry = entries + 2 * (step[2] + threadIdx.x);
        if(step[3])
        {
            entry += 2 * step[3] * blockIdx.x;
            asm volatile("");
        }
        if(entry[0] != IDLE)
            seen[(n * gridDim.x + blockIdx.x) * blockDim.x + threadIdx.x] =
                access(step[0], (step[1] ? lds : shared) + entry[0], entry[1]);
    }
}

void launch(const int* steps, const long* entries, char* shared, u64* seen, int count, int clears, int blocks,
            int threads)
{
    follow<<<blocks, threads>>>(steps, entries, shared, seen, count, clears);
}
