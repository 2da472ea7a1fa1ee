// Host functions of many signatures, for the tests of read_launch and of layoutalg run.
#include <hip/hip_bf16.h>
#include <hip/hip_fp16.h>
#include <hip/hip_runtime.h>
#include <stdexcept>

template <class From, class To>
__global__ void convert(const From* in, To* out, int n, float scale)
{
    if(const int i = blockIdx.x * blockDim.x + threadIdx.x; i < n)
        out[i] = To(float(in[i]) * scale);
}

void launch(const __half* in, float* out, int n) { convert<<<(n + 63) / 64, 64>>>(in, out, n, 1.f); }
bool supported(const __half*, float*, int n) { return n % 2 == 0; }

bool throwing_check(const __half*, float*, int n)
{
    if(n > 4)
        throw std::runtime_error("too long");
    return true;
}

void refusing(const __half* in, float* out, int n) { throwing_check(in, out, n); }

namespace typed {
enum class Mode { plain, doubled };
void run(const __hip_bfloat16* in, void* out, unsigned long n, float scale, bool negate, Mode mode, hipStream_t stream)
{
    scale *= (negate ? -1 : 1) * (mode == Mode::doubled ? 2 : 1);
    convert<<<1, 64, 0, stream>>>(in, static_cast<float*>(out), n, scale);
}
}

__global__ void strided(const int* in, int* out, int stride)
{
    __shared__ int column[64 * 32];
    column[threadIdx.x * stride] = in[threadIdx.x * stride];
    __syncthreads();
    out[blockIdx.x * 64 + threadIdx.x] = column[(63 - threadIdx.x) * stride];
}
void gather(const int* in, int* out, int stride, int blocks) { strided<<<blocks, 64>>>(in, out, stride); }

struct Arguments { float* data; int a, b; };
void takes_a_struct(Arguments) {}
void twice(int) {}
void twice(float) {}
void launches_nothing(float*) {}

// One store of four words, of which the range check lets `n` through.
__global__ void cut_short(int* out, int n)
{
    using Words = unsigned __attribute__((ext_vector_type(4)));
    __builtin_amdgcn_raw_buffer_store_b128(Words(7), __builtin_amdgcn_make_buffer_rsrc(out, 0, 4 * n, 0x20000), 0, 0, 0);
}
void partial(int* out, int n) { cut_short<<<1, 1>>>(out, n); }
