// Launches whose reports need a word of advice, or must raise no false alarm.
#include <hip/hip_runtime.h>

// A block owns 8 elements of x. It reads 16 from `shift` on, and keeps the first `kept`, as CK does padding.
__global__ void padded_kernel(float* x, float* y, float* scratch, int shift, int kept, int use)
{
    __shared__ float passed[16];
    const int t = threadIdx.x, own = 8 + blockIdx.x * 8, to = blockIdx.x * 16 + t;
    if(t < 8)
        x[own + t] = t;
    __syncthreads();
    const float loaded = static_cast<volatile float*>(x)[own + shift + t], value = t < kept ? loaded : 0;
    passed[t] = value;
    __syncthreads();
    if(use == 0)
        y[to] = value;
    else if(use == 1)
        y[to] = passed[15 - t];
    else if(use == 2)
        atomicAdd(y, value);
    else if(use == 3 && value > 3)
        y[to] = 1;
    else if(use == 4)
        scratch[to] = value;
}

__global__ void copy_kernel(const float* in, float* out, int n)
{
    const int i = blockIdx.x * 64 + threadIdx.x;
    if(i < n)
        out[i] = in[i];
}

void padded(float* x, float* y, int shift, int kept, int use)
{
    float* scratch;
    (void)hipMalloc(&scratch, 48 * sizeof(float));
    padded_kernel<<<3, 16>>>(x, y, scratch, shift, kept, use);
    if(use == 4)
        copy_kernel<<<1, 64>>>(scratch, y, 48);
}

__global__ void quantise_kernel(const float* in, signed char* out, int off) { out[threadIdx.x] = in[threadIdx.x] * 50 + off; }

void quantises(const float* in, signed char* out, int off) { quantise_kernel<<<1, 64>>>(in, out, off); }

__global__ void reads_ahead_kernel(const float* in, float* out)
{
    (void)static_cast<const volatile float*>(in)[threadIdx.x + 1];
    out[threadIdx.x] = in[threadIdx.x];
}

void reads_ahead(const float* in, float* out) { reads_ahead_kernel<<<1, 64>>>(in, out); }

// Too nearly a copy for a run to refute, so it stays unknown.
__global__ void nearly_kernel(const float* in, float* out, int n)
{
    const int i = blockIdx.x * 64 + threadIdx.x;
    if(i < n)
        out[i] = in[i] * 1.001f;
}

bool has_room(const float*, float*, int M, int N, int room) { return M * N <= room; }

void nearly_copies(const float* in, float* out, int M, int N, int) { nearly_kernel<<<(M * N + 63) / 64, 64>>>(in, out, M * N); }
