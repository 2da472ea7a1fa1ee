// Faulty kernels, each with its repair: variant 0 is right. The tests find lines by their `// @name` marks.
#define LAUNCH(name, blocks, threads, ...)                                    \
    void name(const int* in, int* out, int variant)                           \
    {                                                                         \
        name##_kernel<<<blocks, threads __VA_OPT__(, ) __VA_ARGS__>>>(in, out, variant); \
    }
#define KERNEL(name) __global__ void name##_kernel(const int* in, int* out, int variant)
#define T int(threadIdx.x)
#define B int(blockIdx.x)
#define NOINLINE __device__ __attribute__((noinline))
#define LDS __attribute__((address_space(3)))
#define GLOBAL __attribute__((address_space(1)))

__device__ int peek(int* flag) { return __hip_atomic_load(flag, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT); }

KERNEL(divergent_barrier)
{
    if(T < (variant == 1 ? 100 : variant == 2 ? 64 : 128))
        __syncthreads(); // @divergent
    out[T] = in[T];
}
LAUNCH(divergent_barrier, 1, 128)

KERNEL(rounds_by_block)
{
    __shared__ int cells[100];
    int value = in[T];
    for(int round = 0; round < B + (variant && T >= 64); ++round)
    {
        cells[T] = value;
        __syncthreads(); // @round
        value = cells[(T + 1) % 100];
        __syncthreads();
    }
    out[B * 100 + T] = value;
}
LAUNCH(rounds_by_block, 3, 100)

NOINLINE void produce(int* stage, const int* in, int skips)
{
    for(int round = 0; round < 4; ++round)
    {
        stage[(skips ? 0 : round % 2) * 64 + T] = in[round * 64 + T]; // @produce
        __syncthreads();
    }
}
KERNEL(specialised)
{
    __shared__ int stage[128];
    if(T < 64)
        return produce(stage, in, variant);
    int sum = 0;
    for(int round = 0; round < 4; ++round)
    {
        __syncthreads();
        sum += stage[(variant ? 0 : round % 2) * 64 + T - 64]; // @consume
    }
    out[B * 64 + T - 64] = sum;
}
LAUNCH(specialised, 2, 128)

KERNEL(bare_barrier)
{
    __shared__ int cells[128];
    cells[T] = in[T]; // @bare_store
    if(!variant)
        __builtin_amdgcn_s_waitcnt(0xC07F);
    __builtin_amdgcn_s_barrier();
    out[T] = cells[127 - T]; // @bare_load
}
LAUNCH(bare_barrier, 1, 128)

KERNEL(asynchronous)
{
    __shared__ int cells[256];
    const int first = T / 64 * 64;
    __builtin_amdgcn_global_load_lds((GLOBAL int*)in + T, (LDS int*)cells + first, 4, 0, 0);
    __builtin_amdgcn_global_load_lds((GLOBAL int*)in + 128 + T, (LDS int*)cells + 128 + first, 4, 0, 0); // @second
    if(variant == 0)
        asm volatile("s_waitcnt vmcnt(0)" ::: "memory");
    else
        asm volatile("s_waitcnt vmcnt(1)" ::: "memory");
    __builtin_amdgcn_s_barrier();
    out[T] = cells[(variant == 2 ? 127 : 255) - T]; // @arrived
}
LAUNCH(asynchronous, 1, 128)

// With one stage, the load that is still under way is bound for the place that is read.
KERNEL(prefetch)
{
    __shared__ int stages[128];
    const int count = variant ? 1 : 2;
#pragma nounroll
    for(int round = 0; round < 4; ++round)
    {
        __builtin_amdgcn_global_load_lds((GLOBAL int*)in + round * 64 + T, (LDS int*)stages + round % count * 64, 4, 0, 0); // @prefetch
        asm volatile("s_waitcnt vmcnt(1)" ::: "memory");
        if(round)
            out[T] += stages[(round - 1) % count * 64 + T]; // @staged
    }
}
LAUNCH(prefetch, 1, 64)

KERNEL(loads_in_a_vector)
{
    typedef int Pair __attribute__((ext_vector_type(2)));
    Pair pair;
    asm volatile("global_load_dword %0, %1, off" : "=v"(pair.x) : "v"(in + T));
    asm volatile("global_load_dword %0, %1, off" : "=v"(pair.y) : "v"(in + 64 + T)); // @pair_load
    if(variant)
        asm volatile("s_waitcnt vmcnt(1)" ::: "memory");
    else
        asm volatile("s_waitcnt vmcnt(0)" ::: "memory");
    ((Pair*)out)[T] = pair; // @pair_use
}
LAUNCH(loads_in_a_vector, 1, 64)

KERNEL(load_in_assembly)
{
    int a, b;
    asm volatile("global_load_dword %0, %1, off" : "=v"(a) : "v"(in + T));
    asm volatile("global_load_dword %0, %1, off" : "=v"(b) : "v"(in + 64 + T)); // @asm_load
    if(variant)
        asm volatile("s_waitcnt vmcnt(1)" ::: "memory");
    else
        asm volatile("s_waitcnt vmcnt(0)" ::: "memory");
    out[T] = a + b; // @asm_use
}
LAUNCH(load_in_assembly, 1, 64)

__device__ int tickets, partial[400];
KERNEL(last_block)
{
    __shared__ int ticket;
    const int writer = variant == 5 ? 64 : 0;
    if(T == writer && variant != 3)
        partial[B] = in[B]; // @partial
    if(T == writer && variant != 1 && variant != 2)
        __threadfence();
    if(T == 0 && variant == 3)
        partial[B] = in[B]; // @late_partial
    if(T == 0 && variant == 6)
        out[1 + B] = 0;
    if(variant == 2 || variant == 5)
        __syncthreads();
    if(T == 0)
        ticket = atomicAdd(&tickets, 1);
    __syncthreads();
    if(ticket == gridDim.x - 1 - (variant == 4))
        for(int i = T; i < gridDim.x; i += blockDim.x)
            atomicAdd(out, partial[i]); // @gather
}
LAUNCH(last_block, 5, 128)
void many_last_blocks(const int* in, int* out, int variant) { last_block_kernel<<<300, 128>>>(in, out, variant); }

KERNEL(wave_waits)
{
    __shared__ int flag, cells[64];
    if(T == 0)
        flag = 0;
    __syncthreads();
    if(T < 64)
    {
        while(!peek(&flag)) {} // @spin
        out[T] = cells[T]; // @handed
        return;
    }
    if(variant != 2)
        cells[T - 64] = in[T]; // @handing
    if(variant != 1)
        __threadfence_block();
    if(variant != 3)
        atomicExch(&flag, 1);
    if(variant == 2)
        cells[T - 64] = in[T]; // @handing_late
}
LAUNCH(wave_waits, 1, 128)

// Each block waits for the one after it, and reads what all of those wrote.
__device__ int flags[8];
KERNEL(chain)
{
    if(T == 0 && B < 5)
        while(!peek(flags + B + 1)) {}
    __syncthreads();
    int sum = in[T];
    for(int later = B + 1; later < 6; ++later)
        sum += out[later * 128 + 127 - T]; // @chain_load
    out[B * 128 + T] = sum; // @chain_store
    if(variant != 1)
        __syncthreads();
    if(T == 0 && variant == 2)
        __hip_atomic_store(flags + B, 1, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_WORKGROUP);
    else if(T == 0)
        __hip_atomic_store(flags + B, 1, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_AGENT);
}
LAUNCH(chain, 6, 128)

KERNEL(volatile_wait)
{
    if(B == 0)
    {
        while(!*(volatile int*)flags) {}
        out[1] = out[0]; // @polled
        return;
    }
    out[0] = in[5]; // @published
    if(!variant)
        __threadfence();
    atomicExch(flags, 1);
}
LAUNCH(volatile_wait, 2, 1)

struct Base { __device__ virtual int value() const { return 1; } };
struct Derived : Base { __device__ int value() const override { return 2; } };
NOINLINE int value_of(const Base* object) { return object->value(); }
KERNEL(virtual_call)
{
    Base base;
    Derived derived;
    out[T] = value_of(&base) + 10 * value_of(variant && T % 2 ? &base : &derived);
}
LAUNCH(virtual_call, 1, 64)

__device__ int locks[8];
KERNEL(locked)
{
    int* lock = locks + (variant == 2 ? B : 0);
    if(T % 64 != 0 && variant != 3)
        return;
    while(atomicCAS(lock, 0, 1)) {} // @lock
    __threadfence();
    out[0] += in[B] + 1; // @guarded
    if(variant != 1)
        __threadfence();
    atomicExch(lock, 0);
}
LAUNCH(locked, 6, 128)

KERNEL(swap_loop)
{
    int old = out[0], assumed;
    do
        old = atomicCAS(out, assumed = old, old + in[T]);
    while(old != assumed);
    if(variant)
        out[1 + B] = out[0]; // @unsettled
}
LAUNCH(swap_loop, 3, 4)

KERNEL(histogram)
{
    __shared__ int bins[4];
    if(T < 4 && variant != 1)
        bins[T] = 0;
    __syncthreads();
    const int rank = atomicAdd(bins + in[T] % 4, 1); // @count
    if(variant != 2)
        __syncthreads();
    if(T < 4)
        atomicAdd(out + T, bins[T]); // @bins
    if(rank == 1000 && !variant)
        out[4] = 1;
}
LAUNCH(histogram, 3, 128)

KERNEL(dynamic)
{
    extern __shared__ int cells[];
    __shared__ int before[64], after[64];
    before[T] = in[T], after[T] = 1000;
    cells[T + (variant == 1)] = 2 * in[T]; // @dynamic
    __syncthreads();
    out[T] = cells[T | 1] + before[T + (variant == 2) + (variant >> 3)] + after[T - (variant == 3)]; // @arrays
}
LAUNCH(dynamic, 1, 64, 256)

KERNEL(unset_lds)
{
    __shared__ int cells[64];
    if(T < 60)
        cells[T] = in[T];
    __syncthreads();
    const int value = cells[63 - T]; // @unset
    if(variant == 0)
        out[T] = T >= 4 ? value : value & in[0];
    if(variant == 1)
        out[T] = value + 1; // @to_output
    if(variant == 2)
        out[T] = in[value & 7]; // @to_address
    if(variant == 3 && value) // @to_branch
        atomicAdd(out, 1);
}
LAUNCH(unset_lds, 1, 64)

// Spare unset values are stored next to the one that matters.
KERNEL(two_origins)
{
    __shared__ int cells[128];
    cells[T] = in[T] * 0x40000000;
    __syncthreads();
    out[T] = cells[variant ? T + 64 : T & 1]; // @second_origin
}
LAUNCH(two_origins, 1, 64)

KERNEL(arithmetic)
{
    const int x = in[T];
    if(variant == 0) out[T] = int(unsigned(x) * 0x4000000u) + (x ? 64 / x : 0) + (x < 31 ? 1 << x : 0) % 2;
    if(variant == 1) out[T] = x * 40000000; // @overflow
    if(variant == 2) out[T] = 1u << x; // @shift
    if(variant == 3) out[T] = 100 / (x - 7); // @divide
    if(variant == 4) assert(x != 9); // @assert
}
LAUNCH(arithmetic, 1, 64)

KERNEL(overflow_beside_unset)
{
    __shared__ int cells[64];
    if(T)
        cells[T] = in[T];
    __syncthreads();
    const int product = cells[T] * (variant ? 40000000 : in[2]); // @beside
    out[T] = T ? product : 0; // @after_beside
}
LAUNCH(overflow_beside_unset, 1, 64)

KERNEL(hidden)
{
    int sum, own[4] = {1, 2, 3, 4};
    if(variant != 1)
        sum = 0;
    for(int i = 0; i < 4 + (variant == 2); ++i)
        sum += own[i] * in[T]; // @own
    out[T] = sum; // @sum
}
LAUNCH(hidden, 1, 64)

KERNEL(shifted) { out[B * 64 + T] = in[B * 64 + T + variant] + 1; } // @shifted
LAUNCH(shifted, 2, 64)

KERNEL(wild)
{
    int own = 0;
    __shared__ int cell;
    int* places[] = {out, nullptr, (int*)0x7f0012345678, out + (1l << 34), &own + 4096, &cell - 1, (int*)-4l};
    *places[variant] = in[5]; // @wild
}
LAUNCH(wild, 1, 1)

struct Padded { char tag; int value; };
KERNEL(padded)
{
    Padded made;
    made.tag = 1;
    if(!variant)
        made.value = in[T];
    __shared__ Padded cells[64];
    cells[T].tag = 2, cells[T].value = 3;
    __syncthreads();
    ((Padded*)out)[64 + T] = cells[63 - T];
    ((Padded*)out)[T] = made; // @padded
}
LAUNCH(padded, 1, 64)

KERNEL(empty_copy)
{
    int own[2] = {1, 2}, other[2] = {in[T], 4};
    if(T % 2)
        memcpy(own, other, T % 3 * 4 + variant); // @copy
    out[T] = own[0];
}
LAUNCH(empty_copy, 1, 64)

__constant__ int weights[4];
__device__ int offset = 100;
KERNEL(weigh) { out[T] += in[T] * weights[T % 4] + offset; } // @weigh
KERNEL(reverse) { out[T] = in[63 - T]; } // @reverse
void pipeline(const int* in, int* out, int variant)
{
    int *scratch, given[64] = {1, 2, 3, 4};
    hipMalloc(&scratch, 256);
    hipMemcpyToSymbol(weights, given, 16);
    hipMemset(scratch, 0, variant == 1 ? 64 : 256);
    weigh_kernel<<<1, 64>>>(in, scratch, 0);
    if(variant == 2)
        hipFree(scratch);
    reverse_kernel<<<1, 64>>>(variant == 3 ? given : scratch, out, 0);
    hipMemcpy(out + 64, out, variant == 4 ? 1 << 20 : 256, hipMemcpyDeviceToDevice); // @memcpy
    if(variant != 2)
        hipFree(scratch);
    if(variant == 5)
        hipFree(scratch); // @free
}

KERNEL(rounds)
{
    unsigned value = in[T];
    for(int round = 0; round != variant; ++round) // @rounds
        value = value * 3 + 1 ^ value >> 7;
    out[B * 64 + T] = value;
}
LAUNCH(rounds, 1, 64)

KERNEL(endless)
{
    __shared__ int cells[256];
    for(unsigned round = 1; round; round += 2) // @endless
    {
        if(variant == 1)
            out[B * 256 + T] += in[(T + round) % 256];
        if(variant == 2)
            cells[T] = round, __syncthreads(), out[B * 256 + T] = cells[255 - T], __syncthreads();
        if(variant == 3)
            atomicAdd(out + T % 7, 1);
        if(variant == 5)
            out[-1] = 0;
        if(variant == 4)
        {
            int own[256] = {};
            own[(T + round) % 256] = round, out[B * 256 + T] = own[in[T]];
        }
        asm volatile("");
    }
}
LAUNCH(endless, 1, 256)
void endless_grid(const int* in, int* out, int variant) { endless_kernel<<<64, 256>>>(in, out, variant); }

NOINLINE unsigned branching(int depth) { return depth < 2 ? 1 : branching(depth - 1) * 3 ^ branching(depth - 2); }
KERNEL(recursion) { out[T] = branching(variant); }
LAUNCH(recursion, 1, 64)

void endless_launches(const int* in, int* out, int variant)
{
    while(true) // @launches
        rounds_kernel<<<1, 64>>>(in, out, variant);
}
void endless_copies(const int* in, int* out, int variant)
{
    hipMalloc(&out, variant);
    while(true)
        hipMemset(out, 0, variant);
}
void host_rounds(const int* in, int* out, int variant)
{
    unsigned value = 0;
    for(int round = 0; round != variant; ++round) // @host_rounds
        value += round;
    hipMemcpy(out, &value, 4, hipMemcpyHostToDevice);
}

KERNEL(everyone)
{
    __shared__ int count;
    if(T == 0)
        count = 0;
    __syncthreads();
    const int rank = atomicAdd(&count, 1);
    out[1] = 7;
    if(rank == in[255])
        atomicAdd(out, 1);
}
void grid_of(const int* in, int* out, int variant) { everyone_kernel<<<variant, 256>>>(in, out, 0); }
void block_of(const int* in, int* out, int variant) { everyone_kernel<<<1, variant>>>(in, out, 0); }

__device__ int elsewhere(int);
KERNEL(unknown)
{
    if(variant == 1)
        asm volatile("s_sendmsg 1"); // @unknown_assembly
    if(variant == 2)
        out[0] = elsewhere(1); // @unknown_function
}
LAUNCH(unknown, 1, 1)
